//! Who may call `/v1/`: the hub says who a token belongs to, and whether they may use the path and verb.

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::{
    Router,
    extract::{Request, State},
    middleware::{self, Next},
    response::Response,
};
use http::{StatusCode, header};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    sync::{OnceCell, Semaphore},
    time::{Instant, timeout},
};

use crate::{admin::ApiError, client::Client, object::Kind};

/// A token for it opens nothing else, so a caller does not hand us their access to the hub.
const AUDIENCE: &str = "hubside";
const REMEMBER_FOR: Duration = Duration::from_secs(10);
const MAX_REMEMBERED: usize = 1024;
/// Callers without a token of any worth must not be able to flood the hub through us.
const MAX_OPEN_REVIEWS: usize = 64;
/// How long a review waits for a place, so that a burst of valid callers gets through.
const MAX_WAIT: Duration = Duration::from_secs(3);

const TOKEN_REVIEW: Kind = Kind {
    group: "authentication.k8s.io",
    version: "v1",
    name: "TokenReview",
    plural: "tokenreviews",
    namespaced: false,
};
const ACCESS_REVIEW: Kind = Kind {
    group: "authorization.k8s.io",
    name: "SubjectAccessReview",
    plural: "subjectaccessreviews",
    ..TOKEN_REVIEW
};

/// Lets only those callers through to `routes` whom the hub allows.
pub(crate) fn guard(routes: Router, client: Client) -> Router {
    let reviewer = Reviewer {
        client,
        answers: Mutex::default(),
        open_token_reviews: Semaphore::new(MAX_OPEN_REVIEWS),
        open_access_reviews: Semaphore::new(MAX_OPEN_REVIEWS),
    };
    routes.route_layer(middleware::from_fn_with_state(Arc::new(reviewer), check))
}

struct Reviewer {
    client: Client,
    /// By the digest of the question, so that no token is kept.
    answers: Mutex<HashMap<Vec<u8>, Arc<Answer>>>,
    open_token_reviews: Semaphore,
    /// Apart, so that callers with bad tokens cannot crowd out those who are already known.
    open_access_reviews: Semaphore,
}

/// A review's status and when it came. It is empty while the review is under way, and equal reviews wait for it.
type Answer = OnceCell<Result<(Instant, Value), ApiError>>;

async fn check(
    State(reviewer): State<Arc<Reviewer>>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let unauthorized = |problem: &str| {
        ApiError::new(
            StatusCode::UNAUTHORIZED,
            format!("{problem}; send a bearer token for the audience {AUDIENCE}"),
        )
    };
    let token = bearer_token(request.headers()).ok_or_else(|| unauthorized("no token"))?;
    let identity = reviewer.review(TOKEN_REVIEW, json!({"token": token, "audiences": [AUDIENCE]})).await?;
    // An authenticator that ignores audiences answers without ours.
    let for_us = identity["audiences"].as_array().is_some_and(|all| all.iter().any(|one| one == AUDIENCE));
    if identity["authenticated"] != true || !for_us {
        return Err(unauthorized("the hub does not accept this token"));
    }

    let (user, path, verb) =
        (&identity["user"], request.uri().path(), request.method().as_str().to_lowercase());
    let question = json!({
        "user": user["username"], "uid": user["uid"], "groups": user["groups"], "extra": user["extra"],
        "nonResourceAttributes": {"path": path, "verb": verb},
    });
    if reviewer.review(ACCESS_REVIEW, question).await?["allowed"] != true {
        return Err(ApiError::new(
            StatusCode::FORBIDDEN,
            format!("{} may not {verb} {path}", user["username"]),
        ));
    }
    Ok(next.run(request).await)
}

fn bearer_token(headers: &http::HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    Some(token.trim()).filter(|token| scheme.eq_ignore_ascii_case("bearer") && !token.is_empty())
}

impl Reviewer {
    /// The `status` with which the hub answers `spec`.
    async fn review(&self, kind: Kind, spec: Value) -> Result<Value, ApiError> {
        let review = json!({"apiVersion": kind.api_version(), "kind": kind.name, "spec": spec});
        let digest =
            ring::digest::digest(&ring::digest::SHA256, review.to_string().as_bytes()).as_ref().to_vec();
        let answer = self.answer_for(digest);
        answer.get_or_init(|| self.ask(kind, &review)).await.clone().map(|(_, status)| status)
    }

    /// The recent or awaited answer under `digest`, or else a new and empty one.
    fn answer_for(&self, digest: Vec<u8>) -> Arc<Answer> {
        let is_usable = |answer: &Answer| {
            answer
                .get()
                .is_none_or(|outcome| outcome.as_ref().is_ok_and(|(at, _)| at.elapsed() < REMEMBER_FOR))
        };
        let mut answers = self.answers.lock();
        if let Some(answer) = answers.get(&digest).filter(|answer| is_usable(answer)) {
            return Arc::clone(answer);
        }
        if answers.len() >= MAX_REMEMBERED {
            answers.retain(|_, answer| Arc::strong_count(answer) > 1);
        }
        Arc::clone(answers.entry(digest).insert_entry(Arc::default()).get())
    }

    async fn ask(&self, kind: Kind, review: &Value) -> Result<(Instant, Value), ApiError> {
        let open = if kind == TOKEN_REVIEW { &self.open_token_reviews } else { &self.open_access_reviews };
        let busy = |_| ApiError::new(StatusCode::TOO_MANY_REQUESTS, "too many callers are being checked");
        let _place = timeout(MAX_WAIT, open.acquire()).await.map_err(busy)?;
        let reply = self.client.create(kind, "", review).await.and_then(|reply| reply.parse::<Value>());
        let mut reviewed = reply.map_err(|error| {
            tracing::warn!(review = kind.name, %error, "cannot check a caller");
            ApiError::unavailable("cannot ask the hub whether you may call this")
        })?;
        Ok((Instant::now(), reviewed.get_mut("status").map(Value::take).unwrap_or_default()))
    }
}
