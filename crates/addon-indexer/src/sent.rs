//! A write that the cache does not show yet. There is at most one for each `resourceVersion`, unless the
//! watch never shows it, as happens to an object that comes and goes while the watch is down.

use std::time::{Duration, Instant};

use hubside_core::backoff;
use smol_str::SmolStr;

const FIRST_WAIT: Duration = Duration::from_secs(10);
/// A missing permission fails the write of every object, so the queue's quick retries would flood the hub.
const FIRST_WAIT_IF_FORBIDDEN: Duration = Duration::from_secs(5);
const LONGEST_WAIT: Duration = Duration::from_mins(5);

#[derive(Debug)]
pub(crate) struct Sent {
    /// The `resourceVersion` that it was decided on, or empty for a create.
    version: SmolStr,
    pub(crate) at: Instant,
    awaited_until: Instant,
    /// How many tries on that version came before.
    repeats: u32,
}

impl Sent {
    /// Make this before the request, because the watch event may overtake the reply.
    pub(crate) fn new(version: &SmolStr, earlier: Option<&Self>, now: Instant) -> Self {
        let earlier = earlier.filter(|earlier| earlier.is_on(version));
        let repeats = earlier.map_or(0, |earlier| earlier.repeats.saturating_add(1));
        let awaited_until = now + backoff::doubling(FIRST_WAIT, repeats, LONGEST_WAIT);
        Self { version: version.clone(), at: now, awaited_until, repeats }
    }

    /// Once the cache has another version, the write has landed or never will.
    pub(crate) fn is_on(&self, version: &str) -> bool {
        self.version == version
    }

    /// How much longer no other write is made on this version.
    pub(crate) fn wait(&self, version: &str, now: Instant) -> Option<Duration> {
        (self.is_on(version) && self.awaited_until > now).then(|| self.awaited_until - now)
    }

    /// Allows another try.
    pub(crate) fn failed(&mut self, is_forbidden: bool, now: Instant) {
        let pause = backoff::doubling(FIRST_WAIT_IF_FORBIDDEN, self.repeats, LONGEST_WAIT);
        self.awaited_until = if is_forbidden { now + pause } else { now };
    }
}
