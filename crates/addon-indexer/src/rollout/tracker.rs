//! Keeps each managed add-on's rollout in step with the caches, on every replica, and queues the writes.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Once,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use hubside_core::{
    cache::{Cache, Change},
    controller::Controller,
    metrics::set_count,
    object::{Key, Object},
    queue::Queue,
    write::Writer,
};
use parking_lot::Mutex;
use smol_str::SmolStr;

use crate::{
    api::{self, ADDON_LABEL, AddonConfigs, CONFIGURED, InstallationStatus, Now, PROGRESSING, Work},
    index::{
        caches::{Caches, Event},
        fleet::placement_of,
    },
    metrics::{ADDON_STATUS, HAND_OUT, METRICS, PROGRESS},
    rollout::{
        addon::Rollout,
        confirm::Confirmation,
        pacer::State,
        report::{self, NoReport, Phase, Snapshot},
        stores::{self, Objects, Stores},
        update::Urgency,
    },
};

/// How long we leave another writer's change to our fields, so that two managers do not fight at full speed.
const REPAIR_AFTER: Duration = Duration::from_millis(500);
const WARN_EVERY: Duration = Duration::from_mins(10);

pub(crate) struct Tracker {
    pub(super) caches: Arc<Caches>,
    pub(super) addons: Cache<AddonConfigs>,
    pub(super) installations: Cache<InstallationStatus>,
    works: Cache<Work>,
    /// Add-ons: their status, and their timers.
    pub(super) addon_queue: Queue<SmolStr>,
    /// Installations whose turn it is. Their workers may wait for a confirmation, and progress must not.
    pub(super) hand_out_queue: Queue<Key>,
    /// Installations with progress to write.
    pub(super) progress_queue: Queue<Key>,
    /// Installations that only need a new message, or to be marked as waiting. A new config brings a fleet of
    /// these, which must not hold up the clusters whose turn it is.
    pub(super) waiting_queue: Queue<Key>,
    pub(super) writer: Writer,
    pub(super) grace: Duration,
    tracked: Mutex<BTreeMap<SmolStr, Tracked>>,
    /// Completed once all kinds are listed: on half-filled caches the wrong placement would win.
    started: Once,
    leading: AtomicBool,
}

pub(super) struct Tracked {
    pub(super) rollout: Rollout,
    pub(super) confirmation: Arc<tokio::sync::Mutex<Confirmation>>,
    /// The `resourceVersion` that our last write of the add-on's status was decided on, and its time.
    pub(super) status_sent: Option<(SmolStr, Instant)>,
    warned_at: Option<Instant>,
}

impl Tracker {
    pub(super) fn start(
        controller: &mut Controller,
        caches: Arc<Caches>,
        writer: Writer,
        grace: Duration,
    ) -> Arc<Self> {
        let stores = Stores::default();
        let tracker = Arc::new(Self {
            caches,
            addons: Cache::new(stores::watch_stored(api::ADDON), stores.addons),
            installations: Cache::new(stores::watch_stored(api::INSTALLATION), stores.installations),
            works: Cache::new(stores::watch_works(ADDON_LABEL.to_owned()), stores.works),
            addon_queue: Queue::new("rollout"),
            hand_out_queue: Queue::grouped("hand-out", |key| key.name.clone()),
            progress_queue: Queue::grouped("progress", |key| key.name.clone()),
            waiting_queue: Queue::grouped("waiting", |key| key.name.clone()),
            writer,
            grace,
            tracked: Mutex::default(),
            started: Once::new(),
            leading: AtomicBool::new(false),
        });
        let this = Arc::clone(&tracker);
        controller.watch(&tracker.addons, move |change| this.on_addon(change));
        let this = Arc::clone(&tracker);
        controller.watch(&tracker.installations, move |change| this.on_installation(change));
        let this = Arc::clone(&tracker);
        controller.watch(&tracker.works, move |change| this.on_work(change));

        let (this, readiness) = (Arc::clone(&tracker), controller.admin().readiness().clone());
        controller.spawn(async move {
            readiness.ready().await;
            this.track_all();
        });
        let this = Arc::clone(&tracker);
        controller.admin().before_scrape(move || this.set_gauges());
        tracker
    }

    /// Follows a change to the caches that we share with the installing controller.
    pub(crate) fn on_change(&self, event: Event) {
        let placements: Vec<Key> = match event {
            Event::Placement(change) if differs(change) => vec![change.key()],
            Event::Decision(change) if differs(change) => {
                change.objects().filter_map(|decision| placement_of(decision)).collect()
            }
            _ => return,
        };
        for addon in self.names() {
            self.with(&addon, |Tracked { rollout, .. }, objects, now| {
                for placement in &placements {
                    if rollout.lists(placement) {
                        rollout.reselect(placement, objects, now);
                        // The Placement may hold the size of the window.
                        if let Some(view) = objects.addon(&addon).and_then(|addon| addon.view.as_ref().ok()) {
                            rollout.configure(view, objects, now);
                        }
                        self.addon_queue.add(addon.clone());
                    }
                }
            });
        }
    }

