//! A clock that tells the time of day and never steps.
//!
//! NTP, a resumed VM or an admin can move the system's clock by minutes. Time what we saw ourselves with
//! [`now`]. Use the system's clock only for times that others read.

use std::{sync::LazyLock, time::Instant};

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Deserializer};

static ORIGIN: LazyLock<(Instant, Timestamp)> = LazyLock::new(|| (Instant::now(), Timestamp::now()));

/// The system's time when this was first called, plus the monotonic time since.
pub fn now() -> Timestamp {
    at(Instant::now())
}

/// What [`now`] was, or will be, at `instant`.
pub fn at(instant: Instant) -> Timestamp {
    let (origin, time) = *ORIGIN;
    let span = |duration| SignedDuration::try_from(duration).unwrap_or(SignedDuration::MAX);
    after(time, span(instant.duration_since(origin)) - span(origin.duration_since(instant)))
}

/// The latest that another host's `time` can be on our clock.
///
/// After a step we cannot tell whether the system's clock was right before it or is right now. This takes the
/// reading by which `time` is more recent, so that a step never makes anything expire.
pub fn latest(time: Timestamp) -> Timestamp {
    let set_back = now().duration_since(Timestamp::now());
    // The two readings differ a little without any step.
    if set_back > SignedDuration::from_secs(1) { after(time, set_back) } else { time }
}

/// `start + span`, which a huge span must not overflow.
pub fn after(start: Timestamp, span: SignedDuration) -> Timestamp {
    start.saturating_add(span).unwrap_or(Timestamp::MAX)
}

/// For `deserialize_with`: reads a time that we cannot represent, such as the last day of the year 9999, as none.
pub fn lenient<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Timestamp>, D::Error> {
    Ok(Option::<String>::deserialize(from)?.and_then(|text| text.parse().ok()))
}
