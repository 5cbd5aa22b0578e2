//! The webhook's metrics. No label takes its value from a caller, unless a handler has that name.

use std::{sync::LazyLock, time::Duration};

use http::StatusCode;
use hubside_core::metrics::{counter, counters, gauge, gauges, histograms};
use prometheus::{Histogram, HistogramVec, IntCounter, IntCounterVec, IntGauge};

use crate::{operation::Operation, webhook::ROUTE};

const OTHER: &str = "other";
const BUCKETS: &[f64] = &[0.0001, 0.0005, 0.0025, 0.01, 0.05, 0.25, 1.0, 5.0];
const QUESTION_LABELS: &[&str] = &["operation", "kind", "source", "result"];
const CODES: [&str; 7] = ["200", "400", "404", "405", "408", "413", "503"];

static QUESTIONS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    counters(
        "hubside_interpreter_requests_total",
        "Requests that were read, by who answered.",
        QUESTION_LABELS,
    )
});
static QUESTION_TIME: LazyLock<HistogramVec> = LazyLock::new(|| {
    let help = "Time in the handler or script, waiting for a Lua worker included.";
    histograms("hubside_interpreter_request_duration_seconds", help, QUESTION_LABELS, BUCKETS)
});

/// The labels of a question, but for its result.
#[derive(Clone, Copy)]
pub(crate) struct Series<'a> {
    operation: &'static str,
    kind: &'a str,
    source: &'static str,
}

impl<'a> Series<'a> {
    /// For a request that names no operation that we know, or lacks its object.
    pub(crate) const MALFORMED: Self = Self { operation: OTHER, kind: OTHER, source: "none" };

    pub(crate) fn lua(operation: Operation, kind: &'a str) -> Self {
        Self { operation: operation.name(), kind, source: "lua" }
    }

    pub(crate) fn native(operation: Operation, kind: &'a str) -> Self {
        Self { operation: operation.name(), kind, source: "native" }
    }

    /// For a pair that has no script and is not in the registry.
    pub(crate) fn unlisted(operation: Operation) -> Self {
        let source = if operation == Operation::InterpretStatus { "native" } else { "none" };
        Self { operation: operation.name(), kind: OTHER, source }
    }

    pub(crate) fn record(self, succeeded: bool, took: Duration) {
        let (count, time) = self.handles(succeeded);
        count.inc();
        time.observe(took.as_secs_f64());
    }

    fn create(self) {
        self.handles(false);
        if self.source != "none" {
            self.handles(true);
        }
    }

    fn handles(self, succeeded: bool) -> (IntCounter, Histogram) {
        let labels = [self.operation, self.kind, self.source, if succeeded { "success" } else { "error" }];
        (QUESTIONS.with_label_values(&labels), QUESTION_TIME.with_label_values(&labels))
    }
}

pub(crate) struct Http {
    replies: IntCounterVec,
    latency: Histogram,
    pub(crate) in_flight: IntGauge,
    pub(crate) connections: IntGauge,
    pub(crate) refused_connections: IntCounter,
}

pub(crate) static HTTP: LazyLock<Http> = LazyLock::new(|| Http {
    replies: counters(
        "controller_runtime_webhook_requests_total",
        "Replies by HTTP status.",
        &["webhook", "code"],
    ),
    latency: histograms(
        "controller_runtime_webhook_latency_seconds",
        "Time from a request's headers to its reply.",
        &["webhook"],
        BUCKETS,
    )
    .with_label_values(&[ROUTE]),
    in_flight: gauges(
        "controller_runtime_webhook_requests_in_flight",
        "Requests being served.",
        &["webhook"],
    )
    .with_label_values(&[ROUTE]),
    connections: gauge("hubside_interpreter_connections", "Open webhook connections."),
    refused_connections: counter(
        "hubside_interpreter_connections_refused_total",
        "Connections closed because --max-connections were open.",
    ),
});

impl Http {
    pub(crate) fn record(&self, status: StatusCode, took: Duration) {
        self.replies.with_label_values(&[ROUTE, status.as_str()]).inc();
        self.latency.observe(took.as_secs_f64());
    }
}

/// Adds one to a gauge for as long as it lives.
pub(crate) struct Counted(&'static IntGauge);

impl Counted {
    pub(crate) fn among(gauge: &'static IntGauge) -> Self {
        gauge.inc();
        Self(gauge)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}

pub(crate) struct Certificate {
    pub(crate) reads: IntCounter,
    pub(crate) errors: IntCounter,
    pub(crate) expiry: IntGauge,
}

pub(crate) static CERTIFICATE: LazyLock<Certificate> = LazyLock::new(|| Certificate {
    reads: counter("certwatcher_read_certificate_total", "Reads of the certificate and its key."),
    errors: counter("certwatcher_read_certificate_errors_total", "Reads that gave no usable pair."),
    expiry: gauge(
        "hubside_interpreter_certificate_expiration_timestamp_seconds",
        "When the certificate being served expires.",
    ),
});

/// Creates every series at 0, but for those of scripts.
pub(crate) fn start<'a>(native: impl Iterator<Item = (&'a str, &'a str, Operation)>) {
    native.for_each(|(_, kind, operation)| Series::native(operation, kind).create());
    Operation::ALL.into_iter().map(Series::unlisted).for_each(Series::create);
    Series::MALFORMED.create();
    for code in CODES {
        HTTP.replies.with_label_values(&[ROUTE, code]);
    }
}

/// Creates the series of any script that is new.
pub(crate) fn add_scripts<'a>(scripts: impl Iterator<Item = (&'a str, &'a str, Operation)>) {
    scripts.for_each(|(_, kind, operation)| Series::lua(operation, kind).create());
}
