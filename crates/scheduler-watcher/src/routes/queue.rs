//! `/v1/queue`: shows the queue, and adds to it.

use std::time::Instant;

use axum::{
    Json,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response, Result},
};
use hubside_core::admin::ApiError;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use super::{
    Shared,
    requests::{self, Body},
};
use crate::{
    api::names::Name,
    wake::{
        queue::{self, EntryId, Trigger},
        state::LeaderQueue,
    },
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    #[serde(skip)]
    id: EntryId,
    #[serde(skip)]
    state: queue::Standing,
    placement: Name,
    attempt: u32,
    age_seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    remaining_seconds: Option<f64>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Listing {
    waiting: Vec<Entry>,
    claimed: Vec<Entry>,
    backing_off: Vec<Entry>,
    held: Vec<Entry>,
}

/// The main thread also renews the Lease. So callers take turns, and it only copies the entries: another
/// thread sorts and prints them.
pub(super) async fn show(State(api): Shared) -> Result<Response> {
    let _turn = api.listing.lock().await;
    let entries = api.as_leader(|LeaderQueue { queue, now, .. }| {
        let seconds = |from: Instant, to: Instant| ((to - from).as_secs_f64() * 1000.0).round() / 1000.0;
        let entries = queue.entries().map(|(placement, entry)| Entry {
            id: entry.id,
            state: entry.state,
            placement: placement.clone(),
            attempt: entry.failures.saturating_add(1),
            age_seconds: seconds(entry.since, now),
            remaining_seconds: entry.until.map(|until| seconds(now, until)),
        });
        entries.collect()
    })?;
    let printed = spawn_blocking(|| Json(listing(entries)).into_response()).await;
    Ok(printed.map_err(|error| ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?)
}

fn listing(mut entries: Vec<Entry>) -> Listing {
    entries.sort_unstable_by_key(|entry| entry.id);
    let mut listing = Listing::default();
    for entry in entries {
        match entry.state {
            queue::Standing::Waiting => listing.waiting.push(entry),
            queue::Standing::Claimed => listing.claimed.push(entry),
            queue::Standing::BackingOff => listing.backing_off.push(entry),
            queue::Standing::Held => listing.held.push(entry),
        }
    }
    listing
}

pub(super) async fn add(State(api): Shared, Body(request): Body<requests::Add>) -> Result<Json<Value>> {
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
    api.watcher.queue_changed.notify_waiters();
    Ok(Json(json!({"added": added, "unknown": unknown})))
}
