//! The queries, as JSON under `/v1/`.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::routing::get;
use axum::{Json, Router};
use hubside_core::admin::ApiError;
use hubside_core::object::Key;
use k8s_openapi::jiff::Timestamp;
use smol_str::SmolStr;

use crate::install::installer::Tracker;
use crate::query::{Progress, Query, Unknown};

type Shared = State<Arc<Tracker>>;
type Names<T> = Result<Path<T>, PathRejection>;

pub(crate) fn router(tracker: Arc<Tracker>) -> Router {
    let addons = async |tracker: Shared| answer(&tracker, Ok(Path(())), |query, ()| Ok(query.addons()));
    let addon =
        async |tracker: Shared, name: Names<SmolStr>| answer(&tracker, name, |q, name| q.addon(&name));
    let cluster =
        async |tracker: Shared, name: Names<SmolStr>| answer(&tracker, name, |q, name| q.cluster(&name));
    let explain = async |tracker: Shared, names: Names<(SmolStr, SmolStr)>| {
        answer(&tracker, names, |query, (addon, cluster)| query.explain(&addon, &cluster))
    };
    let placement = async |tracker: Shared, names: Names<(SmolStr, SmolStr)>| {
        answer(&tracker, names, |query, (namespace, name)| query.placement(&Key { namespace, name }))
    };
    Router::new()
        .route("/v1/addons", get(addons))
        .route("/v1/addons/{addon}", get(addon))
        .route("/v1/addons/{addon}/clusters/{cluster}", get(explain))
        .route("/v1/clusters/{cluster}", get(cluster))
        .route("/v1/placements/{namespace}/{name}", get(placement))
        .with_state(tracker)
}

fn answer<N, T>(
    tracker: &Tracker,
    names: Names<N>,
    ask: impl FnOnce(&Query, N) -> Result<T, Unknown>,
) -> Result<Json<T>, ApiError> {
    let Path(names) = names.map_err(|rejection| ApiError::bad_request(rejection.body_text()))?;
    let answer = tracker.with(|fleet, ledger| {
        let progress =
            tracker.is_working().then(|| Progress { ledger, now: (Instant::now(), Timestamp::now()) });
        ask(&Query { fleet, progress }, names)
    });
    answer.map(Json).map_err(|unknown| ApiError::not_found(unknown.to_string()))
}
