//! How `/v1/` is reached: on which ports, by whom, and for how long after SIGTERM.

use std::{net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use axum::{
    Extension, Router,
    extract::Request,
    middleware::{self, Next},
    response::Response,
};
use http::StatusCode;
use rustls::ServerConfig;
use tokio::net::TcpListener;

use super::ApiError;
use crate::{
    auth,
    cli::{duration, positive_duration},
    client::Client,
    metrics::gauge,
    server::{Certificate, ListenAddress},
};

/// Long enough for a Service to stop sending callers to a pod that is being deleted.
const SHUTDOWN_DELAY: Duration = Duration::from_secs(5);

/// The flags of a controller that has `/v1/` routes.
#[derive(Clone, Debug, clap::Args)]
pub struct ApiArgs {
    /// How callers of /v1/ are checked [default: kubernetes, or none if every port is on loopback]
    #[arg(long, value_name = "MODE")]
    api_auth: Option<Mode>,

    /// Serve /v1/ over HTTPS too, with this PEM certificate and any intermediates. Callers on other hosts need it
    #[arg(long, value_name = "FILE", requires = "tls_private_key_file")]
    tls_cert_file: Option<PathBuf>,

    /// Its private key as PEM: PKCS#1, PKCS#8 or SEC 1
    #[arg(long, value_name = "FILE", requires = "tls_cert_file")]
    tls_private_key_file: Option<PathBuf>,

    /// Where to serve HTTPS
    #[arg(long, default_value = ":8443", value_name = "ADDRESS", requires = "tls_cert_file")]
    tls_listen: ListenAddress,

    /// How often to reread the certificate
    #[arg(long, default_value = "10s", value_parser = positive_duration, value_name = "DURATION")]
    reload_interval: Duration,

    /// How long to keep serving after SIGTERM, unready and without the Lease [default: 5s, or 0s if every port is on loopback]
    #[arg(long, value_parser = duration, value_name = "DURATION")]
    shutdown_delay: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Mode {
    Kubernetes,
    None,
}

/// How a request came to us.
#[derive(Clone, Copy, Debug)]
pub(super) enum Channel {
    Tls,
    Plain { peer: SocketAddr },
}

impl ApiArgs {
    /// Whether no other host can reach any port, where `listen` is the plain one.
    fn is_local(&self, listen: &ListenAddress) -> bool {
        listen.is_loopback() && (self.tls_cert_file.is_none() || self.tls_listen.is_loopback())
    }

    fn mode(&self, listen: &ListenAddress) -> Mode {
        self.api_auth.unwrap_or(if self.is_local(listen) { Mode::None } else { Mode::Kubernetes })
    }

    pub(super) fn shutdown_delay(&self, listen: &ListenAddress) -> Duration {
        self.shutdown_delay.unwrap_or(if self.is_local(listen) { Duration::ZERO } else { SHUTDOWN_DELAY })
    }

    pub(super) fn guard(&self, routes: Router, listen: &ListenAddress, client: Client) -> Router {
        if self.mode(listen) == Mode::None {
            return routes;
        }
        if self.tls_cert_file.is_none() && !listen.is_loopback() {
            tracing::warn!("without --tls-cert-file, /v1/ answers only callers on loopback");
        }
        auth::guard(routes, client).route_layer(middleware::from_fn(refuse_cleartext))
    }

    /// Loads the certificate and takes the HTTPS port, if there is to be one.
    pub(super) async fn bind_tls(&self) -> anyhow::Result<Option<(TcpListener, Arc<ServerConfig>)>> {
        let (Some(chain), Some(key)) = (&self.tls_cert_file, &self.tls_private_key_file) else {
            return Ok(None);
        };
        let expiry = gauge(
            "hubside_certificate_expiration_timestamp_seconds",
            "When the certificate being served expires.",
        );
        // A standby sends its callers on with `Connection: close`, which HTTP/2 does not have.
        let tls =
            Certificate::watch(chain, key, self.reload_interval, expiry)?.server_config(&["http/1.1"])?;
        let listener = self.tls_listen.bind().await?;
        tracing::info!(listen = %listener.local_addr()?, "serving /v1/ over HTTPS");
        Ok(Some((listener, tls)))
    }
}

/// It refuses a caller without a token too, whom a 401 would ask to send one this way.
async fn refuse_cleartext(
    Extension(channel): Extension<Channel>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    match channel {
        // A socket for both families shows an IPv4 peer as `::ffff:127.0.0.1`.
        Channel::Plain { peer } if !peer.ip().to_canonical().is_loopback() => Err(ApiError::new(
            StatusCode::FORBIDDEN,
            "a token must not cross the network in the clear: call /v1/ with https:// on the port of --tls-listen \
             (8443, served with --tls-cert-file), or through kubectl port-forward",
        )),
        _ => Ok(next.run(request).await),
    }
}

#[cfg(test)]
mod tests {
    use axum::{
        body::{Body, to_bytes},
        routing::get,
    };
    use clap::Parser;
    use tower::ServiceExt;

    use super::*;

    #[derive(Parser)]
    struct Flags {
        #[command(flatten)]
        api: ApiArgs,
    }

    #[test]
    fn any_port_that_another_host_reaches_brings_the_guard_and_the_delay() {
        let tls = "--tls-cert-file=c --tls-private-key-file=k";
        let cases = [
            ("127.0.0.1:1", String::new(), Mode::None, 0),
            (":1", String::new(), Mode::Kubernetes, 5),
            ("127.0.0.1:1", tls.to_owned(), Mode::Kubernetes, 5),
            ("127.0.0.1:1", format!("{tls} --tls-listen=[::1]:2"), Mode::None, 0),
            (":1", "--api-auth=none --shutdown-delay=0s".to_owned(), Mode::None, 0),
        ];
        for (listen, flags, mode, seconds) in cases {
            let Flags { api } = Flags::parse_from(["test"].into_iter().chain(flags.split_whitespace()));
            let address = listen.parse().unwrap();
            let got = (api.mode(&address), api.shutdown_delay(&address).as_secs());
            assert_eq!(got, (mode, seconds), "{listen} {flags}");
        }
        for half in ["--tls-cert-file=c", "--tls-private-key-file=k", "--tls-listen=:2"] {
            assert!(Flags::try_parse_from(["test", half]).is_err(), "{half}");
        }
    }

    #[tokio::test]
    async fn a_caller_on_another_host_must_use_tls() {
        let plain = |peer: &str| Channel::Plain { peer: peer.parse().unwrap() };
        let cases = [
            (Channel::Tls, 200, "ours"),
            (plain("127.0.0.6:1"), 200, "ours"),
            (plain("[::1]:1"), 200, "ours"),
            (plain("[::ffff:127.0.0.1]:1"), 200, "ours"),
            (plain("10.0.0.7:1"), 403, "https://"),
            (plain("[::ffff:10.0.0.7]:1"), 403, "https://"),
            (plain("[fd00::7]:1"), 403, "https://"),
        ];
        let routes = Router::new().route("/", get("ours")).route_layer(middleware::from_fn(refuse_cleartext));
        for (channel, status, words) in cases {
            let request = Request::get("/").header("x-forwarded-for", "127.0.0.1").extension(channel);
            let response = routes.clone().oneshot(request.body(Body::empty()).unwrap()).await.unwrap();
            assert_eq!(response.status(), status, "{channel:?}");
            let body = to_bytes(response.into_body(), usize::MAX).await.unwrap();
            assert!(String::from_utf8_lossy(&body).contains(words), "{channel:?}");
        }
    }
}
