//! What we know of each cluster's Lease, from the watch and from direct reads.

use std::collections::{HashMap, HashSet};

use hubside_core::object::Object;
use k8s_openapi::jiff::Timestamp;
use smol_str::SmolStr;
use tokio::time::Instant;

use crate::api::Lease;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Heartbeat {
    /// The earlier of `renewTime` and when we first saw that value, so a fast clock buys no time.
    pub(crate) at: Timestamp,
    pub(super) revision: u64,
    renew_time: Option<Timestamp>,
}

impl Heartbeat {
    pub(crate) fn of(lease: &Object<Lease>, before: Option<Self>, now: Timestamp) -> Self {
        let renew_time = lease.view.as_ref().ok().and_then(|lease| lease.spec.renew_time);
        let at = match before {
            Some(before) if before.renew_time == renew_time => before.at,
            _ => renew_time.map_or(now, |time| time.min(now)),
        };
        Self { at, revision: lease.revision(), renew_time }
    }
}

/// A direct read, which cannot be stale as the watch can.
#[derive(Clone, Copy, Debug)]
pub(super) struct Read {
    pub(super) began: Timestamp,
    pub(super) ended: Timestamp,
}

/// One cluster's Lease, or that it has none.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Known {
    pub(super) heartbeat: Option<Heartbeat>,
    /// The direct read that said so, if nothing has happened since it began.
    pub(super) confirmed: Option<Read>,
    touched: Option<Instant>,
}

#[derive(Debug, Default)]
pub(super) struct Heartbeats(HashMap<SmolStr, Known>);

impl Heartbeats {
    pub(super) fn get(&self, cluster: &str) -> Known {
        self.0.get(cluster).copied().unwrap_or_default()
    }

    pub(super) fn watched(&mut self, cluster: &SmolStr, lease: Option<&Object<Lease>>, now: Timestamp) {
        let known = self.touch(cluster);
        known.heartbeat = lease.map(|lease| Heartbeat::of(lease, known.heartbeat, now));
    }

    /// Voids every read that has begun. An agent that is back renews and then reports, and the two
    /// watches may show us that in either order.
    pub(super) fn touch(&mut self, cluster: &SmolStr) -> &mut Known {
        let known = self.0.entry(cluster.clone()).or_default();
        (known.confirmed, known.touched) = (None, Some(Instant::now()));
        known
    }

    /// Drops the entry of a cluster that is gone, unless its Lease is still there.
    pub(super) fn prune(&mut self, cluster: &str) {
        if self.get(cluster).heartbeat.is_none() {
            self.0.remove(cluster);
        }
    }

    /// Takes in a read of one cluster's Lease, or of `None` for all, that began at `since` and `found`
    /// these. Returns whether we had been behind.
    pub(super) fn confirm(
        &mut self,
        only: Option<&str>,
        found: &[Object<Lease>],
        since: Instant,
        read: Read,
    ) -> bool {
        let mut behind = false;
        let mut settle = |known: &mut Known, lease: Option<&Object<Lease>>| {
            if known.touched.is_none_or(|touched| touched < since) {
                let heartbeat = lease.map(|lease| Heartbeat::of(lease, known.heartbeat, read.ended));
                behind |= heartbeat != known.heartbeat;
                (known.heartbeat, known.confirmed) = (heartbeat, Some(read));
            }
        };
        if let Some(cluster) = only {
            settle(self.0.entry(cluster.into()).or_default(), found.first());
            return behind;
        }
        for lease in found {
            settle(self.0.entry(lease.key.namespace.clone()).or_default(), Some(lease));
        }
        let present: HashSet<_> = found.iter().map(|lease| &lease.key.namespace).collect();
        self.0
            .iter_mut()
            .filter(|(cluster, _)| !present.contains(cluster))
            .for_each(|(_, known)| settle(known, None));
        behind
    }
}

#[cfg(test)]
pub(super) mod tests {
    use std::time::Duration;

    use serde_json::json;

    use super::*;

    pub(in crate::leases) fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    pub(in crate::leases) fn lease(revision: u64, renewed: Option<i64>) -> Object<Lease> {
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

    #[tokio::test(start_paused = true)]
    async fn a_read_corrects_the_watch_unless_something_happened_meanwhile() {
        let (mut table, read) = (Heartbeats::default(), Read { began: at(500), ended: at(501) });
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

        table.touch(&"c".into());
        assert!(!table.confirm(Some("c"), &[], since, read));
        assert!(table.get("c").confirmed.is_none() && table.get("c").heartbeat.is_some());
    }
}
