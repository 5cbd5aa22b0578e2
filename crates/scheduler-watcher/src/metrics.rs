//! The watcher's own metrics.

use std::sync::LazyLock;

use hubside_core::metrics::{counter, counters, float_gauges, gauge, gauges};
use prometheus::{Gauge, IntCounter, IntCounterVec, IntGauge, IntGaugeVec};

use crate::{follow::stuck::Cause, wake::reasons::Reason};

pub(crate) struct Metrics {
    pub(crate) updates: IntCounter,
    pub(crate) ignored: IntCounter,
    pub(crate) reasons: IntCounterVec,
    pub(crate) wakeups: IntCounter,
    pub(crate) upstream_wakeups: IntCounter,
    pub(crate) clusters: IntGauge,
    pub(crate) eligible: IntGauge,
    pub(crate) placements: IntGauge,
    pub(crate) unfulfilled: IntGauge,
    pub(crate) stuck: IntGaugeVec,
    pub(crate) bindings_watched: IntGauge,
    pub(crate) depth: IntGaugeVec,
    pub(crate) oldest: Gauge,
    pub(crate) claims: IntCounter,
    pub(crate) retries: IntCounter,
    pub(crate) expiries: IntCounter,
    pub(crate) streams: IntGauge,
    pub(crate) lagged: IntCounter,
}

pub(crate) static METRICS: LazyLock<Metrics> = LazyLock::new(|| Metrics {
    updates: counter("hubside_watcher_updates_total", "Updates of clusters, after the first list."),
    ignored: counter("hubside_watcher_updates_ignored_total", "Updates that had no reason."),
    reasons: counters(
        "hubside_watcher_update_reasons_total",
        "Updates of clusters that had this reason.",
        &["reason"],
    ),
    wakeups: counter("hubside_watcher_wakeups_total", "Placements woken by updates."),
    upstream_wakeups: counter(
        "hubside_watcher_upstream_wakeups_total",
        "Placements that KubeFleet's watcher wakes for them.",
    ),
    clusters: gauge("hubside_watcher_clusters", "Member clusters."),
    eligible: gauge("hubside_watcher_eligible_clusters", "Member clusters that can take work."),
    placements: gauge("hubside_watcher_placements", "Placements of both kinds."),
    unfulfilled: gauge("hubside_watcher_unfulfilled_placements", "Placements not fully scheduled."),
    stuck: gauges(
        "hubside_watcher_stuck_placements",
        "Placements that will not get further by themselves.",
        &["cause"],
    ),
    bindings_watched: gauge("hubside_watcher_bindings_watched", "1 while the bindings are known."),
    depth: gauges("hubside_watcher_queue_depth", "Placements on the queue.", &["state"]),
    oldest: float_gauges(
        "hubside_watcher_queue_oldest_waiting_seconds",
        "How long the first placement in line has waited.",
        &[],
    )
    .with_label_values::<&str>(&[]),
    claims: counter("hubside_watcher_claims_total", "Claims handed out."),
    retries: counter("hubside_watcher_claim_retries_total", "Claims given back as failed."),
    expiries: counter("hubside_watcher_claim_expiries_total", "Claims that ran out unanswered."),
    streams: gauge("hubside_watcher_streams", "Open streams of changes."),
    lagged: counter("hubside_watcher_streams_lagged_total", "Readers dropped for falling behind."),
});

/// Starts each labelled series at 0, so that its first rise shows.
pub(crate) fn start() {
    for reason in Reason::ALL {
        METRICS.reasons.with_label_values(&[reason.name()]);
    }
    for cause in Cause::ALL {
        METRICS.stuck.with_label_values(&[cause.name()]);
    }
}
