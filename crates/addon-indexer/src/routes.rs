//! The queries, as JSON under `/v1/`.

use std::{sync::Arc, time::Instant};

use axum::{
    Json, Router,
    extract::{Path, State, rejection::PathRejection},
    routing::get,
};
use hubside_core::{admin::ApiError, object::Key};
use k8s_openapi::jiff::Timestamp;
use smol_str::SmolStr;

use crate::{
    install::installer::Installer,
    query::{LeaderState, Query, Unknown},
};

type Shared = State<Arc<Installer>>;
type Names<T> = Result<Path<T>, PathRejection>;

pub(crate) fn router(installer: Arc<Installer>) -> Router {
    let addons = async |installer: Shared| answer(&installer, Ok(Path(())), |query, ()| Ok(query.addons()));
    let addon =
        async |installer: Shared, name: Names<SmolStr>| answer(&installer, name, |q, name| q.addon(&name));
    let cluster =
        async |installer: Shared, name: Names<SmolStr>| answer(&installer, name, |q, name| q.cluster(&name));
    let explain = async |installer: Shared, names: Names<(SmolStr, SmolStr)>| {
        answer(&installer, names, |query, (addon, cluster)| query.explain(&addon, &cluster))
    };
    let placement = async |installer: Shared, names: Names<(SmolStr, SmolStr)>| {
        answer(&installer, names, |query, (namespace, name)| query.placement(&Key { namespace, name }))
    };
    Router::new()
        .route("/v1/addons", get(addons))
        .route("/v1/addons/{addon}", get(addon))
        .route("/v1/addons/{addon}/clusters/{cluster}", get(explain))
        .route("/v1/clusters/{cluster}", get(cluster))
        .route("/v1/placements/{namespace}/{name}", get(placement))
        .with_state(installer)
}

fn answer<N, T>(
    installer: &Installer,
    names: Names<N>,
    ask: impl FnOnce(&Query, N) -> Result<T, Unknown>,
) -> Result<Json<T>, ApiError> {
    let Path(names) = names.map_err(|rejection| ApiError::bad_request(rejection.body_text()))?;
    let answer = installer.with(|fleet, pending| {
        let leader =
            installer.is_working().then(|| LeaderState { pending, now: (Instant::now(), Timestamp::now()) });
        ask(&Query { fleet, leader }, names)
    });
    answer.map(Json).map_err(|unknown| ApiError::not_found(unknown.to_string()))
}
