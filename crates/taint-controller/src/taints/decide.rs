//! Which taint a cluster should have.

use hubside_core::object::Object;
use serde_json::{Value, json};

use crate::api::{Availability, Cluster, OwnTaint};

/// The taint that goes with a cluster's Available condition, and why in words.
pub(crate) fn wanted(cluster: &Cluster) -> (Option<OwnTaint>, &'static str) {
    match cluster.availability() {
        Some(Availability::True) => (None, "Available is True"),
        Some(Availability::False) => (Some(OwnTaint::Unavailable), "Available is False"),
        Some(Availability::Unknown) => (Some(OwnTaint::Unreachable), "Available is Unknown"),
        None => (Some(OwnTaint::Unreachable), "there is no Available condition"),
    }
}

/// A write that a cluster needs.
#[derive(Debug)]
pub(crate) struct Correction {
    pub(crate) taint: Option<OwnTaint>,
    pub(crate) why: &'static str,
    /// A merge patch. It replaces the whole list, so only its version protects another writer's taints.
    pub(crate) patch: Value,
}

pub(crate) fn decide(object: &Object<Cluster>) -> Option<Correction> {
    let cluster = object.view.as_ref().ok().filter(|_| !object.deleting)?;
    let (taint, why) = wanted(cluster);
    let missing = taint.filter(|taint| !cluster.own_taints().any(|own| own == *taint));
    if missing.is_none() && cluster.own_taints().all(|own| Some(own) == taint) {
        return None;
    }
    let kept = cluster.taints.iter().filter(|kept| kept.own.is_none() || kept.own == taint);
    // The hub's webhook stamps a new taint, and refuses one that comes with a time.
    let added = missing.map(|own| json!({"key": own.key(), "effect": OwnTaint::EFFECT, "timeAdded": null}));
    let taints = kept.map(|kept| serde_json::to_value(&kept.json)).chain(added.map(Ok));
    let taints = Some(taints.collect::<Result<Vec<_>, _>>().ok()?).filter(|taints| !taints.is_empty());
    let metadata = json!({"uid": object.uid, "resourceVersion": object.resource_version});
    Some(Correction { taint, why, patch: json!({"metadata": metadata, "spec": {"taints": taints}}) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::sample;

    fn new(own: OwnTaint) -> Value {
        json!({"key": own.key(), "effect": "NoSelect", "timeAdded": null})
    }

    fn stamped(own: OwnTaint) -> Value {
        json!({"key": own.key(), "value": "", "effect": "NoSelect", "timeAdded": "2026-01-02T03:04:05Z"})
    }

    #[test]
    fn only_our_taints_change_and_a_second_pass_is_quiet() {
        use OwnTaint::{Unavailable as Down, Unreachable as Silent};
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
            let patch = decide(&sample(available, &json!({"taints": taints}))).map(|found| found.patch);
            let precondition = json!({"uid": "u", "resourceVersion": "7"});
            assert_eq!(
                patch,
                want.map(|want| json!({"metadata": precondition, "spec": {"taints": want}})),
                "{name}"
            );
            assert!(
                patch.is_none_or(|patch| decide(&sample(available, &patch["spec"])).is_none()),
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
