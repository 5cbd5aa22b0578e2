//! Placements with the External strategy, which only a staged update run rolls out.

use anyhow::Result;
use hubside_e2e::drill::{Drill, Outcome, wait};
use hubside_testhub::kubefleet::{CLUSTER_PLACEMENT, RESOURCE_PLACEMENT, pick_all, pick_fixed, placement};
use hubside_testhub::{Kind, With};
use serde_json::{Value, json};

use crate::hub::{FLEET, KubeFleet, is_true};
use crate::operator::time_since;

pub(crate) const NO_RUN: Drill<KubeFleet> = Drill {
    name: "kubefleet-staged-waits",
    incident: "An External placement has no update run, and then one that waits for approval",
    story: no_run,
};

fn no_run(hub: &KubeFleet, outcome: &mut Outcome) -> Result<()> {
    let [cluster] = hub.join("staged")?;
    let approved = stage("staged").with(json!({ "beforeStageTasks": [{ "type": "Approval" }] }));
    hub.submit(
        &named("ClusterStagedUpdateStrategy", "careful").with(json!({ "spec": { "stages": [approved] } })),
    )?;
    hub.place_with(
        "staged",
        &pick_all(&[(FLEET, "staged")]),
        &json!({ "strategy": { "type": "External" } }),
    )?;

    hub.explains(outcome, "staged", &cluster, "rollout-started", "update run");
    hub.frees(outcome, "staged", "awaits-update-run");

    hub.explains(outcome, "staged", &cluster, "rollout-started", "approval");
    let freed = hub.frees(outcome, "staged", "awaits-approval");

    outcome.recovered(time_since(freed, || hub.is_available("staged")));
    outcome.expect_no_harm();
    Ok(())
}

pub(crate) const DROPPED: Drill<KubeFleet> = Drill {
    name: "kubefleet-staged-dropped",
    incident: "An External placement's policy drops a cluster, which keeps the workload",
    story: dropped,
};

fn dropped(hub: &KubeFleet, outcome: &mut Outcome) -> Result<()> {
    let [kept, dropped] = hub.join("shrinking")?;
    let key = "shop/shrinking";
    hub.release_version("shop", 1)?;
    let external = json!({ "spec": { "strategy": { "type": "External" } } });
    hub.submit(&placement(key, &pick_fixed(&[&kept, &dropped])).with(external))?;
    wait("it is scheduled", || {
        Ok(is_true(&hub.object(RESOURCE_PLACEMENT, key)?, "ResourcePlacementScheduled"))
    })?;
    let stages = json!({ "spec": { "stages": [stage("shrinking")] } });
    hub.submit(&named("StagedUpdateStrategy", "shop/plain").with(stages))?;
    let run = named("StagedUpdateRun", "shop/first").with(json!({
        "spec": { "placementName": "shrinking", "stagedRolloutStrategyName": "plain", "state": "Run" },
    }));
    hub.submit(&run)?;
    wait("the run has ended", || Ok(is_true(&hub.object(Kind::of(&run)?, "shop/first")?, "Succeeded")))?;

    hub.patch(RESOURCE_PLACEMENT, key, &json!({ "spec": { "policy": pick_fixed(&[&kept]) } }))?;
    hub.explains(outcome, key, &dropped, "removed", "still there");
    let freed = hub.frees(outcome, key, "not-removed");

    outcome.recovered(time_since(freed, || hub.versions(key) == [(kept.clone(), 1)]));
    outcome.expect_no_harm();
    Ok(())
}

fn named(kind: &str, key: &str) -> Value {
    Kind::new(CLUSTER_PLACEMENT.api_version, kind).named(key)
}

fn stage(fleet: &str) -> Value {
    json!({ "name": "all", "labelSelector": { "matchLabels": { FLEET: fleet } } })
}
