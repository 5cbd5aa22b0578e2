//! Placements that get no further by themselves, and a fleet that has none.

use std::thread::sleep;

use anyhow::{Context, Result};
use hubside_e2e::chart::text;
use hubside_e2e::drill::{Drill, Outcome, time_until, wait};
use hubside_testhub::kubefleet::{CLUSTER_BINDING, pick_all, pick_all_where, pick_n};
use serde_json::json;

use crate::hub::{FLEET, KubeFleet};
use crate::members::{REFUSAL, State};
use crate::operator::time_since;
use crate::{LIMIT, WATCH};

pub(crate) const HEALTHY: Drill<KubeFleet> = Drill {
    name: "kubefleet-healthy",
    incident: "A healthy fleet is in the middle of a rollout",
    story: healthy,
};

fn healthy(hub: &KubeFleet, outcome: &mut Outcome) -> Result<()> {
    let clusters: [_; 3] = hub.join("healthy")?;
    hub.place("healthy", &pick_all(&[(FLEET, "healthy")]))?;
    let updated = || hub.versions("healthy").into_iter().filter(|(_, version)| *version == 2).count();

    // Each cluster is slow to become available, so the rollout waits for the first.
    let set = |state| clusters.iter().for_each(|cluster| hub.members.set(cluster, state));
    set(State::Paused);
    hub.release_version("healthy", 2)?;
    wait("the rollout has begun", || Ok(updated() > 0))?;
    set(State::Starting);
    hub.place_with("healthy-new", &pick_n(2, &[(FLEET, "healthy")]), &json!({}))?;
    let mut listed = 0;
    for _ in 0..2 {
        if hub.side.is_ours() {
            listed += hub.rows("scheduler-watcher stuck --output=json")?.len();
        }
        sleep(WATCH / 5);
    }
    outcome.falsely_reported(listed, "stuck placements");

    set(State::Running);
    outcome.recovered(time_until(LIMIT, || Ok(updated() == 3 && hub.is_available("healthy"))));
    outcome.expect_no_harm();
    Ok(())
}

pub(crate) const VERSION_SELECTOR: Drill<KubeFleet> = Drill {
    name: "kubefleet-stuck-version",
    incident: "A placement selects on the Kubernetes version, which aborts its cycle",
    story: |hub, outcome| cycle_aborts(hub, outcome, "version", "k8s.io/k8s-version"),
};

pub(crate) const STORAGE_SELECTOR: Drill<KubeFleet> = Drill {
    name: "kubefleet-stuck-storage",
    incident: "A placement selects on ephemeral storage, which aborts its cycle",
    story: |hub, outcome| {
        cycle_aborts(hub, outcome, "storage", "resources.kubernetes-fleet.io/available-ephemeral-storage")
    },
};

fn cycle_aborts(hub: &KubeFleet, outcome: &mut Outcome, name: &str, property: &str) -> Result<()> {
    let [cluster] = hub.join(name)?;
    let term = json!({
        "labelSelector": { "matchLabels": { FLEET: name } },
        "propertySelector": { "matchExpressions": [{ "name": property, "operator": "Ge", "values": ["1"] }] },
    });
    hub.place_with(name, &pick_all_where(&term), &json!({}))?;

    hub.explains(outcome, name, &cluster, "scheduled", property.rsplit('/').next().unwrap_or_default());
    hub.finds(outcome, name, "cycle-aborts");
    // No command can know what the selector should have been.
    sleep(WATCH);
    outcome.expect(hub.works(name).is_empty(), "KubeFleet places it nowhere");
    Ok(())
}

pub(crate) const BINDING_LOST: Drill<KubeFleet> = Drill {
    name: "kubefleet-stuck-binding",
    incident: "A PickAll's binding is deleted without its finalizers",
    story: binding_lost,
};

fn binding_lost(hub: &KubeFleet, outcome: &mut Outcome) -> Result<()> {
    let [cluster] = hub.join("stripped")?;
    hub.place("stripped", &pick_all(&[(FLEET, "stripped")]))?;
    let work = hub.works("stripped").pop().context("there is no Work")?;
    let binding = text(&work["metadata"]["labels"]["kubernetes-fleet.io/parent-resource-binding"]);

    // KubeFleet may put a finalizer back in between, and the version then refuses the deletion.
    wait("the binding is gone", || {
        let stripped = hub.patch(CLUSTER_BINDING, binding, &json!({ "metadata": { "finalizers": null } }))?;
        let options =
            json!({ "preconditions": { "resourceVersion": stripped["metadata"]["resourceVersion"] } });
        hub.request("DELETE", &CLUSTER_BINDING.path(binding), &options).map(|_| true)
    })?;
    hub.release_version("stripped", 2)?;
    sleep(WATCH);

    // A change of any cluster wakes the placement. Its new binding then finds the old Work in its way.
    hub.explains(outcome, "stripped", &cluster, "scheduled or synchronized", "");
    let freed = hub.frees(outcome, "stripped", "needs-cycle or orphaned-work");
    let is_updated = || hub.versions("stripped") == [(cluster.clone(), 2)];
    outcome.recovered(time_since(freed, || is_updated() && hub.is_available("stripped")));
    outcome.expect_no_harm();
    Ok(())
}

pub(crate) const APPLY_FAILS: Drill<KubeFleet> =
    Drill { name: "kubefleet-stuck-apply", incident: "A member fails to apply a Work", story: apply_fails };

fn apply_fails(hub: &KubeFleet, outcome: &mut Outcome) -> Result<()> {
    let [cluster] = hub.join("refusing")?;
    hub.members.set(&cluster, State::Refused);
    hub.place_with("refusing", &pick_all(&[(FLEET, "refusing")]), &json!({}))?;
    wait("the member has the Work", || Ok(!hub.works("refusing").is_empty()))?;

    hub.explains(outcome, "refusing", &cluster, "applied", REFUSAL);
    hub.finds(outcome, "refusing", "step-failed");

    // Only the member's owner can mend this.
    hub.members.set(&cluster, State::Running);
    outcome.recovered(time_until(LIMIT, || Ok(hub.is_available("refusing"))));
    outcome.expect_no_harm();
    Ok(())
}
