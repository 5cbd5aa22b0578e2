//! A placement: a `Placement`, whose decisions count only while it exists.

use hubside_core::{
    object::{Kind, View, or_default},
    ocm::{self, NO_SELECT, OFFLINE_TAINTS, Stay, Taint, Toleration},
};
use serde::Deserialize;
use serde_json::Value;

#[derive(Debug, Deserialize, PartialEq)]
#[serde(from = "Whole")]
pub(crate) struct Placement {
    /// `clustersPerDecisionGroup` as written: a number, a percentage, or null.
    pub(crate) clusters_per_group: Value,
    /// The offline taints for which it drops a cluster, at once or after `tolerationSeconds`.
    pub(crate) untolerated: Vec<&'static str>,
}

impl View for Placement {
    const KIND: Kind = ocm::PLACEMENT;
}

#[derive(Deserialize)]
struct Whole {
    #[serde(default, deserialize_with = "or_default")]
    spec: Spec,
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
    fn from(Whole { spec }: Whole) -> Self {
        let is_tolerated = |key| ocm::stay(&spec.tolerations, &Taint::new(key, NO_SELECT)) == Stay::Always;
        Self {
            clusters_per_group: spec.decision_strategy["groupStrategy"]["clustersPerDecisionGroup"].clone(),
            untolerated: OFFLINE_TAINTS.into_iter().filter(|taint| !is_tolerated(*taint)).collect(),
        }
    }
}
