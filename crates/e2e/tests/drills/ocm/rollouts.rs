//! A template add-on gets a new image.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use hubside_e2e::chart::ADDON;
use hubside_e2e::drill::{Drill, Outcome, PATIENCE, time_until, wait};
use hubside_testhub::{With, ocm};
use serde_json::{Value, json};

use crate::agents::{CRASHING, CRASHING_LATE, NEW, OLD, SEVERING, SEVERING_LATE};
use crate::fleet::{SILENCE, SLACK, TAINT_AFTER, placement};
use crate::hub::Ocm;

/// The add-ons' `progressDeadline`.
const DEADLINE: Duration = Duration::from_secs(90);
const CALLED_GOOD: &str = "broken config called good";

fn progressive(window: usize) -> Value {
    ocm::progressive(window, &format!("{}s", DEADLINE.as_secs()))
}

/// Waits for the end of a rollout that we must halt, and that stock completes.
fn watch(hub: &Ocm, outcome: &mut Outcome, name: &str, image: &str) -> Result<()> {
    if !hub.is_ours {
        return wait("the rollout completes", || Ok(hub.is_known_good(name, image)));
    }
    let ended = hub.run(ADDON, &["rollout", name, "--watch", "--timeout=5m"])?;
    outcome
        .expect(ended.code == Some(1) && ended.printed.contains("halted"), "rollout --watch reports a halt");
    outcome.note(ended.printed);
    Ok(())
}

pub(crate) const CRASH: Drill<Ocm> = Drill {
    name: "ocm-rollout-crash",
    incident: "A crashing image goes to 15 clusters, 5 at a time",
    story: |hub, outcome| crash(hub, outcome, "crash", CRASHING),
};

pub(crate) const LATE_CRASH: Drill<Ocm> = Drill {
    name: "ocm-rollout-late-crash",
    incident: "The same, but the old pod reports Available for 20 s more",
    story: |hub, outcome| crash(hub, outcome, "late-crash", CRASHING_LATE),
};

fn crash(hub: &Ocm, outcome: &mut Outcome, name: &str, image: &str) -> Result<()> {
    let fleet = hub.fleet("cluster", 15)?;
    hub.install_template_addon(name, &fleet)?;

    hub.roll_out(name, image, &progressive(5))?;
    watch(hub, outcome, name, image)?;
    sleep(SLACK);
    outcome.falsely_reported(hub.is_known_good(name, image).into(), CALLED_GOOD);

    if hub.is_ours {
        hub.run(ADDON, &["undo", name])?.expect(outcome, 0, "undo succeeds");
    } else {
        hub.roll_out(name, OLD, &progressive(5))?;
    }
    outcome.recovered(time_until(PATIENCE, || Ok(hub.healthy(name, OLD, &fleet) == 15)));
    outcome.expect_no_harm();

    let reached = hub.reached(name, image).len();
    outcome.lost(reached, "agents");
    outcome.expect(reached == 5, "it reaches 5");
    Ok(())
}

pub(crate) const CANARY_CUT_OFF: Drill<Ocm> = Drill {
    name: "ocm-rollout-severs",
    incident: "A config that cuts its cluster off goes to 10 clusters, after a canary",
    story: |hub, outcome| canary_cut_off(hub, outcome, "firewall", SEVERING),
};

pub(crate) const CANARY_CUT_OFF_LATE: Drill<Ocm> = Drill {
    name: "ocm-rollout-late-severs",
    incident: "The same, but its agent is healthy for 15 s first",
    story: |hub, outcome| canary_cut_off(hub, outcome, "late-firewall", SEVERING_LATE),
};

fn canary_cut_off(hub: &Ocm, outcome: &mut Outcome, name: &str, image: &str) -> Result<()> {
    let fleet = hub.fragile_fleet(name, 10)?;
    let canary = json!({ "groupName": "canary", "groupClusterSelector": { "labelSelector": { "matchLabels": { "name": fleet[0] } } } });
    let groups =
        json!({ "spec": { "decisionStrategy": { "groupStrategy": { "decisionGroups": [canary] } } } });
    hub.create(&placement(name, &fleet).with(groups))?;
    hub.install_template_addon(name, &fleet)?;

    let canary_first = json!({ "progressive": { "mandatoryDecisionGroups": [{ "groupName": "canary" }] } });
    hub.roll_out(name, image, &progressive(3).with(canary_first))?;
    wait("the canary leaves the placement", || Ok(!hub.chosen(name).contains(&fleet[0])))?;
    // Each wave that is dropped from the placement makes room for the next.
    let reached = || hub.reached(name, image);
    time_until(2 * (SILENCE + TAINT_AFTER), || Ok(reached().len() == 10));
    if hub.is_ours {
        watch(hub, outcome, name, image)?;
    }

    outcome.falsely_reported(hub.is_known_good(name, image).into(), CALLED_GOOD);
    outcome.expect_no_harm();
    outcome.lost(fleet.iter().filter(|cluster| !hub.agents.is_connected(cluster)).count(), "clusters");
    outcome.expect(reached().iter().eq(&fleet[..1]), "it reaches only the canary");
    Ok(())
}

pub(crate) const FLEET_CUT_OFF: Drill<Ocm> = Drill {
    name: "ocm-rollout-cut-off",
    incident: "A good config goes out, 3 at a time, while 9 of 15 clusters are cut off",
    story: fleet_cut_off,
};

fn fleet_cut_off(hub: &Ocm, outcome: &mut Outcome) -> Result<()> {
    let fleet = hub.whole_fleet(15)?;
    let (dead, live) = fleet.split_at(9);
    hub.install_template_addon("metrics", &fleet)?;

    let start = Instant::now();
    hub.lose(dead)?;
    hub.roll_out("metrics", NEW, &progressive(3))?;
    let finished = time_until(PATIENCE, || Ok(hub.healthy("metrics", NEW, live) == 6));
    outcome.expect(finished.is_some(), "the 6 finish");
    sleep(2 * SLACK);
    outcome.expect(hub.reached("metrics", NEW).iter().eq(live), "the 9 are passed over");

    let returned = Instant::now();
    outcome.recovered(hub.bring_back(dead, || hub.healthy("metrics", NEW, &fleet) == 15));
    let at_once = hub.most_at_once(returned, "metrics", NEW);
    outcome.note(format!("{at_once} of the 9 applied it at once"));
    outcome.expect(at_once <= 3, "the 9 follow within the window");
    outcome.lost(hub.removed_since(start, "metrics"), "installations");
    outcome.expect_no_harm();
    Ok(())
}

pub(crate) const JOIN: Drill<Ocm> = Drill {
    name: "ocm-rollout-join",
    incident: "A cluster joins after a crashing image was rolled out",
    story: join,
};

fn join(hub: &Ocm, outcome: &mut Outcome) -> Result<()> {
    let fleet = hub.fleet("cluster", 3)?;
    hub.install_template_addon("join", &fleet)?;
    hub.roll_out("join", CRASHING, &progressive(1))?;
    watch(hub, outcome, "join", CRASHING)?;

    let joining = hub.fleet("joining", 1)?;
    hub.place("join", &[fleet, joining.clone()].concat())?;
    let is_broken = || hub.reached("join", CRASHING).contains(&joining[0]);
    let waited = time_until(PATIENCE, || Ok(hub.healthy("join", OLD, &joining) == 1 || is_broken()));
    sleep(SLACK);
    outcome.recovered(waited.filter(|_| !is_broken()));
    outcome.lost(1 - hub.healthy("join", OLD, &joining), "agent of the new cluster");
    outcome.expect_no_harm();
    Ok(())
}
