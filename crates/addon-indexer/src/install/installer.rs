//! Keeps the pending in step with the caches, on every replica, and hands the leader its work.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Instant,
};

use hubside_core::{cache::Change, controller::Controller, metrics::set_count, object::Key, queue::Queue};
use parking_lot::Mutex;

use crate::{
    api::{
        Addon,
        lifecycle::{self, Lifecycle, Management},
    },
    index::{
        caches::{Caches, Event},
        fleet::Fleet,
    },
    install::{
        affected::{self, Affected},
        pending::{Limits, Pending},
        plan::State,
    },
    metrics::METRICS,
};

pub(crate) struct Installer {
    pub(crate) caches: Arc<Caches>,
    pub(crate) queue: Queue<Key>,
    pending: Mutex<Pending>,
    /// Set once all five kinds are listed: a half-filled cache would make everything look unwanted.
    planning: AtomicBool,
    /// Set once this replica leads. A standby's queue would only grow.
    working: AtomicBool,
}

impl Installer {
    pub(crate) fn start(controller: &mut Controller, caches: Arc<Caches>, limits: Limits) -> Arc<Self> {
        let installer = Arc::new(Self {
            caches,
            queue: Queue::grouped("addon", |pair| pair.name.clone()),
            pending: Mutex::new(Pending::new(limits)),
            planning: AtomicBool::new(false),
            working: AtomicBool::new(false),
        });
        let (this, client, readiness) =
            (Arc::clone(&installer), controller.client(), controller.admin().readiness().clone());
        controller.spawn(async move {
            readiness.ready().await;
            this.caches.discover_older_version(&client).await;
            this.plan_everything();
        });
        let this = Arc::clone(&installer);
        controller.admin().before_scrape(move || this.with(|fleet, pending| set_gauges(fleet, pending)));
        installer
    }

    pub(crate) fn begin_work(&self) {
        self.working.store(true, Ordering::Relaxed);
        self.pending.lock().pairs().for_each(|pair| self.queue.add(pair));
    }

    pub(crate) fn is_working(&self) -> bool {
        self.working.load(Ordering::Relaxed)
    }

    pub(crate) fn with<T>(&self, read: impl FnOnce(&Fleet, &mut Pending) -> T) -> T {
        self.caches.read(|fleet| read(fleet, &mut self.pending.lock()))
    }

    /// Plans at once and not in the queue, so that no break in being unwanted is missed.
    pub(crate) fn on_change(&self, event: Event) {
        if let Event::Addon(change) = event {
            warn_of_lost_configs(&self.caches.lifecycle, change);
        }
        if self.planning.load(Ordering::Relaxed) {
            self.with(|fleet, pending| self.observe(fleet, pending, &affected::by(fleet, event)));
        }
    }

    fn plan_everything(&self) {
        self.planning.store(true, Ordering::Relaxed);
        self.with(|fleet, pending| {
            for addon in fleet.addons.objects() {
                self.observe(fleet, pending, &affected::everywhere(fleet, &addon.key.name));
            }
        });
    }

    fn observe(&self, fleet: &Fleet, pending: &mut Pending, affected: &Affected) {
        METRICS.evaluations.inc_by(affected.pairs.len() as u64);
        let work = pending.observe(fleet, affected, Instant::now());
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

fn set_gauges(fleet: &Fleet, pending: &Pending) {
    let managed =
        fleet.addons.objects().filter(|addon| Management::of(Some(addon), fleet.lifecycle).writes());
    let mut installed: usize = managed.map(|addon| fleet.installations_of(&addon.key.name).count()).sum();
    for state in [State::Outdated, State::Missing, State::Unwanted, State::Deleting] {
        let count = pending.states().filter(|found| *found == state).count();
        set_count(&METRICS.installations.with_label_values(&[state.name()]), count);
        if state != State::Missing {
            installed = installed.saturating_sub(count);
        }
    }
    set_count(&METRICS.installations.with_label_values(&[State::Installed.name()]), installed);
    set_count(&METRICS.removals_held, pending.removals_held());
}
