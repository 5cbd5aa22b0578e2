//! taint-controller's scenarios: a live cluster is never marked, and a dead one is marked within a bound.

use std::cell::Cell;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use hubside_testhub::proxy::{Calls, Fault};
use hubside_testhub::{Kind, With, ocm};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::agents::{Agents, RENEW_EVERY};
use super::controllers::{Controller, TAINT};
use super::history;
use super::model::{UNREACHABLE, available};
use super::replicas::Pair;
use super::scenario::Context;
use super::wait::{BOUND, with_background, within_bound};

/// Each scenario's clusters have this label, with its name.
const SCENARIO: &str = "scenario";
/// If a read that no fault touches takes this long, a starved hub has had a real outage.
const STALL: Duration = Duration::from_millis(2500);
/// Agents then rightly get two more lease durations, of a minute at most.
const AFTER_STALL: Duration = Duration::from_mins(2);

/// etcd refuses writes for longer than a Lease lasts, while reads work. One agent never returns.
pub(super) fn full_etcd(context: &Context) -> Result<()> {
    with_agents(context, &TAINT, 4, 1, |agents, _, clusters| {
        sleep(Duration::from_millis(context.rng().u64(2500..4000)));
        agents.stop(&clusters[0]);
        agents.during_full_etcd(context.hub)?;
        wait_until_tainted(context, &clusters[..1])?;
        // For a wrong mark that is still on its way.
        sleep(Duration::from_secs(1));
        Ok(())
    })
}

/// Every request succeeds, but takes more than 2 s.
pub(super) fn slow_hub(context: &Context) -> Result<()> {
    const SHARD: Controller = Controller {
        flags: &["--monitor-leases", "--cluster-selector=scenario=slow-hub"],
        election: &[],
        ..TAINT
    };
    with_agents(context, &SHARD, 2, 2, |agents, pair, clusters| {
        pair.inject(&Calls::all(), Fault::Delay(Duration::from_millis(context.rng().u64(2100..2600))));
        agents.stop(&clusters[0]);
        wait_until_tainted(context, &clusters[..1])
    })
}

/// So many Leases expire together that the writes queue behind `--kube-api-qps` for seconds.
pub(super) fn rate_limit(context: &Context) -> Result<()> {
    const SHARD: Controller = Controller {
        flags: &[
            "--monitor-leases",
            "--cluster-selector=scenario=rate-limit",
            "--kube-api-qps=3",
            "--kube-api-burst=3",
        ],
        election: &[],
        ..TAINT
    };
    // An outage that is not one would give each Lease two minutes more, which is past the bound.
    const LEASE_SECONDS: i64 = 60;
    let clusters = create_clusters(context, context.rng().usize(12..16), LEASE_SECONDS)?;
    let pair = Pair::start(&SHARD, context)?;
    pair.run(|| {
        pair.wait_for_leader()?;
        let last_heartbeat = Timestamp::now() - SignedDuration::from_secs(5 * LEASE_SECONDS - 3);
        let patch = json!({ "spec": { "renewTime": format!("{last_heartbeat:.6}") } });
        for cluster in &clusters {
            context.hub.patch(Kind::LEASE, &ocm::lease_key(cluster), &patch)?;
        }
        wait_until_tainted(context, &clusters)
    })
}

/// Available clusters, each with a Lease that was renewed just now.
pub(super) fn create_clusters(context: &Context, count: usize, lease_seconds: i64) -> Result<Vec<String>> {
    let names = context.cluster_names(count);
    for name in &names {
        let spec = json!({ "spec": { "leaseDurationSeconds": lease_seconds } });
        context.hub.create(&ocm::cluster(name, "True").with(spec).with_label(SCENARIO, context.scenario))?;
        context.hub.apply(&ocm::lease(name))?;
    }
    Ok(names)
}

/// Runs `work` once a replica leads and `count` agents renew, and then checks every mark that was made.
pub(super) fn with_agents(
    context: &Context,
    controller: &'static Controller,
    count: usize,
    lease_seconds: i64,
    work: impl FnOnce(&Agents, &Pair, &[String]) -> Result<()>,
) -> Result<()> {
    let start = context.hub.revision()?;
    let clusters = create_clusters(context, count, lease_seconds)?;
    let agents = Agents::new(&clusters, lease_seconds);
    agents.renew_all(context.hub);
    let pair = Pair::start(controller, context)?;
    pair.run(|| {
        let outcome =
            with_background(vec![(RENEW_EVERY, Box::new(|| agents.renew_all(context.hub)))], || {
                pair.wait_for_leader()?;
                work(&agents, &pair, &clusters)
            });
        let mut history = context.hub.history(start)?;
        history.retain(|stored| stored.object["metadata"]["labels"][SCENARIO] == context.scenario);
        history::check(history, &history::OwnChanges::only(&agents), context.counts).and(outcome)
    })
}

/// The clusters are marked Unknown and tainted, in time.
pub(super) fn wait_until_tainted(context: &Context, clusters: &[String]) -> Result<()> {
    let (mut left, has_stalled) = (clusters.to_vec(), Cell::new(false));
    let mut wait = |bound| {
        within_bound(bound, "each dead cluster is marked and tainted", || {
            while let Some(name) = left.last() {
                let asked = Instant::now();
                let cluster = context.hub.object(ocm::CLUSTER, name);
                has_stalled.set(has_stalled.get() || asked.elapsed() > STALL);
                let cluster = cluster?;
                ensure!(
                    available(&cluster).is_some_and(|it| it["status"] == "Unknown"),
                    "{name} is not marked"
                );
                ensure!(ocm::taint_keys(&cluster) == [UNREACHABLE], "{name} is not tainted");
                left.pop();
            }
            Ok(true)
        })
    };
    wait(BOUND).or_else(|error| if has_stalled.get() { wait(AFTER_STALL) } else { Err(error) })?;
    context.counts.checked("dead clusters tainted in time", clusters.len());
    Ok(())
}
