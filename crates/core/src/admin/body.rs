//! Reads a request's body only when a route asks for it, and so only after the caller was checked.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use axum::{
    body::{Body, HttpBody},
    extract::Request,
    middleware::Next,
    response::Response,
};
use bytes::Bytes;
use http::StatusCode;
use http_body_util::BodyExt;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};

use super::ApiError;

const MAX_BYTES: usize = 1 << 20;
/// So much of each body is outside the budget, so that large ones cannot crowd out ordinary requests.
const FREE_BYTES: usize = 4 << 10;
const TIMEOUT: Duration = Duration::from_secs(10);

/// The bytes that all bodies together may hold.
static BUDGET: Semaphore = Semaphore::const_new(8 << 20);

/// A body that gives its part of the budget back when it is dropped.
#[derive(Default)]
struct Budgeted {
    bytes: Vec<u8>,
    permit: Option<SemaphorePermit<'static>>,
}

impl AsRef<[u8]> for Budgeted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

pub(super) async fn limit(request: Request, next: Next) -> Result<Response, ApiError> {
    if request.body().size_hint().lower() > MAX_BYTES as u64 {
        return Err(too_large());
    }
    // The route would turn any failure of its body into a 400.
    let refusal = Arc::new(OnceLock::new());
    let noted = Arc::clone(&refusal);
    let on_demand = |body| async move {
        let slow = |_| ApiError::new(StatusCode::REQUEST_TIMEOUT, format!("no body within {TIMEOUT:?}"));
        timeout(TIMEOUT, read(body)).await.map_err(slow).flatten().map_err(|error| {
            noted.get_or_init(|| error);
            "the body was refused"
        })
    };
    let response =
        next.run(request.map(|body| Body::from_stream(futures::stream::once(on_demand(body))))).await;
    refusal.get().cloned().map_or(Ok(response), Err)
}

async fn read(mut body: Body) -> Result<Bytes, ApiError> {
    let mut held = Budgeted::default();
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|error| ApiError::bad_request(format!("the body is broken: {error}")))?;
        let Some(piece) = frame.data_ref() else { continue };
        let length = held.bytes.len() + piece.len();
        let size = u32::try_from(piece.len()).ok().filter(|_| length <= MAX_BYTES).ok_or_else(too_large)?;
        if length > FREE_BYTES {
            let permit = BUDGET.try_acquire_many(size);
            held.keep(permit.map_err(|_| ApiError::unavailable("too many large bodies are being read"))?);
        }
        held.bytes.extend_from_slice(piece);
    }
    Ok(Bytes::from_owner(held))
}

impl Budgeted {
    fn keep(&mut self, permit: SemaphorePermit<'static>) {
        match &mut self.permit {
            Some(held) => held.merge(permit),
            None => self.permit = Some(permit),
        }
    }
}

fn too_large() -> ApiError {
    ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is over {MAX_BYTES} bytes"))
}
