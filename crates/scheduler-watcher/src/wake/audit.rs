//! The two loops of `--watch-bindings`: one wakes the placements whose bindings and status disagree, and
//! one counts those that are stuck.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use hubside_core::{cache::Cache, metrics::set_count};
use tokio::{
    task::{spawn_blocking, yield_now},
    time::sleep,
};

use crate::{
    api::{Cluster, names::Name},
    metrics::STUCK,
    schedule::{cycle::Clusters, stuck::stuck},
    wake::state::Watcher,
};

/// A status follows its bindings after a moment. A disagreement counts once it has lasted this long.
const STATUS_LAG: Duration = Duration::from_secs(2);
/// A placement counts as stuck when it is so in two scans that are at least this far apart.
const SCAN_PAUSE: Duration = Duration::from_secs(5);
/// A pause lasts at least this many times as long as the scan before it, which bounds their share of CPU.
const PAUSE_PER_SCAN: u32 = 70;
/// After a scan of all placements, this many scans look only at those that it found.
const RECHECKS: usize = 3;

pub(crate) async fn wake_mismatched(watcher: &Watcher) {
    loop {
        watcher.bindings_or_status_changed.notified().await;
        let changed = watcher.take_unchecked();
        sleep(STATUS_LAG).await;
        for placement in &changed {
            watcher.check_bindings(placement);
            yield_now().await;
        }
    }
}

pub(crate) async fn count_stuck(watcher: &Arc<Watcher>, clusters: &Cache<Cluster>) {
    STUCK.set(0);
    loop {
        let (mut found, mut busy) = scan(watcher, clusters, watcher.placement_names()).await;
        let pause = SCAN_PAUSE.max(busy * PAUSE_PER_SCAN);
        for _ in 0..RECHECKS {
            sleep(pause).await;
            (found, busy) = scan(watcher, clusters, found).await;
            set_count(&STUCK, found.len());
            tracing::debug!(stuck = ?found, ?busy, "counted the stuck placements");
        }
    }
}

/// Those of `placements` that are stuck, and how long that took. The main thread renews the Lease, so another
/// one runs the cycles.
async fn scan(
    watcher: &Arc<Watcher>,
    clusters: &Cache<Cluster>,
    mut placements: Vec<Name>,
) -> (Vec<Name>, Duration) {
    let (watcher, objects) = (watcher.clone(), clusters.read().objects().cloned().collect::<Vec<_>>());
    let scan = spawn_blocking(move || {
        let (start, now) = (Instant::now(), watcher.now());
        let clusters = Clusters::new(objects.iter().map(|object| &**object), true).ignoring_leaving();
        placements.retain(|name| {
            let Some((object, bound)) = watcher.copy_of(name) else { return false };
            object.view.as_ref().is_ok_and(|placement| stuck(placement, &clusters, &bound, now).is_some())
        });
        (placements, start.elapsed())
    });
    scan.await.unwrap_or_default()
}
