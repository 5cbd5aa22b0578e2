//! Constructors for metrics in the registry that `/metrics` serves. Keep each result in a `LazyLock`.

use std::time::Duration;

use prometheus::{
    GaugeVec, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts,
    core::Collector, proto::MetricFamily,
};
use rustix::time::{ClockId, clock_gettime};

/// A counter without labels.
pub fn counter(name: &str, help: &str) -> IntCounter {
    register(IntCounter::new(name, help))
}

/// A counter for each value of `labels`.
pub fn counters(name: &str, help: &str, labels: &[&str]) -> IntCounterVec {
    register(IntCounterVec::new(Opts::new(name, help), labels))
}

/// A gauge without labels.
pub fn gauge(name: &str, help: &str) -> IntGauge {
    register(IntGauge::new(name, help))
}

/// A gauge of whole numbers for each value of `labels`.
pub fn gauges(name: &str, help: &str, labels: &[&str]) -> IntGaugeVec {
    register(IntGaugeVec::new(Opts::new(name, help), labels))
}

/// A gauge of fractions for each value of `labels`.
pub fn float_gauges(name: &str, help: &str, labels: &[&str]) -> GaugeVec {
    register(GaugeVec::new(Opts::new(name, help), labels))
}

/// A histogram for each value of `labels`.
pub fn histograms(name: &str, help: &str, labels: &[&str], buckets: &[f64]) -> HistogramVec {
    register(HistogramVec::new(HistogramOpts::new(name, help).buckets(buckets.to_vec()), labels))
}

/// Sets `gauge` to a number of things.
pub fn set_count(gauge: &IntGauge, count: usize) {
    gauge.set(i64::try_from(count).unwrap_or(i64::MAX));
}

/// Every metric, as it is now.
pub(crate) fn gather() -> Vec<MetricFamily> {
    let mut families = prometheus::gather();
    // The library counts whole seconds, and a service can take an hour to use one.
    let cpu = families.iter_mut().filter(|family| family.name() == "process_cpu_seconds_total");
    for metric in cpu.flat_map(MetricFamily::mut_metric) {
        let (used, mut counter) =
            (clock_gettime(ClockId::ProcessCPUTime), prometheus::proto::Counter::default());
        counter.set_value(Duration::try_from(used).unwrap_or_default().as_secs_f64());
        metric.set_counter(counter);
    }
    families
}

#[expect(clippy::expect_used, reason = "names are constants, so only a bug can fail here, and at start")]
fn register<M: Collector + Clone + 'static>(metric: prometheus::Result<M>) -> M {
    let metric = metric.expect("a valid metric");
    prometheus::register(Box::new(metric.clone())).expect("a metric is made once");
    metric
}
