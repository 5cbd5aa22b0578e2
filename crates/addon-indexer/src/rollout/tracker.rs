//! Keeps each managed add-on's rollout in step with the caches, on every replica, and queues the writes.

use std::{
    collections::BTreeMap,
    sync::{Arc, Once},
    time::{Duration, Instant},
};

use hubside_core::{
    cache::Change,
    controller::Controller,
    metrics::set_count,
    object::{Key, Object},
    ocm,
    queue::Queue,
    write::Writer,
};
use parking_lot::Mutex;
use smol_str::SmolStr;

use crate::{
    api::{Addon, CONFIGURED, Installation, PROGRESSING, Work},
    grace::{Grace, Now},
    index::{
        caches::Caches,
        fleet::{Event, Fleet, differs, installation_of, placement_of},
    },
    metrics::{ADDON_STATUS, HAND_OUT, METRICS, PROGRESS},
    rollout::{
        addon::Rollout,
        pacer::ClusterState,
        report::{self, NoReport, Phase, Snapshot},
        update::Urgency,
    },
    sent::Sent,
};

/// How long we leave another writer's change to our fields, so that two managers do not fight at full speed.
const REPAIR_AFTER: Duration = Duration::from_millis(500);
const WARN_EVERY: Duration = Duration::from_mins(10);

pub(crate) struct Tracker {
    pub(super) caches: Arc<Caches>,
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
    pub(super) grace: Arc<Grace>,
    tracked: Mutex<BTreeMap<SmolStr, Tracked>>,
    /// Completed once all kinds are listed: on half-filled caches the wrong placement would win.
    started: Once,
}

pub(super) struct Tracked {
    pub(super) rollout: Rollout,
    /// When the add-on became ours. Only a later list shows the last hand-outs of the manager before us.
    pub(super) taken_at: Instant,
    /// When its spec last changed. An earlier confirmation may be of other placements.
    pub(super) edited_at: Instant,
    /// Our last write of the add-on's status.
    pub(super) status_sent: Option<Sent>,
    /// Since when `hubside.io/on-halt` has called for an undo.
    pub(super) failing_since: Option<Instant>,
    /// Since when a write has been due that passes judgement on the configs.
    pub(super) verdict_since: Option<Instant>,
    warned_at: Option<Instant>,
}

impl Tracker {
    pub(super) fn start(
        controller: &mut Controller,
        caches: Arc<Caches>,
        writer: Writer,
        grace: Arc<Grace>,
    ) -> Arc<Self> {
        let tracker = Arc::new(Self {
            caches,
            addon_queue: Queue::new("rollout"),
            hand_out_queue: Queue::grouped("hand-out", |key| key.name.clone()),
            progress_queue: Queue::grouped("progress", |key| key.name.clone()),
            waiting_queue: Queue::grouped("waiting", |key| key.name.clone()),
            writer,
            grace,
            tracked: Mutex::default(),
            started: Once::new(),
        });
        let (this, readiness) = (Arc::clone(&tracker), controller.admin().readiness().clone());
        controller.spawn(async move {
            readiness.ready().await;
            this.track_all();
        });
        let this = Arc::clone(&tracker);
        controller.admin().before_scrape(move || this.set_gauges());
        tracker
    }

    pub(crate) fn on_change(&self, event: Event) {
        match event {
            Event::Addon(change) => self.on_addon(change),
            Event::Installation(change) => self.on_installation(change),
            Event::Work(change) if differs(change, |view| view) => self.on_work(change),
            Event::Placement(change) if differs(change, |view| view) => self.on_selection(&[change.key()]),
            Event::Decision(change) if differs(change, |view| view) => {
                self.on_selection(
                    &change.objects().filter_map(|found| placement_of(found)).collect::<Vec<_>>(),
                );
            }
            Event::Cluster(change) if differs(change, |view| (view.is_offline, view.offline_since)) => {
                self.on_cluster(&change.key().name, self.names());
            }
            Event::Lease(change) => self.on_heartbeat(&change.key().namespace),
            _ => {}
        }
    }

    /// Only a soak waits for a heartbeat, and they are most of a hub's events.
    fn on_heartbeat(&self, cluster: &SmolStr) {
        let soaks = |rollout: &&Rollout| {
            rollout.members.get(cluster).is_some_and(|member| member.entry.state == ClusterState::Soaking)
        };
        let all = self.tracked.lock();
        let rollouts = all.values().map(|tracked| &tracked.rollout);
        let soaking = rollouts.filter(soaks).map(|rollout| rollout.addon.clone()).collect();
        drop(all);
        self.on_cluster(cluster, soaking);
    }

