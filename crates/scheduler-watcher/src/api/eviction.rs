//! An eviction, and the disruption budget that may refuse it. Both exist only for a `ClusterResourcePlacement`.

use hubside_core::object::or_default;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Deserialize;

use super::Condition;

/// A `ClusterResourcePlacementDisruptionBudget`, which has the name of its placement.
#[derive(Debug, Deserialize)]
pub(crate) struct Budget {
    pub(crate) spec: Limits,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Limits {
    pub(crate) max_unavailable: Option<IntOrString>,
    pub(crate) min_available: Option<IntOrString>,
}

/// A `ClusterResourcePlacementEviction`.
#[derive(Debug, Deserialize)]
#[serde(from = "Wire")]
pub(crate) struct Eviction {
    /// KubeFleet's answer, once it has given one. An error is its reason to refuse.
    pub(crate) answer: Option<Result<(), String>>,
}

#[derive(Deserialize)]
struct Wire {
    #[serde(default, deserialize_with = "or_default")]
    status: Status,
}

#[derive(Default, Deserialize)]
struct Status {
    conditions: Option<Vec<Condition>>,
}

impl From<Wire> for Eviction {
    fn from(Wire { status }: Wire) -> Self {
        let conditions = status.conditions.unwrap_or_default();
        let [valid, executed] = ["Valid", "Executed"].map(|one| Condition::find(&conditions, one));
        let refusal = [valid, executed].into_iter().flatten().find(|one| one.fails());
        let refusal = refusal.map(|one| Err(one.message.as_deref().unwrap_or_default().to_owned()));
        Self { answer: refusal.or(executed.filter(|one| one.holds()).map(|_| Ok(()))) }
    }
}
