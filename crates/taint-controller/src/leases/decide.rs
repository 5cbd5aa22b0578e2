//! What to do about a cluster's heartbeat.

use std::time::Duration;

use hubside_core::{clock::after, object::Object, uptime::Timeline};
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::heartbeats::{DURATIONS_TO_EXPIRE, DURATIONS_TO_RENEW, Heartbeat, Observed};
use crate::api::cluster::{Availability, Cluster};

/// How long one direct read is good for, so that it can serve a batch of marks.
const CONFIRMED_FOR: SignedDuration = SignedDuration::from_secs(5);
/// How often to look again while a mark waits only for a probe.
const UNTIL_NEXT_PROBE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    /// Nothing, until the cluster or its Lease changes, or an outage ends.
    None,
    Wait(Duration),
    CreateLease,
    /// Read the Lease directly: the mark is due, but only the watch says so.
    Confirm,
    /// Make the cluster Unknown, for this reason.
    Mark(&'static str),
}

pub(super) fn decide(object: &Object<Cluster>, lease: Observed, uptime: &Timeline, now: Timestamp) -> Action {
    let (Ok(cluster), Some(current)) = (&object.view, uptime.periods.back()) else { return Action::None };
    let (due, why) = match lease.heartbeat {
        _ if !cluster.was_accepted || !uptime.is_up(now) => return Action::None,
        None if !object.deleting => return Action::CreateLease,
        _ if cluster.availability() == Some(Availability::Unknown) => return Action::None,
        None => (Timestamp::MIN, "it is being deleted and its Lease is gone"),
        Some(heartbeat) => {
            // The timer leaves out the latency, which may have passed by then.
            let earliest = due(cluster, heartbeat, uptime, SignedDuration::ZERO);
            if now < earliest {
                return Action::Wait(now.duration_until(earliest).unsigned_abs());
            }
            (
                due(cluster, heartbeat, uptime, uptime.latency),
                "its Lease was not renewed for 5 lease durations",
            )
        }
    };
    match lease.confirmed {
        _ if current.end < due => Action::Wait(UNTIL_NEXT_PROBE),
        Some(read) if read.began >= due && now.duration_since(read.ended) <= CONFIRMED_FOR => {
            Action::Mark(why)
        }
        _ => Action::Confirm,
    }
}

/// Whether the cluster is on its way to a mark, so that it matters whether the hub accepts writes.
pub(super) fn is_late(cluster: &Cluster, heartbeat: Heartbeat, now: Timestamp) -> bool {
    let missed_a_renewal = after(heartbeat.renewed, cluster.lease_durations(3) / 2);
    let nears_expiry = after(heartbeat.at, cluster.lease_durations(DURATIONS_TO_EXPIRE - DURATIONS_TO_RENEW));
    cluster.availability() != Some(Availability::Unknown) && missed_a_renewal.min(nears_expiry) <= now
}

/// The first time at which the Lease has expired and its agent could have renewed it, if the hub stays up.
///
/// An agent could have renewed once the hub has been up for two lease durations without a break. On a hub that
/// never is, five in total since the expiry do too. An outage after that time changes nothing.
fn due(cluster: &Cluster, heartbeat: Heartbeat, uptime: &Timeline, latency: SignedDuration) -> Timestamp {
    // Between the `renewTime` of one renewal and the arrival of the next lie a write, a read and a write.
    let requests = latency * 3;
    let unbroken = cluster.lease_durations(DURATIONS_TO_RENEW) + requests;
    let mut in_total = cluster.lease_durations(DURATIONS_TO_EXPIRE) + requests;
    let (expiry, mut due) = (heartbeat.expiry(cluster), Timestamp::MAX);
    let mut counted_to = expiry;
    for period in &uptime.periods {
        // A stall delays an agent's requests and loses none. But one long stall must not use up the total.
        if period.follows_stall {
            let stall = period.start.duration_since(counted_to);
            in_total -= stall.min(cluster.lease_durations(1)).max(SignedDuration::ZERO);
        }
        // An agent that has written since the period began needs no time to find the hub again.
        let start = if heartbeat.revision > period.start_revision { heartbeat.at } else { period.start };
        let expired_from = expiry.max(period.start);
        due = expiry.max(after(start, unbroken)).min(after(expired_from, in_total.max(SignedDuration::ZERO)));
        if due <= period.end {
            break;
        }
        in_total -= period.end.duration_since(expired_from).max(SignedDuration::ZERO);
        counted_to = expiry.max(period.end);
    }
    due
}

#[cfg(test)]
mod tests {
    use hubside_core::uptime::Answer;
    use serde_json::json;

    use super::*;
    use crate::{
        api::cluster::tests::{at, sample},
        leases::heartbeats::{DirectRead, tests::lease},
    };

    const EXPIRED: Action = Action::Mark("its Lease was not renewed for 5 lease durations");

    fn cluster(seconds: i32) -> Object<Cluster> {
        sample(Some("False"), &json!({"leaseDurationSeconds": seconds}))
    }

    /// A Lease with this revision and `renewTime`, or none.
    fn observed(written: Option<(u64, i64)>, read_at: Option<i64>) -> Observed {
        let mut observed = Observed::default();
        observed.heartbeat =
            written.map(|(revision, time)| Heartbeat::of(&lease(revision, Some(time)), None, at(time)));
        observed.confirmed = read_at.map(|second| DirectRead { began: at(second), ended: at(second) });
        observed
    }

