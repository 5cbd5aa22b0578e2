//! What a running watcher knows, and the paths from a watch event to the stream and the queue.

use std::{collections::HashSet, mem, sync::Arc, time::Instant};

use hubside_core::{
    cache::{Change, Store},
    metrics::set_count,
    object::Object,
};
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::Notify;

use crate::{
    api::{Binding, Cluster, Placement, names::Name},
    cli::{Leaving, Rules},
    metrics::METRICS,
    schedule::{cycle::Bound, eligibility::eligibility, stuck::mismatch},
    wake::{
        bindings::BindingIndex,
        clock::Clock,
        decide::{ClusterState, Update},
        index::Placements,
        queue::{self, Cause, ClaimQueue, MinRevision, Trigger},
        reasons::Reason,
        stream::Changes,
    },
};

const STATES: [(queue::Standing, &str); 3] = [
    (queue::Standing::Waiting, "waiting"),
    (queue::Standing::Claimed, "claimed"),
    (queue::Standing::BackingOff, "backing_off"),
];

pub(crate) struct Watcher {
    rules: Rules,
    pub(crate) changes: Changes,
    /// Tells waiting consumers that a placement may be due, or be due sooner.
    pub(crate) queue_changed: Notify,
    /// Tells `audit` that there are unchecked placements.
    pub(super) bindings_or_status_changed: Notify,
    state: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    placements: Placements,
    min_revision: MinRevision,
    /// The highest revision of a cluster that the watch has shown.
    watch_revision: u64,
    bindings: BindingIndex,
    clock: Clock,
    /// The placements whose bindings or status changed since the two were last compared.
    unchecked: HashSet<Name>,
    /// Only the leader has one.
    queue: Option<ClaimQueue>,
}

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

impl Known {
    fn note_watch_revision(&mut self, revision: u64, before: u64) {
        let etcd_was_restored = (1..before).contains(&revision);
        self.watch_revision = if etcd_was_restored { revision } else { self.watch_revision.max(revision) };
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
    pub(crate) fn new(rules: Rules) -> Self {
        for reason in Reason::ALL {
            METRICS.reasons.with_label_values(&[reason.name()]);
        }
        let (changes, queue_changed, bindings_or_status_changed, state) = Default::default();
        Self { rules, changes, queue_changed, bindings_or_status_changed, state }
    }

    pub(super) fn now(&self) -> Timestamp {
        self.state.lock().clock.read(Instant::now())
    }

    /// Starts the queue with every placement on it.
    pub(crate) fn lead(&self) {
        self.state.lock().queue = Some(ClaimQueue::default());
        self.change_queue(|mut leader| {
            for (placement, _) in leader.placements.iter() {
                leader.wake(placement, Trigger::NewLeader);
            }
        });
    }

    pub(crate) fn cluster_changed(&self, change: &Change<Cluster>) {
        let before = change.old.as_deref().map_or(0, Object::revision);
        self.state.lock().note_watch_revision(change.revision, before);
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
            Some(update) => self.announce(&bare.name, &update),
            None => METRICS.ignored.inc(),
        }
    }

    fn announce(&self, cluster: &Name, Update { reasons, scope }: &Update) {
        let Known { placements, min_revision, queue, .. } = &mut *self.state.lock();
        let woken = placements.woken(*scope, self.rules.wake);
        for reason in reasons {
            METRICS.reasons.with_label_values(&[reason.name()]).inc();
        }
        METRICS.wakeups.inc_by(woken.len() as u64);
        METRICS.upstream_wakeups.inc_by(placements.upstream_count(*scope) as u64);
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
        let due = self.state.lock().placements.set(&name, placement);
        let [was_listed, is_listed] =
            [&change.old, &change.new].map(|object| Some(&object.as_ref()?.view.as_ref().ok()?.selected));
        if self.rules.watch_bindings && (due || was_listed != is_listed) {
            self.check_bindings_soon([name.clone()]);
        }
        if due {
            self.change_queue(|mut leader| leader.wake(&name, Trigger::Placement));
        }
    }

    pub(crate) fn binding_changed(&self, change: &Change<Binding>) {
        let placements = self.state.lock().bindings.apply(change);
        self.check_bindings_soon(placements);
    }

    fn check_bindings_soon(&self, placements: impl IntoIterator<Item = Name>) {
        for placement in placements {
            self.state.lock().unchecked.insert(placement);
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
        let found = self.with_bindings(name, mismatch);
        self.state.lock().placements.set_mismatched(name, found.is_some());
        if let Some(mismatch) = found {
            tracing::info!(placement = &**name, ?mismatch, "the bindings and the status disagree");
            self.change_queue(|mut leader| leader.wake(name, Trigger::Bindings));
        }
    }

    /// `None` also if the placement is gone or does not parse.
    pub(super) fn with_bindings<T>(
        &self,
        name: &Name,
        decide: impl FnOnce(&Placement, &[Bound]) -> Option<T>,
    ) -> Option<T> {
        let state = self.state.lock();
        decide(state.placements.get(name)?, &state.bindings.of(name))
    }

    /// A copy of the placement and its bindings, for work that must not hold the lock.
    pub(super) fn copy_of(&self, name: &Name) -> Option<(Arc<Object<Placement>>, Vec<Bound>)> {
        let state = self.state.lock();
        Some((state.placements.object(name)?.clone(), state.bindings.of(name)))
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

    /// Sets the gauges. Only eligibility is counted here, as it changes with time alone: a scrape shares its
    /// thread with the renewal of the Lease, and must stay short.
    pub(crate) fn refresh_gauges(&self, clusters: &Store<Cluster>) {
        let now = self.now();
        let readable = clusters.objects().flat_map(|object| &object.view);
        set_count(&METRICS.clusters, clusters.objects().len());
        set_count(&METRICS.eligible, readable.filter(|cluster| eligibility(cluster, now).is_ok()).count());
        set_count(&METRICS.streams, self.changes.readers());
        let depths = self.with_queue(|leader| STATES.map(|(state, _)| leader.queue.depth(state)));
        for ((_, label), depth) in STATES.into_iter().zip(depths.unwrap_or_default()) {
            set_count(&METRICS.depth.with_label_values(&[label]), depth);
        }
        let oldest = self.with_queue(|leader| Some(leader.now - leader.queue.waiting_since()?));
        METRICS.oldest.set(oldest.flatten().unwrap_or_default().as_secs_f64());
        let placements = &self.state.lock().placements;
        set_count(&METRICS.placements, placements.iter().len());
        set_count(&METRICS.unfulfilled, placements.unfulfilled_count());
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
