//! Jobs that fail.

use std::thread::sleep;
use std::time::Instant;

use anyhow::Result;
use hubside_e2e::chart::items;
use hubside_e2e::drill::{Drill, Hub, Outcome, time_until, wait};
use hubside_testhub::With;
use hubside_testhub::objects::key;
use serde_json::{Value, json};

use crate::hub::Karmada;
use crate::objects::{condition_is, divided, failing_over, job};
use crate::{LIMIT, WATCH};

pub(crate) const FAILS: Drill<Karmada> = Drill {
    name: "karmada-job-fails",
    incident: "A Job fails in one member, while the other is between two retries",
    story: fails,
};

fn fails(hub: &Karmada, outcome: &mut Outcome) -> Result<()> {
    let start = Instant::now();
    let spec = json!({ "parallelism": 2, "completions": 2, "backoffLimit": 6, "ttlSecondsAfterFinished": 0 });
    let report = job("job-fails/report", spec);
    hub.propagate(&report, divided())?;

    hub.west.backs_off(&report)?;
    hub.east.fails(&report)?;
    wait("the hub has heard of both", || {
        Ok(failed_pods(hub, &report) == 2 || has_been(hub, &report, "Failed"))
    })?;
    let has_ended = time_until(WATCH, || Ok(has_been(hub, &report, "Failed"))).is_some();
    outcome.falsely_reported(has_ended.into(), "Jobs ended early");
    let is_lost = has_ended && time_until(LIMIT, || Ok(hub.west.deletions(&report, start) > 0)).is_some();
    outcome.lost(is_lost.into(), "running shares");

    if !is_lost {
        hub.west.completes(&report)?;
    }
    outcome.recovered(time_until(LIMIT, || Ok(has_been(hub, &report, "Failed"))));
    outcome.expect(!has_been(hub, &report, "Complete"), "the Job is not called complete");
    outcome.expect_no_harm();
    Ok(())
}

pub(crate) const FAILS_OVER: Drill<Karmada> = Drill {
    name: "karmada-failed-job-stays",
    incident: "A Job fails under a failover policy, and Karmada's manager restarts",
    story: fails_over,
};

fn fails_over(hub: &Karmada, outcome: &mut Outcome) -> Result<()> {
    let start = Instant::now();
    let migration = job("failed-job-stays/migration", json!({}));
    hub.propagate(&migration, failing_over(3))?;
    let (home, other) = hub.home_of(&migration)?;

    home.fails(&migration)?;
    outcome.recovered(time_until(LIMIT, || Ok(has_been(hub, &migration, "Failed"))));
    hub.plane.restart_manager(hub.node())?;
    sleep(WATCH);

    outcome.lost(home.deletions(&migration, start), "failed Jobs");
    outcome.expect(other.versions(&migration, start).is_empty(), "the Job runs once");
    outcome.expect_no_harm();
    Ok(())
}

pub(crate) const RERUN: Drill<Karmada> = Drill {
    name: "karmada-failed-job-reruns",
    incident: "A Job that asks to be rerun fails in one member, and would succeed in the other",
    story: rerun,
};

fn rerun(hub: &Karmada, outcome: &mut Outcome) -> Result<()> {
    let export = job("failed-job-reruns/export", json!({})).with_label("hubside.io/rerun-on-failure", "true");
    hub.propagate(&export, failing_over(3))?;
    let (home, other) = hub.home_of(&export)?;

    home.fails(&export)?;
    let failed = Instant::now();
    let is_rerun = time_until(LIMIT, || Ok(other.copy(&export).is_some())).is_some();
    if is_rerun {
        other.completes(&export)?;
        time_until(LIMIT, || Ok(has_been(hub, &export, "Complete")));
    }

    outcome.recovered(has_been(hub, &export, "Complete").then(|| failed.elapsed()));
    outcome.falsely_reported((is_rerun && has_been(hub, &export, "Failed")).into(), "Jobs ended early");
    outcome.expect_no_harm();
    Ok(())
}

/// How many failed pods Karmada has seen in the members.
fn failed_pods(hub: &Karmada, job: &Value) -> u64 {
    let binding = hub.binding(job).unwrap_or_default();
    items(&binding["status"]["aggregatedStatus"])
        .filter_map(|member| member["status"]["failed"].as_u64())
        .sum()
}

/// Whether the hub's Job has ever had this condition. Its time to live may have deleted it since.
pub(crate) fn has_been(hub: &Karmada, job: &Value, condition: &str) -> bool {
    let history = hub.jobs.history();
    history
        .iter()
        .any(|change| key(&change.object) == key(job) && condition_is(&change.object, condition, "True"))
}
