//! The HTTPS port: from a request's bytes to its reply.

mod body;
pub(crate) mod certificate;
mod connections;
pub(crate) mod dispatch;
pub(crate) mod protocol;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, StatusCode, Version, header};
use http_body_util::Full;
use hubside_core::shutdown::CancellationToken;
use hyper::body::{Body, Incoming};

use self::{
    body::{Bodies, BudgetedBytes},
    protocol::{ParsedRequest, Reply},
};
use crate::{
    api::{fix::Fixes, request::ROUTE},
    cli::HttpLimits,
    lua::Scripts,
    metrics::{GaugeGuard, METRICS, Series},
};

/// A connection keeps the buffers that a body of over this size made grow, also while it is idle.
const LARGE_BODY_BYTES: u64 = 16 << 10;
/// With more connections open than this, one that carried a large body is closed after its reply.
const MANY_CONNECTIONS: i64 = 256;

pub(crate) struct Webhook {
    scripts: Arc<Scripts>,
    fixes: Fixes,
    limits: HttpLimits,
    bodies: Bodies,
    stopping: CancellationToken,
}

impl Webhook {
    pub(crate) fn new(
        scripts: Arc<Scripts>,
        fixes: Fixes,
        limits: HttpLimits,
        stopping: CancellationToken,
    ) -> Arc<Self> {
        Arc::new(Self { scripts, fixes, limits, bodies: Bodies::new(&limits), stopping })
    }

    async fn respond(&self, request: Request<Incoming>) -> Response<Full<Bytes>> {
        let (start, _in_flight) = (Instant::now(), GaugeGuard::new(&METRICS.in_flight));
        let version = request.version();
        let is_large = request.body().size_hint().upper().is_none_or(|bytes| bytes > LARGE_BODY_BYTES);
        let (status, json) = match self.reply(request).await {
            Ok((status, json)) => (status, Bytes::from_owner(json)),
            Err(Reply { status, json }) => (status, json.into()),
        };
        METRICS.record_reply(status, start.elapsed());

        let mut response = Response::new(Full::new(json));
        *response.status_mut() = status;
        let mut set = |name, value| response.headers_mut().insert(name, HeaderValue::from_static(value));
        set(header::CONTENT_TYPE, "application/json");
        if status == StatusCode::SERVICE_UNAVAILABLE {
            set(header::RETRY_AFTER, "1");
        } else if status == StatusCode::METHOD_NOT_ALLOWED {
            set(header::ALLOW, "POST");
        }
        let must_close =
            self.stopping.is_cancelled() || (is_large && METRICS.connections.get() > MANY_CONNECTIONS);
        // Closing an idle HTTP/1.1 connection races with the client's next request, which Go does
        // not send again. Saying so in a reply does not.
        if version < Version::HTTP_2 && must_close {
            set(header::CONNECTION, "close");
        }
        response
    }

    /// The error is a refusal, which is too small to charge for.
    async fn reply(&self, request: Request<Incoming>) -> Result<(StatusCode, BudgetedBytes), Reply> {
        let body = self.receive(request).await?;
        let Reply { status, json } = self.interpret(body.as_ref()).await;
        Ok((status, self.bodies.exchange(body, json)?))
    }

    async fn receive(&self, request: Request<Incoming>) -> Result<BudgetedBytes, Reply> {
        let (head, body) = request.into_parts();
        let status = match (head.uri.path(), head.method) {
            (ROUTE, Method::POST) => return self.bodies.read(body).await,
            (ROUTE, _) => StatusCode::METHOD_NOT_ALLOWED,
            _ => StatusCode::NOT_FOUND,
        };
        self.bodies.discard(body);
        Err(Reply::refusal(status, &format!("only POST {ROUTE} is served here")))
    }

    async fn interpret(&self, body: &[u8]) -> Reply {
        match ParsedRequest::read(body) {
            Ok(parsed) => {
                Reply::to(&parsed.uid, dispatch::answer(&self.scripts, &parsed.request(self.fixes)).await)
            }
            Err(refusal) => {
                Series::MALFORMED.record(false, Duration::ZERO);
                refusal
            }
        }
    }
}
