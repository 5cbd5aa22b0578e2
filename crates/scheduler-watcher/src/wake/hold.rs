//! Holds back the placements that are bound to a leaving cluster.
//!
//! Any cycle unbinds such a cluster. If its agent has not detached by then, it deletes workloads that were meant
//! to stay. The cluster's going wakes every placement, so waiting for that loses nothing but time.

use std::{collections::HashMap, sync::Arc, time::Duration};

use hubside_core::cache::Change;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use tokio::time::sleep;

use crate::{
    api::{Cluster, Policy, names::Name},
    follow::Followed,
    schedule::cycle,
    wake::{
        queue::Standing,
        state::{Known, Watcher},
    },
};

/// KubeFleet waits 15 minutes for an agent. A leave that lasts longer may never end.
const MAX_HOLD: SignedDuration = SignedDuration::from_mins(16);
const REVIEW_PAUSE: Duration = Duration::from_secs(1);
/// A pause lasts at least this many times as long as the review before it.
const PAUSE_PER_REVIEW: u32 = 20;

/// The leaving clusters whose agents have not detached, each with the start of its leave.
#[derive(Default)]
pub(super) struct Leaves(HashMap<Name, Timestamp>);

impl Leaves {
    /// Returns whether the set has changed.
    pub(super) fn apply(&mut self, change: &Change<Cluster>, now: Timestamp) -> bool {
        let name = Name::from(change.key().name);
        let cluster = change.new.as_ref().and_then(|object| object.view.as_ref().ok());
        let has_detached =
            cluster.and_then(|cluster| cluster.agent.as_ref()).is_some_and(|agent| agent.detached);
        if has_detached || !change.new.as_ref().is_some_and(|object| object.deleting) {
            return self.0.remove(&name).is_some();
        }
        if self.0.contains_key(&name) {
            return false;
        }
        // The hub's clock counts only for a leave whose start we have not seen.
        let deletion = cluster.and_then(|cluster| cluster.deletion.as_ref()).filter(|_| change.old.is_none());
        self.0.insert(name, deletion.map_or(now, |deletion| deletion.since.min(now)));
        true
    }
}

impl Known {
    /// How long ago the latest leave began that holds the placement, if one does.
    fn held_for(&self, name: &Name, now: Timestamp) -> Option<SignedDuration> {
        let object = self.placements.object(name)?;
        // Each of these can be behind the others, or unknown.
        let may_be_bound = |cluster: &Name| {
            let Ok(placement) = &object.view else { return true };
            let bindings = self.bindings.of(name).iter().flat_map(|object| &object.view);
            placement.selected.contains(cluster)
                || matches!(&*placement.policy, Policy::Fixed(names) if names.contains(cluster))
                || bindings.filter(|binding| binding.live).any(|binding| binding.cluster == *cluster)
        };
        let ages = self.leaves.0.iter().filter(|(cluster, _)| may_be_bound(cluster));
        ages.map(|(_, began)| now.duration_since(*began)).filter(|age| *age < MAX_HOLD).min()
    }
}

impl Watcher {
    /// Tells the queue which of these placements to hold. Call it before they are woken.
    pub(super) fn update_holds(&self, placements: &[Name]) {
        let now = self.now();
        let holds: Vec<_> = {
            let state = self.state.lock();
            placements.iter().map(|name| (name, state.held_for(name, now).is_some())).collect()
        };
        self.change_queue(|leader| {
            for (name, held) in holds {
                leader.queue.set_held(name, held, leader.now);
            }
        });
    }

    pub(super) fn has_leaves(&self) -> bool {
        !self.state.lock().leaves.0.is_empty()
    }
}

/// Ends the holds that have lasted too long, and lets a placement through that would gain a cluster.
pub(crate) async fn review(watcher: Arc<Watcher>, leave_hold: Duration) {
    let leave_hold = SignedDuration::try_from(leave_hold).unwrap_or(SignedDuration::MAX);
    loop {
        if !watcher.has_leaves() {
            watcher.leaves_changed.notified().await;
        }
        watcher.update_holds(&watcher.placement_names());
        let held = watcher.with_queue(|leader| {
            let held = leader.queue.entries().filter(|(_, entry)| entry.state == Standing::Held);
            held.map(|(name, _)| name.clone()).collect::<Vec<_>>()
        });
        let (mut overdue, now) = (held.unwrap_or_default(), watcher.now());
        overdue.retain(|name| watcher.state.lock().held_for(name, now).is_some_and(|age| age >= leave_hold));

        let busy =
            if overdue.is_empty() { Duration::ZERO } else { let_gainers_through(&watcher, overdue).await };
        sleep(REVIEW_PAUSE.max(busy * PAUSE_PER_REVIEW)).await;
    }
}

/// Returns how long it took to find them.
async fn let_gainers_through(watcher: &Arc<Watcher>, mut held: Vec<Name>) -> Duration {
    let now = watcher.now();
    let search = watcher.aside(move |fleet| {
        let gains = |Followed { placement, bound, .. }: &Followed| {
            !cycle::run(placement, fleet.clusters, bound, now)
                .bound_after(bound)
                .is_subset(&cycle::names(bound))
        };
        held.retain(|name| fleet.follow(name, gains) == Some(true));
        held
    });
    let (gainers, busy) = search.await;
    for name in gainers {
        tracing::warn!(
            placement = &*name,
            "ending a leaving cluster's hold, as the placement would gain another"
        );
        watcher.change_queue(|leader| leader.queue.let_through(&name, leader.now));
    }
    busy
}
