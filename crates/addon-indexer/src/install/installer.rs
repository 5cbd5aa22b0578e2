//! Plans each change as it arrives, on every replica, and queues the leader's work.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use hubside_core::{cache::Change, controller::Controller, metrics::set_count, object::Key, queue::Queue};
use parking_lot::Mutex;
use smol_str::SmolStr;
use tokio::time::sleep;

use crate::{
    api::Installation,
    grace::Grace,
    index::{
        caches::Caches,
        fleet::{Event, Fleet, differs, record_of},
    },
    install::{
        affected::{self, Affected},
        pending::Pending,
        plan::PairState,
        removals::{Limits, Removals},
    },
    metrics::METRICS,
};

/// A review goes through all of an add-on's removals, so the changes of this long share one.
const REVIEW_DELAY: Duration = Duration::from_millis(100);
const DISCOVERY_RETRY: Duration = Duration::from_secs(1);
/// OCM may be upgraded while we run.
const REDISCOVER_EVERY: Duration = Duration::from_mins(5);

pub(crate) struct Installer {
    pub(crate) caches: Arc<Caches>,
    pub(crate) grace: Arc<Grace>,
    pub(super) queue: Queue<Key>,
    /// The add-ons whose removals need a review.
    pub(super) reviews: Queue<SmolStr>,
    pending: Mutex<Pending>,
    /// How many installations each add-on has, so that a scrape need not count them.
    installed: Mutex<HashMap<SmolStr, usize>>,
    /// Set once all kinds are listed: a half-filled cache would make everything look unwanted.
    planning: AtomicBool,
}

impl Installer {
    pub(crate) fn start(
        controller: &mut Controller,
        caches: Arc<Caches>,
        grace: Arc<Grace>,
        limits: Limits,
    ) -> Arc<Self> {
        let installer = Arc::new(Self {
            caches,
            queue: Queue::grouped("addon", |pair| pair.name.clone()),
            reviews: Queue::new("removal-limit"),
            pending: Mutex::new(Pending::new(limits, Arc::clone(&grace))),
            grace,
            installed: Mutex::default(),
            planning: AtomicBool::new(false),
        });
        let (this, client, readiness) =
            (Arc::clone(&installer), controller.client(), controller.admin().readiness().clone());
        controller.spawn(async move {
            readiness.ready().await;
            while let Err(error) = this.caches.discover(&client).await {
                tracing::warn!(error = format!("{error:#}"), "cannot tell which OCM the hub runs; retrying");
                sleep(DISCOVERY_RETRY).await;
            }
            this.log_scope();
            let replan = async {
                loop {
                    this.plan_everything();
                    this.caches.hub_changed.notified().await;
                }
            };
            let rediscover = async {
                loop {
                    sleep(REDISCOVER_EVERY).await;
                    if let Err(error) = this.caches.discover(&client).await {
                        tracing::debug!(error = format!("{error:#}"), "cannot tell which OCM the hub runs");
                    }
                }
            };
            tokio::join!(replan, rediscover);
        });
        let this = Arc::clone(&installer);
        controller.admin().before_scrape(move || this.set_gauges());
        installer
    }

    /// The pairs that need work.
    pub(super) fn seed(&self) -> Vec<Key> {
        self.pending.lock().states().map(|(pair, _)| pair.clone()).collect()
    }

    pub(super) fn is_planning(&self) -> bool {
        self.planning.load(Ordering::Relaxed)
    }

    pub(crate) fn with<T>(&self, read: impl FnOnce(&Fleet, &mut Pending) -> T) -> T {
        self.caches.read(|fleet| read(fleet, &mut self.pending.lock()))
    }

    pub(super) fn with_removals<T>(&self, addon: &SmolStr, edit: impl FnOnce(&mut Removals) -> T) -> T {
        self.pending.lock().edit_removals(addon, edit)
    }

