//! The routes under `/v1/`. `openapi.yaml` describes them.

mod requests;
#[cfg(test)]
mod tests;

use std::{convert::Infallible, pin::pin, sync::Arc, time::Instant};

use axum::{
    Json, Router,
    extract::{Path, State, rejection::PathRejection},
    http::{StatusCode, header},
    response::{IntoResponse, Response, Result},
    routing::{MethodRouter, get, post},
};
use futures::{StreamExt, stream};
use hubside_core::{admin::ApiError, leader::Leadership, shutdown::CancellationToken};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::{sync::Semaphore, time::sleep_until};

use self::requests::Body;
use crate::{
    api::names::Name,
    metrics::METRICS,
    wake::{
        queue::{self, Causes, EntryId, Gone, Trigger},
        state::{Fleet, LeaderQueue},
        stream::MAX_READERS,
    },
};

const MAX_WAITING_REQUESTS: usize = 256;

struct Api {
    fleet: Arc<Fleet>,
    leadership: Leadership,
    stopping: CancellationToken,
    /// The prefix of each claim's id. A process leads at most once, so no other leader has the same.
    term: String,
    waiting_requests: Semaphore,
}

type Shared = State<Arc<Api>>;
type IdPath = Result<Path<String>, PathRejection>;

pub(crate) fn router(fleet: Arc<Fleet>, leadership: Leadership, stopping: CancellationToken) -> Router {
    let term = format!("{}-", uuid::Uuid::new_v4().simple());
    let api =
        Api { fleet, leadership, stopping, term, waiting_requests: Semaphore::new(MAX_WAITING_REQUESTS) };
    let routes = table().into_iter().fold(Router::new(), |all, (path, methods)| all.route(path, methods));
    routes.with_state(Arc::new(api))
}

/// Every route. A `Router` cannot list its own, and the tests hold this list against the documents.
fn table() -> Vec<(&'static str, MethodRouter<Arc<Api>>)> {
    vec![
        ("/v1/changes", get(changes)),
        ("/v1/claims", post(claim)),
        ("/v1/claims/{id}/done", post(done)),
        ("/v1/claims/{id}/retry", post(retry)),
        ("/v1/claims/{id}/extend", post(extend)),
        ("/v1/queue", get(show_queue).post(add_to_queue)),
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
        let outcome = (leads && !self.stopping.is_cancelled()).then(|| self.fleet.with_queue(work));
        outcome.flatten().ok_or_else(|| Standby { leader: self.leadership.holder().filter(|_| !leads) })
    }

    fn answer(
        &self,
        path: IdPath,
        work: impl FnOnce(LeaderQueue, EntryId) -> Result<(), Gone>,
    ) -> Result<StatusCode> {
        let id = path.ok().and_then(|path| path.strip_prefix(&self.term)?.parse().ok());
        self.as_leader(|leader| work(leader, id.ok_or(Gone)?))?.map_err(|Gone| {
            ApiError::new(StatusCode::GONE, "this claim has expired, was answered, or is another leader's")
        })?;
        self.fleet.queue_changed.notify_waiters();
        Ok(StatusCode::NO_CONTENT)
    }
}

async fn changes(State(api): Shared) -> Result<Response, ApiError> {
    if api.stopping.is_cancelled() {
        return Err(ApiError::unavailable("shutting down"));
    }
    let reader = api.fleet.readers.subscribe().ok_or_else(|| {
        ApiError::new(StatusCode::TOO_MANY_REQUESTS, format!("{MAX_READERS} streams are open already"))
    })?;
    let events = stream::unfold(reader, async |reader| Some((reader.next().await?, reader)));
    let events = events.take_until(api.stopping.clone().cancelled_owned()).map(Ok::<_, Infallible>);
    let headers = [
        (header::CONTENT_TYPE, "text/event-stream"),
        (header::CACHE_CONTROL, "no-cache"),
        (header::CONNECTION, "close"),
    ];
    Ok((headers, axum::body::Body::from_stream(events)).into_response())
}

#[derive(Serialize)]
struct Claim {
    id: String,
    placement: Name,
    attempt: u32,
    #[serde(flatten)]
    causes: Causes,
}

#[derive(Serialize)]
struct Claims {
    claims: Vec<Claim>,
}

