//! Clusters that leave. A Work that is deleted before the member agent has let go takes its workloads with it.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use hubside_e2e::drill::{Drill, Outcome, time_until, wait};
use hubside_testhub::kubefleet::{MEMBER_CLUSTER, pick_all, pick_fixed, pick_n};
use serde_json::json;

use crate::hub::{FLEET, KubeFleet};
use crate::members::State;
use crate::operator::time_since;
use crate::{LIMIT, WATCH};

pub(crate) const RESTART: Drill<KubeFleet> = Drill {
    name: "kubefleet-leave-restart",
    incident: "A cluster leaves a quiet fleet while our leader restarts",
    story: |hub, outcome| {
        leave(hub, outcome, "quiet", |_| {
            hub.restart_leader()?;
            sleep(WATCH);
            Ok(())
        })
    },
};

pub(crate) const BUSY: Drill<KubeFleet> = Drill {
    name: "kubefleet-leave-busy",
    incident: "A cluster leaves while another reports and our leader restarts",
    story: |hub, outcome| leave(hub, outcome, "busy", |other| report_and_restart(hub, other)),
};

pub(crate) const BRIDGED: Drill<KubeFleet> = Drill {
    name: "kubefleet-leave-bridged",
    incident: "The same on a bridged agent, whose timer fires meanwhile",
    story: |hub, outcome| {
        hub.bridge()?;
        leave(hub, outcome, "bridged", |other| report_and_restart(hub, other))
    },
};

/// A cluster with a placement of each type is deleted, and its agent is slow to let go.
fn leave(
    hub: &KubeFleet,
    outcome: &mut Outcome,
    fleet: &str,
    meanwhile: impl FnOnce(&str) -> Result<()>,
) -> Result<()> {
    let [_, _] = hub.join(fleet)?;
    let leaving = hub.place(&format!("{fleet}-one"), &pick_n(1, &[(FLEET, fleet)]))?.remove(0);
    hub.place(&format!("{fleet}-fixed"), &pick_fixed(&[&leaving]))?;
    let mut others = hub.place(&format!("{fleet}-all"), &pick_all(&[(FLEET, fleet)]))?;
    others.retain(|cluster| *cluster != leaving);

    let start = Instant::now();
    hub.members.set(&leaving, State::Paused);
    hub.delete(MEMBER_CLUSTER, &leaving)?;
    meanwhile(&others[0])?;
    outcome.lost(hub.deleted_works(&leaving, start), "Works");

    hub.members.set(&leaving, State::Running);
    let is_replaced = || hub.versions(&format!("{fleet}-one")) == [(others[0].clone(), 1)];
    outcome.recovered(time_until(LIMIT * 2, || Ok(hub.clusters.get(&leaving).is_none() && is_replaced())));
    outcome.expect_no_harm();
    Ok(())
}

/// This outlasts the bridge's timer twice, and the minute for which our queue holds a placement.
fn report_and_restart(hub: &KubeFleet, cluster: &str) -> Result<()> {
    for cpus in 5..20 {
        hub.reports(cluster, cpus)?;
        if cpus == 7 {
            hub.restart_leader()?;
        }
        sleep(Duration::from_secs(5));
    }
    Ok(())
}

pub(crate) const NEVER_ENDS: Drill<KubeFleet> = Drill {
    name: "kubefleet-leave-never-ends",
    incident: "Another tool's finalizer keeps a cluster from leaving, and so its PickN from moving",
    story: never_ends,
};

fn never_ends(hub: &KubeFleet, outcome: &mut Outcome) -> Result<()> {
    let [_, _] = hub.join("lingering")?;
    let leaving = hub.place("lingering", &pick_n(1, &[(FLEET, "lingering")]))?.remove(0);
    let finalizers = ["kubernetes-fleet.io/membercluster-finalizer", "example.com/inventory"];
    hub.patch(MEMBER_CLUSTER, &leaving, &json!({ "metadata": { "finalizers": finalizers } }))?;

    hub.delete(MEMBER_CLUSTER, &leaving)?;
    wait("its agent has left", || Ok(hub.works("lingering").is_empty()))?;
    hub.explains(outcome, "lingering", &leaving, "none or synchronized", "leaving");
    let freed = hub.frees(outcome, "lingering", "leave-overdue");

    let has_moved = || hub.versions("lingering").iter().any(|(cluster, _)| *cluster != leaving);
    outcome.recovered(time_since(freed, has_moved));
    outcome.expect_no_harm();
    Ok(())
}