    fn on_cluster(&self, cluster: &SmolStr, addons: Vec<SmolStr>) {
        for addon in addons {
            self.with(&addon, |Tracked { rollout, .. }, fleet, now| {
                if rollout.members.contains_key(cluster)
                    || fleet.installation(&rollout.key(cluster)).is_some()
                {
                    rollout.refresh_each([cluster.clone()], fleet, now);
                    self.addon_queue.add(addon.clone());
                }
            });
        }
    }

    fn on_selection(&self, placements: &[Key]) {
        for addon in self.names() {
            self.with(&addon, |Tracked { rollout, .. }, fleet, now| {
                for placement in placements {
                    if rollout.lists(placement) {
                        rollout.reselect(placement, fleet, now);
                        // The Placement may hold the size of the window.
                        if let Some(view) = fleet.addon_view(&addon) {
                            rollout.configure(view, fleet, now);
                        }
                        self.addon_queue.add(addon.clone());
                    }
                }
            });
        }
    }

    fn on_addon(&self, change: &Change<Addon>) {
        if !self.started.is_completed() {
            return;
        }
        let name = change.key().name;
        let conditions = |addon: &Object<Addon>| {
            let progressions = addon.view.iter().flat_map(|view| &view.status.progressions);
            progressions.map(|progression| progression.conditions.clone()).collect::<Vec<_>>()
        };
        if let (Some(old), Some(new)) = (&change.old, &change.new) {
            self.with(&name, |tracked, fleet, now| {
                if differs(change, |addon| addon.generation) {
                    tracked.edited_at = now.instant;
                }
                let is_ours =
                    tracked.status_sent.as_ref().is_some_and(|sent| sent.is_on(&old.resource_version));
                if !is_ours && conditions(old) != conditions(new) && fleet.management(&name).writes() {
                    self.note_foreign_write(tracked, ocm::ADDON.name, now);
                }
            });
        }
        self.track(&name);
    }

    fn on_installation(&self, change: &Change<Installation>) {
        let key = change.key();
        self.with(&key.name, |tracked, fleet, now| {
            let cluster = &key.namespace;
            let is_foreign = change
                .old
                .as_ref()
                .zip(change.new.as_ref())
                .is_some_and(|(old, new)| tracked.rollout.sent_on(old).is_none() && overwrites(old, new));
            tracked.rollout.refresh_each([cluster.clone()], fleet, now);
            if is_foreign {
                self.note_foreign_write(tracked, ocm::INSTALLATION.name, now);
                self.queue_changed(&mut tracked.rollout, fleet, now, Some(cluster));
            }
            if differs(change, |view| view) {
                self.addon_queue.add(key.name.clone());
            }
        });
    }

    fn on_work(&self, change: &Change<Work>) {
        for key in change.objects().filter_map(|work| installation_of(work)) {
            self.with(&key.name, |tracked, fleet, now| {
                tracked.rollout.refresh_each([key.namespace.clone()], fleet, now);
            });
        }
    }

    fn is_managed(&self, addon: &SmolStr) -> bool {
        self.caches.read(|fleet| fleet.management(addon).writes())
    }

    fn is_leading(&self) -> bool {
        self.grace.led_since().is_some()
    }

    fn track_all(&self) {
        self.started.call_once(|| self.caches.addons.keys().iter().for_each(|key| self.track(&key.name)));
    }

    /// Starts, updates or ends an add-on's rollout.
    fn track(&self, name: &SmolStr) {
        let addon = self.caches.addons.get(&Key::named(name.clone())).filter(|_| self.is_managed(name));
        let Some(view) = addon.as_ref().and_then(|addon| addon.view.as_ref().ok()) else {
            if self.tracked.lock().remove(name).is_some() {
                self.writer.settled(&Key::named(name.clone()), &[ADDON_STATUS]);
                self.caches.read(|fleet| {
                    let installations = fleet.installations_of(name);
                    installations.for_each(|found| self.writer.settled(&found.key, &[HAND_OUT, PROGRESS]));
                });
            }
            return;
        };
        self.caches.read(|fleet| {
            let now = Now::read();
            self.tracked.lock().entry(name.clone()).or_insert_with(|| Tracked {
                rollout: Rollout::new(name, view, fleet, now),
                taken_at: now.instant,
                edited_at: now.instant,
                status_sent: None,
                failing_since: None,
                verdict_since: None,
                warned_at: None,
            });
        });
        self.with(name, |tracked, fleet, now| tracked.rollout.configure(view, fleet, now));
        self.addon_queue.add(name.clone());
    }

