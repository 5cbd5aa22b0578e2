//! Lets the many writes of one add-on share one confirmation with the API server.

use std::{
    collections::BTreeSet,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use hubside_core::{backoff, object::Key};

/// How long an answer is good for. A long batch asks again as it goes.
const GOOD_FOR: Duration = Duration::from_secs(2);
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
/// One or two failures are an event that was on its way. More mean that we were not seeing the hub.
const BLIND_AFTER: u32 = 3;
const FORGET_AFTER: Duration = Duration::from_mins(1);

#[derive(Default)]
pub(crate) struct Batch {
    /// When the last attempt that was answered with yes was put, and when it was answered.
    confirmed: Option<(Instant, Instant)>,
    /// Until when no attempt is put, and why.
    closed: Option<(Instant, String)>,
    failures: u32,
    asker: Weak<Instant>,
    parked: BTreeSet<Key>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Verdict {
    Open,
    /// Ask the API server, and tell [`Batch::answer`].
    Ask(Attempt),
    /// Another is asking, and [`Batch::answer`] will name this pair.
    Parked,
    Closed(Duration, String),
}

/// When it was put. Dropping it, as a panic does, lets another ask.
#[derive(Debug, PartialEq)]
pub(crate) struct Attempt(Arc<Instant>);

impl Batch {
    /// Only a attempt that was put at or after `since` vouches for this pair.
    pub(crate) fn pass(&mut self, pair: &Key, since: Instant, now: Instant) -> Verdict {
        if self.confirmed.is_some_and(|(asked, answered)| asked >= since && now < answered + GOOD_FOR) {
            return Verdict::Open;
        }
        if let Some((until, why)) = self.closed.as_ref().filter(|(until, _)| *until > now) {
            return Verdict::Closed(*until - now, why.clone());
        }
        if self.asker.strong_count() > 0 {
            self.parked.insert(pair.clone());
            return Verdict::Parked;
        }
        let asked = Arc::new(now);
        self.asker = Arc::downgrade(&asked);
        Verdict::Ask(Attempt(asked))
    }

    /// Returns the pairs that were parked. Time in which we were blind is no observation, so `grace` then
    /// starts over: a CRD that was missing comes back empty, and its objects a moment later.
    pub(crate) fn answer(
        &mut self,
        Attempt(asked): Attempt,
        outcome: Result<(), String>,
        grace: Duration,
        now: Instant,
    ) -> BTreeSet<Key> {
        let failures = std::mem::take(&mut self.failures);
        (self.confirmed, self.closed) = match outcome {
            Ok(()) if failures >= BLIND_AFTER && !grace.is_zero() => (
                None,
                Some((now + grace, "the hub was out of sight, so the grace period starts over".into())),
            ),
            Ok(()) => (Some((*asked, now)), None),
            Err(why) => {
                self.failures = failures.saturating_add(1);
                (None, Some((now + backoff::doubling(FIRST_BACKOFF, failures, LONGEST_BACKOFF), why)))
            }
        };
        std::mem::take(&mut self.parked)
    }

    /// Whether the last attempt failed too.
    pub(crate) fn is_failing(&self) -> bool {
        self.failures > 0
    }

    pub(crate) fn is_idle(&self, now: Instant) -> bool {
        let last = self.confirmed.map(|(_, at)| at).or(self.closed.as_ref().map(|(until, _)| *until));
        self.asker.strong_count() == 0 && last.is_none_or(|last| now > last + FORGET_AFTER)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GRACE: Duration = Duration::from_secs(5);

    fn ask(batch: &mut Batch, now: Instant) -> Attempt {
        match batch.pass(&Key::named("asker"), now, now) {
            Verdict::Ask(attempt) => attempt,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn one_question_serves_a_batch_but_nothing_later() {
        let (mut batch, start, other) = (Batch::default(), Instant::now(), Key::named("other"));
        let at = |millis| start + Duration::from_millis(millis);
        let attempt = ask(&mut batch, start);
        assert_eq!(batch.pass(&other, start, at(1)), Verdict::Parked);
        assert_eq!(batch.answer(attempt, Ok(()), GRACE, at(10)), BTreeSet::from([other.clone()]));
        assert_eq!(batch.pass(&other, start, at(2000)), Verdict::Open);
        assert!(matches!(batch.pass(&other, at(5), at(20)), Verdict::Ask(_)), "due only after the attempt");
        assert!(matches!(batch.pass(&other, start, at(2010)), Verdict::Ask(_)), "the answer has aged");
    }

    #[test]
    fn failures_back_off_and_then_the_grace_period_starts_over() {
        let (mut batch, mut now, other) = (Batch::default(), Instant::now(), Key::named("other"));
        for millis in [250, 500, 1000] {
            let (attempt, pause) = (ask(&mut batch, now), Duration::from_millis(millis));
            batch.answer(attempt, Err("stale".into()), GRACE, now);
            assert_eq!(batch.pass(&other, now, now), Verdict::Closed(pause, "stale".into()));
            now += pause;
        }
        let attempt = ask(&mut batch, now);
        batch.answer(attempt, Ok(()), GRACE, now);
        assert!(matches!(batch.pass(&other, now, now), Verdict::Closed(GRACE, _)));
        now += GRACE;
        let attempt = ask(&mut batch, now);
        batch.answer(attempt, Ok(()), GRACE, now);
        assert_eq!(batch.pass(&other, now, now), Verdict::Open);
    }
}
