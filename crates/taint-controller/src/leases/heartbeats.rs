//! What we know of each cluster's Lease, from the watch and from direct reads. Times are those of [`clock`].

use std::collections::{HashMap, HashSet};

use hubside_core::{
    clock::{self, after},
    object::Object,
    ocm::lease::Lease,
};
use k8s_openapi::jiff::Timestamp;
use smol_str::SmolStr;
use tokio::time::Instant;

use crate::api::cluster::Cluster;

/// Lease durations without a heartbeat after which a Lease has expired.
pub(super) const DURATIONS_TO_EXPIRE: i32 = 5;
/// Lease durations in which a live agent renews at least once. It tries every 1 to 1.25.
pub(crate) const DURATIONS_TO_RENEW: i32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Heartbeat {
    /// The earlier of `renewTime` and when we first saw that value, so that a fast clock gains nothing.
    pub(crate) at: Timestamp,
    /// When we saw `renewTime` move forward, which a slow clock does not affect. `at` if we did not see that.
    pub(crate) renewed: Timestamp,
    pub(super) revision: u64,
    pub(crate) renew_time: Option<Timestamp>,
}

impl Heartbeat {
    pub(crate) fn of(lease: &Object<Lease>, before: Option<Self>, now: Timestamp) -> Self {
        let renew_time = lease.view.as_ref().ok().and_then(|lease| lease.spec.renew_time);
        let at = renew_time.map_or(now, |time| clock::latest(time).min(now));
        let (at, renewed) = match before {
            Some(before) if before.renew_time == renew_time => (before.at, before.renewed),
            // The hub was restored from a backup, which takes back no renewal that we saw.
            Some(before) if lease.revision() < before.revision => (before.at, before.renewed),
            Some(before) if before.renew_time < renew_time => (at, now),
            _ => (at, at),
        };
        Self { at, renewed, revision: lease.revision(), renew_time }
    }

    pub(crate) fn expiry(self, cluster: &Cluster) -> Timestamp {
        after(self.at, cluster.lease_durations(DURATIONS_TO_EXPIRE))
    }
}

/// A read from the hub itself, which cannot be stale as the watch can.
#[derive(Clone, Copy, Debug)]
pub(super) struct DirectRead {
    pub(super) began: Timestamp,
    pub(super) ended: Timestamp,
}

/// One cluster's Lease as we last saw it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Observed {
    /// `None` if the cluster has no Lease.
    pub(super) heartbeat: Option<Heartbeat>,
    /// The direct read that confirmed `heartbeat`, if neither Lease nor cluster has changed since it began.
    pub(super) confirmed: Option<DirectRead>,
    changed: Option<Instant>,
}

/// The entries are boxed, because up to half of a hash table is empty.
#[derive(Debug, Default)]
pub(super) struct Heartbeats(HashMap<SmolStr, Box<Observed>>);

impl Heartbeats {
    pub(super) fn get(&self, cluster: &str) -> Observed {
        self.0.get(cluster).map(|observed| **observed).unwrap_or_default()
    }

    pub(super) fn watched(&mut self, cluster: &SmolStr, lease: Option<&Object<Lease>>, now: Timestamp) {
        let observed = self.invalidate(cluster);
        observed.heartbeat = lease.map(|lease| Heartbeat::of(lease, observed.heartbeat, now));
    }

    /// Discards every direct read that has begun. An agent that is back renews and then reports, and the two
    /// watches may show us that in either order.
    pub(super) fn invalidate(&mut self, cluster: &SmolStr) -> &mut Observed {
        let observed = self.0.entry(cluster.clone()).or_default();
        (observed.confirmed, observed.changed) = (None, Some(Instant::now()));
        observed
    }

    /// Drops the entry of a cluster that is gone, unless its Lease is still there.
    pub(super) fn prune(&mut self, cluster: &str) {
        if self.get(cluster).heartbeat.is_none() {
            self.0.remove(cluster);
        }
    }

