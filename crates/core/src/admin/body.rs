//! Reads a request's body only when a route asks for it, and so only after the caller was checked.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use axum::{
    body::{Body, HttpBody},
    extract::{Request, State},
    middleware::Next,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use http::{HeaderValue, header};

use super::ApiError;
use crate::server::{Bodies, BodyError, BodyLimits};

pub(super) const LIMITS: BodyLimits = BodyLimits {
    max_bytes: 1 << 20,
    total_bytes: 8 << 20,
    free_bytes: 4 << 10,
    timeout: Duration::from_secs(10),
};

pub(super) async fn limit(State(bodies): State<Bodies>, request: Request, next: Next) -> Response {
    let refuse = |error: BodyError| ApiError::new(error.status(), error.to_string());
    if let Err(error) = bodies.check_size(request.body().size_hint().lower()) {
        return closing(refuse(error).into_response());
    }
    // The route would turn any failure of its body into a 400.
    let (outcome, has_body) = (Arc::new(OnceLock::new()), !request.body().is_end_stream());
    let noted = Arc::clone(&outcome);
    let on_demand = |body: Body| async move {
        let read = bodies.read(body).await.map(Bytes::from_owner).map_err(refuse);
        noted.get_or_init(|| read.as_ref().map(drop).map_err(ApiError::clone));
        read.map_err(|_| "the body was refused")
    };
    let response =
        next.run(request.map(|body| Body::from_stream(futures::stream::once(on_demand(body))))).await;
    match outcome.get() {
        Some(Err(refusal)) => closing(refusal.clone().into_response()),
        None if has_body => closing(response),
        Some(Ok(())) | None => response,
    }
}

/// hyper may close a connection whose body is unread. A client that is not told loses its next request on it.
fn closing(mut response: Response) -> Response {
    response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    response
}
