//! Step 3.

use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use hubside_e2e::changes;
use hubside_testhub::kubefleet::{self, MEMBER_CLUSTER};
use hubside_testhub::{Process, Service, With, command, eventually, eventually_eq};
use serde_json::json;

use super::agents::MEMBERS;
use super::{Stage, action, heading, seen};

const TEAMS: [&str; 8] = ["billing", "catalog", "checkout", "mail", "maps", "search", "support", "video"];
const TEAM: &str = TEAMS[0];
const MEMBER: &str = MEMBERS[0];

pub(super) fn show(stage: &Stage) -> Result<()> {
    heading("3. scheduler-watcher: a change wakes only the placements that it can affect");
    let consumer = place_and_settle(stage)?;
    label(stage, &consumer)?;
    heartbeat(stage)?;
    explain(stage)
}

fn count(watcher: &Service, name: &str) -> Result<u64> {
    watcher.count(&format!("hubside_watcher_{name}"), &[])
}

/// Gives the example consumer, once it has worked off the first sight of each placement.
fn place_and_settle(Stage { hub, scheduler_watcher: watcher, binaries, .. }: &Stage) -> Result<Process> {
    action(&format!("{} placements each pick the clusters that are labelled for their team.", TEAMS.len()));
    for team in TEAMS {
        let placement = kubefleet::placement(team, &kubefleet::pick_all(&[("team", team)]));
        hub.create(&kubefleet::scheduled(placement, &[] as &[&str]))?;
    }
    let server = watcher.http().url();
    let consumer = Process::spawn(command(binaries.path("examples/consumer")).args(["--server", server]))?;
    consumer.wait_until("the consumer has handled every placement", || {
        let is_done = |team| consumer.log().contains(&format!("done {team}"));
        Ok(TEAMS.into_iter().all(is_done) && count(watcher, "queue_depth")? == 0)
    })?;
    Ok(consumer)
}

fn label(Stage { hub, scheduler_watcher: watcher, .. }: &Stage, consumer: &Process) -> Result<()> {
    action(&format!("{MEMBER} gets the label team={TEAM}."));
    let stream = changes::follow(watcher)?;
    let (upstream_before, printed_before) = (count(watcher, "upstream_wakeups_total")?, consumer.log().len());
    hub.patch(MEMBER_CLUSTER, MEMBER, &json!({}).with_label("team", TEAM))?;

    let change = changes::next_for(&stream, MEMBER)?;
    ensure!(change.placements == [TEAM] && change.reasons == ["labels"], "an unexpected event: {change:?}");
    seen(&format!(
        "{} is woken, for the reason: {}",
        change.placements.join(", "),
        change.reasons.join(", ")
    ));

    let upstream = eventually("the update is counted", || {
        Ok(Some(count(watcher, "upstream_wakeups_total")? - upstream_before).filter(|added| *added > 0))
    })?;
    ensure!(upstream == TEAMS.len() as u64, "upstream would wake all {}, not {upstream}", TEAMS.len());
    seen(&format!("that is {} wake-up, where KubeFleet's watcher makes {upstream}", change.placements.len()));

    let done = format!("done {TEAM}");
    eventually("the consumer has handled it", || Ok(consumer.log()[printed_before..].contains(&done)))?;
    seen(&format!("the example consumer claims {TEAM} from the queue, and reports it done"));
    Ok(())
}

fn heartbeat(Stage { hub, scheduler_watcher: watcher, .. }: &Stage) -> Result<()> {
    action(&format!("{MEMBER} sends a bare heartbeat."));
    let (ignored, woken) = (count(watcher, "updates_ignored_total")?, count(watcher, "wakeups_total")?);
    // Times are in seconds, and a write that changes nothing makes no event.
    thread::sleep(Duration::from_secs(1));
    hub.patch_status(MEMBER_CLUSTER, MEMBER, &kubefleet::heartbeat(0))?;
    eventually("the heartbeat is ignored", || Ok(count(watcher, "updates_ignored_total")? > ignored))?;
    eventually_eq("nothing is woken", &woken, || count(watcher, "wakeups_total"))?;
    seen("nothing is woken");
    Ok(())
}

fn explain(Stage { hub, binaries, .. }: &Stage) -> Result<()> {
    action(&format!("Why is {TEAM} not on {}? `scheduler-watcher explain {TEAM}` says:", MEMBERS[1]));
    let output = hub.command(binaries.path("scheduler-watcher")).args(["explain", TEAM]).output()?;
    ensure!(output.status.success(), "explain failed: {}", String::from_utf8_lossy(&output.stderr));
    let explanation = String::from_utf8(output.stdout)?;
    explanation.lines().for_each(|line| println!("       {line}"));
    let names_the_label = |line: &str| line.contains(MEMBERS[1]) && line.contains("team");
    ensure!(explanation.lines().any(names_the_label), "the explanation does not name the label");
    Ok(())
}