async fn claim(State(api): Shared, Body(request): Body<requests::Claim>) -> Result<Json<Claims>> {
    let deadline = Instant::now() + request.wait.0;
    let mut permit = None;
    loop {
        // Subscribe before reading the queue, so that a change in between is not missed.
        let changed = pin!(api.fleet.queue_changed.notified());
        let (taken, next_timer) = api.as_leader(|LeaderQueue { queue, now, .. }| {
            let due = std::iter::from_fn(|| queue.claim(request.ttl.0, now));
            (due.take(request.max.0).collect::<Vec<_>>(), queue.next_timer())
        })?;
        if !taken.is_empty() {
            METRICS.claims.inc_by(taken.len() as u64);
            // Others who wait must now also wake when these expire.
            api.fleet.queue_changed.notify_waiters();
        }
        if !taken.is_empty() || Instant::now() >= deadline {
            let claims = taken.into_iter().map(|queue::Claim { id, placement, attempt, causes }| Claim {
                id: format!("{}{id}", api.term),
                placement,
                attempt,
                causes,
            });
            return Ok(Json(Claims { claims: claims.collect() }));
        }
        if permit.is_none() {
            let full = format!("{MAX_WAITING_REQUESTS} requests are waiting already");
            permit = Some(
                api.waiting_requests
                    .try_acquire()
                    .map_err(|_| ApiError::new(StatusCode::TOO_MANY_REQUESTS, full))?,
            );
        }
        tokio::select! {
            () = changed => {}
            () = sleep_until(next_timer.map_or(deadline, |at| at.min(deadline)).into()) => {}
            () = api.stopping.cancelled() => {}
        }
    }
}

async fn done(State(api): Shared, path: IdPath, Body(request): Body<requests::Done>) -> Result<StatusCode> {
    api.answer(path, |leader, id| {
        let again = request.again.then(|| leader.cause(Trigger::Again));
        leader.queue.done(id, again.as_ref(), leader.now)
    })
}

async fn retry(State(api): Shared, path: IdPath, _: Body<requests::Retry>) -> Result<StatusCode> {
    api.answer(path, |leader, id| leader.queue.retry(id, leader.now)).inspect(|_| METRICS.retries.inc())
}

async fn extend(
    State(api): Shared,
    path: IdPath,
    Body(request): Body<requests::Extend>,
) -> Result<StatusCode> {
    api.answer(path, |leader, id| leader.queue.extend(id, request.ttl.0, leader.now))
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    placement: &'a Name,
    attempt: u32,
    age_seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    remaining_seconds: Option<f64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Listing<'a> {
    waiting: Vec<Entry<'a>>,
    claimed: Vec<Entry<'a>>,
    backing_off: Vec<Entry<'a>>,
}

async fn show_queue(State(api): Shared) -> Result<Response, Standby> {
    api.as_leader(|LeaderQueue { queue, now, .. }| {
        let seconds = |from: Instant, to: Instant| ((to - from).as_secs_f64() * 1000.0).round() / 1000.0;
        let list = |state| {
            let entries = queue.entries(state).into_iter().map(|(placement, entry)| Entry {
                placement,
                attempt: entry.failures.saturating_add(1),
                age_seconds: seconds(entry.since, now),
                remaining_seconds: entry.until.map(|until| seconds(now, until)),
            });
            entries.collect()
        };
        let [waiting, claimed, backing_off] =
            [queue::State::Waiting, queue::State::Claimed, queue::State::BackingOff].map(list);
        Json(Listing { waiting, claimed, backing_off }).into_response()
    })
}

async fn add_to_queue(State(api): Shared, Body(request): Body<requests::Add>) -> Result<Json<Value>> {
    let (added, unknown) = api.as_leader(|mut leader| {
        let (mut added, mut unknown) = (Vec::new(), Vec::new());
        for name in request.placements.0 {
            if let Some(placement) = leader.placements.find(&name) {
                leader.wake(placement, Trigger::Requested);
                added.push(name);
            } else {
                unknown.push(name);
            }
        }
        (added, unknown)
    })?;
    api.fleet.queue_changed.notify_waiters();
    Ok(Json(json!({"added": added, "unknown": unknown})))
}
