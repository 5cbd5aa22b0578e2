//! Two loops: one wakes the placements whose bindings and status disagree, and one counts those that are stuck.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use hubside_core::metrics::set_count;
use tokio::{task::yield_now, time::sleep};

use crate::{
    api::names::Name,
    follow::stuck::{Cause, Judge, PATIENCE},
    metrics::METRICS,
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

#[derive(Default)]
struct Scan {
    causes: BTreeMap<Name, Vec<Cause>>,
    /// The overdue leaves that concern no placement.
    other_leaves: usize,
}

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

/// Each placement counts once, under its first cause.
pub(crate) async fn count_stuck(watcher: &Arc<Watcher>) {
    loop {
        let (mut earlier, busy) = scan(watcher, watcher.placement_names()).await;
        let pause = SCAN_PAUSE.max(busy * PAUSE_PER_SCAN);
        for _ in 0..RECHECKS {
            sleep(pause).await;
            let (found, _) = scan(watcher, earlier.causes.keys().cloned().collect()).await;
            let lasting = found.causes.iter().filter_map(|(name, causes)| {
                causes
                    .iter()
                    .find(|cause| earlier.causes.get(name).is_some_and(|before| before.contains(cause)))
            });
            let lasting: Vec<_> =
                lasting.chain(std::iter::repeat_n(&Cause::LeaveOverdue, found.other_leaves)).collect();
            for cause in Cause::ALL {
                let count = lasting.iter().filter(|one| ***one == cause).count();
                set_count(&METRICS.stuck.with_label_values(&[cause.name()]), count);
            }
            tracing::debug!(stuck = ?found.causes, ?busy, "counted the stuck placements");
            earlier = found;
        }
    }
}

async fn scan(watcher: &Arc<Watcher>, placements: Vec<Name>) -> (Scan, Duration) {
    let now = watcher.now();
    let scan = watcher.aside(move |fleet| {
        let judge = Judge { clusters: fleet.clusters, now, patience: PATIENCE };
        let (mut causes, mut leaves) = (BTreeMap::new(), Vec::new());
        for name in placements {
            let findings = fleet.follow(&name, |followed| judge.placement(followed).1).unwrap_or_default();
            if !findings.is_empty() {
                causes.insert(name, findings.iter().map(|finding| finding.cause).collect());
            }
            leaves.extend(findings.into_iter().filter(|finding| finding.cause == Cause::LeaveOverdue));
        }
        Scan { causes, other_leaves: judge.other_leaves(leaves.iter()).len() }
    });
    scan.await
}
