//! A placement: a `Placement`, whose decisions count only while it exists.

use hubside_core::{
    object::{Kind, View, or_default},
    ocm::{self, NO_SELECT, OFFLINE_TAINTS, Stay, Taint, Toleration},
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

#[derive(Debug, Deserialize, PartialEq)]
#[serde(from = "Whole")]
pub(crate) struct Placement {
    /// `clustersPerDecisionGroup` as written: a number, a percentage, or null.
    pub(crate) clusters_per_group: Value,
    /// The offline taints for which it drops a cluster, at once or after `tolerationSeconds`.
    pub(crate) untolerated: Vec<&'static str>,
    /// Whether OCM has scheduled it, which a restored placement's empty status tells.
    pub(crate) is_scheduled: bool,
}

impl View for Placement {
    const KIND: Kind = ocm::PLACEMENT;
}

#[derive(Deserialize)]
struct Whole {
    #[serde(default, deserialize_with = "or_default")]
    spec: Spec,
    #[serde(default, deserialize_with = "or_default")]
    status: Status,
}

#[derive(Default, Deserialize)]
struct Status {
    #[serde(default, deserialize_with = "or_default")]
    conditions: Vec<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    #[serde(default)]
    decision_strategy: Value,
    #[serde(default, deserialize_with = "or_default")]
    tolerations: Vec<Toleration>,
}

impl From<Whole> for Placement {
    fn from(Whole { spec, status }: Whole) -> Self {
        let is_tolerated = |key| ocm::stay(&spec.tolerations, &Taint::new(key, NO_SELECT)) == Stay::Always;
        Self {
            clusters_per_group: spec.decision_strategy["groupStrategy"]["clustersPerDecisionGroup"].clone(),
            is_scheduled: !status.conditions.is_empty(),
            untolerated: OFFLINE_TAINTS.into_iter().filter(|taint| !is_tolerated(*taint)).collect(),
        }
    }
}
