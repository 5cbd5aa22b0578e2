//! The time that decisions are given.

use std::time::Instant;

use k8s_openapi::jiff::Timestamp;

/// One moment on both clocks. Grace periods use the monotonic one, and times in objects the wall clock.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Now {
    pub(crate) instant: Instant,
    pub(crate) time: Timestamp,
}

impl Now {
    pub(crate) fn read() -> Self {
        Self { instant: Instant::now(), time: Timestamp::now() }
    }
}
