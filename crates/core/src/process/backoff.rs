//! Delays between retries.

use std::time::Duration;

/// `first`, doubled for each of the earlier `failures`, up to `limit`.
pub fn doubling(first: Duration, failures: u32, limit: Duration) -> Duration {
    first.saturating_mul(2_u32.saturating_pow(failures)).min(limit)
}

/// Up to a fifth longer, so that replicas do not retry in step.
pub(crate) fn jitter(delay: Duration) -> Duration {
    delay.mul_f64(1.0 + fastrand::f64() / 5.0)
}