    /// Plans at once and not in the queue, so that a cluster that is wanted for an instant gets a new grace period.
    pub(crate) fn on_change(&self, event: Event) {
        match event {
            Event::Addon(change)
                if differs(change, |addon| {
                    (addon.generation, &addon.lifecycle, &addon.approval, &addon.stored)
                }) =>
            {
                self.review_soon(change.key().name);
            }
            Event::Installation(change) => self.on_installation(change),
            // A placement that appears or gets its first decision may end a hold, and change no pair.
            Event::Placement(change) if differs(change, |view| view) => self.review_all(),
            Event::Decision(change) if differs(change, |view| view) => self.review_all(),
            _ => {}
        }
        if self.is_planning() {
            self.with(|fleet, pending| self.observe(fleet, pending, &affected::by(fleet, event)));
        }
    }

    fn on_installation(&self, change: &Change<Installation>) {
        // A status report changes no plan, but it makes our write conflict.
        if self.pending.lock().has_sent(&change.key()) {
            self.queue.add(change.key());
        }
        let addon = change.key().name;
        // The holds go by how many installations there are, and by whether any stays.
        let alters_hold = differs(change, |_| ()) && self.pending.lock().removals(&addon).is_some();
        if alters_hold || change.new.as_deref().and_then(record_of).is_some() {
            self.review_soon(addon.clone());
        }
        let mut installed = self.installed.lock();
        let before = installed.remove(&addon).unwrap_or(0);
        let count =
            (before + usize::from(change.new.is_some())).saturating_sub(usize::from(change.old.is_some()));
        if count > 0 {
            installed.insert(addon, count);
        }
    }

    fn plan_everything(&self) {
        self.planning.store(true, Ordering::Relaxed);
        self.with(|fleet, pending| {
            for addon in fleet.addons.objects() {
                self.observe(fleet, pending, &affected::everywhere(fleet, &addon.key.name));
                self.review_soon(addon.key.name.clone());
            }
        });
    }

    fn observe(&self, fleet: &Fleet, pending: &mut Pending, affected: &Affected) {
        METRICS.evaluations.inc_by(affected.pairs.len() as u64);
        let work = pending.observe(fleet, affected, Instant::now());
        work.pairs.into_iter().for_each(|pair| self.queue.add(pair));
        work.addons.into_iter().for_each(|addon| self.review_soon(addon));
    }

    pub(super) fn review_soon(&self, addon: SmolStr) {
        self.reviews.add_after(addon, REVIEW_DELAY);
    }

    fn review_all(&self) {
        self.pending.lock().all_removals().for_each(|(addon, _)| self.review_soon(addon.clone()));
    }

    /// Someone who has switched the stock manager off learns here that we do not stand in for it.
    fn log_scope(&self) {
        self.caches.read(|fleet| {
            let (addons, lifecycle) = (fleet.addons.objects(), self.caches.settings.lifecycle.as_str());
            let (all, managed) =
                (addons.len(), addons.filter(|addon| fleet.instance_of(&addon.key.name).is_some()).count());
            tracing::info!(
                lifecycle,
                "managing {managed} of {all} add-ons; {} are left to others",
                all - managed
            );
        });
    }

    fn set_gauges(&self) {
        self.with(|fleet, pending| {
            let is_managed = |addon| fleet.management(addon).writes();
            let counts = self.installed.lock();
            let mut installed: usize =
                counts.iter().filter(|(addon, _)| is_managed(addon)).map(|(_, count)| count).sum();
            for state in [PairState::Outdated, PairState::Missing, PairState::Unwanted, PairState::Deleting] {
                let count = pending.states().filter(|(_, found)| *found == state).count();
                set_count(&METRICS.installations.with_label_values(&[state.name()]), count);
                if state != PairState::Missing {
                    installed = installed.saturating_sub(count);
                }
            }
            set_count(&METRICS.installations.with_label_values(&[PairState::Installed.name()]), installed);
            let holds = pending.all_removals().filter_map(|(_, removals)| removals.hold());
            set_count(&METRICS.removals_held, holds.map(|hold| hold.removals).sum());
        });
    }
}
