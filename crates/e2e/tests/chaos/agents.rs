//! The clusters' agents, which renew their Leases, and the record that says when a mark was deserved.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result};
use hubside_testhub::{Api, Hub, Kind, ocm};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde_json::json;

pub(super) const RENEW_EVERY: Duration = Duration::from_millis(700);
/// Real agents back off, and so come back later than the hub.
const BACK_OFF: Duration = Duration::from_millis(800);
/// In lease durations.
const EXPIRES_AFTER: i32 = 5;
const TIME_TO_RECONNECT: i32 = 2;

#[derive(Default)]
pub(super) struct Agents {
    clusters: Vec<String>,
    lease_duration: SignedDuration,
    silent: Mutex<BTreeSet<String>>,
    renewals: Mutex<BTreeMap<String, Vec<Renewal>>>,
    /// No agent could renew for all of this time.
    outage: Mutex<Option<Range<Timestamp>>>,
}

/// A renewal that the hub acknowledged.
#[derive(Clone, Copy)]
struct Renewal {
    renew_time: Timestamp,
    acknowledged: Timestamp,
    revision: u64,
}

impl Agents {
    pub(super) fn new(clusters: &[impl ToString], lease_seconds: i64) -> Self {
        let clusters = clusters.iter().map(ToString::to_string).collect();
        Self { clusters, lease_duration: SignedDuration::from_secs(lease_seconds), ..Self::default() }
    }

    pub(super) fn renew_all(&self, api: &Api) {
        for cluster in &self.clusters {
            let back_at = self.outage.lock().as_ref().map(|outage| outage.end + BACK_OFF);
            if back_at.is_none_or(|back_at| back_at <= Timestamp::now())
                && !self.silent.lock().contains(cluster)
                && let Ok(renewal) = renew(api, cluster)
            {
                self.renewals.lock().entry(cluster.clone()).or_default().push(renewal);
            }
        }
    }

    pub(super) fn stop(&self, cluster: &str) {
        self.silent.lock().insert(cluster.to_owned());
    }

    pub(super) fn resume(&self, cluster: &str) {
        self.silent.lock().remove(cluster);
    }

    pub(super) fn silent(&self) -> BTreeSet<String> {
        self.silent.lock().clone()
    }

    pub(super) fn during_frozen_api_server(&self, hub: &Hub) -> Result<()> {
        hub.freeze_api_server()?;
        self.wait_out_outage();
        hub.thaw_api_server()
    }

    pub(super) fn during_full_etcd(&self, hub: &Hub) -> Result<()> {
        hub.raise_nospace_alarm()?;
        self.wait_out_outage();
        hub.disarm_nospace_alarm()
    }

    /// Records an outage that begins now and outlasts every Lease, and returns at its end.
    fn wait_out_outage(&self) {
        let (start, length) = (Timestamp::now(), self.lease_duration * (EXPIRES_AFTER + 1));
        *self.outage.lock() = Some(start..start + length);
        sleep(length.unsigned_abs());
    }

    /// Whether the cluster's Lease may have run out between two of its revisions, and no later than `by`.
    ///
    /// A mark is written on the first of them, so it must rest on a read of the Lease that came after it.
    pub(super) fn may_have_expired(&self, cluster: &str, revisions: &Range<u64>, by: Timestamp) -> bool {
        let (all, outage) = (self.renewals.lock(), self.outage.lock().clone());
        let renewals = all.get(cluster).map_or(&[][..], Vec::as_slice);
        let successors = renewals.iter().skip(1).map(Some).chain([None]);
        renewals.iter().zip(successors).any(|(last, next)| {
            let was_current =
                last.revision < revisions.end && next.is_none_or(|next| next.revision > revisions.start);
            let expiry = last.renew_time + self.lease_duration * EXPIRES_AFTER;
            let due = match &outage {
                // An outage shows only at the next probe, by when a Lease that was nearly due has expired.
                Some(outage) if (last.acknowledged..expiry - self.lease_duration).contains(&outage.start) => {
                    expiry.max(outage.end + self.lease_duration * TIME_TO_RECONNECT)
                }
                _ => expiry,
            };
            was_current && due <= next.map_or(by, |next| next.acknowledged.min(by))
        })
    }
}

fn renew(api: &Api, cluster: &str) -> Result<Renewal> {
    let renew_time = Timestamp::now();
    let patch = json!({ "spec": { "renewTime": format!("{renew_time:.6}") } });
    let lease = api.patch(Kind::LEASE, &ocm::lease_key(cluster), &patch)?;
    let revision =
        lease["metadata"]["resourceVersion"].as_str().context("a Lease has no version")?.parse()?;
    Ok(Renewal { renew_time, acknowledged: Timestamp::now(), revision })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_is_deserved_only_in_a_long_gap_that_no_outage_explains() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let renewal =
            |second, revision| Renewal { renew_time: at(second), acknowledged: at(second), revision };
        let agents = Agents::new(&["c"], 1);
        agents.renewals.lock().insert("c".into(), vec![renewal(0, 10), renewal(1, 20), renewal(8, 30)]);
        let deserved = |revisions, by| agents.may_have_expired("c", &revisions, at(by));

        assert!(deserved(5..25, 7), "in the gap");
        assert!(deserved(5..35, 9), "decided in the gap, and written after it");
        assert!(!deserved(5..25, 5), "too early");
        assert!(!deserved(31..35, 9), "the cluster has changed since the gap");
        assert!(deserved(31..35, 13), "after the last renewal");
        *agents.outage.lock() = Some(at(2)..at(7));
        assert!(!deserved(5..25, 8), "the hub was away");
    }
}
