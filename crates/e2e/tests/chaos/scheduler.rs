//! A consumer of the watcher's queue. It looks at a placement only when that is new or handed out, and records
//! the clusters that fit in its status, so a lost wake-up shows in the end state.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use fastrand::Rng;
use hubside_testhub::objects::{condition, key};
use hubside_testhub::{Api, Http, With, kubefleet};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::model::{items, text, unselected};

#[derive(Default)]
pub(super) struct Scheduler {
    claim_ids: Mutex<Vec<String>>,
}

impl Scheduler {
    /// Works until the replica refuses or has nothing.
    pub(super) fn consume(&self, replica: &Http, api: &Api, rng: &mut Rng) -> Result<()> {
        // KubeFleet learns of a new placement from its own watcher of policy snapshots.
        for kind in [kubefleet::CLUSTER_PLACEMENT, kubefleet::RESOURCE_PLACEMENT] {
            for new in api.list(kind)?.iter().filter(|placement| placement["status"].is_null()) {
                schedule(api, &key(new))?;
            }
        }
        let reply = replica.post("/v1/claims", &json!({ "max": 10, "ttl": 1.5, "wait": 0.5 }))?.json()?;
        for claim in items(&reply["claims"]) {
            let id = text(&claim["id"]);
            self.claim_ids.lock().push(id.to_owned());
            // As if the consumer had died with it.
            if rng.u8(..20) == 0 {
                continue;
            }
            let answer = if schedule(api, text(&claim["placement"])).is_ok() { "done" } else { "retry" };
            replica.post(&format!("/v1/claims/{id}/{answer}"), &json!({}))?;
        }
        Ok(())
    }

    pub(super) fn claims(&self) -> usize {
        self.claim_ids.lock().len()
    }

    pub(super) fn check(&self) -> Result<()> {
        let (ids, mut seen) = (self.claim_ids.lock(), BTreeSet::new());
        ids.iter().try_for_each(|id| {
            ensure!(seen.insert(id), "the claim {id} was handed out twice");
            Ok(())
        })
    }
}

/// Like KubeFleet's scheduler, it never drops a cluster for ceasing to fit.
fn schedule(api: &Api, key: &str) -> Result<()> {
    let kind = if key.contains('/') { kubefleet::RESOURCE_PLACEMENT } else { kubefleet::CLUSTER_PLACEMENT };
    let Some(placement) = api.get(kind, key)? else { return Ok(()) };
    let gained = unselected(&placement, api.list(kubefleet::MEMBER_CLUSTER)?.iter());
    if gained.is_empty() && placement["status"].is_object() {
        return Ok(());
    }
    let gained = gained.into_iter().map(|name| json!({ "clusterName": name }));
    let selected: Value = items(&placement["status"]["placementStatuses"]).cloned().chain(gained).collect();
    let scheduled = condition(&format!("{}Scheduled", kind.name), "True").with(json!({
        "reason": "SchedulingPolicyFulfilled",
        "observedGeneration": placement["metadata"]["generation"],
    }));
    let patch = json!({
        "metadata": { "resourceVersion": placement["metadata"]["resourceVersion"] },
        "status": { "conditions": [scheduled], "placementStatuses": selected },
    });
    api.request("PATCH", &format!("{}/status", kind.path(key)), &patch).map(drop)
}
