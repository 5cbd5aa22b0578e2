//! A config goes out through a window of two while leaders die, watches lag and others write status too.

pub(super) mod steering;

use std::{
    collections::{BTreeMap, BTreeSet},
    thread::sleep,
    time::Duration,
};

use anyhow::{Result, ensure};
use fastrand::Rng;
use hubside_testhub::{
    Crds, Hub, Stored, With,
    objects::{condition, key},
    ocm,
    proxy::{Calls, Fault, Verb},
};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{
    controllers::{ADDON, Controller},
    counts::Counts,
    model::{items, text},
    replicas::Pair,
    scenario::Context,
    wait::{BOUND, Task, with_background, within_bound},
};

const NAME: &str = "rollouts";
const PLACEMENT: &str = "default/rollouts";
const WINDOW: usize = 2;
/// The condition that an agent writes. Its message counts its writes.
const HEALTH: &str = "Available";
/// Long enough for a wrong hand-out to be made.
const CHANCE: Duration = Duration::from_secs(3);

const ADDONS: &str = "addon.open-cluster-management.io";
/// The long grace period keeps the installations of the clusters that have not joined yet.
const ROLLOUT: Controller = Controller {
    flags: &["--removal-grace=1h", "--health-soak=2s"],
    watches: &[ocm::DECISION, ocm::PLACEMENT, ocm::ADDON, ocm::INSTALLATION, ocm::CLUSTER, ocm::WORK],
    grants: &[
        (ADDONS, "managedclusteraddons", &["create", "patch", "delete"]),
        (ADDONS, "clustermanagementaddons", &["patch"]),
        ("events.k8s.io", "events", &["create"]),
        ("coordination.k8s.io", "leases", &["list", "watch"]),
        (ADDONS, "clustermanagementaddons/finalizers", &["update"]),
        (ADDONS, "managedclusteraddons/status", &["patch"]),
        (ADDONS, "clustermanagementaddons/status", &["patch"]),
    ],
    ..ADDON
};

struct Run<'a> {
    hub: &'a Hub,
    pair: Pair<'a>,
    clusters: Vec<String>,
    /// The clusters whose agent does not finish.
    stuck: Mutex<BTreeSet<String>>,
}

pub(super) fn run(context: &Context) -> Result<()> {
    let (hub, mut rng) = (context.hub, context.rng());
    let start = hub.revision()?;
    let run = Run::start(&ROLLOUT, context, 3)?;
    let mut reporter = rng.fork();
    let tasks: Vec<Task> = vec![
        (Duration::from_millis(300), Box::new(|| drop(run.deploy()))),
        (Duration::from_millis(200), Box::new(|| drop(run.report_health_somewhere(&mut reporter)))),
    ];
    run.pair.run(|| {
        let played = with_background(tasks, || {
            run.under_random_faults("1", &mut rng)?;
            run.join_during_a_lag_and_a_failover("2")?;
            run.halt("3")
        });
        // A broken invariant comes first, as it may be why the rollout did not complete.
        check(&hub.history(start)?, context.counts).and(played)
    })
}

impl<'a> Run<'a> {
    /// Eight clusters have the add-on. The placement selects those from the `first` on.
    fn start(controller: &'static Controller, context: &'a Context, first: usize) -> Result<Self> {
        let (hub, clusters) = (context.hub, context.cluster_names(8));
        hub.install_crds(&[Crds::definition(ocm::WORK, "Namespaced", &["v1"])])?;
        hub.list(ocm::WORK)?.iter().try_for_each(|work| hub.delete(ocm::WORK, &key(work)))?;
        hub.create(&ocm::placement(PLACEMENT))?;
        hub.create(&ocm::decision(PLACEMENT, 0, &clusters[first..]))?;
        hub.create(&ocm::ADDON.named(NAME).with(ocm::rollout(
            "main",
            PLACEMENT,
            &ocm::progressive(WINDOW, "1h"),
        )))?;
        for cluster in &clusters {
            hub.create(&ocm::cluster(cluster, "True"))?;
            hub.create(&ocm::installation(cluster, NAME))?;
        }
        Ok(Self { hub, pair: Pair::start(controller, context)?, clusters, stuck: Mutex::default() })
    }

    fn under_random_faults(&self, hash: &str, rng: &mut Rng) -> Result<()> {
        self.pair.wait_for_leader()?;
        self.hub.publish_hash(NAME, hash)?;
        let writes = Calls::to(&ocm::INSTALLATION.plural()).writes();
        let lagging = Calls::to(&ROLLOUT.watches[rng.usize(..ROLLOUT.watches.len())].plural());
        let mut faults = [
            (&writes, Fault::LoseReply),
            (&writes, Fault::Status(500)),
            (&writes, Fault::Hang),
            (&lagging, Fault::Lag(ROLLOUT.harmful_lag)),
        ];
        rng.shuffle(&mut faults);
        for (calls, fault) in faults {
            self.pair.inject(calls, fault);
            sleep(Duration::from_millis(rng.u64(300..1200)));
            if rng.u8(..4) == 0 {
                self.pair.wait_for_leader()?.service.kill();
            }
            self.pair.heal();
        }
        self.wait_for_condition(hash, "completed")
    }

