//! Clusters, or the hub itself, fall silent.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use hubside_e2e::chart::{ADDON, TAINT};
use hubside_e2e::drill::{Drill, Outcome, PATIENCE, time_until, wait};
use hubside_testhub::{Signal, With, ocm};
use serde_json::json;

use crate::agents::LEASE;
use crate::fleet::{SILENCE, SLACK, TAINT_AFTER, is_available, is_held, is_tainted};
use crate::hub::Ocm;

const DROPPED: &str = "clusters of a decision";

pub(crate) const CUT_OFF: Drill<Ocm> = Drill {
    name: "ocm-cut-off",
    incident: "24 of 30 clusters are cut off, and a placement is made meanwhile",
    story: cut_off,
};

fn cut_off(hub: &Ocm, outcome: &mut Outcome) -> Result<()> {
    let fleet = hub.whole_fleet(30)?;
    let (live, dead) = fleet.split_at(6);
    hub.install_addon("logs", &fleet)?;
    // OCM prefers idle clusters, so this makes the dead ones look best.
    hub.place("busy", live)?;

    let start = Instant::now();
    hub.lose(dead)?;
    hub.create(&ocm::placement("default/new").with(json!({ "spec": { "numberOfClusters": 10 } })))?;
    wait("the new placement is decided", || Ok(!hub.chosen("new").is_empty()))?;
    let chosen = hub.chosen("new");
    outcome
        .falsely_reported(dead.iter().filter(|name| chosen.contains(*name)).count(), "dead clusters chosen");
    outcome.expect(live.iter().all(|name| chosen.contains(name)), "the new placement has the live clusters");

    outcome.recovered(hub.bring_back(dead, || hub.chosen("logs").len() == 30 && hub.installed("logs") == 30));
    outcome.lost(hub.dropped_since(start, "logs", &fleet), DROPPED);
    outcome.lost(hub.removed_since(start, "logs"), "installations");
    outcome.expect_no_harm();
    Ok(())
}

pub(crate) const PAIR_CUT_OFF: Drill<Ocm> =
    Drill { name: "ocm-pair-cut-off", incident: "2 of 2 clusters are cut off", story: pair_cut_off };

fn pair_cut_off(hub: &Ocm, outcome: &mut Outcome) -> Result<()> {
    let pair = hub.whole_fleet(2)?;
    hub.place("pair", &pair)?;

    let start = Instant::now();
    hub.lose(&pair)?;
    outcome.recovered(hub.bring_back(&pair, || hub.chosen("pair").len() == 2));
    outcome.lost(hub.dropped_since(start, "pair", &pair), DROPPED);
    outcome.expect_no_harm();
    Ok(())
}

pub(crate) const TWO_STEPS: Drill<Ocm> = Drill {
    name: "ocm-two-steps",
    incident: "12 of 30 clusters are cut off, and then 9 more",
    story: two_steps,
};

fn two_steps(hub: &Ocm, outcome: &mut Outcome) -> Result<()> {
    let fleet = hub.whole_fleet(30)?;
    let (first, second) = (&fleet[..12], &fleet[12..21]);
    hub.place("steps", &fleet)?;

    let start = Instant::now();
    hub.agents.cut_off(first);
    wait("the first are tainted", || Ok(hub.count(first, is_tainted) == 12))?;
    hub.lose(second)?;
    outcome.expect(hub.count(second, is_held) == 9, "the brake holds the 9");

    outcome.recovered(hub.bring_back(&fleet, || hub.chosen("steps").len() == 30));
    outcome.expect(hub.dropped_since(start, "steps", second) == 0, "the decision keeps the 9");
    outcome.lost(hub.dropped_since(start, "steps", &fleet), DROPPED);
    Ok(())
}

pub(crate) const ONE_DIES: Drill<Ocm> = Drill {
    name: "ocm-one-dies",
    incident: "One cluster of 5 dies, and its work must move",
    story: one_dies,
};

fn one_dies(hub: &Ocm, outcome: &mut Outcome) -> Result<()> {
    let fleet = hub.whole_fleet(5)?;
    let (dead, live) = fleet.split_at(1);
    hub.place("five", &fleet)?;

    let start = Instant::now();
    hub.agents.cut_off(dead);
    let moved =
        time_until(PATIENCE, || Ok(hub.count(dead, is_tainted) == 1 && hub.chosen("five").len() == 4));
    outcome.recovered(moved);
    outcome.expect(moved.is_some_and(|after| after < SILENCE + TAINT_AFTER + SLACK), "it is tainted on time");
    outcome.lost(hub.dropped_since(start, "five", live), "live clusters of a decision");
    outcome.expect_no_harm();
    Ok(())
}

pub(crate) const HUB_AWAY: Drill<Ocm> = Drill {
    name: "ocm-hub-away",
    incident: "The whole hub is away for 45 s, and stock is back first",
    story: hub_away,
};

fn hub_away(hub: &Ocm, outcome: &mut Outcome) -> Result<()> {
    let fleet = hub.whole_fleet(5)?;
    hub.place("away", &fleet)?;
    let first = ["kube-apiserver", "kube-controller-manager", "registration"];
    let late: &[&str] = if hub.is_ours { &["kubelet", TAINT.name, ADDON.name] } else { &["kubelet"] };
    let signal =
        |programs: &[&str], signal| programs.iter().try_for_each(|program| hub.signal(program, signal));

    let start = Instant::now();
    hub.agents.cut_off(&fleet);
    signal(late, Signal::STOP)?;
    signal(&first, Signal::STOP)?;
    sleep(Duration::from_secs(45));
    signal(&first, Signal::CONT)?;
    sleep(Duration::from_secs(22));
    signal(late, Signal::CONT)?;

    outcome.recovered(hub.bring_back(&fleet, || hub.chosen("away").len() == 5));
    // Our pods restart and elect a leader, which must not mark anything either.
    if hub.is_ours {
        wait("the fleet is protected again", || Ok(hub.run(TAINT, &["status"])?.code == Some(0)))?;
    }
    sleep(2 * LEASE + SLACK);
    outcome.falsely_reported(
        hub.count_since(start, &fleet, |cluster| !is_available(cluster)),
        "live clusters marked",
    );
    outcome.lost(hub.dropped_since(start, "away", &fleet), DROPPED);
    outcome.expect_no_harm();
    Ok(())
}
