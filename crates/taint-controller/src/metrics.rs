//! This service's own metrics.

use std::sync::LazyLock;

use hubside_core::{
    cache::Store,
    metrics::{Writes, counter, counters, gauge, gauges, set_count},
};
use prometheus::{IntCounter, IntCounterVec, IntGauge, IntGaugeVec};

use crate::api::{Cluster, OwnTaint};

pub(crate) static WRITES: LazyLock<Writes> =
    LazyLock::new(|| Writes::new("hubside_taint_writes_total", &["taint", "mark", "create_lease", "event"]));

pub(crate) static CONFIRMATIONS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    counters("hubside_taint_confirmations_total", "Direct reads of Leases before marking.", &["result"])
});

pub(crate) static OUTAGES: LazyLock<IntCounter> = LazyLock::new(|| {
    counter("hubside_taint_hub_outages_total", "Times that contact came back, and agents got time to renew.")
});

static CLUSTERS: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    gauges("hubside_taint_clusters", "Clusters, by the taint of ours that they have.", &["taint"])
});

static EXPIRED: LazyLock<IntGauge> =
    LazyLock::new(|| gauge("hubside_taint_expired_leases", "Clusters whose heartbeat is overdue."));

/// Runs before each scrape, so it also makes the counters appear at 0.
pub(crate) fn count_fleet(clusters: &Store<Cluster>, expired_leases: usize) {
    let (down, silent) = (Some(OwnTaint::Unavailable), Some(OwnTaint::Unreachable));
    for (label, taint) in [("none", None), ("unavailable", down), ("unreachable", silent)] {
        let readable = clusters.objects().filter_map(|cluster| cluster.view.as_ref().ok());
        let count = readable.filter(|cluster| cluster.own_taints().next() == taint).count();
        set_count(&CLUSTERS.with_label_values(&[label]), count);
    }
    set_count(&EXPIRED, expired_leases);
    LazyLock::force(&WRITES);
    LazyLock::force(&OUTAGES);
    for result in ["current", "stale", "error"] {
        CONFIRMATIONS.with_label_values(&[result]);
    }
}