    fn on_addon(&self, change: &Change<AddonConfigs>) {
        if !self.started.is_completed() {
            return;
        }
        let name = change.key().name;
        let conditions = |addon: &Object<AddonConfigs>| {
            let progressions = addon.view.iter().flat_map(|view| &view.status.progressions);
            progressions.map(|progression| progression.conditions.clone()).collect::<Vec<_>>()
        };
        if let (Some(old), Some(new)) = (&change.old, &change.new) {
            self.with(&name, |tracked, _, now| {
                let is_ours = tracked.status_sent.as_ref().is_some_and(|(on, _)| *on == old.resource_version);
                if !is_ours && conditions(old) != conditions(new) && self.is_managed(new) {
                    self.note_foreign_write(tracked, api::ADDON.name, now);
                }
            });
        }
        self.track(&name, change.new.as_deref());
    }

    fn on_installation(&self, change: &Change<InstallationStatus>) {
        let key = change.key();
        self.with(&key.name, |tracked, objects, now| {
            let cluster = &key.namespace;
            let is_foreign = change.old.as_ref().zip(change.new.as_ref()).is_some_and(|(old, new)| {
                tracked.rollout.awaited_until(cluster, &old.resource_version).is_none()
                    && overwrites(old, new)
            });
            tracked.rollout.refresh_each([cluster.clone()], objects, now);
            if is_foreign {
                self.note_foreign_write(tracked, api::INSTALLATION.name, now);
                self.queue_changed(&mut tracked.rollout, objects, now, Some(cluster));
            }
            if differs(change) {
                self.addon_queue.add(key.name.clone());
            }
        });
    }

    fn on_work(&self, change: &Change<Work>) {
        for key in
            change.objects().filter(|_| differs(change)).filter_map(|work| stores::installation_of(work))
        {
            self.with(&key.name, |tracked, objects, now| {
                tracked.rollout.refresh_each([key.namespace.clone()], objects, now);
            });
        }
    }

    fn is_managed(&self, addon: &Object<AddonConfigs>) -> bool {
        let lifecycle = &self.caches.lifecycle;
        !addon.deleting && addon.view.as_ref().is_ok_and(|view| lifecycle.accepts(view.lifecycle.as_deref()))
    }

    fn track_all(&self) {
        self.started.call_once(|| {
            for key in self.addons.keys() {
                self.track(&key.name, self.addons.get(&key).as_deref());
            }
        });
    }

    /// Starts, updates or ends an add-on's rollout.
    fn track(&self, name: &SmolStr, addon: Option<&Object<AddonConfigs>>) {
        let Some(view) =
            addon.filter(|addon| self.is_managed(addon)).and_then(|addon| addon.view.as_ref().ok())
        else {
            if self.tracked.lock().remove(name).is_some() {
                self.writer.settled(&Key::named(name.clone()), &[ADDON_STATUS]);
                self.installations_of(name)
                    .iter()
                    .for_each(|key| self.writer.settled(key, &[HAND_OUT, PROGRESS]));
            }
            return;
        };
        self.read(|objects| {
            self.tracked.lock().entry(name.clone()).or_insert_with(|| Tracked {
                rollout: Rollout::new(name, view, objects, Now::read()),
                confirmation: Arc::new(Confirmation::new().into()),
                status_sent: None,
                warned_at: None,
            });
        });
        self.with(name, |tracked, objects, now| tracked.rollout.configure(view, objects, now));
        self.addon_queue.add(name.clone());
    }

    /// Called once this replica leads. Returns the managed add-ons.
    pub(super) fn begin_leading(&self) -> Vec<SmolStr> {
        self.track_all();
        if !self.leading.swap(true, Ordering::Relaxed) {
            // A standby cannot tell whether the hub was away for part of a grace period.
            self.tracked.lock().values_mut().for_each(|tracked| tracked.rollout.restart_grace(Now::read()));
        }
        self.names()
    }

    /// The installations that now need a write of one of these `urgencies`.
    pub(super) fn seed(&self, urgencies: &[Urgency]) -> Vec<Key> {
        let of_addon = |addon: &SmolStr| {
            self.with(addon, |tracked, objects, _| {
                let updates = objects.clusters_with(addon).filter_map(|c| tracked.rollout.update(c, objects));
                let updates = updates.filter(|update| urgencies.contains(&update.urgency()));
                updates.map(|update| update.of.key.clone()).collect::<Vec<_>>()
            })
        };
        self.begin_leading().iter().filter_map(of_addon).flatten().collect()
    }

    /// Asks about the rollout that we follow, which also knows grace periods and unanswered writes. That of
    /// another manager's add-on is worked out from the objects.
    pub(crate) fn ask<T>(&self, addon: &SmolStr, ask: impl Fn(&Snapshot) -> T) -> Result<T, NoReport> {
        self.with(addon, |tracked, objects, now| {
            report::of_rollout(&tracked.rollout, objects, now.time, &ask)
        })
        .unwrap_or_else(|| self.read(|objects| report::of_objects(objects, addon, Now::read().time, &ask)))
    }

