//! Which health taint a cluster should have.

use hubside_core::object::Object;
use serde_json::Value;

use super::patch;
use crate::api::{
    cluster::{Availability, Cluster},
    taint::{HealthTaint, NO_SELECT, TaintFields},
};

#[derive(Debug)]
pub(crate) struct Decision {
    pub(crate) taints: Vec<HealthTaint>,
    pub(crate) why: &'static str,
    /// `None` if the cluster has those taints already.
    pub(crate) patch: Option<Value>,
}

pub(crate) fn decide(object: &Object<Cluster>) -> Option<Decision> {
    let cluster = object.view.as_ref().ok().filter(|_| !object.deleting)?;
    let (taint, why) = match cluster.availability() {
        Some(Availability::True) => (None, "Available is True"),
        Some(Availability::False) => (Some(HealthTaint::Unavailable), "Available is False"),
        Some(Availability::Unknown) => (Some(HealthTaint::Unreachable), "Available is Unknown"),
        None => (Some(HealthTaint::Unreachable), "there is no Available condition"),
    };
    let missing = taint.filter(|taint| !cluster.health_taints().any(|held| held == *taint));
    let keep = |held: &TaintFields| held.health().is_none_or(|held| Some(held) == taint);
    let differs = missing.is_some() || !cluster.taints.iter().all(|held| keep(&held.fields));
    let add = missing.map(|taint| TaintFields::new(taint.key(), NO_SELECT));
    Some(Decision {
        taints: Vec::from_iter(taint),
        why,
        patch: differs.then(|| patch::taints(object, keep, add)),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::cluster::tests::sample;

    fn new(own: HealthTaint) -> Value {
        json!({"key": own.key(), "effect": "NoSelect", "timeAdded": null})
    }

    fn stamped(own: HealthTaint) -> Value {
        json!({"key": own.key(), "value": "", "effect": "NoSelect", "timeAdded": "2026-01-02T03:04:05Z"})
    }

    #[test]
    fn only_our_taints_change_and_a_second_pass_is_quiet() {
        use HealthTaint::{Unavailable as Down, Unreachable as Silent};
        let gpu = json!({"key": "gpu", "effect": "NoSelect", "futureField": [1]});
        let valued = json!({"key": Down.key(), "value": "drill", "effect": "NoSelect"});
        let softer = json!({"key": Down.key(), "effect": "PreferNoSelect"});
        let cases = [
            ("never reported", None, json!(null), Some(json!([new(Silent)]))),
            ("goes down", Some("False"), json!([gpu]), Some(json!([gpu, new(Down)]))),
            ("stays down", Some("False"), json!([stamped(Down), gpu, stamped(Down)]), None),
            ("swaps", Some("Unknown"), json!([stamped(Down), gpu]), Some(json!([gpu, new(Silent)]))),
            (
                "has both",
                Some("False"),
                json!([stamped(Silent), stamped(Down)]),
                Some(json!([stamped(Down)])),
            ),
            ("recovers", Some("True"), json!([stamped(Down), stamped(Down)]), Some(json!(null))),
            ("lookalikes stay", Some("True"), json!([valued, softer]), None),
            ("beside lookalikes", Some("False"), json!([valued]), Some(json!([valued, new(Down)]))),
        ];
        for (name, available, taints, want) in cases {
            let patch = decide(&sample(available, &json!({"taints": taints}))).and_then(|found| found.patch);
            let precondition = json!({"uid": "u", "resourceVersion": "7"});
            assert_eq!(
                patch,
                want.map(|want| json!({"metadata": precondition, "spec": {"taints": want}})),
                "{name}"
            );
            assert!(
                patch.is_none_or(|patch| decide(&sample(available, &patch["spec"])).unwrap().patch.is_none()),
                "{name}, again"
            );
        }
    }

    #[test]
    fn a_deleting_or_unreadable_cluster_is_left_alone() {
        assert!(decide(&Object { deleting: true, ..sample(None, &json!({})) }).is_none());
        assert!(decide(&sample(None, &json!({"taints": "gpu"}))).is_none());
    }
}
