//! Lets the many writes of one add-on share one confirmation with the API server.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use hubside_core::backoff;
use hubside_core::object::Key;

/// How long an answer is good for. A long batch asks again as it goes.
const GOOD_FOR: Duration = Duration::from_secs(2);
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
/// One or two failures are an event that was on its way. More mean that we were not seeing the hub.
const BLIND_AFTER: u32 = 3;
const FORGET_AFTER: Duration = Duration::from_mins(1);

#[derive(Default)]
pub(crate) struct Gate {
    /// When the last question that was answered with yes was put, and when it was answered.
    confirmed: Option<(Instant, Instant)>,
    /// Until when no question is put, and why.
    closed: Option<(Instant, String)>,
    failures: u32,
    asker: Weak<Instant>,
    parked: BTreeSet<Key>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Pass {
    Open,
    /// Ask the API server, and tell [`Gate::answer`].
    Ask(Question),
    /// Another is asking, and [`Gate::answer`] will name this pair.
    Parked,
    Closed(Duration, String),
}

/// When it was put. Dropping it, as a panic does, lets another ask.
#[derive(Debug, PartialEq)]
pub(crate) struct Question(Arc<Instant>);

impl Gate {
    /// Only a question that was put at or after `since` vouches for this pair.
    pub(crate) fn pass(&mut self, pair: &Key, since: Instant, now: Instant) -> Pass {
        if self.confirmed.is_some_and(|(asked, answered)| asked >= since && now < answered + GOOD_FOR) {
            return Pass::Open;
        }
        if let Some((until, why)) = self.closed.as_ref().filter(|(until, _)| *until > now) {
            return Pass::Closed(*until - now, why.clone());
        }
        if self.asker.strong_count() > 0 {
            self.parked.insert(pair.clone());
            return Pass::Parked;
        }
        let asked = Arc::new(now);
        self.asker = Arc::downgrade(&asked);
        Pass::Ask(Question(asked))
    }

    /// Returns the pairs that were parked. Time in which we were blind is no observation, so `grace` then
    /// starts over: a CRD that was missing comes back empty, and its objects a moment later.
    pub(crate) fn answer(
        &mut self,
        Question(asked): Question,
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

    /// Whether the last question failed too.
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

    fn ask(gate: &mut Gate, now: Instant) -> Question {
        match gate.pass(&Key::named("asker"), now, now) {
            Pass::Ask(question) => question,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn one_question_serves_a_batch_but_nothing_later() {
        let (mut gate, start, other) = (Gate::default(), Instant::now(), Key::named("other"));
        let at = |millis| start + Duration::from_millis(millis);
        let question = ask(&mut gate, start);
        assert_eq!(gate.pass(&other, start, at(1)), Pass::Parked);
        assert_eq!(gate.answer(question, Ok(()), GRACE, at(10)), BTreeSet::from([other.clone()]));
        assert_eq!(gate.pass(&other, start, at(2000)), Pass::Open);
        assert!(matches!(gate.pass(&other, at(5), at(20)), Pass::Ask(_)), "due only after the question");
        assert!(matches!(gate.pass(&other, start, at(2010)), Pass::Ask(_)), "the answer has aged");
    }

    #[test]
    fn failures_back_off_and_then_the_grace_period_starts_over() {
        let (mut gate, mut now, other) = (Gate::default(), Instant::now(), Key::named("other"));
        for millis in [250, 500, 1000] {
            let (question, pause) = (ask(&mut gate, now), Duration::from_millis(millis));
            gate.answer(question, Err("stale".into()), GRACE, now);
            assert_eq!(gate.pass(&other, now, now), Pass::Closed(pause, "stale".into()));
            now += pause;
        }
        let question = ask(&mut gate, now);
        gate.answer(question, Ok(()), GRACE, now);
        assert!(matches!(gate.pass(&other, now, now), Pass::Closed(GRACE, _)));
        now += GRACE;
        let question = ask(&mut gate, now);
        gate.answer(question, Ok(()), GRACE, now);
        assert_eq!(gate.pass(&other, now, now), Pass::Open);
    }
}
