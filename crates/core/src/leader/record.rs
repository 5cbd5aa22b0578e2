//! What a Lease says, and what a candidate writes into it.

use std::{fmt::Write, time::Duration};

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::MicroTime, jiff::Timestamp};
use serde_json::{Value, json};
use tokio::time::Instant;

/// `hubside-<service>`, and for a shard a readable part and a digest, so that no two shards share one.
pub(super) fn lease_name(stem: &str, shard: Option<&str>) -> String {
    let Some(shard) = shard else { return stem.to_owned() };
    let words = shard.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let readable: String = words.flat_map(|word| word.chars().chain(['-'])).take(24).collect();
    let mut name = format!("{stem}-{readable}").to_ascii_lowercase().trim_end_matches('-').to_owned() + "-";
    for byte in &ring::digest::digest(&ring::digest::SHA256, shard.as_bytes()).as_ref()[..4] {
        // Writing to a `String` cannot fail.
        write!(name, "{byte:02x}").ok();
    }
    name
}

/// A Lease, whole, and when we saw its `spec` change. Other hosts' clocks play no part.
#[derive(Debug)]
pub(super) struct Record {
    pub(super) lease: Value,
    pub(super) changed_at: Instant,
}

impl Record {
    pub(super) fn holder(&self) -> Option<&str> {
        self.lease["spec"]["holderIdentity"].as_str().filter(|holder| !holder.is_empty())
    }

    pub(super) fn is_open_to(&self, identity: &str, now: Instant) -> bool {
        let duration = Duration::from_secs(self.lease["spec"]["leaseDurationSeconds"].as_u64().unwrap_or(0));
        self.holder().is_none_or(|holder| holder == identity) || now - self.changed_at >= duration
    }
}

/// `lease` as held by `identity` from `now`.
pub(super) fn claimed(mut lease: Value, identity: &str, duration: Duration, now: Timestamp) -> Value {
    let (spec, now) = (&mut lease["spec"], json!(MicroTime(now)));
    if spec["holderIdentity"] != identity {
        let transitions = spec["leaseTransitions"].as_u64().map_or(0, |count| count.saturating_add(1));
        spec["holderIdentity"] = identity.into();
        spec["leaseTransitions"] = transitions.into();
        spec["acquireTime"] = now.clone();
    }
    // Rounded up, or a standby could take over before our own deadline.
    spec["leaseDurationSeconds"] = (duration.as_secs() + u64::from(duration.subsec_nanos() > 0)).into();
    spec["renewTime"] = now;
    lease
}

/// Lets an operator find a service's Leases, whose names may hold a digest.
pub(super) fn labelled(mut lease: Value, service: &str) -> Value {
    let labels = &mut lease["metadata"]["labels"];
    labels["app.kubernetes.io/name"] = service.into();
    labels["app.kubernetes.io/part-of"] = "hubside".into();
    lease
}

pub(super) fn released(mut lease: Value) -> Value {
    lease["spec"]["holderIdentity"] = "".into();
    lease["spec"]["leaseDurationSeconds"] = 1.into();
    lease
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_that_read_alike_get_different_valid_names() {
        assert_eq!(lease_name("hubside-x", None), "hubside-x");
        assert!(lease_name("hubside-x", Some("Region in (eu)")).starts_with("hubside-x-region-in-eu-"));
        assert_ne!(lease_name("x", Some("a=b")), lease_name("x", Some("a!=b")));
        assert_eq!(lease_name("x", Some("é")).len(), "x-".len() + 8);
    }

    #[test]
    fn a_lease_expires_by_our_clock_whatever_its_renew_time_says() {
        let lease = claimed(json!({}), "other", Duration::from_millis(14_500), Timestamp::UNIX_EPOCH);
        let record = Record { lease, changed_at: Instant::now() };
        let open_after = |seconds| record.is_open_to("us", record.changed_at + Duration::from_secs(seconds));
        assert_eq!([0, 14, 15].map(open_after), [false, false, true]);
        assert!(Record { lease: released(record.lease), ..record }.is_open_to("us", Instant::now()));
    }

    #[test]
    fn only_a_change_of_holder_is_a_transition_and_other_fields_stay() {
        let mut lease = json!({"spec": {"strategy": "kept"}});
        let transitions = ["a", "a", "b"].map(|identity| {
            lease = claimed(lease.take(), identity, Duration::from_secs(1), Timestamp::UNIX_EPOCH);
            lease["spec"]["leaseTransitions"].as_u64().unwrap()
        });
        assert_eq!((transitions, &lease["spec"]["strategy"]), ([0, 0, 1], &json!("kept")));
    }
}
