//! Step 1.

use std::time::Instant;

use anyhow::{Result, ensure};
use hubside_testhub::{Kind, eventually, eventually_eq, ocm};

use super::{Stage, action, heading, seen};

const UNREACHABLE: &str = "cluster.open-cluster-management.io/unreachable";

pub(super) fn show(Stage { hub, agents, .. }: &Stage) -> Result<()> {
    let taints = |name| hub.object(ocm::CLUSTER, name).map(|cluster| ocm::taint_keys(&cluster));
    heading("1. taint-controller: a silent cluster is tainted");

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
