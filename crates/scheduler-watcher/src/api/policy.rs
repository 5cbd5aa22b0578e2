//! A placement's scheduling policy.

use std::sync::Arc;

use hubside_core::{intern::Pool, object::or_default};
use serde::Deserialize;
use smol_str::SmolStr;

use crate::api::{
    label_selector::LabelSelector,
    names::{Name, NameSet},
    property_selector::{PropertyName, PropertySelector},
};

/// What a policy snapshot holds, which leaves out `numberOfClusters`.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) enum Policy {
    All(Filters),
    N { filters: Filters, spread: Box<[Spread]>, preferences: Box<[Preference]> },
    Fixed(NameSet),
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Filters {
    pub(crate) terms: Box<[Term]>,
    pub(crate) tolerations: Box<[Toleration]>,
}

/// One alternative of the required affinity.
#[derive(Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub(crate) struct Term {
    #[serde(rename = "labelSelector", deserialize_with = "or_default")]
    pub(crate) labels: LabelSelector,
    #[serde(rename = "propertySelector", deserialize_with = "or_default")]
    pub(crate) properties: PropertySelector,
}

#[derive(Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "WireToleration")]
pub(crate) struct Toleration {
    pub(crate) key: Name,
    pub(crate) operator: Name,
    pub(crate) value: Name,
    pub(crate) effect: Name,
}

/// A topology spread constraint.
#[derive(Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "WireSpread")]
pub(crate) struct Spread {
    pub(crate) topology_key: Name,
    pub(crate) max_skew: i32,
    /// `DoNotSchedule`, as opposed to `ScheduleAnyway`.
    pub(crate) required: bool,
}

/// A term of the preferred affinity.
#[derive(Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "WirePreference")]
pub(crate) struct Preference {
    pub(crate) weight: i32,
    pub(crate) labels: LabelSelector,
    pub(crate) sorter: Option<Sorter>,
}

#[derive(Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Sorter {
    pub(crate) name: PropertyName,
    #[serde(default, deserialize_with = "or_default")]
    pub(crate) sort_order: Name,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct WirePolicy {
    placement_type: Option<SmolStr>,
    pub(super) number_of_clusters: Option<i64>,
    cluster_names: Option<NameSet>,
    affinity: Option<Affinity>,
    tolerations: Option<Box<[Toleration]>>,
    topology_spread_constraints: Option<Box<[Spread]>>,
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
    preferred: Option<Box<[Preference]>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Required {
    cluster_selector_terms: Option<Box<[Term]>>,
}

#[derive(Deserialize)]
struct WireToleration {
    key: Option<Name>,
    operator: Option<Name>,
    value: Option<Name>,
    effect: Option<Name>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireSpread {
    topology_key: Name,
    max_skew: Option<i32>,
    when_unsatisfiable: Option<SmolStr>,
}

#[derive(Deserialize)]
struct WirePreference {
    weight: Option<i32>,
    preference: Option<PreferredTerm>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PreferredTerm {
    label_selector: Option<LabelSelector>,
    property_sorter: Option<Sorter>,
}

// A file may lack the CRD's defaults, so the next three fill them in.

impl From<WireToleration> for Toleration {
    fn from(wire: WireToleration) -> Self {
        Self {
            key: wire.key.unwrap_or_default(),
            operator: wire.operator.unwrap_or_else(|| "Equal".into()),
            value: wire.value.unwrap_or_default(),
            effect: wire.effect.unwrap_or_default(),
        }
    }
}

impl From<WireSpread> for Spread {
    fn from(wire: WireSpread) -> Self {
        let required = wire.when_unsatisfiable.as_deref() != Some("ScheduleAnyway");
        Self { topology_key: wire.topology_key, max_skew: wire.max_skew.unwrap_or(1), required }
    }
}

impl From<WirePreference> for Preference {
    fn from(wire: WirePreference) -> Self {
        let term = wire.preference.unwrap_or_default();
        let labels = term.label_selector.unwrap_or_default();
        Self { weight: wire.weight.unwrap_or(0), labels, sorter: term.property_sorter }
    }
}

impl WirePolicy {
    pub(super) fn intern(self) -> Result<Arc<Policy>, String> {
        static POOL: Pool<Policy> = Pool::new();
        let affinity = self.affinity.and_then(|affinity| affinity.cluster_affinity).unwrap_or_default();
        let terms = affinity.required.and_then(|required| required.cluster_selector_terms);
        let filters =
            Filters { terms: terms.unwrap_or_default(), tolerations: self.tolerations.unwrap_or_default() };
        let policy = match self.placement_type.as_deref() {
            None | Some("PickAll") => Policy::All(filters),
            Some("PickN") => Policy::N {
                filters,
                spread: self.topology_spread_constraints.unwrap_or_default(),
                preferences: affinity.preferred.unwrap_or_default(),
            },
            Some("PickFixed") => Policy::Fixed(self.cluster_names.unwrap_or_default()),
            Some(other) => return Err(format!("placementType {other:?} is not PickAll, PickN or PickFixed")),
        };
        Ok(POOL.share(policy))
    }
}
