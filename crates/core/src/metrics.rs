//! Constructors for metrics in the registry that `/metrics` serves. Keep each result in a `LazyLock`.

use prometheus::{
    GaugeVec, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts,
    core::Collector,
};

use crate::error::Error;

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

/// Writes to the hub, by action and result.
#[derive(Debug)]
pub struct Writes(IntCounterVec);

impl Writes {
    /// The counter `name`, at 0 for each of `actions`.
    pub fn new(name: &str, actions: &[&str]) -> Self {
        let writes = counters(name, "Writes to the hub, by action and result.", &["action", "result"]);
        for action in actions {
            for result in ["success", "conflict", "error"] {
                writes.with_label_values(&[*action, result]);
            }
        }
        Self(writes)
    }

    /// Counts `outcome`, and hands it back.
    pub fn count<T>(&self, action: &str, outcome: Result<T, Error>) -> Result<T, Error> {
        let result = match &outcome {
            Ok(_) => "success",
            Err(error) if error.is_conflict() => "conflict",
            Err(_) => "error",
        };
        self.record(action, result);
        outcome
    }

    pub(crate) fn record(&self, action: &str, result: &str) {
        self.0.with_label_values(&[action, result]).inc();
    }
}

#[expect(clippy::expect_used, reason = "names are constants, so only a bug can fail here, and at start")]
fn register<M: Collector + Clone + 'static>(metric: prometheus::Result<M>) -> M {
    let metric = metric.expect("a valid metric");
    prometheus::register(Box::new(metric.clone())).expect("a metric is made once");
    metric
}
