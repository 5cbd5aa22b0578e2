//! Scenarios for the flags that hold taints back. A failover may delay a taint, but never brings one on sooner.

use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fastrand::Rng;
use hubside_testhub::{Hub, ocm};
use serde_json::{Value, json};

use super::controllers::{Controller, TAINT};
use super::model::{UNAVAILABLE, UNREACHABLE, available};
use super::replicas::Pair;
use super::scenario::Context;
use super::taints::{create_clusters, wait_until_tainted, with_agents};
use super::wait::{BOUND, joined, within_bound};

/// It must agree with the flags in [`delays`].
const DELAY: Duration = Duration::from_secs(3);

/// Most agents are cut off together, and the leader is killed. Then all but one return.
pub(super) fn brake(context: &Context) -> Result<()> {
    const SHARD: Controller = Controller {
        flags: &["--monitor-leases", "--cluster-selector=scenario=brake", "--brake-threshold=55%"],
        ..TAINT
    };
    let (hub, mut rng) = (context.hub, context.rng());
    with_agents(context, &SHARD, 5, 2, |agents, pair, clusters| {
        let cut_off = &clusters[..4];
        let read_untainted = || -> Result<Vec<Value>> {
            let found =
                cut_off.iter().map(|name| hub.object(ocm::CLUSTER, name)).collect::<Result<Vec<_>>>()?;
            let taints: Vec<_> = found.iter().flat_map(ocm_taints).collect();
            ensure!(taints.is_empty(), "clusters that were cut off together got {taints:?}");
            Ok(found)
        };
        for name in cut_off {
            agents.stop(name);
        }
        sleep(Duration::from_millis(rng.u64(..12_000)));
        pair.wait_for_leader()?.service.kill();
        let is_marked = |cluster: &Value| available(cluster).is_some_and(|it| it["status"] == "Unknown");
        // A taint ends this wait too, and fails the check after it.
        within_bound(BOUND, "they are marked", || {
            Ok(read_untainted().map_or(true, |all| all.iter().all(is_marked)))
        })?;
        sleep(Duration::from_secs(2));
        read_untainted()?;
        context.counts.checked("taints held by the brake", cut_off.len());

        let (dead, returning) = cut_off.split_at(1);
        for name in returning {
            agents.resume(name);
            agents.renew_all(hub);
            hub.patch_status(ocm::CLUSTER, name, &ocm::cluster_status("True"))?;
        }
        wait_until_tainted(context, dead)
    })
}

/// Clusters flap, go down, swing between False and Unknown, and recover. The leader is killed meanwhile.
pub(super) fn delays(context: &Context) -> Result<()> {
    const SHARD: Controller = Controller {
        flags: &[
            "--cluster-selector=scenario=delays",
            "--taint-after=3s",
            "--untaint-after=3s",
            "--keep-taints",
        ],
        ..TAINT
    };
    let (clusters, mut rng) = (create_clusters(context, 2, 60)?, context.rng());
    let pair = Pair::start(&SHARD, context)?;
    pair.run(|| {
        pair.wait_for_leader()?;
        thread::scope(|scope| {
            let spawn = |name| {
                let mut cluster =
                    Flapping { hub: context.hub, name, rng: rng.fork(), taints: Vec::new(), changed: None };
                scope.spawn(move || cluster.go_down_and_recover())
            };
            let running: Vec<_> = clusters.iter().map(String::as_str).map(spawn).collect();
            sleep(Duration::from_millis(rng.u64(..10_000)));
            pair.wait_for_leader()?.service.kill();
            running.into_iter().try_for_each(joined)
        })?;
        context.counts.checked("flapping clusters", clusters.len());
        Ok(())
    })
}

/// Reports a cluster's status, and checks each change of its taints against the time since the report.
struct Flapping<'a> {
    hub: &'a Hub,
    name: &'a str,
    rng: Rng,
    /// As last read.
    taints: Vec<String>,
    /// Whether it is Available, and an instant before it became so.
    changed: Option<(bool, Instant)>,
}

impl Flapping<'_> {
    fn go_down_and_recover(&mut self) -> Result<()> {
        self.flap(["False", "True", "Unknown", "True"])?;
        let mut swings = ["False", "Unknown"].into_iter().cycle();
        within_bound(BOUND, "a cluster that swings has both taints", || {
            Ok(finished(self.report(swings.next().unwrap_or_default()).map(|()| {
                sleep(Duration::from_millis(400));
                [UNAVAILABLE, UNREACHABLE].iter().all(|key| self.taints.iter().any(|taint| taint == key))
            })))
        })??;
        self.flap(["True", "False", "True", "Unknown"])?;
        within_bound(BOUND, "a cluster that has recovered has no taint", || {
            Ok(finished(self.report("True").map(|()| self.taints.is_empty())))
        })?
    }

    fn flap(&mut self, statuses: [&str; 4]) -> Result<()> {
        statuses.into_iter().try_for_each(|status| {
            self.report(status)?;
            sleep(Duration::from_millis(self.rng.u64(200..1500)));
            Ok(())
        })
    }

    /// The hub's reply has the taints that the status before this one has led to.
    fn report(&mut self, status: &str) -> Result<()> {
        let mut report = ocm::cluster_status(status);
        // The agent's clock is wrong, so a delay must not be counted from this.
        report["conditions"][1]["lastTransitionTime"] = json!("2020-01-01T00:00:00Z");
        let (name, is_available, sent) = (self.name, status == "True", Instant::now());
        let taints = ocm_taints(&self.hub.patch_status(ocm::CLUSTER, name, &report)?);
        if let Some((was_available, since)) = self.changed.filter(|_| taints != self.taints) {
            let (before, age) = (&self.taints, since.elapsed());
            let is_allowed =
                if was_available { taints.is_empty() } else { before.iter().all(|key| taints.contains(key)) };
            ensure!(is_allowed, "the taints of {name} went from {before:?} to {taints:?}");
            ensure!(
                age >= DELAY,
                "the taints of {name} went from {before:?} to {taints:?} after only {age:.1?}"
            );
        }
        self.taints = taints;
        if self.changed.is_none_or(|(was_available, _)| was_available != is_available) {
            self.changed = Some((is_available, sent));
        }
        Ok(())
    }
}

/// Without the taint of a held cluster.
fn ocm_taints(cluster: &Value) -> Vec<String> {
    ocm::taint_keys(cluster).into_iter().filter(|key| key != "hubside.io/unhealthy").collect()
}

/// Ends a wait on success, and also on an error, which a wait would take for "not yet".
fn finished(outcome: Result<bool>) -> Option<Result<()>> {
    outcome.map(|is_done| is_done.then_some(())).transpose()
}
