//! `/v1/claims`: consumers take placements from the queue, and answer.

use std::{iter, pin::pin, time::Instant};

use axum::{
    Json,
    extract::{Path, State, rejection::PathRejection},
    http::StatusCode,
    response::Result,
};
use hubside_core::admin::ApiError;
use serde::Serialize;
use tokio::{
    sync::{Mutex, Semaphore},
    time::{sleep_until, timeout_at},
};

use super::{
    Api, Shared, Standby,
    requests::{self, Body},
};
use crate::{
    api::names::Name,
    metrics::METRICS,
    wake::{
        queue::{self, Causes, EntryId, Gone, Trigger},
        state::{LeaderQueue, QueueStatus},
    },
};

const MAX_WAITING_REQUESTS: usize = 256;

/// The requests that wait for a claim.
pub(super) struct Waiters {
    permits: Semaphore,
    /// Only its holder follows the queue, so a change wakes one request however many wait.
    first_in_line: Mutex<()>,
}

impl Default for Waiters {
    fn default() -> Self {
        Self { permits: Semaphore::new(MAX_WAITING_REQUESTS), first_in_line: Mutex::default() }
    }
}

type IdPath = Result<Path<String>, PathRejection>;

#[derive(Serialize)]
struct Claim {
    id: String,
    placement: Name,
    attempt: u32,
    #[serde(flatten)]
    causes: Causes,
}

#[derive(Serialize)]
pub(super) struct Claims {
    claims: Vec<Claim>,
    #[serde(flatten)]
    status: QueueStatus,
}

#[derive(Serialize)]
pub(super) struct Answered {
    /// The ids for which a single answer would get 410.
    gone: Vec<String>,
    #[serde(flatten)]
    status: QueueStatus,
}

pub(super) async fn claim(State(api): Shared, Body(request): Body<requests::Claim>) -> Result<Json<Claims>> {
    let deadline = Instant::now() + request.wait.0;
    let mut claims = api.take(&request)?;
    if claims.is_empty() && !request.wait.0.is_zero() {
        let _permit = api.waiters.permits.try_acquire().map_err(|_| {
            let message = format!("{MAX_WAITING_REQUESTS} requests are waiting already");
            ApiError::new(StatusCode::TOO_MANY_REQUESTS, message)
        })?;
        claims = timeout_at(deadline.into(), api.take_when_due(&request)).await.unwrap_or(Ok(Vec::new()))?;
    }
    Ok(Json(Claims { claims, status: api.watcher.status() }))
}

pub(super) async fn answers(
    State(api): Shared,
    Body(request): Body<requests::Answers>,
) -> Result<Json<Answered>> {
    let gone = api.as_leader(|LeaderQueue { queue, now, .. }| {
        let (mut gone, mut gone_retries) = (request.done.0, request.retry.0);
        gone.retain(|id| api.entry_id(id).and_then(|id| queue.done(id, None, now)).is_err());
        gone_retries.retain(|id| {
            let retried = api.entry_id(id).and_then(|id| queue.retry(id, now));
            retried.inspect(|()| METRICS.retries.inc()).is_err()
        });
        [gone, gone_retries].concat()
    })?;
    api.watcher.queue_changed.notify_waiters();
    Ok(Json(Answered { gone, status: api.watcher.status() }))
}

pub(super) async fn done(
    State(api): Shared,
    path: IdPath,
    Body(request): Body<requests::Done>,
) -> Result<StatusCode> {
    api.answer(path, |leader, id| {
        let again = request.again.then(|| leader.cause(Trigger::Again));
        leader.queue.done(id, again.as_ref(), leader.now)
    })
}

pub(super) async fn retry(State(api): Shared, path: IdPath, _: Body<requests::Retry>) -> Result<StatusCode> {
    api.answer(path, |leader, id| leader.queue.retry(id, leader.now)).inspect(|_| METRICS.retries.inc())
}

pub(super) async fn extend(
    State(api): Shared,
    path: IdPath,
    Body(request): Body<requests::Extend>,
) -> Result<StatusCode> {
    api.answer(path, |leader, id| leader.queue.extend(id, request.ttl.0, leader.now))
}

impl Api {
    /// Claims what is due now.
    fn take(&self, request: &requests::Claim) -> Result<Vec<Claim>, Standby> {
        let claims: Vec<_> = self.as_leader(|LeaderQueue { queue, now, .. }| {
            let due = iter::from_fn(|| queue.claim(request.ttl.0, now)).take(request.max.0);
            let named = |queue::Claim { id, placement, attempt, causes }| Claim {
                id: format!("{}{id}", self.term),
                placement,
                attempt,
                causes,
            };
            due.map(named).collect()
        })?;
        if !claims.is_empty() {
            METRICS.claims.inc_by(claims.len() as u64);
            // The first in line must now also wake when these expire.
            self.watcher.queue_changed.notify_waiters();
        }
        Ok(claims)
    }

    /// Waits in line, and then until a placement is due. Dropping the future loses no claim.
    async fn take_when_due(&self, request: &requests::Claim) -> Result<Vec<Claim>, Standby> {
        let _first = self.waiters.first_in_line.lock().await;
        loop {
            // Subscribe before reading the queue, so that a change in between is not missed.
            let changed = pin!(self.watcher.queue_changed.notified());
            let claims = self.take(request)?;
            if !claims.is_empty() {
                return Ok(claims);
            }
            let timer = self.as_leader(|leader| leader.queue.next_timer())?;
            tokio::select! {
                () = changed => {}
                () = sleep_until(timer.unwrap_or_else(Instant::now).into()), if timer.is_some() => {}
                () = self.stopping.cancelled() => {}
            }
        }
    }

    /// The queue's id of a claim, unless another leader handed it out.
    fn entry_id(&self, claim_id: &str) -> Result<EntryId, Gone> {
        claim_id.strip_prefix(&self.term).and_then(|id| id.parse().ok()).ok_or(Gone)
    }

    fn answer(
        &self,
        path: IdPath,
        work: impl FnOnce(LeaderQueue, EntryId) -> Result<(), Gone>,
    ) -> Result<StatusCode> {
        let id = path.map_or(Err(Gone), |path| self.entry_id(&path));
        self.as_leader(|leader| work(leader, id?))?.map_err(|Gone| {
            ApiError::new(StatusCode::GONE, "this claim has expired, was answered, or is another leader's")
        })?;
        self.watcher.queue_changed.notify_waiters();
        Ok(StatusCode::NO_CONTENT)
    }
}
