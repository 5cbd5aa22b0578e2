//! The service's own metrics.

use std::sync::LazyLock;

use hubside_core::{
    events,
    metrics::{counter, counters, gauge, gauges},
};
use prometheus::{IntCounter, IntCounterVec, IntGauge, IntGaugeVec};

/// The counter of writes, which core's `Writer` keeps.
pub(crate) const WRITES: &str = "hubside_addon_writes_total";
/// The values of its label `action`.
pub(crate) const CREATE: &str = "create";
pub(crate) const UPDATE: &str = "update";
pub(crate) const DELETE: &str = "delete";
pub(crate) const INSTALL_ACTIONS: [&str; 3] = [CREATE, UPDATE, DELETE];
pub(crate) const RECORD: &str = "record";
pub(crate) const HAND_OUT: &str = "hand-out";
pub(crate) const PROGRESS: &str = "progress";
pub(crate) const ADDON_STATUS: &str = "addon-status";

/// The actions of an instance with or without `--rollout`.
pub(crate) fn actions(rollout: bool) -> Vec<&'static str> {
    INSTALL_ACTIONS
        .into_iter()
        .chain([RECORD, events::ACTION])
        .chain([HAND_OUT, PROGRESS, ADDON_STATUS].into_iter().filter(|_| rollout))
        .collect()
}

pub(crate) static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

pub(crate) struct Metrics {
    pub(crate) installations: IntGaugeVec,
    pub(crate) removals_held: IntGauge,
    confirmations: IntCounterVec,
    pub(crate) evaluations: IntCounter,
    // These have series only under `--rollout`.
    pub(crate) rollouts: IntGaugeVec,
    pub(crate) rollout_clusters: IntGaugeVec,
    pub(crate) foreign_writes: IntCounterVec,
}

impl Metrics {
    fn new() -> Self {
        let metrics = Self {
            installations: gauges(
                "hubside_addon_installations",
                "Installations of the add-ons that this instance manages.",
                &["state"],
            ),
            removals_held: gauge("hubside_addon_removals_held", "Removals that wait for an approval."),
            confirmations: counters(
                "hubside_addon_confirmations_total",
                "Checks with the API server that the cache is current.",
                &["result"],
            ),
            evaluations: counter(
                "hubside_addon_evaluations_total",
                "Times that a change made us plan one add-on on one cluster.",
            ),
            rollouts: gauges(
                "hubside_addon_rollouts",
                "Placements of the managed add-ons, by the state of their rollout.",
                &["state"],
            ),
            rollout_clusters: gauges(
                "hubside_addon_rollout_clusters",
                "Clusters in those rollouts.",
                &["state"],
            ),
            foreign_writes: counters(
                "hubside_addon_foreign_writes_total",
                "Changes that another writer made to the conditions of a rollout.",
                &["kind"],
            ),
        };
        for result in ["current", "stale", "error"] {
            metrics.confirmations.with_label_values(&[result]);
        }
        metrics
    }

    pub(crate) fn confirmed(&self, result: &str) {
        self.confirmations.with_label_values(&[result]).inc();
    }
}
