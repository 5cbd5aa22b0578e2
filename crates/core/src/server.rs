//! The HTTP server of every port: plain or TLS, within limits that a slow or idle client cannot stretch.
//!
//! `axum::serve` has no timeout for headers and no cap on connections.

mod body;
mod certificate;
mod connection;
mod listen;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::serve::Listener;
use http::{Request, Response};
use hyper::body::{Body, Incoming};
use prometheus::{IntCounter, IntGauge};
use rustls::ServerConfig;
use tokio::{net::TcpListener, time::timeout};
use tokio_util::task::TaskTracker;

use self::connection::Port;
pub use self::{
    body::{Bodies, BodyError, BodyLimits, BudgetedBytes},
    certificate::{Certificate, parse_chain},
    listen::ListenAddress,
};
use crate::shutdown::CancellationToken;

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// A port that is listening but not yet answering.
pub struct Server {
    /// The socket.
    pub listener: TcpListener,
    /// With it, the port speaks TLS, and HTTP/2 to a client that agrees on that.
    pub tls: Option<Arc<ServerConfig>>,
    /// What clients may take.
    pub limits: Limits,
    /// Where to count connections.
    pub metrics: Option<ConnectionMetrics>,
    /// Once it is cancelled, each reply asks its client to connect anew, and so to another replica.
    pub stopping: CancellationToken,
}

/// What the clients of one port may take.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// One more is closed at once.
    pub connections: usize,
    /// For the handshake, and for the headers of the first request.
    pub read_timeout: Duration,
    /// A connection takes no more requests once none has come or been answered for this long.
    pub idle_timeout: Duration,
    /// How long the answers on such a connection may still take. `None` lets streams go on.
    pub linger: Option<Duration>,
    /// For the answers that are under way when the port closes.
    pub drain: Duration,
}

/// The metrics of one port.
#[derive(Clone, Debug)]
pub struct ConnectionMetrics {
    /// Connections that are open.
    pub open: IntGauge,
    /// Connections that were one too many.
    pub refused: IntCounter,
}

impl Server {
    /// Answers each request and its peer's address with `respond`, until `until` is done. Then it drains.
    pub async fn serve<F, B>(
        self,
        respond: impl Fn(Request<Incoming>, SocketAddr) -> F + Send + Sync + 'static,
        until: impl Future<Output = ()>,
    ) where
        F: Future<Output = Response<B>> + Send + 'static,
        B: Body<Data: Send, Error: Into<Failure>> + Send + 'static,
    {
        let Self { mut listener, tls, limits, metrics, stopping } = self;
        let (open, closing) = (TaskTracker::new(), CancellationToken::new());
        let port = Arc::new(Port { respond, tls, limits, open: open.clone(), stopping });
        let accept = async {
            loop {
                // This waits out a lack of file descriptors.
                let (stream, peer) = Listener::accept(&mut listener).await;
                if open.len() >= limits.connections {
                    if let Some(metrics) = &metrics {
                        metrics.refused.inc();
                    }
                    continue;
                }
                let (port, closing, metrics) = (Arc::clone(&port), closing.child_token(), metrics.clone());
                open.spawn(async move {
                    let _counted = metrics.map(|metrics| Counted::new(metrics.open));
                    if let Err(error) = port.serve(stream, peer, closing).await {
                        tracing::debug!(%peer, %error, "a connection failed");
                    }
                });
            }
        };
        tokio::select! {
            () = accept => {}
            () = until => {}
        }
        drop(listener);
        closing.cancel();
        open.close();
        if timeout(limits.drain, open.wait()).await.is_err() {
            tracing::warn!(connections = open.len(), "gave up waiting for requests to finish");
        }
    }
}

/// Adds one to a gauge for as long as it lives, also through a panic.
struct Counted(IntGauge);

impl Counted {
    fn new(gauge: IntGauge) -> Self {
        gauge.inc();
        Self(gauge)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}
