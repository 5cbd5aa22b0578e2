//! What a running watcher knows, and the paths from a watch event to the stream and the queue.

use std::{collections::HashSet, mem, sync::Arc, time::Instant};

use hubside_core::{
    cache::{Cache, Change},
    object::{Key, Object},
};
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::Notify;

use crate::{
    api::{Binding, Cluster, Kinds, Placement, UpdateRun, names::Name},
    cli::{Leaving, Rules},
    follow::Followed,
    metrics::METRICS,
    schedule::mismatch::mismatch,
    wake::{
        bindings::BindingIndex,
        clock::Clock,
        decide::{ClusterState, Update, on_upstream_list},
        hold::Leaves,
        index::Placements,
        queue::{Cause, ClaimQueue, MinRevision, Trigger},
        stream::Changes,
    },
};

pub(crate) struct Watcher {
    rules: Rules,
    pub(crate) caches: Caches,
    pub(crate) changes: Changes,
    /// Tells waiting consumers that a placement may be due, or be due sooner.
    pub(crate) queue_changed: Notify,
    /// Tells `audit` that there are unchecked placements.
    pub(super) bindings_or_status_changed: Notify,
    pub(super) leaves_changed: Notify,
    pub(super) state: Mutex<Known>,
}

/// Those for the two kinds of placement are in the order of [`Kinds::BOTH`]. One that is not listed knows nothing.
pub(crate) struct Caches {
    pub(crate) clusters: Cache<Cluster>,
    pub(crate) bindings: [Cache<Binding>; 2],
    pub(crate) runs: [Cache<UpdateRun>; 2],
}

#[derive(Default)]
pub(super) struct Known {
    pub(super) placements: Placements,
    pub(super) bindings: BindingIndex,
    /// Empty with `--leaving start`, which holds nothing.
    pub(super) leaves: Leaves,
    min_revision: MinRevision,
    /// The highest revision of a cluster that the watch has shown.
    watch_revision: u64,
    clock: Clock,
    /// The placements whose bindings or status changed since the two were last compared.
    unchecked: HashSet<Name>,
    /// Only the leader has one.
    queue: Option<ClaimQueue>,
}

type PlacementCopy = (Arc<Object<Placement>>, Option<Vec<Arc<Object<Binding>>>>);

/// The leader's queue, with expired claims and backoffs already ended.
pub(crate) struct LeaderQueue<'a> {
    pub(crate) queue: &'a mut ClaimQueue,
    pub(crate) now: Instant,
    pub(crate) placements: &'a Placements,
    min_revision: MinRevision,
}

impl LeaderQueue<'_> {
    pub(crate) fn wake(&mut self, placement: &Name, trigger: Trigger) {
        self.queue.wake(placement, &self.cause(trigger), self.now);
    }

    pub(crate) fn cause(&self, trigger: Trigger) -> Cause<'static> {
        Cause { trigger, cluster: None, min_revision: self.min_revision }
    }
}

/// What a consumer needs to know before it relies on the queue.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct QueueStatus {
    leaving: Leaving,
    watch_resource_version: String,
}

impl Watcher {
    pub(crate) fn new(rules: Rules, caches: Caches) -> Self {
        let (changes, queue_changed, bindings_or_status_changed, leaves_changed, state) = Default::default();
        Self { rules, caches, changes, queue_changed, bindings_or_status_changed, leaves_changed, state }
    }

    pub(super) fn now(&self) -> Timestamp {
        self.state.lock().clock.read(Instant::now())
    }

    /// Starts the queue with every placement for which the last leader may have had a wake-up.
    pub(crate) fn lead(&self) {
        self.state.lock().queue = Some(ClaimQueue::default());
        let mut names = self.placement_names();
        self.update_holds(&names);
        names.retain(|name| self.may_need_a_cycle(name));
        self.change_queue(|mut leader| names.iter().for_each(|name| leader.wake(name, Trigger::NewLeader)));
    }

