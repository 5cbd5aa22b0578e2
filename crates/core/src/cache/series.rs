//! A cache's metrics. They are by kind, so the caches of one kind add up.

use std::{collections::BTreeMap, sync::LazyLock};

use parking_lot::Mutex;
use prometheus::{IntCounter, IntCounterVec, IntGauge, IntGaugeVec};

use crate::metrics::{counters, gauges};

static OBJECTS: LazyLock<IntGaugeVec> =
    LazyLock::new(|| gauges("hubside_cache_objects", "Objects in the cache.", &["kind"]));
static UNREADABLE: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    gauges("hubside_cache_unreadable_objects", "Cached objects that do not parse.", &["kind"])
});
static LISTS: LazyLock<IntCounterVec> =
    LazyLock::new(|| counters("hubside_cache_lists_total", "Lists read to their end.", &["kind"]));
static ERRORS: LazyLock<IntCounterVec> =
    LazyLock::new(|| counters("hubside_watch_errors_total", "Failed lists and watches.", &["kind"]));
static HEALTHY: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    gauges("hubside_watch_healthy", "0 from a lasting failure until the next whole list.", &["kind"])
});
/// For each kind, how many of its caches are not healthy.
static UNHEALTHY_CACHES: Mutex<BTreeMap<&str, usize>> = Mutex::new(BTreeMap::new());

pub(super) struct Series {
    kind: &'static str,
    healthy: bool,
    pub(super) objects: Share,
    pub(super) unreadable: Share,
    pub(super) lists: IntCounter,
    pub(super) errors: IntCounter,
}

/// One cache's part of a gauge.
pub(super) struct Share {
    gauge: IntGauge,
    count: i64,
}

impl Share {
    pub(super) fn set(&mut self, count: usize) {
        let count = i64::try_from(count).unwrap_or(i64::MAX);
        self.gauge.add(count - self.count);
        self.count = count;
    }
}

impl Series {
    pub(super) fn new(kind: &'static str) -> Self {
        let share = |gauges: &IntGaugeVec| Share { gauge: gauges.with_label_values(&[kind]), count: 0 };
        let mut series = Self {
            kind,
            healthy: true,
            objects: share(&OBJECTS),
            unreadable: share(&UNREADABLE),
            lists: LISTS.with_label_values(&[kind]),
            errors: ERRORS.with_label_values(&[kind]),
        };
        series.set_healthy(false);
        series
    }

    pub(super) fn set_healthy(&mut self, healthy: bool) {
        let mut by_kind = UNHEALTHY_CACHES.lock();
        let unhealthy = by_kind.entry(self.kind).or_default();
        *unhealthy = *unhealthy + usize::from(!healthy) - usize::from(!self.healthy);
        self.healthy = healthy;
        HEALTHY.with_label_values(&[self.kind]).set((*unhealthy == 0).into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_caches_of_one_kind_add_up_and_are_healthy_only_together() {
        let (mut first, mut second) = (Series::new("Twice"), Series::new("Twice"));
        let gauges = || [&OBJECTS, &HEALTHY].map(|gauges| gauges.with_label_values(&["Twice"]).get());
        first.objects.set(5);
        second.objects.set(2);
        first.set_healthy(true);
        assert_eq!(gauges(), [7, 0]);
        first.objects.set(1);
        second.set_healthy(true);
        assert_eq!(gauges(), [3, 1]);
    }
}
