//! A pause, a crashing agent, an undo and a cluster that is cut off, each across a failover.

use std::{collections::BTreeSet, thread::sleep, time::Duration};

use anyhow::{Result, ensure};
use hubside_testhub::{Stored, objects::key, ocm};
use serde_json::Value;

use super::{CHANCE, NAME, PLACEMENT, ROLLOUT, Run, WINDOW, health, is_under_way};
use crate::{
    controllers::Controller,
    model::{items, text},
    scenario::Context,
    wait::{BOUND, Task, with_background, within_bound},
};

/// A soak ends only when the agents move its clock, so nothing depends on the machine's speed.
const GATED: Controller = Controller { flags: &["--removal-grace=1h", "--health-soak=1h"], ..ROLLOUT };
/// The hash whose agent crashes, once the old pod's `Available` has let the installation complete.
const CRASHING: &str = "3";
const LONG_AGO: &str = "2024-01-01T00:00:00Z";

pub(crate) fn run(context: &Context) -> Result<()> {
    let start = context.hub.revision()?;
    let run = Run::start(&GATED, context, 0)?;
    let tasks: Vec<Task> = vec![(Duration::from_millis(300), Box::new(|| drop(run.play_agents())))];
    let command = |arguments: &[&str]| {
        let output = run.hub.command(context.binaries.path(GATED.name)).args(arguments).output()?;
        ensure!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    };
    run.pair.run(|| {
        let played = with_background(tasks, || {
            run.pair.wait_for_leader()?;
            run.hub.publish_hash(NAME, "1")?;
            run.wait_for_condition("1", "completed")?;
            run.pause("2", &command)?;
            run.crash_and_undo("2", &command)?;
            run.cut_off("4", &command)
        });
        check(&run.hub.history(start)?, context).and(played)
    })
}

type Command<'a> = &'a dyn Fn(&[&str]) -> Result<()>;