    /// Neither the leader nor its successor sees the full window, and clusters join that sort before it.
    fn join_during_a_lag_and_a_failover(&self, hash: &str) -> Result<()> {
        self.stuck.lock().extend(self.clusters.iter().cloned());
        within_bound(BOUND, "both replicas are ready", || {
            Ok(self.pair.current().iter().all(|replica| replica.service.is_ready().unwrap_or(false)))
        })?;
        // An agent's report would make the hand-outs conflict for as long as the watch is stalled.
        sleep(Duration::from_secs(1));
        self.pair.inject(&Calls::to(&ocm::INSTALLATION.plural()), Fault::Stall);
        self.hub.publish_hash(NAME, hash)?;
        // A leader that has yet to confirm its cache rightly hands out nothing.
        within_bound(CHANCE * 2, "the window is full", || Ok(self.given(hash)?.len() >= WINDOW)).ok();
        self.select(2)?;
        sleep(CHANCE);
        // The leader's replacement cannot fill its caches, so the standby with the stale ones takes over.
        self.pair.inject(&Calls::to(&ocm::WORK.plural()).verb(Verb::List), Fault::Hang);
        self.pair.wait_for_leader()?.service.kill();
        self.select(1)?;
        self.pair.wait_for_leader()?;
        sleep(CHANCE);
        self.pair.heal();
        self.stuck.lock().clear();
        self.wait_for_condition(hash, "completed")
    }

    /// The hand-outs race with agents, and one times out. A place comes free, a cluster joins, the leader dies.
    fn halt(&self, hash: &str) -> Result<()> {
        self.stuck.lock().extend(self.clusters.iter().cloned());
        self.pair.inject(&Calls::to(&ocm::INSTALLATION.plural()).writes(), Fault::Hang);
        self.hub.publish_hash(NAME, hash)?;
        within_bound(BOUND, "a hand-out is held", || Ok(self.pair.has_hit()))?;
        self.clusters.iter().try_for_each(|cluster| self.report_health(cluster))?;
        self.pair.heal();
        let given = within_bound(BOUND, "the window is full", || {
            Ok(Some(self.given(hash)?).filter(|given| given.len() >= WINDOW))
        })?;
        self.hub.backdate(&format!("{}/{NAME}", given[0]))?;
        self.wait_for_condition(hash, "1 timeout")?;
        self.stuck.lock().retain(|cluster| *cluster == given[0]);
        self.select(0)?;
        sleep(CHANCE);
        self.pair.wait_for_leader()?.service.kill();
        self.pair.wait_for_leader()?;
        sleep(CHANCE);
        self.stuck.lock().clear();
        self.wait_for_condition(hash, "8/8 completed")
    }

    fn select(&self, first: usize) -> Result<()> {
        let status = ocm::decision_status(&self.clusters[first..]);
        self.hub.patch_status(ocm::DECISION, &ocm::decision_key(PLACEMENT, 0), &status).map(drop)
    }

    fn given(&self, hash: &str) -> Result<Vec<String>> {
        let installations = self.hub.list(ocm::INSTALLATION)?;
        let given = installations.iter().filter(|found| ocm::config_hash(found, "desiredConfig") == hash);
        Ok(given.map(|found| text(&found["metadata"]["namespace"]).to_owned()).collect())
    }

    /// A placement that has completed must also record the hash as good.
    fn wait_for_condition(&self, hash: &str, says: &str) -> Result<()> {
        within_bound(BOUND, &format!("the rollout of {hash} says {says:?}"), || {
            let progression = self.hub.object(ocm::ADDON, NAME)?["status"]["installProgressions"][0].take();
            let is_good = progression["configReferences"][0]["lastKnownGoodConfig"]["specHash"] == hash;
            let message = text(&progression["conditions"][0]["message"]);
            Ok(message.contains(says) && is_good == says.contains("completed"))
        })
    }

    /// The add-on's own manager and its agents.
    fn deploy(&self) -> Result<()> {
        for installation in self.hub.list(ocm::INSTALLATION)? {
            let is_stuck = self.stuck.lock().contains(text(&installation["metadata"]["namespace"]));
            if !is_stuck && is_under_way(&installation) {
                self.hub.deploy(&installation, true)?;
            }
        }
        Ok(())
    }

    fn report_health_somewhere(&self, rng: &mut Rng) -> Result<()> {
        let cluster = &self.clusters[rng.usize(..self.clusters.len())];
        if self.stuck.lock().contains(cluster) { Ok(()) } else { self.report_health(cluster) }
    }