    fn names(&self) -> Vec<SmolStr> {
        self.tracked.lock().keys().cloned().collect()
    }

    fn installations_of(&self, addon: &SmolStr) -> Vec<Key> {
        self.read(|objects| {
            objects.clusters_with(addon).map(|c| Key::new(c.clone(), addon.clone())).collect()
        })
    }

    pub(super) fn read<T>(&self, read: impl FnOnce(&Objects) -> T) -> T {
        self.caches.read(|fleet| {
            let (addons, installations, works) =
                (self.addons.read(), self.installations.read(), self.works.read());
            read(&Objects { fleet, addons: &addons, installations: &installations, works: &works })
        })
    }

    /// Brings a managed add-on's rollout up to the present, visits it, and queues the writes that follow.
    pub(super) fn with<T>(
        &self,
        addon: &str,
        visit: impl FnOnce(&mut Tracked, &Objects, Now) -> T,
    ) -> Option<T> {
        self.read(|objects| {
            let (mut all, now) = (self.tracked.lock(), Now::read());
            let tracked = all.get_mut(addon)?;
            tracked.rollout.tick(objects, now);
            if !self.leading.load(Ordering::Relaxed) {
                // The leader asks the hub first.
                tracked.rollout.release_departed(self.grace, objects, now);
            }
            let result = visit(tracked, objects, now);
            self.queue_changed(&mut tracked.rollout, objects, now, None);
            Some(result)
        })
    }

    fn queue_changed(&self, rollout: &mut Rollout, objects: &Objects, now: Now, delayed: Option<&SmolStr>) {
        let changed = rollout.take_changed();
        if !self.leading.load(Ordering::Relaxed) {
            return;
        }
        METRICS.evaluations.inc_by(changed.len() as u64);
        let mut waiting = Vec::new();
        for cluster in changed {
            let key = rollout.key(&cluster);
            match rollout.update(&cluster, objects) {
                None => self.writer.settled(&key, &[HAND_OUT, PROGRESS]),
                // The write's event queues it again, and so does the end of the wait.
                Some(update)
                    if rollout.awaited_until(&cluster, &update.of.resource_version) > Some(now.instant) => {}
                Some(_) if delayed == Some(&cluster) => self.progress_queue.add_after(key, REPAIR_AFTER),
                Some(update) => match update.urgency() {
                    Urgency::HandOut => self.hand_out_queue.add(key),
                    Urgency::Progress => self.progress_queue.add(key),
                    Urgency::Waiting => waiting.push(key),
                    Urgency::Message => self.waiting_queue.add_after(key, rollout.message_delay()),
                },
            }
        }
        // The last in line first: the others may get their turn before their mark, which saves a write.
        waiting.into_iter().rev().for_each(|key| self.waiting_queue.add(key));
    }

    fn note_foreign_write(&self, tracked: &mut Tracked, kind: &str, now: Now) {
        // To a standby and to a dry run, every write is another's.
        if !self.leading.load(Ordering::Relaxed) || self.writer.is_dry_run() {
            return;
        }
        METRICS.foreign_writes.with_label_values(&[kind]).inc();
        if tracked.warned_at.is_none_or(|at| now.instant - at > WARN_EVERY) {
            tracked.warned_at = Some(now.instant);
            let addon = tracked.rollout.addon.as_str();
            tracing::warn!(
                addon,
                kind,
                "another writer changed a rollout condition: is a second manager running?"
            );
        }
    }

    fn set_gauges(&self) {
        let (mut phases, mut clusters) = (Vec::new(), [0; State::ALL.len()]);
        for addon in self.names() {
            self.with(&addon, |Tracked { rollout, .. }, objects, now| {
                for placement in &rollout.placements {
                    phases.push(Phase::of(placement, objects.addon(&addon), now.time));
                    for (count, state) in clusters.iter_mut().zip(State::ALL) {
                        *count += placement.pacer.counts.of(&[state]);
                    }
                }
            });
        }
        for phase in Phase::ALL {
            let count = phases.iter().filter(|found| **found == phase).count();
            set_count(&METRICS.rollouts.with_label_values(&[phase.name()]), count);
        }
        for (count, state) in clusters.into_iter().zip(State::ALL) {
            set_count(&METRICS.rollout_clusters.with_label_values(&[state.name()]), count);
        }
        for kind in [api::ADDON, api::INSTALLATION] {
            METRICS.foreign_writes.with_label_values(&[kind.name]);
        }
    }
}

/// Whether anything that we read has changed. A health report, say, changes nothing.
fn differs<V: PartialEq>(change: &Change<V>) -> bool {
    change.old.as_ref().map(|old| &old.view) != change.new.as_ref().map(|new| &new.view)
}

/// Whether a change touched the conditions that only an add-on's manager writes.
fn overwrites(old: &Object<InstallationStatus>, new: &Object<InstallationStatus>) -> bool {
    let (Ok(old), Ok(new)) = (&old.view, &new.view) else { return false };
    [CONFIGURED, PROGRESSING].into_iter().any(|r#type| old.condition(r#type) != new.condition(r#type))
}