impl Run<'_> {
    fn pause(&self, hash: &str, command: Command) -> Result<()> {
        let first = self.fill_window(hash)?;
        command(&["pause", NAME])?;
        self.wait_for_alert("Paused")?;
        self.stuck.lock().clear();
        self.fail_over()?;
        ensure!(self.given(hash)? == first, "a config went out during a pause");
        command(&["resume", NAME])?;
        self.wait_for_condition(hash, "completed")
    }

    fn crash_and_undo(&self, good: &str, command: Command) -> Result<()> {
        let first = self.fill_window(CRASHING)?;
        self.stuck.lock().clear();
        for cluster in &first {
            within_bound(BOUND, "the crash shows", || {
                let installation = self.hub.object(ocm::INSTALLATION, &format!("{cluster}/{NAME}"))?;
                Ok(text(&progressing(&installation)["message"]).contains("the agent is not available"))
            })?;
        }
        self.fail_over()?;
        self.hub.backdate(&format!("{}/{NAME}", first[0]))?;
        self.wait_for_alert("Halted")?;
        // The leader dies with the undo begun, or not yet seen.
        command(&["undo", NAME])?;
        self.fail_over()?;
        within_bound(BOUND, "all are back", || Ok(self.given(good)?.len() == self.clusters.len()))?;
        self.fail_over()?;
        ensure!(self.given(CRASHING)?.is_empty(), "an undone config went out again");
        self.wait_for_alert("Undone")
    }

    fn cut_off(&self, hash: &str, command: Command) -> Result<()> {
        let first = self.fill_window(hash)?;
        let (lost, installation) = (&first[0], format!("{}/{NAME}", first[0]));
        self.hub.patch_status(ocm::CLUSTER, lost, &ocm::cluster_status("Unknown"))?;
        let others: Vec<_> = self.clusters.iter().filter(|cluster| *cluster != lost).cloned().collect();
        self.hub.patch_status(
            ocm::DECISION,
            &ocm::decision_key(PLACEMENT, 0),
            &ocm::decision_status(&others),
        )?;
        self.hub.backdate(&installation)?;
        within_bound(BOUND, "the halt names the outage", || {
            Ok(text(&self.alert("Halted")?["message"]).contains("the cluster is offline"))
        })?;
        self.hub.delete(ocm::INSTALLATION, &installation)?;
        self.stuck.lock().clear();
        self.fail_over()?;
        ensure!(self.given(hash)? == first[1..], "a config went on past a cluster that it had cut off");
        command(&["resume", NAME, "--skip", lost])?;
        self.wait_for_condition(hash, "completed")
    }

    /// Returns the clusters that get the hash first. Their agents wait.
    fn fill_window(&self, hash: &str) -> Result<Vec<String>> {
        self.stuck.lock().extend(self.clusters.iter().cloned());
        self.hub.publish_hash(NAME, hash)?;
        within_bound(BOUND, "the window is full", || {
            Ok(Some(self.given(hash)?).filter(|given| given.len() >= WINDOW))
        })
    }

    /// Gives the next leader time to go wrong.
    fn fail_over(&self) -> Result<()> {
        self.pair.wait_for_leader()?.service.kill();
        self.pair.wait_for_leader()?;
        sleep(CHANCE);
        Ok(())
    }

    fn alert(&self, kind: &str) -> Result<Value> {
        let progression = self.hub.object(ocm::ADDON, NAME)?["status"]["installProgressions"][0].take();
        Ok(items(&progression["conditions"]).find(|found| found["type"] == kind).cloned().unwrap_or_default())
    }

    fn wait_for_alert(&self, kind: &str) -> Result<()> {
        within_bound(BOUND, &format!("the placement is {kind}"), || Ok(self.alert(kind)?["status"] == "True"))
    }

    fn play_agents(&self) -> Result<()> {
        for installation in self.hub.list(ocm::INSTALLATION)? {
            if self.stuck.lock().contains(text(&installation["metadata"]["namespace"])) {
                continue;
            }
            let crashes = ocm::config_hash(&installation, "desiredConfig") == CRASHING;
            let is_completed = progressing(&installation)["reason"] == "Completed";
            let available = health(&installation["status"]).map(|health| text(&health["status"]));
            if !crashes && available != Some("True") {
                self.hub.report_health(&key(&installation), "True")?;
            } else if is_under_way(&installation) {
                self.hub.deploy(&installation, true)?;
            } else if is_completed && crashes && available == Some("True") {
                self.hub.report_health(&key(&installation), "False")?;
            } else if is_completed && !crashes {
                self.end_soak(&installation)?;
            }
        }
        Ok(())
    }

    /// Only of this very version, or it might end the deadline of the next config.
    fn end_soak(&self, installation: &Value) -> Result<()> {
        let mut soaked = installation.clone();
        let conditions = soaked["status"]["conditions"].as_array_mut().into_iter().flatten();
        for found in conditions.filter(|found| found["type"] == "Progressing") {
            found["lastTransitionTime"] = LONG_AGO.into();
        }
        if soaked != *installation {
            self.hub.request(
                "PUT",
                &format!("{}/status", ocm::INSTALLATION.path(&key(installation))),
                &soaked,
            )?;
        }
        Ok(())
    }
}

fn progressing(installation: &Value) -> &Value {
    items(&installation["status"]["conditions"])
        .find(|found| found["type"] == "Progressing")
        .unwrap_or(&Value::Null)
}

/// What must hold at every revision.
fn check(history: &[Stored], context: &Context) -> Result<()> {
    let mut reached = BTreeSet::new();
    for Stored { revision, object, .. } in history {
        context.counts.checked("revisions around a crashing agent", 1);
        let entry = &object["status"]["installProgressions"][0]["configReferences"][0];
        ensure!(
            entry["lastKnownGoodConfig"]["specHash"] != CRASHING,
            "revision {revision} called a crash good"
        );
        if ocm::config_hash(object, "desiredConfig") == CRASHING {
            reached.insert(key(object));
            ensure!(reached.len() <= WINDOW, "revision {revision} let a crashing config past the gate");
        }
    }
    Ok(())
}
