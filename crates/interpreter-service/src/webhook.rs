//! The HTTPS port: from a request's bytes to its reply.

pub(crate) mod dispatch;
pub(crate) mod protocol;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use http_body_util::Full;
use hubside_core::server::{Bodies, BodyError, BodyLimits, BudgetedBytes};
use hyper::body::Incoming;

use self::protocol::{ParsedRequest, Reply};
use crate::{
    answers::Answers,
    api::request::ROUTE,
    cli::HttpLimits,
    metrics::{GaugeGuard, METRICS, Series},
};

/// How many bodies of the largest size may be in memory at once.
const LARGEST_AT_ONCE: usize = 4;

pub(crate) struct Webhook {
    answers: Arc<Answers>,
    bodies: Bodies,
}

impl Webhook {
    pub(crate) fn new(answers: Arc<Answers>, limits: HttpLimits) -> Arc<Self> {
        let max_bytes = limits.max_body_bytes as usize;
        let total_bytes = max_bytes * LARGEST_AT_ONCE;
        let bodies =
            Bodies::new(BodyLimits { max_bytes, total_bytes, free_bytes: 0, timeout: limits.read_timeout });
        Arc::new(Self { answers, bodies })
    }

    pub(crate) async fn respond(self: Arc<Self>, request: Request<Incoming>) -> Response<Full<Bytes>> {
        let (start, _in_flight) = (Instant::now(), GaugeGuard::new(&METRICS.in_flight));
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
        response
    }

    /// The error is a refusal, which is too small to charge for.
    async fn reply(&self, request: Request<Incoming>) -> Result<(StatusCode, BudgetedBytes), Reply> {
        let body = self.receive(request).await?;
        let Reply { status, json } = self.interpret(body.as_ref()).await;
        Ok((status, self.bodies.exchange(body, json).map_err(|error| refusal(&error))?))
    }

    async fn receive(&self, request: Request<Incoming>) -> Result<BudgetedBytes, Reply> {
        let (head, body) = request.into_parts();
        let status = match (head.uri.path(), head.method) {
            (ROUTE, Method::POST) => return self.bodies.read(body).await.map_err(|error| refusal(&error)),
            (ROUTE, _) => StatusCode::METHOD_NOT_ALLOWED,
            _ => StatusCode::NOT_FOUND,
        };
        self.bodies.discard(body);
        Err(Reply::refusal(status, &format!("only POST {ROUTE} is served here")))
    }

    async fn interpret(&self, body: &[u8]) -> Reply {
        match ParsedRequest::read(body) {
            Ok(parsed) => Reply::to(
                &parsed.uid,
                dispatch::answer(&self.answers, &parsed.request(self.answers.fixes())).await,
            ),
            Err(refusal) => {
                Series::MALFORMED.record(false, Duration::ZERO);
                refusal
            }
        }
    }
}

fn refusal(error: &BodyError) -> Reply {
    let flag = match error {
        BodyError::TooLarge(_) => " (--max-body-bytes)",
        BodyError::Slow(_) => " (--read-timeout)",
        BodyError::Busy | BodyError::Broken(_) => "",
    };
    Reply::refusal(error.status(), &format!("{error}{flag}"))
}