    /// Whether any change of a cluster that we missed could matter. A needless cycle for a fulfilled PickN would
    /// drop the clusters that it passed over from its policy snapshot, where KubeFleet's guides send users.
    fn may_need_a_cycle(&self, name: &Name) -> bool {
        let (state, clusters) = (self.state.lock(), self.caches.clusters.read());
        let placement = state.placements.get(name);
        let bindings = state.bindings.of(name).iter().flat_map(|object| &object.view);
        let bound = bindings.filter(|binding| binding.live).map(|binding| &binding.cluster);
        let has_left = |cluster: &Name| {
            let object = clusters.get(&Key::named(&**cluster));
            object.is_none_or(|object| object.deleting && self.rules.leaving == Leaving::Start)
        };
        on_upstream_list(placement)
            || state.placements.is_mismatched(name)
            || placement
                .into_iter()
                .flat_map(|placement| placement.selected.iter())
                .chain(bound)
                .any(has_left)
    }

    pub(crate) fn cluster_changed(&self, change: &Change<Cluster>) {
        let before = change.old.as_deref().map_or(0, Object::revision);
        self.note_watch_revision(change.revision, before);
        let now = self.now();
        if self.rules.leaving == Leaving::Gone && self.state.lock().leaves.apply(change, now) {
            self.update_holds(&self.placement_names());
            self.leaves_changed.notify_one();
        }
        if change.initial {
            return;
        }
        self.state.lock().min_revision.reach(change.revision, before);
        let [before, heartbeat] = [&change.old, &change.new]
            .map(|object| object.as_ref()?.view.as_ref().ok()?.agent.as_ref()?.heartbeat);
        if let Some(heartbeat) = heartbeat.filter(|_| heartbeat != before) {
            self.state.lock().clock.heard(heartbeat, Clock::default());
        }
        // A cluster that appears is an update from one that has only a name.
        let bare = Cluster::named(&change.key().name);
        let old = change.old.as_deref().map_or(ClusterState::from(&bare), ClusterState::from);
        let update = match change.new.as_deref() {
            Some(new) => Update::between(old, new.into(), self.rules.leaving, self.now()),
            None => Some(Update::gone()),
        };
        METRICS.updates.inc();
        match update {
            Some(update) => self.announce(&bare.name, &update, change.old.is_none()),
            None => METRICS.ignored.inc(),
        }
    }

    fn note_watch_revision(&self, revision: u64, before: u64) {
        // Both a revision that goes back and a cluster that a new list lacks can come of a restore of etcd.
        let highest = if revision < before {
            self.caches.clusters.read().objects().map(|object| object.revision()).max().unwrap_or(0)
        } else {
            self.state.lock().watch_revision.max(revision)
        };
        self.state.lock().watch_revision = highest;
    }

    fn announce(&self, cluster: &Name, Update { reasons, scope }: &Update, is_new: bool) {
        let Known { placements, min_revision, queue, .. } = &mut *self.state.lock();
        let woken = placements.woken(*scope, self.rules.wake);
        for reason in reasons {
            METRICS.reasons.with_label_values(&[reason.name()]).inc();
        }
        METRICS.wakeups.inc_by(woken.len() as u64);
        // KubeFleet ignores a cluster that appears.
        METRICS.upstream_wakeups.inc_by(if is_new { 0 } else { placements.upstream_count(*scope) as u64 });
        tracing::debug!(cluster = &**cluster, ?reasons, woken = woken.len(), "a cluster changed");
        if let Some(queue) = queue.as_mut().filter(|_| !woken.is_empty()) {
            let cause = Cause {
                trigger: Trigger::Cluster,
                cluster: Some((cluster, reasons)),
                min_revision: *min_revision,
            };
            let now = Instant::now();
            for placement in &woken {
                queue.wake(placement, &cause, now);
            }
            self.queue_changed.notify_waiters();
        }
        self.changes.publish(cluster, reasons, &woken);
    }

