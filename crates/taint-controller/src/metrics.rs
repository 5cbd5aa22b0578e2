//! This service's own metrics.

use std::sync::LazyLock;

use hubside_core::metrics::{counter, counters, gauge, gauges};
use prometheus::{IntCounter, IntCounterVec, IntGauge, IntGaugeVec};

/// The counter that core's `Writer` keeps.
pub(crate) const WRITES: &str = "hubside_taint_writes_total";

pub(crate) static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

pub(crate) struct Metrics {
    pub(crate) clusters: IntGaugeVec,
    pub(crate) expired_leases: IntGauge,
    pub(crate) unmarked_expired_leases: IntGauge,
    pub(crate) confirmations: IntCounterVec,
    pub(crate) outages: IntCounter,
    pub(crate) brake_engaged: IntGauge,
    pub(crate) overrides: IntCounter,
}

impl Metrics {
    fn new() -> Self {
        let confirmations = counters(
            "hubside_taint_confirmations_total",
            "Direct reads of Leases before marking.",
            &["result"],
        );
        for result in ["current", "stale", "error"] {
            confirmations.with_label_values(&[result]);
        }
        Self {
            clusters: gauges(
                "hubside_taint_clusters",
                "Clusters, by the taint of ours that they have.",
                &["taint"],
            ),
            expired_leases: gauge("hubside_taint_expired_leases", "Clusters whose heartbeat is overdue."),
            unmarked_expired_leases: gauge(
                "hubside_taint_unmarked_expired_leases",
                "Clusters whose heartbeat is overdue, and that are not Unknown yet.",
            ),
            confirmations,
            brake_engaged: gauge(
                "hubside_taint_brake_engaged",
                "1 while too many clusters are silent to taint them.",
            ),
            overrides: counter(
                "hubside_taint_overrides_total",
                "Taint changes that we held back and another writer made.",
            ),
            outages: counter(
                "hubside_taint_hub_outages_total",
                "Hub outages after which agents got time to renew.",
            ),
        }
    }
}
