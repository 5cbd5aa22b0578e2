//! Accepts connections, within limits that a slow or idle client cannot stretch.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    body::{Body, HttpBody},
    extract::Request,
    middleware::{self, Next},
    response::Response,
    serve::Listener,
};
use http::StatusCode;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
    service::TowerToHyperService,
};
use tokio::{net::TcpListener, sync::Semaphore, time::timeout};

use super::ApiError;

const MAX_CONNECTIONS: usize = 1000;
const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_BODY_BYTES: usize = 1 << 20;
/// For a request's headers, for its body, and between two requests.
const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// For a client that takes nothing of what we send.
#[cfg(target_os = "linux")]
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
/// For the answers that are under way at shutdown.
const DRAIN: Duration = Duration::from_secs(2);

pub(super) async fn serve(mut listener: TcpListener, router: Router, until: impl Future<Output = ()>) {
    let service = TowerToHyperService::new(router.layer(middleware::from_fn(read_body)));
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

async fn read_body(request: Request, next: Next) -> Result<Response, ApiError> {
    let too_large =
        || ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is over {MAX_BODY_BYTES} bytes"));
    let (head, body) = request.into_parts();
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    let body = match timeout(READ_TIMEOUT, Limited::new(body, MAX_BODY_BYTES).collect()).await {
        Ok(Ok(body)) => body.to_bytes(),
        Ok(Err(error)) if error.is::<LengthLimitError>() => return Err(too_large()),
        Ok(Err(error)) => return Err(ApiError::bad_request(format!("the body is broken: {error}"))),
        Err(_) => {
            return Err(ApiError::new(
                StatusCode::REQUEST_TIMEOUT,
                format!("no body within {READ_TIMEOUT:?}"),
            ));
        }
    };
    Ok(next.run(Request::from_parts(head, Body::from(body))).await)
}
