//! Accepts connections, closes those of slow or idle clients, and drains them all at shutdown.

use std::{convert::Infallible, pin::pin, sync::Arc, time::Duration};

use axum::serve::Listener;
use hubside_core::shutdown::CancellationToken;
use hyper::service::service_fn;
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use parking_lot::Mutex;
use rustls::ServerConfig;
use tokio::{
    net::{TcpListener, TcpStream},
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::task::TaskTracker;

use super::Webhook;
use crate::metrics::{GaugeGuard, METRICS};

const MAX_HEAD_BYTES: u16 = u16::MAX;
const MAX_STREAMS: u32 = 100;
/// The time that requests under way get once the port has closed. Kubernetes allows 30 s in all.
const DRAIN: Duration = Duration::from_secs(20);

type Failure = Box<dyn std::error::Error + Send + Sync>;

impl Webhook {
    /// Serves until `delay` after the signal to stop, and then finishes the requests under way.
    pub(crate) async fn serve(
        self: Arc<Self>,
        mut listener: TcpListener,
        tls: ServerConfig,
        delay: Duration,
    ) {
        let tls = TlsAcceptor::from(Arc::new(tls));
        let (open, closing) = (TaskTracker::new(), CancellationToken::new());
        let accept = async {
            loop {
                // This waits out a lack of file descriptors.
                let (stream, peer) = Listener::accept(&mut listener).await;
                if open.len() >= self.limits.max_connections as usize {
                    METRICS.refused_connections.inc();
                    continue;
                }
                let connection =
                    Arc::clone(&self).serve_connection(stream, tls.clone(), closing.child_token());
                open.spawn(async move {
                    let _counted = GaugeGuard::new(&METRICS.connections);
                    if let Err(error) = connection.await {
                        tracing::debug!(%peer, %error, "a connection failed");
                    }
                });
            }
        };
        let stop = async {
            self.stopping.cancelled().await;
            sleep(delay).await;
        };
        tokio::select! {
            () = accept => {}
            () = stop => {}
        }
        drop(listener);
        closing.cancel();
        open.close();
        if timeout(DRAIN, open.wait()).await.is_err() {
            tracing::warn!(connections = open.len(), "gave up waiting for requests to finish");
        }
    }

    async fn serve_connection(
        self: Arc<Self>,
        stream: TcpStream,
        tls: TlsAcceptor,
        closing: CancellationToken,
    ) -> Result<(), Failure> {
        let limits = self.limits;
        stream.set_nodelay(true)?;
        let stream = timeout(limits.read_timeout, tls.accept(stream)).await??;

        let deadline = Mutex::new(Instant::now() + limits.read_timeout);
        let service = service_fn(|request| {
            *deadline.lock() = Instant::now() + limits.idle_timeout;
            let webhook = Arc::clone(&self);
            async move { Ok::<_, Infallible>(webhook.respond(request).await) }
        });
        let mut http = auto::Builder::new(TokioExecutor::new());
        http.http1().max_buf_size(MAX_HEAD_BYTES.into());
        http.http2().max_header_list_size(MAX_HEAD_BYTES.into()).max_concurrent_streams(MAX_STREAMS);
        let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service));

        // Requests move the deadline without touching the timer, which catches up when it fires.
        let due = || *deadline.lock();
        let idle = async {
            while due() > Instant::now() {
                sleep_until(due().min(Instant::now() + limits.idle_timeout)).await;
            }
        };
        let grace = tokio::select! {
            biased;
            ended = &mut connection => return ended,
            () = idle => limits.read_timeout,
            () = closing.cancelled() => DRAIN,
        };
        connection.as_mut().graceful_shutdown();
        timeout(grace, connection).await?
    }
}
