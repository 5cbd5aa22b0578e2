//! One connection, from its handshake until it is idle or the port closes.

use std::{
    convert::Infallible,
    net::SocketAddr,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use http::{HeaderValue, Request, Response, Version, header};
use hyper::{
    body::{Body, Incoming},
    server::conn::{http1, http2},
    service::service_fn,
};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::graceful::GracefulConnection,
};
use parking_lot::Mutex;
use rustls::ServerConfig;
use tokio::{
    net::TcpStream,
    time::{Instant, sleep_until, timeout},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::task::TaskTracker;

use super::{Failure, Limits};
use crate::shutdown::CancellationToken;

const MAX_HEAD_BYTES: u16 = u16::MAX;
const MAX_STREAMS: u32 = 100;
/// For a client that takes nothing of what we send, on a port whose answers have no deadline.
#[cfg(target_os = "linux")]
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
/// A connection keeps the buffers that a body of over this size made grow, also while it is idle.
const LARGE_BODY_BYTES: u64 = 16 << 10;
/// With more connections open than this, one that carried a large body is closed after its reply.
const MANY_CONNECTIONS: usize = 256;

/// What the connections of one port share.
pub(super) struct Port<R> {
    pub(super) respond: R,
    pub(super) tls: Option<Arc<ServerConfig>>,
    pub(super) limits: Limits,
    pub(super) open: TaskTracker,
    pub(super) stopping: CancellationToken,
}

struct Connection<R> {
    port: Arc<Port<R>>,
    peer: SocketAddr,
    has_asked: AtomicBool,
    /// Requests move this without touching the timer, which catches up when it fires.
    idle_at: Mutex<Instant>,
}

impl<R, F, B> Port<R>
where
    R: Fn(Request<Incoming>, SocketAddr) -> F + Send + Sync + 'static,
    F: Future<Output = Response<B>> + Send + 'static,
    B: Body<Data: Send, Error: Into<Failure>> + Send + 'static,
{
    pub(super) async fn serve(
        self: Arc<Self>,
        stream: TcpStream,
        peer: SocketAddr,
        closing: CancellationToken,
    ) -> Result<(), Failure> {
        stream.set_nodelay(true)?;
        #[cfg(target_os = "linux")]
        if self.limits.linger.is_none() {
            socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(WRITE_TIMEOUT))?;
        }
        let (tls, read_timeout) = (self.tls.clone(), self.limits.read_timeout);
        let idle_at = Mutex::new(Instant::now() + read_timeout);
        let connection = Arc::new(Connection { port: self, peer, has_asked: false.into(), idle_at });
        let asked = Arc::clone(&connection);
        let service = service_fn(move |request| Arc::clone(&asked).respond(request));

        let mut http1 = http1::Builder::new();
        http1.max_header_size(MAX_HEAD_BYTES.into()).max_buf_size(MAX_HEAD_BYTES.into());
        let Some(tls) = tls else {
            return connection.drive(http1.serve_connection(TokioIo::new(stream), service), &closing).await;
        };
        let stream = timeout(read_timeout, TlsAcceptor::from(tls).accept(stream)).await??;
        *connection.idle_at.lock() = Instant::now() + read_timeout;
        if stream.get_ref().1.alpn_protocol() == Some(b"h2") {
            let mut http2 = http2::Builder::new(TokioExecutor::new());
            http2.max_header_list_size(MAX_HEAD_BYTES.into()).max_concurrent_streams(MAX_STREAMS);
            connection.drive(http2.serve_connection(TokioIo::new(stream), service), &closing).await
        } else {
            connection.drive(http1.serve_connection(TokioIo::new(stream), service), &closing).await
        }
    }
}

impl<R, F, B> Connection<R>
where
    R: Fn(Request<Incoming>, SocketAddr) -> F,
    F: Future<Output = Response<B>>,
{
    async fn respond(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<B>, Infallible> {
        let (port, is_http1) = (&self.port, request.version() < Version::HTTP_2);
        let is_large = request.body().size_hint().upper().is_none_or(|bytes| bytes > LARGE_BODY_BYTES);
        self.has_asked.store(true, Ordering::Relaxed);
        self.postpone_idle();
        let mut response = (port.respond)(request, self.peer).await;
        self.postpone_idle();
        // Closing an idle HTTP/1.1 connection races with the client's next request, which Go does
        // not send again. Saying so in a reply does not.
        if is_http1 && (port.stopping.is_cancelled() || (is_large && port.open.len() > MANY_CONNECTIONS)) {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        Ok(response)
    }

    fn postpone_idle(&self) {
        *self.idle_at.lock() = Instant::now() + self.port.limits.idle_timeout;
    }

    async fn drive(
        &self,
        http: impl GracefulConnection<Error = hyper::Error>,
        closing: &CancellationToken,
    ) -> Result<(), Failure> {
        let (mut http, limits) = (pin!(http), self.port.limits);
        let idle_at = || *self.idle_at.lock();
        let idle = async {
            while idle_at() > Instant::now() {
                sleep_until(idle_at().min(Instant::now() + limits.idle_timeout)).await;
            }
        };
        let grace = tokio::select! {
            biased;
            ended = &mut http => return Ok(ended?),
            // A graceful shutdown would wait for the rest of the first request's headers.
            () = idle => if self.has_asked.load(Ordering::Relaxed) { limits.linger } else { return Ok(()) },
            () = closing.cancelled() => None,
        };
        http.as_mut().graceful_shutdown();
        Ok(timeout(grace.unwrap_or(Duration::MAX), http).await??)
    }
}
