//! The one layer on kube's client: the rate limit, the leader's fence, the deadline and the count.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::BodyExt;
use kube::client::Body;
use parking_lot::Mutex;
use prometheus::IntCounterVec;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::{Error, History, connection::Connection};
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
    pub(super) connection: Arc<Connection>,
    pub(super) history: Arc<History>,
    rate: Option<Mutex<TokenBucket>>,
    fence: Option<Leadership>,
}

impl Transport {
    pub(super) fn new(connection: Arc<Connection>) -> Self {
        REQUESTS.with_label_values(&["200", "GET", &connection.host]);
        Self { connection, history: Arc::default(), rate: None, fence: None }
    }

    pub(super) fn fenced(&self, leadership: Leadership, rate: Option<TokenBucket>) -> Self {
        let (connection, history) = (Arc::clone(&self.connection), Arc::clone(&self.history));
        Self { connection, history, rate: rate.map(Mutex::new), fence: Some(leadership) }
    }

    /// A successful answer. Unless it is a watch, its body has arrived whole.
    pub(super) async fn send(&self, request: Request<Body>) -> Result<Response<Body>, Error> {
        let is_watch = request.extensions().get::<&str>().is_some_and(is_watch);
        Box::pin(self.accepted(request, is_watch)).await
    }

    /// Hands `each` the body of a successful answer, piece by piece.
    pub(super) async fn stream(
        &self,
        request: Request<Body>,
        mut each: impl FnMut(&[u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut body = Box::pin(self.accepted(request, true)).await?.into_body();
        while let Some(frame) =
            self.within(Instant::now() + DEADLINE, async { body.frame().await.transpose() }).await?
        {
            frame.data_ref().map_or(Ok(()), |bytes| each(bytes))?;
            // A long list must not keep the probes and the election waiting.
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    async fn accepted(&self, request: Request<Body>, is_streamed: bool) -> Result<Response<Body>, Error> {
        let (head, body) = request.into_parts();
        let request = Request::from_parts(head, body.collect_bytes().await?);
        if let Some(wait) = self.rate.as_ref().map(|rate| rate.lock().take(Instant::now().into_std())) {
            sleep(wait).await;
        }
        let (deadline, mut may_reload) = (Instant::now() + DEADLINE, true);
        loop {
            let sent = Instant::now();
            let (head, body) = self.attempt(&request, deadline).await?.into_parts();
            if head.status.is_success() && is_streamed {
                return Ok(Response::from_parts(head, body));
            }
            let body = self.within(deadline, body.collect_bytes()).await?;
            if head.status.is_success() {
                return Ok(Response::from_parts(head, body.into()));
            }
            // The hub has done nothing with a request that it could not authenticate, so a write may go again.
            if head.status == StatusCode::UNAUTHORIZED
                && std::mem::take(&mut may_reload)
                && timeout_at(deadline, self.connection.reload(sent)).await == Ok(true)
            {
                continue;
            }
            if let Some(again_at) = retry_after(&head).map(|pause| Instant::now() + pause) {
                sleep_until(again_at.min(deadline)).await;
                // A controller's write waits too, but is then decided anew by its caller.
                let is_harmless = request.method() == Method::GET
                    || (self.fence.is_none() && head.status == StatusCode::TOO_MANY_REQUESTS);
                if is_harmless && again_at < deadline {
                    continue;
                }
            }
            return Err(Error::refused(head.status.as_u16(), &body));
        }
    }

    async fn attempt(&self, request: &Request<Bytes>, deadline: Instant) -> Result<Response<Body>, Error> {
        match self.fence.as_ref().filter(|_| request.method() != Method::GET) {
            Some(fence) if !fence.may_write() => return Err(Error::NotLeader),
            Some(_) if !self.history.is_known() => return Err(Error::Restored),
            _ => {}
        }
        let response = self.within(deadline, self.connection.send(request.clone().map(Body::from))).await;
        let status = response.as_ref().map(Response::status);
        let code = status.as_ref().map_or("<error>", StatusCode::as_str);
        REQUESTS.with_label_values(&[code, request.method().as_str(), &self.connection.host]).inc();
        response
    }

    async fn within<T>(
        &self,
        deadline: Instant,
        step: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, Error> {
        timeout_at(deadline, step).await.map_err(|_| Error::TimedOut(DEADLINE))?.map_err(|error| {
            Error::Unreachable(format!(
                "at {}: {}",
                self.connection.host,
                anyhow::Error::from(error).root_cause()
            ))
        })
    }
}

/// kube's `Api` marks each request with its verb.
fn is_watch(verb: &&str) -> bool {
    verb.starts_with("watch")
}

fn retry_after(head: &http::response::Parts) -> Option<Duration> {
    if head.status != StatusCode::TOO_MANY_REQUESTS && !head.status.is_server_error() {
        return None;
    }
    let seconds: u32 = head.headers.get(header::RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds.max(1).into()))
}