    /// Stores the Leases that a direct read `found`, for `only` one cluster or for all. The read began at
    /// `since`. Returns whether the watch had been behind.
    pub(super) fn confirm(
        &mut self,
        only: Option<&str>,
        found: &[Object<Lease>],
        since: Instant,
        read: DirectRead,
    ) -> bool {
        let mut behind = false;
        let mut store = |observed: &mut Observed, lease: Option<&Object<Lease>>| {
            if observed.changed.is_none_or(|changed| changed < since) {
                let heartbeat = lease.map(|lease| Heartbeat::of(lease, observed.heartbeat, read.ended));
                behind |= heartbeat != observed.heartbeat;
                (observed.heartbeat, observed.confirmed) = (heartbeat, Some(read));
            }
        };
        if let Some(cluster) = only {
            store(self.0.entry(cluster.into()).or_default(), found.first());
            return behind;
        }
        for lease in found {
            store(self.0.entry(lease.key.namespace.clone()).or_default(), Some(lease));
        }
        let present: HashSet<_> = found.iter().map(|lease| &lease.key.namespace).collect();
        self.0
            .iter_mut()
            .filter(|(cluster, _)| !present.contains(cluster))
            .for_each(|(_, observed)| store(observed, None));
        behind
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use std::time::Duration;

    use serde_json::json;

    use super::*;
    use crate::api::cluster::tests::at;

    pub(crate) fn lease(revision: u64, renewed: Option<i64>) -> Object<Lease> {
        let metadata = json!({"name": "l", "namespace": "c", "resourceVersion": revision.to_string()});
        let renewed = renewed.map(|second| at(second).to_string());
        Object::from_value(&json!({"metadata": metadata, "spec": {"renewTime": renewed}})).unwrap()
    }

    #[test]
    fn a_future_or_missing_time_counts_from_when_it_was_first_seen() {
        for (renewed, want) in [(Some(40), 40), (Some(9000), 100), (None, 100)] {
            let first = Heartbeat::of(&lease(1, renewed), None, at(100));
            let relabelled = Heartbeat::of(&lease(2, renewed), Some(first), at(200));
            assert_eq!([first.at, relabelled.at], [at(want); 2], "{renewed:?}");
        }
    }

    #[test]
    fn a_renewal_is_timed_by_our_clock_whatever_the_agents_says() {
        let first = Heartbeat::of(&lease(1, Some(40)), None, at(100));
        for (renewed, want) in [(50, 110), (9000, 110), (40, 40), (10, 10)] {
            let next = Heartbeat::of(&lease(2, Some(renewed)), Some(first), at(110));
            assert_eq!(next.renewed, at(want), "{renewed}");
        }
    }

    #[test]
    fn a_restore_of_the_hub_makes_no_heartbeat_older() {
        let before = Heartbeat::of(&lease(90, Some(9000)), None, at(9000));
        assert_eq!(Heartbeat::of(&lease(7, Some(40)), Some(before), at(9010)).at, at(9000));
    }

    #[tokio::test(start_paused = true)]
    async fn a_read_corrects_the_watch_unless_something_happened_meanwhile() {
        let (mut table, read) = (Heartbeats::default(), DirectRead { began: at(500), ended: at(501) });
        table.watched(&"c".into(), Some(&lease(1, Some(10))), at(10));
        table.watched(&"gone".into(), Some(&lease(2, Some(10))), at(10));
        tokio::time::advance(Duration::from_secs(1)).await;

        let since = Instant::now();
        assert!(table.confirm(None, &[lease(3, Some(490))], since, read));
        assert_eq!(
            [table.get("c"), table.get("gone")].map(|k| k.heartbeat.map(|h| h.at)),
            [Some(at(490)), None]
        );
        assert!(table.get("c").confirmed.is_some());

        table.invalidate(&"c".into());
        assert!(!table.confirm(Some("c"), &[], since, read));
        assert!(table.get("c").confirmed.is_none() && table.get("c").heartbeat.is_some());
    }
}
