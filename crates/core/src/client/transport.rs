//! What every request goes through: the rate limit, the leader's fence, the deadline and the count.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use bytes::Bytes;
use futures::FutureExt;
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::BodyExt;
use kube::client::Body;
use parking_lot::Mutex;
use prometheus::IntCounterVec;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::{Error, connection::Connection};
use crate::{backoff::TokenBucket, leadership::Leadership, metrics};

/// For a whole request with its retries, for the headers of a watch, or for each piece of a list.
const DEADLINE: Duration = Duration::from_secs(15);

static REQUESTS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    metrics::counters(
        "rest_client_requests_total",
        "Requests to the API server.",
        &["code", "method", "host"],
    )
});

pub(super) struct Transport {
    connection: Arc<Connection>,
    rate: Option<Mutex<TokenBucket>>,
    fence: Option<Leadership>,
}

impl Transport {
    pub(super) fn new(connection: Connection) -> Self {
        REQUESTS.with_label_values(&["200", "GET", &connection.host]);
        Self { connection: Arc::new(connection), rate: None, fence: None }
    }

    pub(super) fn fenced(&self, leadership: Leadership, rate: Option<TokenBucket>) -> Self {
        Self { connection: Arc::clone(&self.connection), rate: rate.map(Mutex::new), fence: Some(leadership) }
    }

    pub(super) fn namespace(&self) -> &str {
        &self.connection.namespace
    }

    /// The body of a successful answer.
    pub(super) async fn call(&self, request: Request<Bytes>) -> Result<Bytes, Error> {
        let (response, deadline) = self.accepted(&request).await?;
        self.within(deadline, response.into_body().collect_bytes()).await
    }

    /// Hands `each` the body of a successful answer, piece by piece.
    pub(super) async fn stream(
        &self,
        request: Request<Bytes>,
        mut each: impl FnMut(&[u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut body = self.open(request).await?.into_body();
        while let Some(frame) =
            self.within(Instant::now() + DEADLINE, async { body.frame().await.transpose() }).await?
        {
            frame.data_ref().map_or(Ok(()), |bytes| each(bytes))?;
            // A long list must not keep the probes and the election waiting.
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    /// A successful answer, whose body has no deadline.
    pub(super) async fn open(&self, request: Request<Bytes>) -> Result<Response<Body>, Error> {
        self.accepted(&request).await.map(|(response, _)| response)
    }

    /// A successful answer, and the deadline for its body.
    async fn accepted(&self, request: &Request<Bytes>) -> Result<(Response<Body>, Instant), Error> {
        let (response, deadline) = self.send(request).await?;
        let status = response.status();
        if status.is_success() {
            return Ok((response, deadline));
        }
        let body = self.within(deadline, response.into_body().collect_bytes()).await?;
        Err(Error::refused(status.as_u16(), &body))
    }

    async fn send(&self, request: &Request<Bytes>) -> Result<(Response<Body>, Instant), Error> {
        if let Some(wait) = self.rate.as_ref().map(|rate| rate.lock().take(Instant::now().into_std())) {
            sleep(wait).await;
        }
        let (is_read, deadline) = (request.method() == Method::GET, Instant::now() + DEADLINE);
        let mut renewed = false;
        loop {
            let session = self.within(deadline, self.connection.session().map(Ok)).await?;
            if !is_read && self.fence.as_ref().is_some_and(|fence| !fence.may_write()) {
                return Err(Error::NotLeader);
            }
            let response = self.within(deadline, session.kube.send(request.clone().map(Body::from))).await;
            let status = response.as_ref().map(Response::status);
            let code = status.as_ref().map_or("<error>", StatusCode::as_str);
            REQUESTS.with_label_values(&[code, request.method().as_str(), &self.connection.host]).inc();
            let response = response?;
            // The hub has done nothing with a request that it could not authenticate, so a write may go again.
            if response.status() == StatusCode::UNAUTHORIZED && !renewed {
                renewed = self.within(deadline, self.connection.renew(&session).map(Ok)).await?;
                if renewed {
                    continue;
                }
            }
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
            Error::Unreachable { host: self.connection.host.clone(), cause }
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
