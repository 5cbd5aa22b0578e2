//! Reads a request's body only when a route asks for it, and so only after the caller was checked.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use axum::{
    body::{Body, HttpBody},
    extract::{Request, State},
    middleware::Next,
    response::Response,
};
use bytes::Bytes;

use super::ApiError;
use crate::server::{Bodies, BodyError, BodyLimits};

pub(super) const LIMITS: BodyLimits = BodyLimits {
    max_bytes: 1 << 20,
    total_bytes: 8 << 20,
    free_bytes: 4 << 10,
    timeout: Duration::from_secs(10),
};

pub(super) async fn limit(
    State(bodies): State<Bodies>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let refuse = |error: BodyError| ApiError::new(error.status(), error.to_string());
    bodies.check_size(request.body().size_hint().lower()).map_err(refuse)?;
    // The route would turn any failure of its body into a 400.
    let refusal = Arc::new(OnceLock::new());
    let noted = Arc::clone(&refusal);
    let on_demand = |body: Body| async move {
        bodies.read(body).await.map(Bytes::from_owner).map_err(|error| {
            noted.get_or_init(|| refuse(error));
            "the body was refused"
        })
    };
    let response =
        next.run(request.map(|body| Body::from_stream(futures::stream::once(on_demand(body))))).await;
    refusal.get().cloned().map_or(Ok(response), Err)
}
