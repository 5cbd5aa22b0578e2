//! What a running watcher knows, and the paths from a watch event to the stream and the queue.

use std::time::Instant;

use hubside_core::{cache::Change, object::Object};
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::Notify;

use crate::{
    api::{Cluster, Placement, names::Name},
    metrics::Metrics,
    wake::{
        decide::{ClusterState, Rules, Update},
        index::Placements,
        queue::{Cause, MinRevision, Queue, Trigger},
        reasons::Reason,
        stream::Readers,
    },
};

pub(crate) struct Fleet {
    rules: Rules,
    pub(crate) metrics: Metrics,
    pub(crate) readers: Readers,
    /// Tells waiting consumers that a placement may be due, or be due sooner.
    pub(crate) queue_changed: Notify,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    placements: Placements,
    min_revision: MinRevision,
    /// Only the leader has one.
    queue: Option<Queue>,
}

/// The leader's queue, with expired claims and backoffs already ended.
pub(crate) struct LeaderQueue<'a> {
    pub(crate) queue: &'a mut Queue,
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

/// An event of the stream.
#[derive(Serialize)]
struct Event<'a> {
    cluster: &'a Name,
    reasons: &'a [Reason],
    placements: &'a [&'a Name],
}

impl Fleet {
    pub(crate) fn new(rules: Rules, metrics: Metrics) -> Self {
        let (readers, queue_changed, state) = Default::default();
        Self { rules, metrics, readers, queue_changed, state }
    }

    /// Starts the queue with every placement on it.
    pub(crate) fn lead(&self) {
        self.state.lock().queue = Some(Queue::default());
        self.change_queue(|mut leader| {
            for (placement, _) in leader.placements.iter() {
                leader.wake(placement, Trigger::NewLeader);
            }
        });
    }

    pub(crate) fn cluster_changed(&self, change: &Change<Cluster>) {
        if change.initial {
            return;
        }
        let before = change.old.as_deref().map_or(0, Object::revision);
        self.state.lock().min_revision.reach(change.revision, before);
        // A cluster that appears is an update from one that has only a name.
        let bare = Cluster::named(&change.key().name);
        let old = change.old.as_deref().map_or(ClusterState::from(&bare), ClusterState::from);
        let update = match change.new.as_deref() {
            Some(new) => Update::between(old, new.into(), self.rules.leaving, Timestamp::now()),
            None => Some(Update::gone()),
        };
        self.metrics.updates.inc();
        match update {
            Some(update) => self.announce(&bare.name, &update),
            None => self.metrics.ignored.inc(),
        }
    }

    fn announce(&self, cluster: &Name, Update { reasons, scope }: &Update) {
        let State { placements, min_revision, queue } = &mut *self.state.lock();
        let woken = placements.woken(*scope, self.rules.wake);
        self.metrics.count(reasons, woken.len(), placements.upstream_count(*scope));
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
        self.metrics.lagged.inc_by(self.readers.publish(&Event { cluster, reasons, placements: &woken }));
    }

    pub(crate) fn placement_changed(&self, change: &Change<Placement>) {
        let name = Name::from(&change.key());
        let Some(placement) = change.new.clone() else {
            self.state.lock().placements.remove(&name);
            self.with_queue(|leader| leader.queue.remove(&name));
            return;
        };
        let due = self.state.lock().placements.set(&name, placement);
        if due {
            self.change_queue(|mut leader| leader.wake(&name, Trigger::Placement));
        }
    }

    pub(crate) fn with_placements<T>(&self, read: impl FnOnce(&Placements) -> T) -> T {
        read(&self.state.lock().placements)
    }

    /// `None` on a standby.
    pub(crate) fn with_queue<T>(&self, work: impl FnOnce(LeaderQueue) -> T) -> Option<T> {
        let State { placements, min_revision, queue } = &mut *self.state.lock();
        let (queue, now) = (queue.as_mut()?, Instant::now());
        for placement in queue.advance(now) {
            self.metrics.expiries.inc();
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