    pub(crate) fn placement_changed(&self, change: &Change<Placement>) {
        let name = Name::from(&change.key());
        let Some(placement) = change.new.clone() else {
            self.state.lock().placements.remove(&name);
            self.with_queue(|leader| leader.queue.remove(&name));
            return;
        };
        // The scheduler has other watchers for a new policy. Its verdict may predate a change of a cluster.
        let has_verdict = placement.view.as_ref().ok().is_none_or(|placement| placement.settled);
        let is_news = self.state.lock().placements.set(&name, placement);
        let [was_listed, is_listed] =
            [&change.old, &change.new].map(|object| Some(&object.as_ref()?.view.as_ref().ok()?.selected));
        if is_news || was_listed != is_listed {
            self.whereabouts_changed(std::slice::from_ref(&name));
        }
        if is_news && has_verdict && self.may_need_a_cycle(&name) {
            self.change_queue(|mut leader| leader.wake(&name, Trigger::Placement));
        }
    }

    pub(crate) fn binding_changed(&self, change: &Change<Binding>) {
        let placements = self.state.lock().bindings.apply(change);
        self.whereabouts_changed(&placements);
    }

    fn whereabouts_changed(&self, placements: &[Name]) {
        if self.has_leaves() {
            self.update_holds(placements);
        }
        if self.rules.watch_bindings && !placements.is_empty() {
            self.state.lock().unchecked.extend(placements.iter().cloned());
            self.bindings_or_status_changed.notify_one();
        }
    }

    pub(super) fn take_unchecked(&self) -> HashSet<Name> {
        mem::take(&mut self.state.lock().unchecked)
    }

    /// Compares the placement's bindings with its status, unless either changed after [`Self::take_unchecked`].
    pub(super) fn check_bindings(&self, name: &Name) {
        if self.state.lock().unchecked.contains(name) {
            return;
        }
        let found = self.copy_of(name).and_then(|(object, bindings)| {
            let followed =
                Followed::new(&object.key, object.view.as_ref().ok()?, bindings.as_deref(), None, None);
            mismatch(followed.placement, &followed.bound)
        });
        self.state.lock().placements.set_mismatched(name, found.is_some());
        if let Some(mismatch) = found {
            tracing::info!(placement = &**name, ?mismatch, "the bindings and the status disagree");
            self.change_queue(|mut leader| leader.wake(name, Trigger::Bindings));
        }
    }

    /// The placement, and its bindings if they are known, for work that must not hold the lock.
    pub(super) fn copy_of(&self, name: &Name) -> Option<PlacementCopy> {
        let state = self.state.lock();
        let object = state.placements.object(name)?;
        let bindings_known = self.caches.bindings[Kinds::index_of(&object.key)].is_listed();
        Some((object.clone(), bindings_known.then(|| state.bindings.of(name).to_vec())))
    }

    pub(super) fn placement_names(&self) -> Vec<Name> {
        self.state.lock().placements.iter().map(|(name, _)| name.clone()).collect()
    }

    pub(crate) fn status(&self) -> QueueStatus {
        QueueStatus {
            leaving: self.rules.leaving,
            watch_resource_version: self.state.lock().watch_revision.to_string(),
        }
    }

    /// Runs `work` on the leader's queue. `None` on a standby.
    pub(crate) fn with_queue<T>(&self, work: impl FnOnce(LeaderQueue) -> T) -> Option<T> {
        let Known { placements, min_revision, queue, .. } = &mut *self.state.lock();
        let (queue, now) = (queue.as_mut()?, Instant::now());
        for placement in queue.advance(now) {
            METRICS.expiries.inc();
            tracing::warn!(placement = &*placement, "a claim expired without an answer");
        }
        Some(work(LeaderQueue { queue, now, placements, min_revision: *min_revision }))
    }

    /// [`Self::with_queue`], for work that waiting consumers must hear of.
    pub(crate) fn change_queue<T>(&self, work: impl FnOnce(LeaderQueue) -> T) -> Option<T> {
        let result = self.with_queue(work);
        self.queue_changed.notify_waiters();
        result
    }
}
