//! When the hub is known to have worked, from the outcomes of probes.

use std::collections::VecDeque;

use k8s_openapi::jiff::{SignedDuration, Timestamp};

/// A longer time without an answer is an outage. A shorter one cannot make even a one-second Lease expire.
const LONGEST_SILENCE: SignedDuration = SignedDuration::from_secs(3);
/// Forgetting an older period can only make a wait longer.
const PERIODS_KEPT: usize = 1000;

/// A probe that succeeded.
#[derive(Clone, Copy, Debug)]
pub struct Answer {
    /// Probes are numbered as they are sent, and may end in another order.
    pub number: u64,
    /// When it was sent.
    pub sent: Timestamp,
    /// When the answer came.
    pub at: Timestamp,
    /// The hub's revision. Only an answer that has it begins a period.
    pub revision: Option<u64>,
}

/// A time without an outage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    /// When the first answer came.
    pub start: Timestamp,
    /// An object with a later revision was written after `start`.
    pub start_revision: u64,
    /// When the last successful probe was sent.
    pub end: Timestamp,
    /// Whether the hub only stalled before `start`: it answered every probe in the end.
    pub follows_stall: bool,
}

/// A new period has begun.
#[derive(Debug, PartialEq, Eq)]
pub struct Resumed {
    /// `None` if no outage came before it, but only our start or a time without proof.
    pub outage_since: Option<Timestamp>,
}

/// The periods in which the hub worked. Its times are those of [`crate::clock`].
#[derive(Debug, Default)]
pub struct Timeline {
    /// Oldest first.
    pub periods: VecDeque<Period>,
    /// How long the newest successful probe took.
    pub latency: SignedDuration,
    /// Whether the next answer extends the last period.
    is_open: bool,
    /// Whether every probe has succeeded since the last period began.
    all_succeeded: bool,
    /// The highest number among the probes that have ended. The outcome of an older one is out of date.
    newest: u64,
    last_answer: Option<Timestamp>,
    outage_since: Option<Timestamp>,
}

impl Timeline {
    /// Whether the hub works now.
    pub fn is_up(&self, now: Timestamp) -> bool {
        self.is_open && !self.is_silent(now)
    }

    /// Takes a probe's answer, and says whether it begins a period.
    pub fn answered(&mut self, answer: Answer) -> Option<Resumed> {
        if !self.hear(answer) {
            return None;
        }
        if self.is_open {
            self.periods.back_mut()?.end = answer.sent;
            return None;
        }
        self.periods.push_back(Period {
            start: answer.at,
            start_revision: answer.revision?,
            end: answer.sent,
            follows_stall: self.all_succeeded,
        });
        if self.periods.len() > PERIODS_KEPT {
            self.periods.pop_front();
        }
        (self.is_open, self.all_succeeded) = (true, true);
        Some(Resumed { outage_since: self.outage_since.take() })
    }

    /// Takes a standby's read where a write was called for. It proves nothing about writes, so it ends the period.
    pub fn standby_read(&mut self, answer: Answer) {
        if self.hear(answer) {
            (self.is_open, self.all_succeeded) = (false, false);
        }
    }

    /// Ends the period without an outage, as nobody probes for a while.
    pub(super) fn pause(&mut self) {
        (self.is_open, self.all_succeeded, self.last_answer, self.outage_since) = (false, false, None, None);
    }

    /// Takes a failed probe, and returns whether this begins an outage.
    pub fn failed(&mut self, number: u64) -> bool {
        if number < self.newest {
            return false;
        }
        (self.newest, self.all_succeeded) = (number, false);
        self.begin_outage()
    }

    /// Returns whether `answer` is the newest outcome.
    fn hear(&mut self, answer: Answer) -> bool {
        if answer.number < self.newest {
            // On a hub whose speed varies, an overtaken probe still breaks the silence.
            if self.is_up(answer.at) {
                self.last_answer = Some(answer.at);
            }
            return false;
        }
        if self.is_silent(answer.at) {
            self.begin_outage();
        }
        (self.newest, self.last_answer) = (answer.number, Some(answer.at));
        self.latency = answer.at.duration_since(answer.sent).max(SignedDuration::ZERO);
        true
    }

    fn begin_outage(&mut self) -> bool {
        let is_new = self.outage_since.is_none() && self.last_answer.is_some();
        (self.is_open, self.outage_since) = (false, self.outage_since.or(self.last_answer));
        is_new
    }

    fn is_silent(&self, now: Timestamp) -> bool {
        self.last_answer.is_some_and(|last| now.duration_since(last) > LONGEST_SILENCE)
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub(in crate::uptime) fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    /// The answer to the probe that was sent at `second`, when the hub's revision was `second` too.
    pub(in crate::uptime) fn answer(second: i64, latency: i64) -> Answer {
        let number = second.unsigned_abs();
        Answer { number, sent: at(second), at: at(second + latency), revision: Some(number) }
    }

    fn resumed(outage_since: Option<i64>) -> Resumed {
        Resumed { outage_since: outage_since.map(at) }
    }

    #[test]
    fn slow_answers_are_no_outage_but_silence_is() {
        let mut uptime = Timeline::default();
        assert_eq!(uptime.answered(answer(0, 12)), Some(resumed(None)));
        assert!((1..=10).all(|second| uptime.answered(answer(second, 12)).is_none()));
        assert_eq!([25, 26].map(|second| uptime.is_up(at(second))), [true, false]);
        assert_eq!(uptime.answered(answer(11, 15)), Some(resumed(Some(22))));
    }

    #[test]
    fn answers_out_of_order_are_no_outage() {
        let mut uptime = Timeline::default();
        uptime.answered(answer(5, 1));
        assert!(
            [answer(1, 7), answer(2, 8), answer(6, 6)]
                .into_iter()
                .all(|late| uptime.answered(late).is_none())
        );
    }

    #[test]
    fn a_refusal_is_an_outage_unless_a_later_probe_has_succeeded() {
        let mut uptime = Timeline::default();
        uptime.answered(answer(5, 0));
        assert!(!uptime.failed(4) && uptime.is_up(at(5)));
        assert_eq!([uptime.failed(7), uptime.failed(8)], [true, false]);
        assert_eq!((uptime.answered(answer(6, 2)), uptime.is_up(at(8))), (None, false));
        assert_eq!(uptime.answered(Answer { revision: None, ..answer(9, 0) }), None);
        assert_eq!(uptime.answered(answer(10, 0)), Some(resumed(Some(5))));
    }

    #[test]
    fn time_in_which_a_standby_could_not_try_a_write_is_neither_uptime_nor_an_outage() {
        let mut uptime = Timeline::default();
        uptime.answered(answer(0, 0));
        (1..9).for_each(|second| uptime.standby_read(answer(second, 0)));
        assert_eq!(uptime.answered(answer(9, 0)), Some(resumed(None)));
        assert_eq!(uptime.periods.iter().map(|period| period.end).collect::<Vec<_>>(), [at(0), at(9)]);
    }
}
