//! The routes under `/v1/`. `openapi.yaml` describes them.

mod claims;
mod queue;
mod requests;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response, Result, Sse, sse::KeepAlive},
    routing::{MethodRouter, get, post},
};
use futures::StreamExt;
use hubside_core::{admin::ApiError, leader::Leadership, shutdown::CancellationToken};
use serde_json::json;
use tokio::sync::Mutex;

use crate::wake::{
    state::{LeaderQueue, Watcher},
    stream::{KEEP_ALIVE_INTERVAL, MAX_READERS},
};

struct Api {
    watcher: Arc<Watcher>,
    leadership: Leadership,
    stopping: CancellationToken,
    /// The prefix of each claim's id. A process leads at most once, so no other leader has the same.
    term: String,
    waiters: claims::Waiters,
    /// Held while `GET /v1/queue` builds its reply, so that many callers take turns.
    listing: Mutex<()>,
}

type Shared = State<Arc<Api>>;

pub(crate) fn router(watcher: Arc<Watcher>, leadership: Leadership, stopping: CancellationToken) -> Router {
    let term = format!("{}-", uuid::Uuid::new_v4().simple());
    let (waiters, listing) = Default::default();
    let routes = table().into_iter().fold(Router::new(), |all, (path, methods)| all.route(path, methods));
    routes.with_state(Arc::new(Api { watcher, leadership, stopping, term, waiters, listing }))
}

/// Every route. A `Router` cannot list its own, and the tests hold this list against the documents.
fn table() -> Vec<(&'static str, MethodRouter<Arc<Api>>)> {
    vec![
        ("/v1/changes", get(changes)),
        ("/v1/claims", post(claims::claim)),
        ("/v1/claims/answers", post(claims::answers)),
        ("/v1/claims/{id}/done", post(claims::done)),
        ("/v1/claims/{id}/retry", post(claims::retry)),
        ("/v1/claims/{id}/extend", post(claims::extend)),
        ("/v1/queue", get(queue::show).post(queue::add)),
    ]
}

/// The refusal of a replica that does not lead.
struct Standby {
    leader: Option<String>,
}

impl IntoResponse for Standby {
    fn into_response(self) -> Response {
        let body = match self.leader {
            Some(leader) => {
                json!({"message": format!("this replica stands by; {leader} leads"), "leader": leader})
            }
            None => json!({"message": "this replica does not lead, and knows of no other that does"}),
        };
        // On a new connection, a Service may pick the leader.
        let headers = [(header::RETRY_AFTER, "1"), (header::CONNECTION, "close")];
        (StatusCode::SERVICE_UNAVAILABLE, headers, Json(body)).into_response()
    }
}

impl Api {
    /// Runs `work` on the queue. The Lease is checked each time, so a leader that was paused past it refuses.
    fn as_leader<T>(&self, work: impl FnOnce(LeaderQueue) -> T) -> Result<T, Standby> {
        let leads = self.leadership.is_leader();
        let outcome = (leads && !self.stopping.is_cancelled()).then(|| self.watcher.with_queue(work));
        outcome.flatten().ok_or_else(|| Standby { leader: self.leadership.holder().filter(|_| !leads) })
    }
}

async fn changes(State(api): Shared) -> Result<Response, ApiError> {
    if api.stopping.is_cancelled() {
        return Err(ApiError::unavailable("shutting down"));
    }
    let events = api.watcher.changes.subscribe().ok_or_else(|| {
        ApiError::new(StatusCode::TOO_MANY_REQUESTS, format!("{MAX_READERS} streams are open already"))
    })?;
    let events = Sse::new(events.take_until(api.stopping.clone().cancelled_owned()))
        .keep_alive(KeepAlive::new().interval(KEEP_ALIVE_INTERVAL).text("keep-alive"));
    Ok(([(header::CONNECTION, "close")], events).into_response())
}
