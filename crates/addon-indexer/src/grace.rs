//! The one clock for a cluster that has left its placement. It gives the placement controller time to write
//! its next decision, which it cannot do while the hub is away.

use std::{
    collections::HashMap,
    sync::OnceLock,
    time::{Duration, Instant},
};

use hubside_core::uptime::Uptime;
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use smol_str::SmolStr;

/// One moment on both clocks. What we saw ourselves is timed on the monotonic one, and times in objects are
/// compared with the wall clock.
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

pub(crate) struct Grace {
    pub(crate) period: Duration,
    /// Since when this replica leads. A standby writes nothing, so it need not watch for outages.
    leading: OnceLock<(Instant, Uptime)>,
    /// By add-on, when its periods last started over.
    restarts: Mutex<HashMap<SmolStr, Instant>>,
}

impl Grace {
    pub(crate) fn new(period: Duration) -> Self {
        Self { period, leading: OnceLock::new(), restarts: Mutex::default() }
    }

    /// Starts every period over, because the last leader may have lost its Lease to an outage of the hub.
    pub(crate) fn begin_leading(&self, uptime: Uptime) {
        self.leading.get_or_init(|| (Instant::now(), uptime));
    }

    pub(crate) fn led_since(&self) -> Option<Instant> {
        self.leading.get().map(|(since, _)| *since)
    }

    /// Starts the add-on's periods over.
    pub(crate) fn restart(&self, addon: &SmolStr, now: Instant) {
        if !self.period.is_zero() {
            self.restarts.lock().insert(addon.clone(), now);
        }
    }

    /// The least time that is left for a cluster that left at `since`. Ask again after that long.
    pub(crate) fn left(&self, addon: &str, since: Instant, now: Instant) -> Duration {
        let start = self.start(addon, since);
        match self.leading.get() {
            Some((_, uptime)) => uptime.remaining(start, self.period),
            None => self.period.saturating_sub(now.saturating_duration_since(start)),
        }
    }

    /// When the period ends if the hub works throughout. One that is too long for the clock never does.
    pub(crate) fn earliest_end(&self, addon: &str, since: Instant) -> Option<Instant> {
        self.start(addon, since).checked_add(self.period)
    }

    fn start(&self, addon: &str, since: Instant) -> Instant {
        let restarted = self.restarts.lock().get(addon).copied();
        restarted.into_iter().chain(self.led_since()).fold(since, Instant::max)
    }
}