    /// The report takes the place of `Progressing` in the list, so that a write by a stale index hits it.
    fn report_health(&self, cluster: &str) -> Result<()> {
        self.hub.edit_status(ocm::INSTALLATION, &format!("{cluster}/{NAME}"), |status| {
            let report = health_report(health(status).map_or(0, reports) + 1);
            let index = items(&status["conditions"]).position(|c| c["type"] == "Progressing");
            let mut conditions: Vec<_> =
                items(&status["conditions"]).filter(|c| c["type"] != HEALTH).cloned().collect();
            conditions.insert(index.unwrap_or(0), report);
            status["conditions"] = conditions.into();
        })
    }
}

fn health(status: &Value) -> Option<&Value> {
    items(&status["conditions"]).find(|condition| condition["type"] == HEALTH)
}

fn health_report(number: u64) -> Value {
    condition(HEALTH, "True").with(json!({ "message": number.to_string() }))
}

fn reports(health: &Value) -> u64 {
    text(&health["message"]).parse().unwrap_or_default()
}

fn is_under_way(installation: &Value) -> bool {
    let desired = ocm::config_hash(installation, "desiredConfig");
    !desired.is_empty() && desired != ocm::config_hash(installation, "lastAppliedConfig")
}

fn has_timed_out(installation: &Value) -> bool {
    let progressing = items(&installation["status"]["conditions"]).find(|c| c["type"] == "Progressing");
    let clock = progressing.and_then(|found| text(&found["lastTransitionTime"]).parse::<Timestamp>().ok());
    is_under_way(installation)
        && clock.is_some_and(|clock| clock + SignedDuration::from_hours(1) < Timestamp::now())
}

/// What must hold at every revision.
fn check(history: &[Stored], counts: &Counts) -> Result<()> {
    let mut installations = BTreeMap::<String, &Value>::new();
    for Stored { revision, object, .. } in
        history.iter().filter(|s| s.object["kind"] == ocm::INSTALLATION.name)
    {
        let name = key(object);
        let old = installations.insert(name.clone(), object).unwrap_or(&Value::Null);

        let (had, has) = (health(&old["status"]), health(&object["status"]));
        let next = health_report(had.map_or(0, reports) + 1);
        counts.checked("status writes in a rollout", 1);
        ensure!(has == had || has == Some(&next), "revision {revision} lost the agent's condition on {name}");

        let [before, hash] = [old, object].map(|found| ocm::config_hash(found, "desiredConfig"));
        if hash != before {
            counts.checked("hand-outs of a config", 1);
            ensure!(hash > before, "revision {revision} took {name} back from the hash {before} to {hash:?}");
            let has_it =
                installations.values().filter(|other| ocm::config_hash(other, "desiredConfig") == hash);
            let under_way: Vec<_> = has_it.filter(|other| is_under_way(other)).collect();
            let halted = under_way.iter().any(|other| has_timed_out(other));
            ensure!(!halted, "revision {revision} handed a config to {name} past a halt");
            let count = under_way.len();
            ensure!(
                count <= WINDOW,
                "revision {revision} overran the window: {count} are under way with {name}"
            );
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use hubside_testhub::objects::seconds_ago;

    use super::*;

    fn handed(cluster: &str, applied: &str, age: i64) -> Value {
        let entry =
            json!({ "desiredConfig": { "specHash": "2" }, "lastAppliedConfig": { "specHash": applied } });
        let progressing = json!({ "type": "Progressing", "lastTransitionTime": seconds_ago(age) });
        ocm::installation(cluster, NAME)
            .with(json!({ "status": { "configReferences": [entry], "conditions": [progressing] } }))
    }

    #[test]
    fn an_overrun_a_hand_out_past_a_halt_and_a_lost_condition_are_caught() {
        let reported = handed("a", "1", 0).with(json!({ "status": { "conditions": [health_report(1)] } }));
        let cases = [
            (
                vec![handed("a", "1", 0), handed("b", "1", 0), handed("a", "2", 0), handed("c", "1", 0)],
                "passes",
            ),
            (vec![handed("a", "1", 0), handed("b", "1", 0), handed("c", "1", 0)], "overran"),
            (vec![handed("a", "1", 0), handed("a", "1", 7200), handed("b", "1", 0)], "past a halt"),
            (vec![reported, handed("a", "2", 0)], "lost"),
        ];
        for (objects, expected) in cases {
            let stored = objects.into_iter().map(|object| Stored { revision: 1, object, is_deletion: false });
            let outcome = check(&stored.collect::<Vec<_>>(), &Counts::default());
            let verdict = outcome.map_or_else(|error| error.to_string(), |()| "passes".to_owned());
            assert!(verdict.contains(expected), "{verdict}");
        }
    }
}
