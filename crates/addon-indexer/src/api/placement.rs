//! A placement: a `Placement`, whose decisions count only while it exists.

use hubside_core::object::{Kind, View, or_default};
use serde::Deserialize;
use serde_json::Value;
use smol_str::SmolStr;

use super::cluster::OFFLINE_TAINTS;

#[derive(Debug, Deserialize, PartialEq)]
#[serde(from = "Whole")]
pub(crate) struct Placement {
    /// `clustersPerDecisionGroup` as written: a number, a percentage, or null.
    pub(crate) clusters_per_group: Value,
    /// The offline taints for which it drops a cluster, at once or after `tolerationSeconds`.
    pub(crate) untolerated: Vec<&'static str>,
}

impl View for Placement {
    const KIND: Kind = super::PLACEMENT;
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

#[derive(Deserialize)]
struct Toleration {
    #[serde(default, deserialize_with = "or_default")]
    key: SmolStr,
    #[serde(default, deserialize_with = "or_default")]
    operator: SmolStr,
    #[serde(default, deserialize_with = "or_default")]
    value: SmolStr,
    #[serde(default, deserialize_with = "or_default")]
    effect: SmolStr,
    #[serde(rename = "tolerationSeconds")]
    seconds: Option<i64>,
}

impl Toleration {
    /// An offline taint has no value, and the effect `NoSelect`.
    fn covers_for_ever(&self, taint: &str) -> bool {
        let value_matches = match self.operator.as_str() {
            "" | "Equal" => self.value.is_empty(),
            operator => operator == "Exists",
        };
        value_matches
            && ["", taint].contains(&self.key.as_str())
            && ["", "NoSelect"].contains(&self.effect.as_str())
            && self.seconds.is_none()
    }
}

impl From<Whole> for Placement {
    fn from(Whole { spec }: Whole) -> Self {
        let is_tolerated =
            |taint| spec.tolerations.iter().any(|toleration| toleration.covers_for_ever(taint));
        Self {
            clusters_per_group: spec.decision_strategy["groupStrategy"]["clustersPerDecisionGroup"].clone(),
            untolerated: OFFLINE_TAINTS.into_iter().filter(|taint| !is_tolerated(*taint)).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_toleration_that_matches_and_never_expires_counts() {
        let [unavailable, unreachable] = OFFLINE_TAINTS;
        let cases: [(Value, &[&str]); 9] = [
            (json!(null), &OFFLINE_TAINTS),
            (json!([{ "operator": "Exists" }]), &[]),
            (json!([{ "key": unreachable, "operator": "Exists" }]), &[unavailable]),
            (json!([{ "key": unreachable }, { "key": unavailable, "effect": "NoSelect" }]), &[]),
            (json!([{ "key": unreachable, "operator": "Equal", "value": "x" }]), &OFFLINE_TAINTS),
            (json!([{ "operator": "Exists", "effect": "NoSelectIfNew" }]), &OFFLINE_TAINTS),
            (json!([{ "operator": "Exists", "tolerationSeconds": 300 }]), &OFFLINE_TAINTS),
            (json!([{ "operator": "exists" }]), &OFFLINE_TAINTS),
            (json!([{ "key": "gpu", "operator": "Exists" }]), &OFFLINE_TAINTS),
        ];
        for (tolerations, want) in cases {
            let placement =
                Placement::deserialize(json!({ "spec": { "tolerations": tolerations } })).unwrap();
            assert_eq!(placement.untolerated, want, "{tolerations}");
        }
    }
}
