//! A cluster whose agent has been silent for an hour. KubeFleet leaves a PickN on it.

use std::thread::sleep;
use std::time::Instant;

use anyhow::{Result, ensure};
use hubside_e2e::chart::{items, text};
use hubside_e2e::drill::{Drill, Outcome, wait};
use hubside_testhub::kubefleet::pick_n;
use hubside_testhub::objects::seconds_ago;

use crate::WATCH;
use crate::hub::{FLEET, KubeFleet};
use crate::members::State;
use crate::operator::time_since;

pub(crate) const UNNOTICED: Drill<KubeFleet> = Drill {
    name: "kubefleet-dead-cluster",
    incident: "A PickN of 2 is bound to a dead cluster, while another fits",
    story: unnoticed,
};

fn unnoticed(hub: &KubeFleet, outcome: &mut Outcome) -> Result<()> {
    let start = Instant::now();
    let [dead, healthy] = place_and_lose_one(hub, "silent")?;

    hub.explains(outcome, "silent", &dead, "none", "heartbeat");
    let freed = hub.frees(outcome, "silent", "dead-cluster");

    outcome.recovered(time_since(freed, || running(hub, "silent", &dead, 1).len() == 2));
    outcome.lost(hub.deleted_works(&healthy, start), "healthy Works");
    outcome.expect_no_harm();
    Ok(())
}

pub(crate) const BLOCKS_ROLLOUT: Drill<KubeFleet> = Drill {
    name: "kubefleet-dead-blocks-rollout",
    incident: "A dead cluster blocks a PickN's rollout",
    story: blocks_rollout,
};

fn blocks_rollout(hub: &KubeFleet, outcome: &mut Outcome) -> Result<()> {
    let start = Instant::now();
    let [dead, healthy] = place_and_lose_one(hub, "blocked")?;
    hub.release_version("blocked", 2)?;
    wait("the dead cluster is sent it", || Ok(hub.versions("blocked").contains(&(dead.clone(), 2))))?;
    hub.release_version("blocked", 3)?;
    sleep(WATCH);
    ensure!(running(hub, "blocked", &dead, 3).is_empty(), "the rollout is not blocked");

    hub.explains(outcome, "blocked", &healthy, "rollout-started", &dead);
    hub.finds(outcome, "blocked", "dead-cluster");
    let (mut promised, noticed) = (vec![healthy.clone()], Instant::now());
    if hub.side.is_ours() {
        let preview = hub.rows(&format!("scheduler-watcher move {dead} --dry-run --output=json"))?;
        promised.extend(preview.iter().flat_map(|row| items(&row["to"])).map(|to| text(to).to_owned()));
        promised.sort();
        outcome.expect(hub.deleted_works(&dead, start) == 0, "the preview moves nothing");
        hub.shell(&format!("scheduler-watcher move {dead} --yes"))?;
    }

    outcome.recovered(time_since(noticed, || running(hub, "blocked", &dead, 3).len() == 2));
    outcome.expect(running(hub, "blocked", &dead, 3) == promised, "it goes where the preview said");
    outcome.lost(hub.deleted_works(&healthy, start), "healthy Works");
    outcome.expect_no_harm();
    Ok(())
}

/// Places a PickN of 2 on a fleet of 4. Gives the cluster of it that dies, and then the other.
fn place_and_lose_one(hub: &KubeFleet, name: &str) -> Result<[String; 2]> {
    let [_, _, _, _] = hub.join(name)?;
    let mut picked = hub.place(name, &pick_n(2, &[(FLEET, name)]))?;
    let dead = picked.remove(0);
    hub.members.set(&dead, State::Dead);
    wait("the hub has its old heartbeat", || {
        Ok(hub.clusters.get(&dead).is_some_and(|cluster| {
            text(&cluster["status"]["agentStatus"][0]["lastReceivedHeartbeat"]) < seconds_ago(600).as_str()
        }))
    })?;
    Ok([dead, picked.remove(0)])
}

/// The living clusters that have this version of a placement.
fn running(hub: &KubeFleet, placement: &str, dead: &str, version: u32) -> Vec<String> {
    let versions = hub.versions(placement).into_iter();
    versions.filter(|(cluster, has)| cluster != dead && *has == version).map(|(cluster, _)| cluster).collect()
}
