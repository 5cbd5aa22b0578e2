//! Whether the hub has been answering. While it does not, no agent can renew either.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tokio::time::Instant;

pub(super) const PROBE_EVERY: Duration = Duration::from_secs(1);
/// A shorter gap cannot make even a one-second Lease expire.
const LOST_AFTER: Duration = Duration::from_secs(3);

/// An answer to a probe: when it came, and the revision of Leases that the hub stood at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Answer {
    pub(super) at: Timestamp,
    pub(super) revision: u64,
}

/// The last time that we were not in contact.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Gap {
    /// `None` if the gap is the time before our start.
    pub(super) before: Option<Answer>,
    pub(super) after: Answer,
}

#[derive(Debug, Default)]
pub(super) struct Contact(Option<(Instant, Answer, Gap)>);

impl Contact {
    /// Returns the gap that `answer` ends, if there was one.
    pub(super) fn answered(&mut self, answer: Answer, now: Instant) -> Option<Gap> {
        let unbroken = self.since(now);
        let gap = unbroken.unwrap_or(Gap { before: self.0.map(|(_, last, _)| last), after: answer });
        self.0 = Some((now, answer, gap));
        unbroken.is_none().then_some(gap)
    }

    /// The gap since which we have been in contact, or `None` if we are not now.
    pub(super) fn since(&self, now: Instant) -> Option<Gap> {
        self.0.filter(|(heard, ..)| now - *heard <= LOST_AFTER).map(|(.., gap)| gap)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_silence_is_a_gap_and_the_start_is_one_too() {
        let (mut contact, start) = (Contact::default(), Instant::now());
        let answer = |revision| Answer { at: Timestamp::UNIX_EPOCH, revision };
        let after = |seconds| start + Duration::from_secs(seconds);
        let first = Gap { before: None, after: answer(1) };

        assert_eq!(contact.answered(answer(1), start), Some(first));
        assert_eq!(contact.answered(answer(2), after(3)), None);
        assert_eq!([contact.since(after(6)), contact.since(after(7))], [Some(first), None]);
        assert_eq!(
            contact.answered(answer(3), after(7)),
            Some(Gap { before: Some(answer(2)), after: answer(3) })
        );
    }
}
