//! The two loops of `--watch-bindings`: one wakes the placements whose bindings and status disagree, and
//! one counts those that are stuck.

use std::time::{Duration, Instant};

use hubside_core::{cache::Cache, metrics::set_count};
use k8s_openapi::jiff::Timestamp;
use tokio::{task::yield_now, time::sleep};

use crate::{
    api::{Cluster, names::Name},
    metrics::STUCK,
    schedule::{cycle::Clusters, stuck::stuck},
    wake::state::Fleet,
};

/// A status follows its bindings after a moment. A disagreement counts once it has lasted this long.
const STATUS_LAG: Duration = Duration::from_secs(2);
/// A placement counts as stuck when it is so in two scans that are at least this far apart.
const SCAN_PAUSE: Duration = Duration::from_secs(5);
/// A pause lasts at least this many times as long as the scan before it, which bounds their share of CPU.
const PAUSE_PER_SCAN: u32 = 70;
/// After a scan of all placements, this many scans look only at those that it found.
const RECHECKS: usize = 3;

pub(crate) async fn wake_mismatched(fleet: &Fleet) {
    loop {
        fleet.bindings_or_status_changed.notified().await;
        let changed = fleet.take_unchecked();
        sleep(STATUS_LAG).await;
        for placement in &changed {
            fleet.check_bindings(placement);
            yield_now().await;
        }
    }
}

pub(crate) async fn count_stuck(fleet: &Fleet, clusters: &Cache<Cluster>) {
    STUCK.set(0);
    loop {
        let (mut found, mut busy) = scan(fleet, clusters, fleet.placement_names()).await;
        let pause = SCAN_PAUSE.max(busy * PAUSE_PER_SCAN);
        for _ in 0..RECHECKS {
            sleep(pause).await;
            (found, busy) = scan(fleet, clusters, found).await;
            set_count(&STUCK, found.len());
            tracing::debug!(stuck = ?found, ?busy, "counted the stuck placements");
        }
    }
}

/// Those of `placements` that are stuck, and how long the thread was busy with them.
async fn scan(fleet: &Fleet, clusters: &Cache<Cluster>, placements: Vec<Name>) -> (Vec<Name>, Duration) {
    let (mut found, mut busy) = (Vec::new(), Duration::ZERO);
    if placements.is_empty() {
        return (found, busy);
    }
    let objects: Vec<_> = clusters.read().objects().cloned().collect();
    let clusters = Clusters::new(objects.iter().map(|object| &**object), true).ignoring_leaving();
    for name in placements {
        let start = Instant::now();
        if fleet
            .with_bindings(&name, |placement, bound| stuck(placement, &clusters, bound, Timestamp::now()))
            .is_some()
        {
            found.push(name);
        }
        busy += start.elapsed();
        // The same thread renews the Lease.
        yield_now().await;
    }
    (found, busy)
}
