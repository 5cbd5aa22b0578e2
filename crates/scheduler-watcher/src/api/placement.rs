//! The fields of a `ClusterResourcePlacement` or `ResourcePlacement` that scheduling reads.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use hubside_core::object::or_default;
use serde::Deserialize;
use smol_str::SmolStr;

use super::Condition;
use crate::api::{
    label_selector::LabelSelector,
    names::{Name, NameSet},
    property_selector::{PropertyName, PropertySelector},
};

#[derive(Debug, Deserialize)]
#[serde(try_from = "Wire")]
pub(crate) struct Placement {
    /// Set for a `ResourcePlacement`.
    pub(crate) namespace: Option<Name>,
    pub(crate) policy: Policy,
    /// The clusters that the status lists.
    pub(crate) selected: NameSet,
    /// The Scheduled condition is `True`, for this generation.
    pub(crate) fully_scheduled: bool,
    /// The Scheduled condition holds the scheduler's verdict on this generation, good or bad.
    pub(crate) settled: bool,
    /// A hash of the Scheduled condition, to tell when it changes.
    pub(crate) scheduled_digest: u64,
}

#[derive(Debug)]
pub(crate) enum Policy {
    All(Filters),
    N { filters: Filters, spread_keys: Box<[Name]>, sorted_by: Box<[PropertyName]> },
    Fixed(NameSet),
}

#[derive(Debug)]
pub(crate) struct Filters {
    pub(crate) terms: Box<[Term]>,
    pub(crate) tolerations: Box<[Toleration]>,
}

/// One alternative of the required affinity.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Term {
    #[serde(rename = "labelSelector", deserialize_with = "or_default")]
    pub(crate) labels: LabelSelector,
    #[serde(rename = "propertySelector", deserialize_with = "or_default")]
    pub(crate) properties: PropertySelector,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Toleration {
    #[serde(deserialize_with = "or_default")]
    pub(crate) key: Name,
    pub(crate) operator: Option<Name>,
    #[serde(deserialize_with = "or_default")]
    pub(crate) value: Name,
    #[serde(deserialize_with = "or_default")]
    pub(crate) effect: Name,
}

#[derive(Deserialize)]
struct Wire {
    kind: Kind,
    metadata: Metadata,
    spec: Option<Spec>,
    #[serde(default, deserialize_with = "or_default")]
    status: Status,
}

#[derive(Deserialize)]
enum Kind {
    ClusterResourcePlacement,
    ResourcePlacement,
}

#[derive(Deserialize)]
struct Metadata {
    namespace: Option<Name>,
    generation: Option<i64>,
}

#[derive(Deserialize)]
struct Spec {
    policy: Option<WirePolicy>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct WirePolicy {
    placement_type: Option<SmolStr>,
    cluster_names: Option<NameSet>,
    affinity: Option<Affinity>,
    tolerations: Option<Box<[Toleration]>>,
    topology_spread_constraints: Option<Vec<Spread>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Affinity {
    cluster_affinity: Option<ClusterAffinity>,
}

#[derive(Default, Deserialize)]
struct ClusterAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: Option<Required>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    preferred: Option<Vec<Preferred>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Required {
    cluster_selector_terms: Option<Box<[Term]>>,
}

#[derive(Deserialize)]
struct Preferred {
    preference: Option<Preference>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Preference {
    property_sorter: Option<Sorter>,
}

#[derive(Deserialize)]
struct Sorter {
    name: PropertyName,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spread {
    topology_key: Name,
    when_unsatisfiable: Option<SmolStr>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    conditions: Option<Vec<Condition>>,
    placement_statuses: Option<Vec<ClusterStatus>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClusterStatus {
    cluster_name: Option<Name>,
}

impl TryFrom<WirePolicy> for Policy {
    type Error = String;

    fn try_from(wire: WirePolicy) -> Result<Self, String> {
        let affinity = wire.affinity.and_then(|affinity| affinity.cluster_affinity).unwrap_or_default();
        let terms = affinity.required.and_then(|required| required.cluster_selector_terms);
        let filters =
            Filters { terms: terms.unwrap_or_default(), tolerations: wire.tolerations.unwrap_or_default() };
        let spread_keys = (wire.topology_spread_constraints.into_iter().flatten())
            .filter(|spread| spread.when_unsatisfiable.as_deref() != Some("ScheduleAnyway"))
            .map(|spread| spread.topology_key);
        let sorted_by = (affinity.preferred.into_iter().flatten())
            .filter_map(|term| Some(term.preference?.property_sorter?.name));
        match wire.placement_type.as_deref() {
            None | Some("PickAll") => Ok(Self::All(filters)),
            Some("PickN") => {
                Ok(Self::N { filters, spread_keys: spread_keys.collect(), sorted_by: sorted_by.collect() })
            }
            Some("PickFixed") => Ok(Self::Fixed(wire.cluster_names.unwrap_or_default())),
            Some(other) => Err(format!("placementType {other:?} is not PickAll, PickN or PickFixed")),
        }
    }
}

impl TryFrom<Wire> for Placement {
    type Error = String;

    fn try_from(Wire { kind, metadata, spec, status }: Wire) -> Result<Self, String> {
        let (namespace, condition_type) = match kind {
            Kind::ClusterResourcePlacement => (None, "ClusterResourcePlacementScheduled"),
            Kind::ResourcePlacement => {
                // A file may leave it out, as for kubectl.
                let namespace = metadata.namespace.filter(|name| !name.is_empty());
                (Some(namespace.unwrap_or_else(|| "default".into())), "ResourcePlacementScheduled")
            }
        };
        let scheduled = Condition::find(status.conditions.as_deref().unwrap_or_default(), condition_type);
        let generation = metadata.generation.unwrap_or(0);
        let current = scheduled.filter(|one| one.observed_generation.unwrap_or(0) == generation);
        let selected = status.placement_statuses.into_iter().flatten().filter_map(|one| one.cluster_name);
        Ok(Self {
            namespace,
            policy: spec.and_then(|spec| spec.policy).unwrap_or_default().try_into()?,
            selected: selected.collect::<Vec<_>>().into(),
            fully_scheduled: current.is_some_and(Condition::holds),
            settled: matches!(
                current.and_then(|one| one.reason.as_deref()),
                Some("SchedulingPolicyFulfilled" | "SchedulingPolicyUnfulfilled")
            ),
            scheduled_digest: BuildHasherDefault::<DefaultHasher>::new().hash_one(scheduled),
        })
    }
}
