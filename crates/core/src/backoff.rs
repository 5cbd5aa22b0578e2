//! Delays between retries, and limits of rate.

use std::time::{Duration, Instant};

/// `first`, doubled for each of the earlier `failures`, up to `limit`.
pub fn doubling(first: Duration, failures: u32, limit: Duration) -> Duration {
    first.saturating_mul(2_u32.saturating_pow(failures)).min(limit)
}

/// `delay` and up to a fifth more, so that replicas do not retry in step.
pub(crate) fn jitter(delay: Duration) -> Duration {
    delay.mul_f64(1.0 + fastrand::f64() / 5.0)
}

/// A token bucket, kept as the time at which it will be full again.
#[derive(Clone, Debug)]
pub struct TokenBucket {
    interval: Duration,
    capacity: Duration,
    max_debt: Duration,
    full_at: Option<Instant>,
}

impl TokenBucket {
    /// A full bucket of `burst` tokens that gains one in each `interval`.
    pub const fn new(interval: Duration, burst: u32) -> Self {
        Self { interval, capacity: interval.saturating_mul(burst), max_debt: Duration::MAX, full_at: None }
    }

    /// Lets the bucket be full again after `max_debt` at the latest, for callers that may not wait their turn.
    #[must_use]
    pub const fn with_max_debt(self, max_debt: Duration) -> Self {
        Self { max_debt, ..self }
    }

    /// Takes a token, and says how long to wait before using it.
    pub fn take(&mut self, now: Instant) -> Duration {
        let owed = self.full_at.map_or(Duration::ZERO, |full_at| full_at.saturating_duration_since(now));
        let debt = (owed + self.interval).min(self.max_debt);
        self.full_at = Some(now + debt);
        debt.saturating_sub(self.capacity)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_passes_at_once_and_the_rest_at_the_rate() {
        let mut bucket = TokenBucket::new(Duration::from_millis(100), 2);
        let mut waits = |now: Instant| [(); 4].map(|()| bucket.take(now).as_millis());
        let start = Instant::now();
        assert_eq!(waits(start), [0, 0, 100, 200]);
        assert_eq!(waits(start + Duration::from_mins(1)), [0, 0, 100, 200], "idling saves only a burst");
    }

    #[test]
    fn the_debt_stops_at_its_limit() {
        let mut bucket = TokenBucket::new(Duration::from_secs(1), 1).with_max_debt(Duration::from_secs(3));
        let now = Instant::now();
        assert_eq!([(); 5].map(|()| bucket.take(now).as_secs()), [0, 1, 2, 2, 2]);
    }
}
