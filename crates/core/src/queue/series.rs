//! A queue's metrics, under controller-runtime's names.

use std::sync::LazyLock;

use prometheus::{
    Gauge, GaugeVec, Histogram, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec,
};

use crate::metrics::{counters, float_gauges, gauges, histograms};

const BY_TENS: [f64; 12] = [1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0, 100.0, 1000.0];
const RECONCILE_SECONDS: [f64; 13] =
    [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0];

struct Families {
    reconciles: IntCounterVec,
    errors: IntCounterVec,
    panics: IntCounterVec,
    active_workers: IntGaugeVec,
    max_workers: IntGaugeVec,
    reconcile_time: HistogramVec,
    depth: IntGaugeVec,
    unfinished: GaugeVec,
    longest: GaugeVec,
    adds: IntCounterVec,
    retries: IntCounterVec,
    wait_time: HistogramVec,
    work_time: HistogramVec,
}

static FAMILIES: LazyLock<Families> = LazyLock::new(|| {
    let (controller, queue) = (&["controller"], &["name", "controller"]);
    Families {
        reconciles: counters("controller_runtime_reconcile_total", "Reconciles.", &["controller", "result"]),
        errors: counters("controller_runtime_reconcile_errors_total", "Failed reconciles.", controller),
        panics: counters(
            "controller_runtime_reconcile_panics_total",
            "Reconciles that panicked.",
            controller,
        ),
        active_workers: gauges("controller_runtime_active_workers", "Running reconciles.", controller),
        max_workers: gauges("controller_runtime_max_concurrent_reconciles", "The bound on them.", controller),
        reconcile_time: histograms(
            "controller_runtime_reconcile_time_seconds",
            "How long a reconcile takes.",
            controller,
            &RECONCILE_SECONDS,
        ),
        depth: gauges("workqueue_depth", "Keys that wait for a worker; 0 on a standby.", queue),
        unfinished: float_gauges("workqueue_unfinished_work_seconds", "Age of all running work.", queue),
        longest: float_gauges("workqueue_longest_running_processor_seconds", "Age of the oldest run.", queue),
        adds: counters("workqueue_adds_total", "Keys added.", queue),
        retries: counters("workqueue_retries_total", "Keys put back after a failure.", queue),
        wait_time: histograms("workqueue_queue_duration_seconds", "How long a key waits.", queue, &BY_TENS),
        work_time: histograms("workqueue_work_duration_seconds", "How long a key runs.", queue, &BY_TENS),
    }
});

#[derive(Debug)]
pub(super) struct Series {
    pub(super) succeeded: IntCounter,
    pub(super) failed: IntCounter,
    pub(super) requeued: IntCounter,
    pub(super) requeued_after: IntCounter,
    pub(super) errors: IntCounter,
    pub(super) panics: IntCounter,
    pub(super) active_workers: IntGauge,
    pub(super) max_workers: IntGauge,
    pub(super) reconcile_time: Histogram,
    pub(super) depth: IntGauge,
    pub(super) unfinished: Gauge,
    pub(super) longest: Gauge,
    pub(super) adds: IntCounter,
    pub(super) retries: IntCounter,
    pub(super) wait_time: Histogram,
    pub(super) work_time: Histogram,
}

impl Series {
    pub(super) fn new(name: &str) -> Self {
        let (all, controller, queue) = (&*FAMILIES, &[name], &[name, name]);
        let result = |result| all.reconciles.with_label_values(&[name, result]);
        Self {
            succeeded: result("success"),
            failed: result("error"),
            requeued: result("requeue"),
            requeued_after: result("requeue_after"),
            errors: all.errors.with_label_values(controller),
            panics: all.panics.with_label_values(controller),
            active_workers: all.active_workers.with_label_values(controller),
            max_workers: all.max_workers.with_label_values(controller),
            reconcile_time: all.reconcile_time.with_label_values(controller),
            depth: all.depth.with_label_values(queue),
            unfinished: all.unfinished.with_label_values(queue),
            longest: all.longest.with_label_values(queue),
            adds: all.adds.with_label_values(queue),
            retries: all.retries.with_label_values(queue),
            wait_time: all.wait_time.with_label_values(queue),
            work_time: all.work_time.with_label_values(queue),
        }
    }
}
