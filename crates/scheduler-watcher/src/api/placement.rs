//! The fields of a `ClusterResourcePlacement` or `ResourcePlacement` that scheduling reads.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::Arc,
};

use hubside_core::object::or_default;
use serde::{Deserialize, de::IgnoredAny};

use super::Condition;
use crate::api::{
    names::{Name, NameSet},
    policy::{Policy, WirePolicy},
};

#[derive(Debug, Deserialize)]
#[serde(try_from = "Wire")]
pub(crate) struct Placement {
    /// Set for a `ResourcePlacement`.
    pub(crate) namespace: Option<Name>,
    /// Interned, so placements with equal policies have the same address here.
    pub(crate) policy: Arc<Policy>,
    /// How many clusters a PickN wants.
    pub(crate) number_of_clusters: Option<usize>,
    pub(crate) deleting: bool,
    /// The clusters that the status lists.
    pub(crate) selected: NameSet,
    /// The Scheduled condition is `True`, for this generation.
    pub(crate) fully_scheduled: bool,
    /// The Scheduled condition holds the scheduler's verdict on this generation, good or bad.
    pub(crate) settled: bool,
    /// A hash of the Scheduled condition, to tell when it changes.
    pub(crate) scheduled_digest: u64,
}

impl Placement {
    /// The namespace that a cluster must have. The scheduler asks that of no PickFixed placement.
    pub(crate) fn required_namespace(&self) -> Option<&Name> {
        self.namespace.as_ref().filter(|_| !matches!(*self.policy, Policy::Fixed(_)))
    }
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
#[serde(rename_all = "camelCase")]
struct Metadata {
    deletion_timestamp: Option<IgnoredAny>,
    namespace: Option<Name>,
    generation: Option<i64>,
}

#[derive(Deserialize)]
struct Spec {
    policy: Option<WirePolicy>,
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
        let policy = spec.and_then(|spec| spec.policy).unwrap_or_default();
        Ok(Self {
            namespace,
            number_of_clusters: policy.number_of_clusters.map(|count| usize::try_from(count).unwrap_or(0)),
            policy: policy.intern()?,
            deleting: metadata.deletion_timestamp.is_some(),
            selected: selected.filter(|name| !name.is_empty()).collect::<Vec<_>>().into(),
            fully_scheduled: current.is_some_and(Condition::holds),
            settled: matches!(
                current.and_then(|one| one.reason.as_deref()),
                Some("SchedulingPolicyFulfilled" | "SchedulingPolicyUnfulfilled")
            ),
            scheduled_digest: BuildHasherDefault::<DefaultHasher>::new().hash_one(scheduled),
        })
    }
}
