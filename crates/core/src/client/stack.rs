//! Puts kube's layers on a pool of connections.
//!
//! kube's own builder lets each connection's buffer grow to 400 kB, which is a third of a controller's heap,
//! and compiles the pool once for each kind of proxy.

use std::time::Duration;

use http::Uri;
use hyper_rustls::MaybeHttpsStream;
use hyper_timeout::TimeoutConnector;
use hyper_util::{
    client::{
        legacy::{
            self,
            connect::{
                HttpConnector,
                proxy::{SocksV5, Tunnel},
            },
        },
        proxy::matcher::Matcher,
    },
    rt::{TokioExecutor, TokioIo, TokioTimer},
};
use kube::{Config, client::ConfigExt};
use tokio::net::TcpStream;
use tower::{BoxError, ServiceBuilder, ServiceExt, util::BoxCloneSyncService};

/// Bodies pass through it in pieces. Only an answer's headers must fit.
const BUFFER_BYTES: usize = 32 * 1024;
/// The pool goes on connecting after the request that asked has ended.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// Opens a stream to the hub, below the hub's own TLS.
type Dialer = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

/// A client that never repeats a request, as the decision behind a write may have gone stale.
pub(super) fn client(config: &Config) -> kube::Result<kube::Client> {
    let mut connector = TimeoutConnector::new(config.rustls_https_connector_with_connector(dialer(config)?)?);
    connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let pool = legacy::Builder::new(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .http1_max_buf_size(BUFFER_BYTES)
        .build(connector);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(pool);
    Ok(kube::Client::new(service, &config.default_namespace))
}

fn dialer(config: &Config) -> kube::Result<Dialer> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let Some(url) = &config.proxy_url else {
        return Ok(Dialer::new(tcp.map_response(MaybeHttpsStream::Http).map_err(BoxError::from)));
    };
    // The matcher takes the user and the password out of the address.
    let proxy = Matcher::builder().all(url.to_string()).build().intercept(&config.cluster_url);
    let proxy = proxy.ok_or_else(|| kube::Error::Service("the proxy's address is invalid".into()))?;
    if matches!(url.scheme_str(), Some("socks5" | "socks5h")) {
        let mut socks = SocksV5::new(proxy.uri().clone(), tcp);
        if let Some((user, password)) = proxy.raw_auth() {
            socks = socks.with_auth(user.into(), password.into());
        }
        return Ok(Dialer::new(socks.map_response(MaybeHttpsStream::Http).map_err(BoxError::from)));
    }
    let mut tunnel = Tunnel::new(proxy.uri().clone(), config.rustls_https_connector_with_connector(tcp)?);
    if let Some(credentials) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(credentials.clone());
    }
    Ok(Dialer::new(tunnel.map_err(BoxError::from)))
}
