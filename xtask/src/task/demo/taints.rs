//! Step 1.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use hubside_e2e::program::output;
use hubside_testhub::{Kind, eventually, eventually_eq, holds_for, ocm};
use serde_json::json;

use super::{Stage, action, heading, seen};

const UNREACHABLE: &str = "cluster.open-cluster-management.io/unreachable";
const CUT_OFF: [&str; 4] = ["edge-1", "edge-2", "edge-3", "edge-4"];

pub(super) fn show(stage: &Stage) -> Result<()> {
    heading("1. taint-controller: a silent cluster is tainted, and a silent fleet is not");
    one_falls_silent(stage)?;
    most_fall_silent(stage)
}

fn one_falls_silent(Stage { hub, agents, .. }: &Stage) -> Result<()> {
    let taints = |name| hub.object(ocm::CLUSTER, name).map(|cluster| ocm::taint_keys(&cluster));
    action("The clusters east and west renew their leases.");
    eventually("neither has a taint", || Ok(taints("east")?.is_empty() && taints("west")?.is_empty()))?;
    seen("neither has a taint");

    action("east falls silent.");
    agents.silence_east(true);
    let start = Instant::now();
    eventually_eq("east is tainted", &[UNREACHABLE], || taints("east"))?;
    ensure!(taints("west")?.is_empty(), "west was tainted although it kept renewing");
    seen(&format!("after {:.0?}, east has the taint {UNREACHABLE}", start.elapsed()));

    action("east comes back.");
    agents.silence_east(false);
    hub.patch(Kind::LEASE, &ocm::lease_key("east"), &ocm::renewal())?;
    hub.patch_status(ocm::CLUSTER, "east", &ocm::cluster_status("True"))?;
    eventually("the taint is gone", || Ok(taints("east")?.is_empty()))?;
    seen("the taint is gone");
    Ok(())
}

fn most_fall_silent(Stage { hub, taint_controller, binaries, .. }: &Stage) -> Result<()> {
    let tainted = || taint_controller.count("hubside_taint_clusters", &[("taint", "unreachable")]);
    let is_unknown = |name| {
        let cluster = hub.object(ocm::CLUSTER, name);
        cluster.is_ok_and(|cluster| cluster["status"]["conditions"][1]["status"] == "Unknown")
    };

    action("Four more clusters join, and one network fault cuts them all off.");
    for name in CUT_OFF {
        hub.create(&ocm::lease(name))?;
        hub.create(&ocm::cluster(name, "True"))?;
    }
    eventually_eq("they have joined", &0, tainted)?;
    // Until now their Leases lasted for minutes. All fall silent together, however long joining took.
    for name in CUT_OFF {
        hub.patch(Kind::LEASE, &ocm::lease_key(name), &ocm::renewal())?;
    }
    for name in CUT_OFF {
        hub.patch(ocm::CLUSTER, name, &json!({ "spec": { "leaseDurationSeconds": 1 } }))?;
    }
    eventually("all four are Unknown", || Ok(CUT_OFF.into_iter().all(is_unknown)))?;
    holds_for(Duration::from_secs(1), "the brake holds", || {
        Ok(tainted()? == 0 && taint_controller.count("hubside_taint_brake_engaged", &[])? == 1)
    })?;
    seen("all four are Unknown, and the brake holds: none is tainted");

    action("They are really gone, so the operator runs `taint-controller release-brake`.");
    output(hub.command(binaries.path("taint-controller")).arg("release-brake"))?;
    eventually_eq("all four are tainted", &4, tainted)?;
    seen("all four are tainted");
    CUT_OFF.into_iter().try_for_each(|name| hub.delete(ocm::CLUSTER, name))
}
