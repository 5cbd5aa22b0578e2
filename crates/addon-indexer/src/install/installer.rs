//! Keeps the ledger in step with the caches, on every replica, and hands the leader its work.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use hubside_core::cache::Change;
use hubside_core::controller::Controller;
use hubside_core::object::Key;
use hubside_core::queue::Queue;
use parking_lot::Mutex;

use crate::api::Addon;
use crate::api::lifecycle::{self, Lifecycle};
use crate::index::caches::Caches;
use crate::index::fleet::Fleet;
use crate::install::affected::{self, Touched};
use crate::install::pending::{Ledger, Limits};
use crate::metrics::METRICS;

pub(crate) struct Tracker {
    pub(crate) caches: Caches,
    pub(crate) queue: Queue<Key>,
    ledger: Mutex<Ledger>,
    /// Set once all five kinds are listed: a half-filled cache would make everything look unwanted.
    planning: AtomicBool,
    /// Set once this replica leads. A standby's queue would only grow.
    working: AtomicBool,
}

impl Tracker {
    pub(crate) fn start(controller: &mut Controller, lifecycle: Lifecycle, limits: Limits) -> Arc<Self> {
        let tracker = Arc::new(Self {
            caches: Caches::new(lifecycle),
            queue: Queue::grouped("addon", |pair| pair.name.clone()),
            ledger: Mutex::new(Ledger::new(limits)),
            planning: AtomicBool::new(false),
            working: AtomicBool::new(false),
        });
        let Caches { addons, installations, placements, decisions, clusters, lifecycle, .. } =
            &tracker.caches;
        let (on_addon, lifecycle) = (tracker.on(affected::by_addon), lifecycle.clone());
        controller.watch(addons, move |change| {
            warn_of_lost_configs(&lifecycle, change);
            on_addon(change);
        });
        controller.watch(installations, tracker.on(affected::by_installation));
        controller.watch(placements, tracker.on(affected::by_placement));
        controller.watch(decisions, tracker.on(affected::by_decision));
        controller.watch(clusters, tracker.on(affected::by_cluster));

        let (this, client, readiness) =
            (Arc::clone(&tracker), controller.client(), controller.admin().readiness().clone());
        controller.spawn(async move {
            readiness.ready().await;
            this.caches.discover_older_version(&client).await;
            this.plan_everything();
        });
        let this = Arc::clone(&tracker);
        controller.admin().before_scrape(move || this.with(|fleet, ledger| METRICS.count(fleet, ledger)));
        tracker
    }

    pub(crate) fn begin_work(&self) {
        self.working.store(true, Ordering::Relaxed);
        self.ledger.lock().pairs().for_each(|pair| self.queue.add(pair));
    }

    pub(crate) fn is_working(&self) -> bool {
        self.working.load(Ordering::Relaxed)
    }

    pub(crate) fn with<T>(&self, read: impl FnOnce(&Fleet, &mut Ledger) -> T) -> T {
        self.caches.read(|fleet| read(fleet, &mut self.ledger.lock()))
    }

    /// Plans at once and not in the queue, so that the ledger sees every break in being unwanted.
    fn on<V: PartialEq>(
        self: &Arc<Self>,
        touches: fn(&Fleet, &Change<V>) -> Touched,
    ) -> impl Fn(&Change<V>) + Send + use<V> {
        let this = Arc::clone(self);
        move |change| {
            if this.planning.load(Ordering::Relaxed) && affected::matters(change) {
                this.with(|fleet, ledger| this.observe(fleet, ledger, &touches(fleet, change)));
            }
        }
    }

    fn plan_everything(&self) {
        self.planning.store(true, Ordering::Relaxed);
        self.with(|fleet, ledger| {
            for addon in fleet.addons.objects() {
                self.observe(fleet, ledger, &affected::everywhere(fleet, &addon.key.name));
            }
        });
    }

    fn observe(&self, fleet: &Fleet, ledger: &mut Ledger, touched: &Touched) {
        METRICS.evaluations.inc_by(touched.pairs.len() as u64);
        let work = ledger.observe(fleet, touched, Instant::now());
        if self.is_working() {
            for pair in work {
                self.queue.add(pair);
            }
        }
    }
}

fn warn_of_lost_configs(ours: &Lifecycle, change: &Change<Addon>) {
    let [before, after] = [&change.old, &change.new].map(|addon| {
        let addon = addon.as_ref()?.view.as_ref().ok()?;
        lifecycle::warning(addon).filter(|_| ours.manages(addon))
    });
    if let (None, Some(warning)) = (before, after) {
        tracing::warn!(addon = %change.key(), "{warning}");
    }
}
