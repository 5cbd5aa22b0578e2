//! Lets many writes share one confirmation, without holding a worker each while it is made.

use std::{
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use hubside_core::{backoff, client::Error};

use super::{Unconfirmed, Verdict};

/// How long a confirmation is good for. A long series of writes confirms again as it goes.
const GOOD_FOR: Duration = Duration::from_secs(2);
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
/// One or two failures are an event that was on its way, or a blip.
const OUTAGE_AFTER: u32 = 3;
const FORGET_AFTER: Duration = Duration::from_mins(1);

type Wake = Box<dyn FnOnce() + Send>;

/// What the hub has said about one scope.
#[derive(Default)]
pub(super) struct Answers {
    ages: bool,
    /// When the last successful confirmation began and ended.
    confirmed: Option<(Instant, Instant)>,
    /// When to ask again after a failure, and its cause.
    failed: Option<(Instant, String)>,
    failures: u32,
    /// Whether the failures in a row amount to an outage.
    outage: bool,
    running: Weak<Instant>,
    parked: Vec<Wake>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Turn {
    Known(Verdict),
    /// Ask the hub now, and tell [`Answers::finish`].
    Ask(Attempt),
}

/// A confirmation under way, with its start. Dropping it, as a panic does, lets another worker start one.
#[derive(Debug, PartialEq)]
pub(super) struct Attempt(Arc<Instant>);

pub(super) struct Finished {
    pub(super) parked: Vec<Wake>,
    /// How many confirmations in a row have now failed.
    pub(super) failures: u32,
    /// Whether this is the first success after an outage.
    pub(super) after_outage: bool,
}

impl Answers {
    pub(super) fn new(ages: bool) -> Self {
        Self { ages, ..Self::default() }
    }

    /// Only a confirmation that began at or after `since` counts.
    pub(super) fn check(
        &mut self,
        since: Instant,
        now: Instant,
        wake: impl FnOnce() + Send + 'static,
    ) -> Turn {
        let is_fresh = |ended: Instant| !self.ages || (self.failed.is_none() && now < ended + GOOD_FOR);
        if self.confirmed.is_some_and(|(began, ended)| began >= since && is_fresh(ended)) {
            Turn::Known(Verdict::Current)
        } else if let Some((retry_at, cause)) = self.failed.as_ref().filter(|(retry_at, _)| *retry_at > now) {
            Turn::Known(Verdict::Failed { retry_in: *retry_at - now, cause: cause.clone() })
        } else if self.running.strong_count() > 0 {
            self.parked.push(Box::new(wake));
            Turn::Known(Verdict::Parked)
        } else {
            let began = Arc::new(now);
            self.running = Arc::downgrade(&began);
            Turn::Ask(Attempt(began))
        }
    }

    pub(super) fn finish(
        &mut self,
        Attempt(began): Attempt,
        outcome: &Result<(), Unconfirmed>,
        now: Instant,
    ) -> Finished {
        let after_outage = outcome.is_ok() && self.outage;
        match outcome {
            Ok(()) => {
                (self.confirmed, self.failed) = (Some((*began, now)), None);
                (self.failures, self.outage) = (0, false);
            }
            Err(cause) => {
                let retry_at = now + backoff::doubling(FIRST_BACKOFF, self.failures, LONGEST_BACKOFF);
                self.failed = Some((retry_at, cause.to_string()));
                self.failures = self.failures.saturating_add(1);
                self.outage |= match cause {
                    // A hub that sheds load may do so for ever, and the placement controller still gets through.
                    Unconfirmed::Request(Error::Refused { code: 429, .. }) => false,
                    Unconfirmed::Request(Error::NotServed(_)) | Unconfirmed::Unreadable { .. } => true,
                    _ => self.failures >= OUTAGE_AFTER,
                };
            }
        }
        Finished { parked: std::mem::take(&mut self.parked), failures: self.failures, after_outage }
    }

    pub(super) fn is_idle(&self, now: Instant) -> bool {
        let last = self.failed.as_ref().map(|(at, _)| *at).or(self.confirmed.map(|(_, ended)| ended));
        self.ages && self.running.strong_count() == 0 && last.is_none_or(|at| now > at + FORGET_AFTER)
    }
}

#[cfg(test)]
mod tests {
    use hubside_core::object::Key;

    use super::*;

    fn start(answers: &mut Answers, now: Instant) -> Attempt {
        match answers.check(now, now, || ()) {
            Turn::Ask(attempt) => attempt,
            other @ Turn::Known(_) => panic!("{other:?}"),
        }
    }

    #[test]
    fn one_confirmation_serves_many_writes_but_nothing_later() {
        for ages in [true, false] {
            let (mut answers, began) = (Answers::new(ages), Instant::now());
            let at = |millis| began + Duration::from_millis(millis);
            let attempt = start(&mut answers, began);
            assert_eq!(answers.check(began, at(1), || ()), Turn::Known(Verdict::Parked));
            assert_eq!(answers.finish(attempt, &Ok(()), at(10)).parked.len(), 1);
            let mut is_current =
                |since, now| answers.check(since, now, || ()) == Turn::Known(Verdict::Current);
            assert!(is_current(began, at(2000)));
            assert!(!is_current(at(5), at(20)), "due only after its start");
            assert_eq!(is_current(began, at(2010)), !ages);
        }
    }

    #[test]
    fn failures_back_off_and_three_in_a_row_are_an_outage_unless_the_hub_is_only_busy() {
        let stale = || Unconfirmed::Stale { kind: "Placement", key: Key::named("all") };
        let refused = |code| Error::Refused { code, reason: String::new(), message: String::new() }.into();
        let cases = [
            (vec![stale(), stale()], false),
            (vec![stale(), refused(500), stale()], true),
            (vec![refused(429), refused(429), refused(429)], false),
            (vec![Error::NotServed(hubside_core::ocm::PLACEMENT).into()], true),
        ];
        for (failures, is_outage) in cases {
            let (mut answers, mut now) = (Answers::new(true), Instant::now());
            for (failure, millis) in failures.into_iter().zip([250, 500, 1000]) {
                let (attempt, retry_in, cause) =
                    (start(&mut answers, now), Duration::from_millis(millis), failure.to_string());
                assert!(!answers.finish(attempt, &Err(failure), now).after_outage);
                assert_eq!(answers.check(now, now, || ()), Turn::Known(Verdict::Failed { retry_in, cause }));
                now += retry_in;
            }
            for want in [is_outage, false] {
                let attempt = start(&mut answers, now);
                assert_eq!(answers.finish(attempt, &Ok(()), now).after_outage, want);
                now += GOOD_FOR;
            }
        }
    }
}
