//! The webhook's metrics. No label takes its value from a caller, unless a handler has that name.

use std::{sync::LazyLock, time::Duration};

use http::StatusCode;
use hubside_core::{
    metrics::{counter, counters, gauge, gauges, histograms},
    server::ConnectionMetrics,
};
use prometheus::{Histogram, HistogramVec, IntCounter, IntCounterVec, IntGauge};

/// The label value for a kind or operation that has no handler.
pub(crate) const OTHER: &str = "other";
/// The `webhook` label, which controller-runtime sets to the route.
const WEBHOOK: &str = "/interpret";
const BUCKETS: &[f64] = &[0.0001, 0.0005, 0.0025, 0.01, 0.05, 0.25, 1.0, 5.0];
const REQUEST_LABELS: &[&str] = &["operation", "kind", "source", "result"];
const CODES: [&str; 7] = ["200", "400", "404", "405", "408", "413", "503"];

pub(crate) struct Metrics {
    requests: IntCounterVec,
    request_duration: HistogramVec,
    replies: IntCounterVec,
    reply_latency: Histogram,
    pub(crate) in_flight: IntGauge,
    pub(crate) connections: ConnectionMetrics,
    pub(crate) certificate_expiry: IntGauge,
    pub(crate) customizations: IntGauge,
    pub(crate) customizations_stale: IntGauge,
    pub(crate) reloads: IntCounter,
    pub(crate) reload_errors: IntCounter,
    pub(crate) lua_timeouts: IntCounter,
    pub(crate) registration_in_step: IntGauge,
}

pub(crate) static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    let replies = counters(
        "controller_runtime_webhook_requests_total",
        "Replies by HTTP status.",
        &["webhook", "code"],
    );
    for code in CODES {
        replies.with_label_values(&[WEBHOOK, code]);
    }
    let registration_in_step = gauge(
        "hubside_interpreter_registration_in_step",
        "0 while this replica keeps the registration, and cannot bring it in step",
    );
    registration_in_step.set(1);
    Metrics {
        registration_in_step,
        requests: counters(
            "hubside_interpreter_requests_total",
            "Requests that were read, by who answered.",
            REQUEST_LABELS,
        ),
        request_duration: histograms(
            "hubside_interpreter_request_duration_seconds",
            "Time in the handler or script, waiting for a Lua worker included.",
            REQUEST_LABELS,
            BUCKETS,
        ),
        replies,
        reply_latency: histograms(
            "controller_runtime_webhook_latency_seconds",
            "Time from a request's headers to its reply.",
            &["webhook"],
            BUCKETS,
        )
        .with_label_values(&[WEBHOOK]),
        in_flight: gauges(
            "controller_runtime_webhook_requests_in_flight",
            "Requests being served.",
            &["webhook"],
        )
        .with_label_values(&[WEBHOOK]),
        connections: ConnectionMetrics {
            open: gauge("hubside_interpreter_connections", "Open webhook connections."),
            refused: counter(
                "hubside_interpreter_connections_refused_total",
                "Connections closed because --max-connections were open.",
            ),
        },
        certificate_expiry: gauge(
            "hubside_interpreter_certificate_expiration_timestamp_seconds",
            "When the certificate being served expires.",
        ),
        customizations: gauge("hubside_interpreter_customizations", "Customizations that are being served"),
        customizations_stale: gauge(
            "hubside_interpreter_customizations_stale",
            "1 while the folder is broken and the last good set is served",
        ),
        reloads: counter(
            "hubside_interpreter_customization_reloads_total",
            "Edits of the folder that were loaded",
        ),
        reload_errors: counter(
            "hubside_interpreter_customization_reload_errors_total",
            "Edits of the folder that were refused",
        ),
        lua_timeouts: counter(
            "hubside_interpreter_lua_timeouts_total",
            "Calls of a script that ran out of time",
        ),
    }
});

impl Metrics {
    pub(crate) fn record_reply(&self, status: StatusCode, took: Duration) {
        self.replies.with_label_values(&[WEBHOOK, status.as_str()]).inc();
        self.reply_latency.observe(took.as_secs_f64());
    }
}

/// The labels of a request, but for its result.
#[derive(Clone, Copy)]
pub(crate) struct Series<'a> {
    pub(crate) operation: &'static str,
    pub(crate) kind: &'a str,
    /// `native`, `lua`, `crd`, or `none` if nothing answers.
    pub(crate) source: &'static str,
}

impl Series<'_> {
    /// For a request that names no operation that we know, or lacks its object.
    pub(crate) const MALFORMED: Self = Self { operation: OTHER, kind: OTHER, source: "none" };

    pub(crate) fn record(self, succeeded: bool, took: Duration) {
        let (count, time) = self.handles(succeeded);
        count.inc();
        time.observe(took.as_secs_f64());
    }

    /// Makes the series show at 0, so that `rate` sees its first request.
    pub(crate) fn create(self) {
        self.handles(false);
        if self.source != "none" {
            self.handles(true);
        }
    }

    fn handles(self, succeeded: bool) -> (IntCounter, Histogram) {
        let labels = [self.operation, self.kind, self.source, if succeeded { "success" } else { "error" }];
        (METRICS.requests.with_label_values(&labels), METRICS.request_duration.with_label_values(&labels))
    }
}

/// Adds one to a gauge for as long as it lives.
pub(crate) struct GaugeGuard(&'static IntGauge);

impl GaugeGuard {
    pub(crate) fn new(gauge: &'static IntGauge) -> Self {
        gauge.inc();
        Self(gauge)
    }
}

impl Drop for GaugeGuard {
    fn drop(&mut self) {
        self.0.dec();
    }
}
