//! How long a cache pauses before it tries the hub again.

use std::time::Duration;

use tokio::time::Instant;

use crate::backoff;

const FIRST_PAUSE: Duration = Duration::from_millis(200);
/// A list that fails costs the hub little, and we want to be back soon after it is.
const PAUSE_WHILE_LISTS_FAIL: Duration = Duration::from_secs(3);
const PAUSE_WHILE_WATCHES_FAIL: Duration = Duration::from_secs(30);
/// Failures are forgotten once a watch has lasted this long.
const HEALTHY_AFTER: Duration = Duration::from_secs(30);

#[derive(Debug, Default)]
pub(super) struct Retry {
    failures: u32,
    /// When the current watch began, or `None` during a list.
    watching_since: Option<Instant>,
}

impl Retry {
    pub(super) fn watch_began(&mut self, now: Instant) {
        self.watching_since = Some(now);
    }

    /// The failures in a row, as of `now`.
    fn failures(&self, now: Instant) -> u32 {
        if self.watching_since.is_some_and(|since| now - since > HEALTHY_AFTER) { 0 } else { self.failures }
    }

    /// Counts a failure of the list or the watch, and gives the pause that follows it.
    pub(super) fn failed(&mut self, now: Instant) -> Duration {
        let earlier = self.failures(now);
        self.failures = earlier.saturating_add(1);
        let limit = if self.watching_since.take().is_some() {
            PAUSE_WHILE_WATCHES_FAIL
        } else {
            PAUSE_WHILE_LISTS_FAIL
        };
        backoff::doubling(FIRST_PAUSE, earlier, limit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outage_at_start_is_forgotten_once_a_watch_has_lasted() {
        let (mut retry, start) = (Retry::default(), Instant::now());
        assert_eq!([(); 10].map(|()| retry.failed(start))[9], PAUSE_WHILE_LISTS_FAIL);
        retry.watch_began(start);
        assert_eq!(retry.failed(start + Duration::from_secs(1)), PAUSE_WHILE_WATCHES_FAIL);
        retry.watch_began(start);
        assert_eq!(retry.failed(start + Duration::from_hours(2)), FIRST_PAUSE);
    }
}
