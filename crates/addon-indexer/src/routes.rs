//! The queries, as JSON under `/v1/`.

use std::{sync::Arc, time::Instant};

use axum::{
    Extension, Json, Router,
    extract::{Path, Request, State, rejection::PathRejection},
    middleware::{self, Next},
    response::Response,
    routing::{MethodRouter, get},
};
use hubside_core::{admin::ApiError, object::Key};
use smol_str::SmolStr;
use tokio::sync::Mutex;

use crate::{
    grace::Now,
    install::installer::Installer,
    query::{LeaderState, Query, Unknown},
    rollout::{Tracker, report},
};

type Shared = State<Arc<Installer>>;
/// `None` without `--rollout`.
type Rollouts = Extension<Option<Arc<Tracker>>>;
type Names<T> = Result<Path<T>, PathRejection>;

/// Every route. A test holds the manual against this table.
fn table() -> Vec<(&'static str, MethodRouter<Arc<Installer>>)> {
    let addons = async |installer: Shared| answer(&installer, Ok(Path(())), |query, ()| Ok(query.addons()));
    let addon = async |installer: Shared, name: Names<SmolStr>| {
        answer(&installer, name, |query, name| query.addon(&name))
    };
    let cluster = async |installer: Shared, name: Names<SmolStr>| {
        answer(&installer, name, |query, name| query.cluster(&name))
    };
    let explain =
        async |installer: Shared, Extension(rollouts): Rollouts, names: Names<(SmolStr, SmolStr)>| {
            let configs = rollouts.zip(names.as_ref().ok()).and_then(|(rollouts, Path((addon, cluster)))| {
                rollouts.ask(addon, |found| found.cluster(cluster)).ok()?
            });
            answer(&installer, names, |query, (addon, cluster)| {
                let mut explanation = query.explain(&addon, &cluster)?;
                explanation.rollout = configs;
                Ok(explanation)
            })
        };
    let placement = async |installer: Shared, names: Names<(SmolStr, SmolStr)>| {
        answer(&installer, names, |query, (namespace, name)| query.placement(&Key { namespace, name }))
    };
    vec![
        ("/v1/addons", get(addons)),
        ("/v1/addons/{addon}", get(addon)),
        ("/v1/addons/{addon}/clusters/{cluster}", get(explain)),
        ("/v1/addons/{addon}/rollout", get(rollout)),
        ("/v1/clusters/{cluster}", get(cluster)),
        ("/v1/placements/{namespace}/{name}", get(placement)),
    ]
}

pub(crate) fn router(installer: Arc<Installer>, rollouts: Option<Arc<Tracker>>) -> Router {
    let router = table().into_iter().fold(Router::new(), |router, (path, route)| router.route(path, route));
    let next_turn = Arc::new(Mutex::new(Instant::now()));
    router
        .route_layer(middleware::from_fn_with_state(next_turn, take_turns))
        .layer(Extension(rollouts))
        .with_state(installer)
}

/// Runs one query at a time, and then pauses for as long as it took. Queries share one thread with the
/// election and the watches, which so keep half of it however many callers there are.
async fn take_turns(State(next_turn): State<Arc<Mutex<Instant>>>, request: Request, next: Next) -> Response {
    let mut next_turn = next_turn.lock().await;
    tokio::time::sleep_until((*next_turn).into()).await;
    let started = Instant::now();
    let response = next.run(request).await;
    *next_turn = Instant::now() + started.elapsed();
    response
}

async fn rollout(
    Extension(rollouts): Rollouts,
    name: Names<SmolStr>,
) -> Result<Json<report::RolloutReport>, ApiError> {
    let Path(addon) = name.map_err(|rejection| ApiError::bad_request(rejection.body_text()))?;
    let rollouts = rollouts.ok_or_else(|| ApiError::not_found("this instance runs without --rollout"))?;
    let found = rollouts.ask(&addon, report::whole);
    found.map(Json).map_err(|cause| ApiError::not_found(cause.to_string()))
}

fn answer<N, T>(
    installer: &Installer,
    names: Names<N>,
    ask: impl FnOnce(&Query, N) -> Result<T, Unknown>,
) -> Result<Json<T>, ApiError> {
    let Path(names) = names.map_err(|rejection| ApiError::bad_request(rejection.body_text()))?;
    let answer = installer.with(|fleet, pending| {
        let leader = installer.grace.led_since().map(|_| LeaderState { pending, now: Now::read() });
        ask(&Query { fleet, leader }, names)
    });
    answer.map(Json).map_err(|unknown| ApiError::not_found(unknown.to_string()))
}

#[cfg(test)]
mod tests {
    use hubside_testhub::docs;

    #[test]
    fn the_manual_lists_exactly_the_routes() -> anyhow::Result<()> {
        const PAGE: &str = "docs/addon-indexer.md";
        let routes = super::table().into_iter().map(|(path, _)| path.to_owned()).collect();
        docs::compare(PAGE, &docs::listed(PAGE, "/v1/")?, &routes)
    }
}