    /// The managed add-ons.
    pub(super) fn seed_addons(&self) -> Vec<SmolStr> {
        self.track_all();
        self.names()
    }

    /// The installations that now need a write of one of these `urgencies`.
    pub(super) fn seed(&self, urgencies: &[Urgency]) -> Vec<Key> {
        let of_addon = |addon: &SmolStr| {
            self.with(addon, |tracked, fleet, _| {
                let updates = fleet.clusters_with(addon).filter_map(|c| tracked.rollout.update(c, fleet));
                let updates = updates.filter(|update| urgencies.contains(&update.urgency()));
                updates.map(|update| update.of.key.clone()).collect::<Vec<_>>()
            })
        };
        self.seed_addons().iter().filter_map(of_addon).flatten().collect()
    }

    /// Asks about the rollout that we follow, which also knows grace periods and unanswered writes. That of
    /// another manager's add-on is worked out from the objects.
    pub(crate) fn ask<T>(&self, addon: &SmolStr, ask: impl Fn(&Snapshot) -> T) -> Result<T, NoReport> {
        self.with(addon, |tracked, fleet, now| report::of_rollout(&tracked.rollout, fleet, now.time, &ask))
            .unwrap_or_else(|| {
                self.caches.read(|fleet| report::of_objects(fleet, addon, Now::read().time, &ask))
            })
    }

    fn names(&self) -> Vec<SmolStr> {
        self.tracked.lock().keys().cloned().collect()
    }

    /// Brings a managed add-on's rollout up to the present, visits it, and queues the writes that follow.
    pub(super) fn with<T>(
        &self,
        addon: &str,
        visit: impl FnOnce(&mut Tracked, &Fleet, Now) -> T,
    ) -> Option<T> {
        self.caches.read(|fleet| {
            let (mut all, now) = (self.tracked.lock(), Now::read());
            let tracked = all.get_mut(addon)?;
            tracked.rollout.tick(fleet, now);
            if !self.is_leading() {
                // The leader asks the hub first.
                tracked.rollout.release_departed(&self.grace, now.instant, fleet, now);
            }
            let result = visit(tracked, fleet, now);
            self.queue_changed(&mut tracked.rollout, fleet, now, None);
            Some(result)
        })
    }

    fn queue_changed(&self, rollout: &mut Rollout, fleet: &Fleet, now: Now, delayed: Option<&SmolStr>) {
        let changed = rollout.take_changed();
        if !self.is_leading() {
            return;
        }
        METRICS.evaluations.inc_by(changed.len() as u64);
        let mut waiting = Vec::new();
        for cluster in changed {
            let key = rollout.key(&cluster);
            match rollout.update(&cluster, fleet) {
                None => self.writer.settled(&key, &[HAND_OUT, PROGRESS]),
                // The write's event queues it again, and so does the end of the wait.
                Some(update) if rollout.awaits(&update.of, now).is_some() => {}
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
        if !self.is_leading() || self.writer.is_dry_run() {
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
        let (mut phases, mut clusters) = (Vec::new(), [0; ClusterState::ALL.len()]);
        for addon in self.names() {
            self.with(&addon, |Tracked { rollout, .. }, fleet, now| {
                for placement in &rollout.placements {
                    phases.push(Phase::of(placement, fleet.addon(&addon), now.time));
                    for (count, state) in clusters.iter_mut().zip(ClusterState::ALL) {
                        *count += placement.pacer.counts.of(&[state]);
                    }
                }
            });
        }
        for phase in Phase::ALL {
            let count = phases.iter().filter(|found| **found == phase).count();
            set_count(&METRICS.rollouts.with_label_values(&[phase.name()]), count);
        }
        for (count, state) in clusters.into_iter().zip(ClusterState::ALL) {
            set_count(&METRICS.rollout_clusters.with_label_values(&[state.name()]), count);
        }
        for kind in [ocm::ADDON, ocm::INSTALLATION] {
            METRICS.foreign_writes.with_label_values(&[kind.name]);
        }
    }
}

/// Whether a change touched the conditions that only an add-on's manager writes.
fn overwrites(old: &Object<Installation>, new: &Object<Installation>) -> bool {
    let (Ok(old), Ok(new)) = (&old.view, &new.view) else { return false };
    [CONFIGURED, PROGRESSING].into_iter().any(|r#type| old.condition(r#type) != new.condition(r#type))
}
