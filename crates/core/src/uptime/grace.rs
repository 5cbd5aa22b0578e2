//! A grace period gives another controller time to act, so only time in which the hub worked counts.

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::Timeline;

/// A gap of up to a tenth of the grace period, and no more than this, only pauses it.
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_secs(10);
const ZERO: SignedDuration = SignedDuration::ZERO;

impl Timeline {
    /// How much longer the hub must work until a `grace` period that began at `since` is over.
    ///
    /// An outage starts it over. Twice its length in total ends it, so that a hub that keeps failing cannot put
    /// it off for ever.
    pub(super) fn remaining(
        &self,
        since: Timestamp,
        grace: SignedDuration,
        now: Timestamp,
    ) -> SignedDuration {
        let longest_pause = (grace / 10).min(LONGEST_PAUSE);
        let (mut unbroken, mut total, mut counted_to) = (ZERO, ZERO, since);
        let mut periods = self.periods.iter().peekable();
        while let Some(period) = periods.next() {
            let end = if periods.peek().is_none() && self.is_up(now) { now } else { period.end };
            let gap = period.start.duration_since(counted_to).max(ZERO);
            if gap > longest_pause {
                unbroken = ZERO;
            }
            // A stall delays requests and loses none. But one long stall must not use up the total.
            if period.follows_stall {
                total += gap.min(grace / 5);
            }
            let worked = end.duration_since(period.start.max(counted_to)).max(ZERO);
            (unbroken, total, counted_to) = (unbroken + worked, total + worked, counted_to.max(end));
        }
        let left = (grace - unbroken).min(grace.saturating_mul(2) - total).max(ZERO);
        if self.is_up(now) { left } else { left.max(super::PERIOD) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::uptime::timeline::tests::{answer, at};

    /// When a grace period of a minute that begins at 100 is over. A probe succeeds, fails or (`None`) hangs.
    fn over_at(probe: fn(i64) -> Option<bool>) -> Option<i64> {
        let mut timeline = Timeline::default();
        (90..1000).find(|second| {
            match probe(*second) {
                Some(true) => drop(timeline.answered(answer(*second, 0))),
                Some(false) => drop(timeline.failed(second.unsigned_abs())),
                None => {}
            }
            timeline.remaining(at(100), SignedDuration::from_mins(1), at(*second)).is_zero()
        })
    }

    #[test]
    fn an_outage_restarts_it_a_refusal_pauses_it_and_neither_does_so_for_ever() {
        let check = |name: &str, probe, want| assert_eq!(over_at(probe), want, "{name}");
        check("a healthy hub", |_| Some(true), Some(160));
        check("one refusal", |t| Some(t != 130), Some(162));
        check("every seventh is refused", |t| Some(t % 7 != 0), Some(184));
        check("an outage", |t| Some(!(150..170).contains(&t)), Some(230));
        check("frozen for long", |t| (!(150..600).contains(&t)).then_some(true), Some(659));
        check("up for 20 s in every 40", |t| Some(t % 40 < 20), Some(366));
        check("answers only in bursts", |t| (t % 4 == 0).then_some(true), Some(220));
        check("never returns", |t| Some(t < 159), None);
    }
}
