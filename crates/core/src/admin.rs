//! `/healthz`, `/readyz`, `/metrics` and a service's own routes, on the plain port and on the HTTPS one.

mod api;
mod body;
mod readiness;

use std::{mem, sync::Arc, time::Duration};

pub use api::ApiArgs;
use api::Channel;
use axum::{
    Json, Router,
    extract::Request,
    middleware,
    response::{IntoResponse, Response},
    routing::get,
};
use futures::{
    FutureExt,
    future::{OptionFuture, join},
};
use http::{StatusCode, header};
pub use readiness::{Readiness, Requirement};
use tokio::net::TcpListener;
use tower::ServiceExt;

use crate::{
    client::{Client, Program},
    limits, metrics,
    server::{Bodies, Limits, ListenAddress, Server},
    shutdown::CancellationToken,
};

const LIMITS: Limits = Limits {
    connections: 1000,
    read_timeout: Duration::from_secs(10),
    idle_timeout: Duration::from_secs(10),
    linger: None,
    drain: Duration::from_secs(2),
};

/// The flag that places the port.
#[derive(Clone, Debug, clap::Args)]
pub struct AdminArgs {
    /// Where to serve probes, metrics and the API, over plain HTTP
    #[arg(long, default_value = ":8080", value_name = "ADDRESS")]
    listen: ListenAddress,
}

/// A server that is listening but not yet answering.
pub struct Admin {
    listen: ListenAddress,
    routes: Router,
    api: Option<ApiArgs>,
    listener: TcpListener,
    readiness: Readiness,
    stopping: CancellationToken,
    before_scrape: Vec<Refresh>,
}

type Refresh = Box<dyn Fn() + Send + Sync>;

impl Admin {
    /// Takes the port, and logs which. `/readyz` fails once `stopping` is cancelled.
    pub async fn bind(
        program: Program,
        args: &AdminArgs,
        stopping: CancellationToken,
    ) -> anyhow::Result<Self> {
        // The usual soft limit of 1,024 would leave a full port no file for the hub.
        limits::raise_open_files();
        let listener = args.listen.bind().await?;
        tracing::info!(service = program.name, version = program.version, listen = %listener.local_addr()?, "starting");
        metrics::gauges("hubside_build_info", "Always 1.", &["name", "version"])
            .with_label_values(&[program.name, program.version])
            .set(1);
        Ok(Self {
            listen: args.listen.clone(),
            routes: Router::new(),
            api: None,
            listener,
            readiness: Readiness::default(),
            stopping,
            before_scrape: Vec::new(),
        })
    }

    /// What `/readyz` waits for.
    pub fn readiness(&self) -> &Readiness {
        &self.readiness
    }

    /// Calls `refresh` before each scrape, for gauges that are cheaper to count than to keep.
    pub fn before_scrape(&mut self, refresh: impl Fn() + Send + Sync + 'static) {
        self.before_scrape.push(Box::new(refresh));
    }

    /// Serves `routes` too, behind `--api-auth`, with 503 while a requirement is not met.
    pub(crate) fn add_api(&mut self, routes: Router, args: &ApiArgs, client: Client) {
        let readiness = self.readiness.clone();
        let when_ready = middleware::from_fn(move |request: Request, next: middleware::Next| {
            let missing = readiness.missing();
            async move {
                if missing.is_empty() {
                    Ok(next.run(request).await)
                } else {
                    Err(ApiError::unavailable(format!("waiting for {}", missing.join(", "))))
                }
            }
        });
        let routes = args.guard(routes.route_layer(when_ready), &self.listen, client);
        self.routes = mem::take(&mut self.routes).merge(routes);
        self.api = Some(args.clone());
    }

    /// Answers until `until` is done and any `--shutdown-delay` is over. Then it waits briefly for answers under way.
    pub async fn serve(self, until: impl Future<Output = ()>) -> anyhow::Result<()> {
        let Self { listen, routes, api, listener, readiness, stopping, before_scrape } = self;
        let https = OptionFuture::from(api.as_ref().map(ApiArgs::bind_tls)).await.transpose()?.flatten();
        let app = with_probes(routes, readiness, stopping.clone(), before_scrape);
        let delay = api.map(|api| api.shutdown_delay(&listen));
        let delay = delay.map(|delay| stopping.cancelled().then(move |()| tokio::time::sleep(delay)));
        let until = join(until, OptionFuture::from(delay)).map(drop).shared();
        let serve = |listener, tls: Option<_>| {
            let (app, is_tls) = (app.clone(), tls.is_some());
            let respond = move |mut request: Request<_>, peer| {
                request.extensions_mut().insert(if is_tls { Channel::Tls } else { Channel::Plain { peer } });
                app.clone().oneshot(request).map(|Ok(response)| response)
            };
            let server = Server { listener, tls, limits: LIMITS, metrics: None, stopping: stopping.clone() };
            server.serve(respond, until.clone())
        };
        let https = https.map(|(listener, tls)| serve(listener, Some(tls)));
        join(serve(listener, None), OptionFuture::from(https)).await;
        Ok(())
    }
}

fn with_probes(
    routes: Router,
    readiness: Readiness,
    stopping: CancellationToken,
    before_scrape: Vec<Refresh>,
) -> Router {
    let before_scrape = Arc::new(before_scrape);
    let scrape = move || {
        before_scrape.iter().for_each(|refresh| refresh());
        std::future::ready(exposition())
    };
    routes
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(move || std::future::ready(readyz(&readiness, &stopping))))
        .route("/metrics", get(scrape))
        .fallback(async || ApiError::not_found("no such route"))
        .method_not_allowed_fallback(async || {
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "this route does not take that method")
        })
        .layer(middleware::from_fn_with_state(Bodies::new(body::LIMITS), body::limit))
}

fn readyz(readiness: &Readiness, stopping: &CancellationToken) -> (StatusCode, String) {
    match readiness.missing() {
        _ if stopping.is_cancelled() => (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n".to_owned()),
        missing if missing.is_empty() => (StatusCode::OK, "ok\n".to_owned()),
        missing => (StatusCode::SERVICE_UNAVAILABLE, format!("waiting for {}\n", missing.join(", "))),
    }
}

fn exposition() -> Response {
    match prometheus::TextEncoder::new().encode_to_string(&metrics::gather()) {
        Ok(text) => ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response(),
        Err(error) => ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

/// A refusal, sent as `{"message": …}`.
#[derive(Clone, Debug)]
pub struct ApiError {
    status: StatusCode,
    message: String,
}

impl ApiError {
    /// A refusal with any status.
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    /// 400.
    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    /// 404.
    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    /// 503, with `Retry-After: 1`.
    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
            StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS => {
                Some([(header::RETRY_AFTER, "1")])
            }
            _ => None,
        };
        (self.status, advice, Json(serde_json::json!({"message": self.message}))).into_response()
    }
}
