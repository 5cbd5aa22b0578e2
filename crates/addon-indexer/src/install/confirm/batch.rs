//! Lets the many writes of one add-on share one confirmation with the API server.

use std::{
    collections::BTreeSet,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use hubside_core::{backoff, object::Key};

use super::Unconfirmed;

/// How long a confirmation is good for. A long batch confirms again as it goes.
const GOOD_FOR: Duration = Duration::from_secs(2);
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
/// One or two stale answers are an event that was on its way. More mean that the watch was down.
const OUTAGE_AFTER: u32 = 3;
const FORGET_AFTER: Duration = Duration::from_mins(1);

#[derive(Default)]
pub(crate) struct Batch {
    last: Option<Outcome>,
    failures: u32,
    /// Whether the failures in a row amount to an outage.
    outage: bool,
    running: Weak<Instant>,
    parked: BTreeSet<Key>,
}

enum Outcome {
    Confirmed { started: Instant, ended: Instant },
    Failed { retry_at: Instant, cause: String },
}

#[derive(Debug, PartialEq)]
pub(crate) enum Verdict {
    Confirmed,
    /// Confirm now, and tell [`Batch::finish`].
    Start(Attempt),
    /// Another pair is confirming, and [`Batch::finish`] will name this one.
    Parked,
    BackOff {
        delay: Duration,
        cause: String,
    },
}

/// A confirmation under way, with its start. Dropping it, as a panic does, lets another pair start one.
#[derive(Debug, PartialEq)]
pub(crate) struct Attempt(Arc<Instant>);

impl Attempt {
    pub(crate) fn started(&self) -> Instant {
        *self.0
    }
}

pub(crate) struct Finished {
    pub(crate) parked: BTreeSet<Key>,
    /// Whether this is the first success after an outage.
    pub(crate) after_outage: bool,
}

impl Batch {
    /// Only a confirmation that started at or after `since` counts for this pair.
    pub(crate) fn check(&mut self, pair: &Key, since: Instant, now: Instant) -> Verdict {
        match &self.last {
            Some(Outcome::Confirmed { started, ended }) if *started >= since && now < *ended + GOOD_FOR => {
                Verdict::Confirmed
            }
            Some(Outcome::Failed { retry_at, cause }) if *retry_at > now => {
                Verdict::BackOff { delay: *retry_at - now, cause: cause.clone() }
            }
            _ if self.running.strong_count() > 0 => {
                self.parked.insert(pair.clone());
                Verdict::Parked
            }
            _ => {
                let started = Arc::new(now);
                self.running = Arc::downgrade(&started);
                Verdict::Start(Attempt(started))
            }
        }
    }

    pub(crate) fn finish(
        &mut self,
        Attempt(started): Attempt,
        outcome: &Result<(), Unconfirmed>,
        now: Instant,
    ) -> Finished {
        let after_outage = outcome.is_ok() && self.outage;
        self.last = Some(match outcome {
            Ok(()) => {
                (self.failures, self.outage) = (0, false);
                Outcome::Confirmed { started: *started, ended: now }
            }
            Err(cause) => {
                let retry_at = now + backoff::doubling(FIRST_BACKOFF, self.failures, LONGEST_BACKOFF);
                self.failures = self.failures.saturating_add(1);
                self.outage |= self.failures >= OUTAGE_AFTER || !matches!(cause, Unconfirmed::Stale { .. });
                Outcome::Failed { retry_at, cause: cause.to_string() }
            }
        });
        Finished { parked: std::mem::take(&mut self.parked), after_outage }
    }

    /// Whether the last confirmation failed.
    pub(crate) fn is_failing(&self) -> bool {
        self.failures > 0
    }

    pub(crate) fn is_idle(&self, now: Instant) -> bool {
        let is_old =
            |(Outcome::Confirmed { ended: at, .. } | Outcome::Failed { retry_at: at, .. }): &Outcome| {
                now > *at + FORGET_AFTER
            };
        self.running.strong_count() == 0 && self.last.as_ref().is_none_or(is_old)
    }
}

#[cfg(test)]
mod tests {
    use hubside_core::client::Error;

    use super::*;

    fn start(batch: &mut Batch, now: Instant) -> Attempt {
        match batch.check(&Key::named("first"), now, now) {
            Verdict::Start(attempt) => attempt,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn one_confirmation_serves_a_batch_but_nothing_later() {
        let (mut batch, began, other) = (Batch::default(), Instant::now(), Key::named("other"));
        let at = |millis| began + Duration::from_millis(millis);
        let attempt = start(&mut batch, began);
        assert_eq!(batch.check(&other, began, at(1)), Verdict::Parked);
        assert_eq!(batch.finish(attempt, &Ok(()), at(10)).parked, BTreeSet::from([other.clone()]));
        assert_eq!(batch.check(&other, began, at(2000)), Verdict::Confirmed);
        assert!(matches!(batch.check(&other, at(5), at(20)), Verdict::Start(_)), "due only after its start");
        assert!(matches!(batch.check(&other, began, at(2010)), Verdict::Start(_)), "it has aged");
    }

    #[test]
    fn failures_back_off_and_one_error_or_three_stale_answers_are_an_outage() {
        let stale = || Unconfirmed::Stale { kind: "Placement", key: Key::named("all") };
        let cases = [
            (vec![stale(), stale()], false),
            (vec![stale(), stale(), stale()], true),
            (vec![Error::TimedOut(GOOD_FOR).into(), stale()], true),
        ];
        for (failures, is_outage) in cases {
            let (mut batch, mut now) = (Batch::default(), Instant::now());
            for (failure, millis) in failures.into_iter().zip([250, 500, 1000]) {
                let (attempt, delay, cause) =
                    (start(&mut batch, now), Duration::from_millis(millis), failure.to_string());
                assert!(!batch.finish(attempt, &Err(failure), now).after_outage);
                assert_eq!(batch.check(&Key::named("other"), now, now), Verdict::BackOff { delay, cause });
                now += delay;
            }
            for want in [is_outage, false] {
                let attempt = start(&mut batch, now);
                assert_eq!(batch.finish(attempt, &Ok(()), now).after_outage, want);
                now += GOOD_FOR;
            }
        }
    }
}
