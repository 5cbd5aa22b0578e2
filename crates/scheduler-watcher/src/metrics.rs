//! The watcher's own metrics.

use hubside_core::{
    cache::Store,
    metrics::{counter, counters, float_gauges, gauge, gauges, set_count},
};
use k8s_openapi::jiff::Timestamp;
use prometheus::{Gauge, IntCounter, IntCounterVec, IntGauge, IntGaugeVec};

use crate::{
    api::Cluster,
    schedule::eligibility::eligibility,
    wake::{queue::State, reasons::Reason, state::Fleet},
};

const STATES: [(State, &str); 3] =
    [(State::Waiting, "waiting"), (State::Claimed, "claimed"), (State::BackingOff, "backing_off")];

pub(crate) struct Metrics {
    pub(crate) updates: IntCounter,
    pub(crate) ignored: IntCounter,
    pub(crate) claims: IntCounter,
    pub(crate) retries: IntCounter,
    pub(crate) expiries: IntCounter,
    pub(crate) lagged: IntCounter,
    reasons: IntCounterVec,
    wakeups: IntCounter,
    upstream_wakeups: IntCounter,
    clusters: IntGauge,
    eligible: IntGauge,
    placements: IntGauge,
    unfulfilled: IntGauge,
    depth: IntGaugeVec,
    oldest: Gauge,
    streams: IntGauge,
}

impl Metrics {
    /// Call it once.
    pub(crate) fn register() -> Self {
        let reasons = counters(
            "hubside_watcher_update_reasons_total",
            "Updates of clusters that had this reason.",
            &["reason"],
        );
        for reason in Reason::ALL {
            reasons.with_label_values(&[reason.name()]);
        }
        let oldest = float_gauges(
            "hubside_watcher_queue_oldest_waiting_seconds",
            "How long the first placement in line has waited.",
            &[],
        );
        Self {
            updates: counter("hubside_watcher_updates_total", "Updates of clusters, after the first list."),
            ignored: counter("hubside_watcher_updates_ignored_total", "Updates that had no reason."),
            claims: counter("hubside_watcher_claims_total", "Claims handed out."),
            retries: counter("hubside_watcher_claim_retries_total", "Claims given back as failed."),
            expiries: counter("hubside_watcher_claim_expiries_total", "Claims that ran out unanswered."),
            lagged: counter("hubside_watcher_streams_lagged_total", "Readers dropped for falling behind."),
            reasons,
            wakeups: counter("hubside_watcher_wakeups_total", "Placements woken by updates."),
            upstream_wakeups: counter(
                "hubside_watcher_upstream_wakeups_total",
                "Placements that KubeFleet's watcher wakes for them.",
            ),
            clusters: gauge("hubside_watcher_clusters", "Member clusters."),
            eligible: gauge("hubside_watcher_eligible_clusters", "Member clusters that can take work."),
            placements: gauge("hubside_watcher_placements", "Placements of both kinds."),
            unfulfilled: gauge("hubside_watcher_unfulfilled_placements", "Placements not fully scheduled."),
            depth: gauges("hubside_watcher_queue_depth", "Placements on the queue.", &["state"]),
            oldest: oldest.with_label_values::<&str>(&[]),
            streams: gauge("hubside_watcher_streams", "Open streams of changes."),
        }
    }

    /// Counts an update that has reasons.
    pub(crate) fn count(&self, reasons: &[Reason], woken: usize, upstream: usize) {
        for reason in reasons {
            self.reasons.with_label_values(&[reason.name()]).inc();
        }
        self.wakeups.inc_by(woken as u64);
        self.upstream_wakeups.inc_by(upstream as u64);
    }

    /// Sets the gauges. Several change with time alone, so they are counted for each scrape.
    pub(crate) fn refresh(&self, fleet: &Fleet, clusters: &Store<Cluster>) {
        let now = Timestamp::now();
        let readable = clusters.objects().flat_map(|object| &object.view);
        set_count(&self.clusters, clusters.objects().len());
        set_count(&self.eligible, readable.filter(|cluster| eligibility(cluster, now).is_ok()).count());
        set_count(&self.streams, fleet.readers.count());
        fleet.with_placements(|placements| {
            let unfulfilled = placements.iter().filter(|(_, one)| one.is_none_or(|one| !one.fully_scheduled));
            set_count(&self.placements, placements.iter().len());
            set_count(&self.unfulfilled, unfulfilled.count());
        });
        for (state, label) in STATES {
            let depth = fleet.with_queue(|leader| leader.queue.entries(state).len());
            set_count(&self.depth.with_label_values(&[label]), depth.unwrap_or(0));
        }
        let oldest = fleet
            .with_queue(|leader| Some(leader.now - leader.queue.entries(State::Waiting).first()?.1.since));
        self.oldest.set(oldest.flatten().unwrap_or_default().as_secs_f64());
    }
}
