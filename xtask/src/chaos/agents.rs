//! The clusters' agents, which renew their Leases, and the record that says when a mark was deserved.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result};
use hubside_testhub::{Api, Kind, ocm};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde_json::json;

use super::churn::CLUSTERS;

pub(super) const RENEW_EVERY: Duration = Duration::from_millis(700);
/// Five and two lease durations, of one second each.
const EXPIRES_AFTER: SignedDuration = SignedDuration::from_secs(5);
const TIME_TO_RECONNECT: SignedDuration = SignedDuration::from_secs(2);

#[derive(Default)]
pub(super) struct Agents {
    silent: Mutex<BTreeSet<&'static str>>,
    renewals: Mutex<BTreeMap<&'static str, Vec<Renewal>>>,
    /// The hub was certainly frozen for all of this time.
    outage: Mutex<Option<Range<Timestamp>>>,
}

/// One that the hub acknowledged.
#[derive(Clone, Copy)]
struct Renewal {
    renew_time: Timestamp,
    acknowledged: Timestamp,
    revision: u64,
}

impl Agents {
    pub(super) fn renew_all(&self, api: &Api) {
        for cluster in CLUSTERS {
            // Like a real agent, ours backs off, and so comes back a little after the hub.
            let back_at = self.outage.lock().as_ref().map(|outage| outage.end);
            let is_away = back_at.is_some_and(|end| Timestamp::now().duration_since(end).as_millis() < 300);
            if !is_away
                && !self.silent.lock().contains(cluster)
                && let Ok(renewal) = renew(api, cluster)
            {
                self.renewals.lock().entry(cluster).or_default().push(renewal);
            }
        }
    }

    pub(super) fn stop(&self, cluster: &'static str) {
        self.silent.lock().insert(cluster);
    }

    pub(super) fn resume(&self, cluster: &str) {
        self.silent.lock().remove(cluster);
    }

    pub(super) fn silent(&self) -> BTreeSet<&'static str> {
        self.silent.lock().clone()
    }

    pub(super) fn note_outage(&self, outage: Range<Timestamp>) {
        *self.outage.lock() = Some(outage);
    }

    /// Whether the cluster's Lease may have run out between two of its revisions, and no later than `by`.
    ///
    /// A mark is written on the first of them, so it must rest on a sight of the Lease that came after it.
    pub(super) fn may_have_expired(&self, cluster: &str, revisions: &Range<u64>, by: Timestamp) -> bool {
        let (all, outage) = (self.renewals.lock(), self.outage.lock().clone());
        let renewals = all.get(cluster).map_or(&[][..], Vec::as_slice);
        let successors = renewals.iter().skip(1).map(Some).chain([None]);
        renewals.iter().zip(successors).any(|(last, next)| {
            let was_current =
                last.revision < revisions.end && next.is_none_or(|next| next.revision > revisions.start);
            let expiry = last.renew_time + EXPIRES_AFTER;
            let due = match &outage {
                Some(outage) if (last.acknowledged..expiry).contains(&outage.start) => {
                    expiry.max(outage.end + TIME_TO_RECONNECT)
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
        let agents = Agents::default();
        agents.renewals.lock().insert("c", vec![renewal(0, 10), renewal(1, 20), renewal(8, 30)]);
        let deserved = |revisions, by| agents.may_have_expired("c", &revisions, at(by));

        assert!(deserved(5..25, 7), "in the gap");
        assert!(deserved(5..35, 9), "decided in the gap, and written after it");
        assert!(!deserved(5..25, 5), "too early");
        assert!(!deserved(31..35, 9), "the cluster has changed since the gap");
        assert!(deserved(31..35, 13), "after the last renewal");
        agents.note_outage(at(2)..at(7));
        assert!(!deserved(5..25, 8), "the hub was away");
    }
}
