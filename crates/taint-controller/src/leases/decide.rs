//! What a cluster's heartbeat calls for.

use std::time::Duration;

use hubside_core::object::Object;
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::{
    heartbeats::{Heartbeat, Known},
    uptime::Gap,
};
use crate::api::{Availability, Cluster};

const DURATIONS_TO_EXPIRE: i32 = 5;
const DURATIONS_TO_RECONNECT: i32 = 2;
/// How long one read vouches for a batch of marks.
const CONFIRMED_FOR: SignedDuration = SignedDuration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    /// Until the cluster, its Lease or our contact with the hub changes.
    Nothing,
    Wait(Duration),
    CreateLease,
    /// It seems due, but only the watch says so.
    Confirm,
    /// Make it Unknown, for this reason.
    Mark(&'static str),
}

pub(crate) fn expiry(cluster: &Cluster, heartbeat: Heartbeat) -> Timestamp {
    durations_after(heartbeat.at, cluster, DURATIONS_TO_EXPIRE)
}

/// `contact` is the last gap in it, or `None` while we have none.
pub(super) fn judge(object: &Object<Cluster>, known: Known, contact: Option<Gap>, now: Timestamp) -> Verdict {
    let (Ok(cluster), Some(gap)) = (&object.view, contact) else { return Verdict::Nothing };
    let (due, why) = match known.heartbeat {
        _ if !cluster.was_accepted => return Verdict::Nothing,
        None if !object.deleting => return Verdict::CreateLease,
        _ if cluster.availability() == Some(Availability::Unknown) => return Verdict::Nothing,
        None => (Timestamp::MIN, "it is being deleted and its Lease is gone"),
        Some(heartbeat) => (due(cluster, heartbeat, gap), "its Lease was not renewed for 5 lease durations"),
    };
    if now < due {
        return Verdict::Wait(now.duration_until(due).unsigned_abs());
    }
    match known.confirmed {
        Some(read) if read.began >= due && now.duration_since(read.ended).abs() <= CONFIRMED_FOR => {
            Verdict::Mark(why)
        }
        _ => Verdict::Confirm,
    }
}

/// After a gap in contact, an agent that has not written since gets time to find the hub again.
fn due(cluster: &Cluster, heartbeat: Heartbeat, gap: Gap) -> Timestamp {
    let expiry = expiry(cluster, heartbeat);
    // Of a write between two probes we cannot tell on which side of the outage it fell. But if its time
    // had run out before the first, the outage is no excuse.
    let written_expired =
        gap.before.is_some_and(|before| heartbeat.revision > before.revision && expiry <= before.at);
    if heartbeat.revision > gap.after.revision || written_expired {
        return expiry;
    }
    expiry.max(durations_after(gap.after.at, cluster, DURATIONS_TO_RECONNECT))
}

fn durations_after(start: Timestamp, cluster: &Cluster, count: i32) -> Timestamp {
    start.checked_add(cluster.lease_duration.saturating_mul(count)).unwrap_or(Timestamp::MAX)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        api::sample,
        leases::{
            heartbeats::{
                Read,
                tests::{at, lease},
            },
            uptime::Answer,
        },
    };

    /// We lost the hub at 1000, at revision 10, and had it back at 2000, at revision 20.
    fn gap() -> Gap {
        Gap {
            before: Some(Answer { at: at(1000), revision: 10 }),
            after: Answer { at: at(2000), revision: 20 },
        }
    }

    fn known(written: Option<(u64, i64)>, read_at: Option<i64>) -> Known {
        let mut known = Known::default();
        known.heartbeat =
            written.map(|(revision, time)| Heartbeat::of(&lease(revision, Some(time)), None, at(time)));
        known.confirmed = read_at.map(|second| Read { began: at(second), ended: at(second) });
        known
    }

    fn wait(seconds: u64) -> Verdict {
        Verdict::Wait(Duration::from_secs(seconds))
    }

    #[test]
    fn a_cluster_is_marked_only_when_overdue_and_freshly_confirmed() {
        let mark = Verdict::Mark("its Lease was not renewed for 5 lease durations");
        let cases = [
            ("in time", (30, 3000), None, 3049, wait(1)),
            ("overdue by the watch", (30, 3000), None, 3050, Verdict::Confirm),
            ("read before it was due", (30, 3000), Some(3049), 3050, Verdict::Confirm),
            ("confirmed", (30, 3000), Some(3050), 3055, mark),
            ("confirmed too long ago", (30, 3000), Some(3050), 3056, Verdict::Confirm),
            ("not written since the outage", (5, 990), Some(2001), 2001, wait(19)),
            ("written just before the outage", (11, 1000), Some(2001), 2001, wait(19)),
            ("had its time after the outage", (5, 990), Some(2020), 2020, mark),
            ("written after the outage", (21, 1500), Some(2001), 2001, mark),
            ("written around it, and long expired", (11, 100), Some(2001), 2001, mark),
        ];
        let cluster = sample(Some("False"), &json!({"leaseDurationSeconds": 10}));
        for (name, written, read_at, now, want) in cases {
            assert_eq!(judge(&cluster, known(Some(written), read_at), Some(gap()), at(now)), want, "{name}");
            assert_eq!(
                judge(&cluster, known(Some(written), read_at), None, at(now)),
                Verdict::Nothing,
                "{name}"
            );
        }
    }

    #[test]
    fn the_duration_defaults_and_does_not_overflow() {
        for (seconds, want) in [(0, 300), (i32::MAX, 5 * u64::from(i32::MAX.unsigned_abs()))] {
            let cluster = sample(Some("True"), &json!({"leaseDurationSeconds": seconds}));
            assert_eq!(judge(&cluster, known(Some((30, 3000)), None), Some(gap()), at(3000)), wait(want));
        }
    }

    #[test]
    fn a_missing_lease_is_created_unless_the_cluster_is_being_deleted() {
        let verdict = |available, deleting, read_at| {
            let cluster = Object { deleting, ..sample(Some(available), &json!({})) };
            judge(&cluster, known(None, read_at), Some(gap()), at(2001))
        };
        assert_eq!(verdict("Unknown", false, None), Verdict::CreateLease);
        assert_eq!(verdict("Unknown", true, None), Verdict::Nothing);
        assert_eq!(verdict("True", true, None), Verdict::Confirm);
        assert_eq!(
            verdict("True", true, Some(2001)),
            Verdict::Mark("it is being deleted and its Lease is gone")
        );
    }
}
