//! What every request goes through: the rate limit, the leader's fence, the deadline and the count.

use std::{sync::LazyLock, time::Duration};

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, header};
use kube::client::Body;
use parking_lot::Mutex;
use prometheus::IntCounterVec;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::{ClientArgs, Error};
use crate::{leader::Leadership, metrics};

/// For a whole request with its retries, or for the headers of a watch.
const DEADLINE: Duration = Duration::from_secs(15);

static REQUESTS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    metrics::counters(
        "rest_client_requests_total",
        "Requests to the API server.",
        &["code", "method", "host"],
    )
});

pub(super) struct Transport {
    kube: kube::Client,
    host: String,
    rate: Option<RateLimit>,
    fence: Option<Leadership>,
}

impl Transport {
    pub(super) fn new(config: kube::Config) -> kube::Result<Self> {
        let url = &config.cluster_url;
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        let host = format!("{}{port}", url.host().unwrap_or_default());
        REQUESTS.with_label_values(&["200", "GET", &host]);
        Ok(Self { kube: config.try_into()?, host, rate: None, fence: None })
    }

    pub(super) fn governed(&self, args: &ClientArgs, leadership: Leadership) -> Self {
        let rate = (args.kube_api_qps > 0.0).then(|| RateLimit::new(args.kube_api_qps, args.kube_api_burst));
        Self { kube: self.kube.clone(), host: self.host.clone(), rate, fence: Some(leadership) }
    }

    pub(super) fn namespace(&self) -> &str {
        self.kube.default_namespace()
    }

    /// The body of a successful answer.
    pub(super) async fn call(&self, request: Request<Bytes>) -> Result<Bytes, Error> {
        let (response, deadline) = self.send(&request).await?;
        let status = response.status();
        let body = self.within(deadline, response.into_body().collect_bytes()).await?;
        if status.is_success() { Ok(body) } else { Err(Error::refused(status.as_u16(), &body)) }
    }

    /// The answer as it comes. Only the body of a watch may outlast the deadline.
    pub(super) async fn stream(&self, request: Request<Bytes>) -> Result<Response<Body>, Error> {
        let (response, deadline) = self.send(&request).await?;
        let is_watch = request.uri().query().is_some_and(|query| query.split('&').any(|p| p == "watch=true"));
        if is_watch && response.status().is_success() {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        Ok(Response::from_parts(head, self.within(deadline, body.collect_bytes()).await?.into()))
    }

    async fn send(&self, request: &Request<Bytes>) -> Result<(Response<Body>, Instant), Error> {
        if let Some(rate) = &self.rate {
            sleep_until(rate.reserve(Instant::now())).await;
        }
        let is_read = request.method() == Method::GET;
        if !is_read && self.fence.as_ref().is_some_and(|fence| !fence.may_write()) {
            return Err(Error::NotLeader);
        }
        let deadline = Instant::now() + DEADLINE;
        loop {
            let response = self.within(deadline, self.kube.send(request.clone().map(Body::from))).await;
            let status = response.as_ref().map(Response::status);
            let code = status.as_ref().map_or("<error>", StatusCode::as_str);
            REQUESTS.with_label_values(&[code, request.method().as_str(), &self.host]).inc();
            let response = response?;
            let Some(pause) = retry_after(&response) else { return Ok((response, deadline)) };
            if is_read && Instant::now() + pause < deadline {
                sleep(pause).await;
                continue;
            }
            // A write waits too, but is then decided anew by its caller.
            sleep_until((Instant::now() + pause).min(deadline)).await;
            return Ok((response, Instant::now() + Duration::from_secs(1)));
        }
    }

    async fn within<T>(
        &self,
        deadline: Instant,
        step: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, Error> {
        timeout_at(deadline, step).await.map_err(|_| Error::TimedOut(DEADLINE))?.map_err(|error| {
            let cause = anyhow::Error::from(error).root_cause().to_string();
            Error::Unreachable { host: self.host.clone(), cause }
        })
    }
}

fn retry_after(response: &Response<Body>) -> Option<Duration> {
    let status = response.status();
    if status != StatusCode::TOO_MANY_REQUESTS && !status.is_server_error() {
        return None;
    }
    let seconds: u32 = response.headers().get(header::RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds.max(1).into()))
}

/// A token bucket, kept as the time at which it will be full again.
struct RateLimit {
    interval: Duration,
    capacity: Duration,
    full_at: Mutex<Instant>,
}

impl RateLimit {
    fn new(per_second: f64, burst: u32) -> Self {
        let interval = Duration::from_secs_f64(per_second.recip());
        Self { interval, capacity: interval.saturating_mul(burst), full_at: Mutex::new(Instant::now()) }
    }

    /// Takes a token, and says when it may be used.
    fn reserve(&self, now: Instant) -> Instant {
        let mut full_at = self.full_at.lock();
        *full_at = now.max(*full_at) + self.interval;
        now + (*full_at - now).saturating_sub(self.capacity)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_passes_at_once_and_the_rest_at_the_rate() {
        let limit = RateLimit::new(10.0, 2);
        let waits = |now: Instant| [(); 4].map(|()| (limit.reserve(now) - now).as_millis());
        let start = Instant::now();
        assert_eq!(waits(start), [0, 0, 100, 200]);
        assert_eq!(
            waits(start + Duration::from_mins(1)),
            [0, 0, 100, 200],
            "idling saves no more than a burst"
        );
    }
}
