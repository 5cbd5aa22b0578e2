//! A cache's metrics. They are by kind, as a service has one cache of each.

use std::sync::LazyLock;

use prometheus::{IntCounter, IntCounterVec, IntGauge, IntGaugeVec};

use crate::metrics::{counters, gauges, set_count};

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

pub(super) struct Series {
    objects: IntGauge,
    unreadable: IntGauge,
    pub(super) healthy: IntGauge,
    pub(super) lists: IntCounter,
    pub(super) errors: IntCounter,
}

impl Series {
    pub(super) fn new(kind: &str) -> Self {
        let [objects, unreadable, healthy] =
            [&OBJECTS, &UNREADABLE, &HEALTHY].map(|gauges| gauges.with_label_values(&[kind]));
        let [lists, errors] = [&LISTS, &ERRORS].map(|counters| counters.with_label_values(&[kind]));
        Self { objects, unreadable, healthy, lists, errors }
    }

    pub(super) fn count(&self, objects: usize, unreadable: usize) {
        set_count(&self.objects, objects);
        set_count(&self.unreadable, unreadable);
    }
}
