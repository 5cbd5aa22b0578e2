//! Accepts connections, within limits that a slow or idle client cannot stretch.

use std::{sync::Arc, time::Duration};

use axum::{Router, middleware, serve::Listener};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
    service::TowerToHyperService,
};
use tokio::{net::TcpListener, sync::Semaphore, time::timeout};

use super::body;

const MAX_CONNECTIONS: usize = 1000;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// For a request's headers, and between two requests.
const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// For a client that takes nothing of what we send.
#[cfg(target_os = "linux")]
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
/// For the answers that are under way at shutdown.
const DRAIN: Duration = Duration::from_secs(2);

pub(super) async fn serve(mut listener: TcpListener, router: Router, until: impl Future<Output = ()>) {
    let service = TowerToHyperService::new(router.layer(middleware::from_fn(body::limit)));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(READ_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
    let (room, open) = (Arc::new(Semaphore::new(MAX_CONNECTIONS)), GracefulShutdown::new());
    let accept = async {
        loop {
            let (stream, _) = Listener::accept(&mut listener).await;
            let Ok(place) = Arc::clone(&room).try_acquire_owned() else { continue };
            // These fail only on a connection that has closed already.
            stream.set_nodelay(true).ok();
            #[cfg(target_os = "linux")]
            socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(WRITE_TIMEOUT)).ok();
            let connection = open.watch(http.serve_connection(TokioIo::new(stream), service.clone()));
            tokio::spawn(async move {
                if let Err(error) = connection.await {
                    tracing::debug!(%error, "a connection failed");
                }
                drop(place);
            });
        }
    };
    tokio::select! {
        () = accept => {}
        () = until => {}
    }
    drop(listener);
    timeout(DRAIN, open.shutdown()).await.ok();
}