    /// The answer to the probe that was sent at `second`, when the hub's revision was `second` too.
    fn answer(second: i64, latency: i64) -> Answer {
        let number = second.unsigned_abs();
        Answer { number, sent: at(second), at: at(second + latency), revision: Some(number) }
    }

    fn up_until(end: i64) -> Timeline {
        let mut uptime = Timeline::default();
        for second in 0..=end {
            uptime.answered(answer(second, 0));
        }
        uptime
    }

    /// When a cluster with a duration of 10 s is marked, if we start at 100 and the hub works when `is_up`.
    fn marked_at(written: (u64, i64), latency: i64, is_up: fn(i64) -> bool) -> Option<i64> {
        let (cluster, mut uptime) = (cluster(10), Timeline::default());
        (100..1000).find_map(|second| {
            if is_up(second) {
                uptime.answered(answer(second, latency));
            } else {
                uptime.failed(second.unsigned_abs());
            }
            let now = second + latency;
            (decide(&cluster, observed(Some(written), Some(now)), &uptime, at(now)) == EXPIRED).then_some(now)
        })
    }

    #[test]
    fn a_cluster_is_marked_once_its_agent_could_have_renewed() {
        let check = |name: &str, written, latency, is_up, want| {
            assert_eq!(marked_at(written, latency, is_up), want, "{name}");
        };
        check("a healthy hub", (200, 200), 0, |_| true, Some(250));
        check("silent since before our start", (1, 1), 0, |_| true, Some(120));
        check("an outage that leaves time to renew", (200, 200), 0, |t| !(205..225).contains(&t), Some(250));
        check("an outage just before the expiry", (200, 200), 0, |t| !(240..245).contains(&t), Some(265));
        check("an outage across the expiry", (200, 200), 0, |t| !(205..600).contains(&t), Some(620));
        check("a second outage", (200, 200), 0, |t| !matches!(t, 205..600 | 610..700), Some(720));
        check("written since the outage", (601, 400), 0, |t| !(205..600).contains(&t), Some(600));
        check("up for 5 s in every 10", (200, 200), 0, |t| t % 10 < 5, Some(372));
        check("a hub that never returns", (200, 200), 0, |t| t < 249, None);
        check("a slow hub", (200, 200), 4, |_| true, Some(254));
        check("so slow that renewals take longer", (200, 200), 14, |_| true, Some(276));
        check("slow, and silent since before our start", (1, 1), 4, |_| true, Some(140));
    }

    #[test]
    fn a_hub_that_answers_only_in_bursts_delays_a_mark_by_five_durations_or_five_stalls() {
        for (seconds, stall, want) in [(10, 4, 100), (1, 14, 70)] {
            let mut uptime = Timeline::default();
            let marked = (0..200).step_by(stall).find(|now| {
                uptime.answered(answer(*now, 0));
                decide(&cluster(seconds), observed(Some((0, 0)), Some(*now)), &uptime, at(*now)) == EXPIRED
            });
            assert_eq!(marked, Some(want), "{seconds}");
        }
    }

    #[test]
    fn an_outage_gives_no_new_time_to_a_cluster_that_was_due_before_it() {
        let mut uptime = up_until(100);
        uptime.answered(answer(500, 0));
        let action =
            |renewed| decide(&cluster(10), observed(Some((50, renewed)), Some(500)), &uptime, at(500));
        assert_eq!([action(50), action(51)], [EXPIRED, Action::Wait(Duration::from_secs(20))]);
    }

    #[test]
    fn a_mark_needs_a_probe_and_a_recent_direct_read_from_after_the_deadline() {
        let cases = [
            ("in time", None, 149, 149, Action::Wait(Duration::from_secs(1))),
            ("no probe since", Some(150), 149, 150, Action::Wait(UNTIL_NEXT_PROBE)),
            ("overdue by the watch", None, 150, 150, Action::Confirm),
            ("read before it was due", Some(149), 150, 150, Action::Confirm),
            ("confirmed", Some(150), 155, 155, EXPIRED),
            ("confirmed too long ago", Some(150), 156, 156, Action::Confirm),
            ("the hub is silent", Some(154), 150, 154, Action::None),
        ];
        for (name, read_at, probed, now, want) in cases {
            let lease = observed(Some((100, 100)), read_at);
            assert_eq!(decide(&cluster(10), lease, &up_until(probed), at(now)), want, "{name}");
        }
    }

    #[test]
    fn the_duration_defaults_and_does_not_overflow() {
        for (seconds, want) in [(0, 300), (i32::MAX, 5 * u64::from(i32::MAX.unsigned_abs()))] {
            let action = decide(&cluster(seconds), observed(Some((9, 9)), None), &up_until(9), at(9));
            assert_eq!(action, Action::Wait(Duration::from_secs(want)));
        }
    }

    #[test]
    fn a_missing_lease_is_created_unless_the_cluster_is_being_deleted() {
        let action = |available, deleting, read_at| {
            let cluster = Object { deleting, ..sample(Some(available), &json!({})) };
            decide(&cluster, observed(None, read_at), &up_until(9), at(9))
        };
        assert_eq!(action("Unknown", false, None), Action::CreateLease);
        assert_eq!(action("Unknown", true, None), Action::None);
        assert_eq!(action("True", true, None), Action::Confirm);
        assert_eq!(action("True", true, Some(9)), Action::Mark("it is being deleted and its Lease is gone"));
    }
}
