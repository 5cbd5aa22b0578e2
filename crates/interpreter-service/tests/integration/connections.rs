//! HTTP/2, and clients that are slow, idle or too many.

use std::io::{ErrorKind, Read, Write};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hubside_testhub::{Scratch, Service, command, eventually, eventually_eq, free_port, tls::Authority};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::webhook::{Webhook, begin, body, healthy_pod, read_reply, serve};

/// Reads to the end. The client's own timeout, of a minute, does not count as one.
fn assert_closed(mut connection: impl Read) {
    let ended = connection.read_to_end(&mut Vec::new());
    assert!(!ended.is_err_and(|error| matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut)));
}

#[tokio::test]
async fn http_2_carries_many_requests_at_once_and_is_closed_when_idle() {
    let webhook = Webhook::start(&["--idle-timeout=2s"]);
    let socket = TcpStream::connect(("127.0.0.1", webhook.port)).await.unwrap();
    let tls =
        TlsConnector::from(webhook.client_config("h2")).connect("localhost".try_into().unwrap(), socket);
    let tls = tls.await.unwrap();
    assert_eq!(tls.get_ref().1.alpn_protocol(), Some(&b"h2"[..]));
    let (sender, connection) =
        hyper::client::conn::http2::handshake(TokioExecutor::new(), TokioIo::new(tls)).await.unwrap();
    let connection = tokio::spawn(connection);

    let ask = async |_| {
        let request = http::Request::post("https://localhost/interpret");
        let request = request.body(Full::new(Bytes::from(body(&healthy_pod())))).unwrap();
        sender.clone().send_request(request).await.unwrap().collect().await.unwrap().to_bytes()
    };
    for reply in futures::future::join_all((0..50).map(ask)).await {
        assert!(reply.ends_with(br#""healthy":true}}"#), "{reply:?}");
    }
    let closed = tokio::time::timeout(std::time::Duration::from_mins(1), connection).await;
    assert!(closed.is_ok(), "the connection stayed open");
}

#[test]
fn a_slow_or_idle_client_is_cut_off_at_every_stage() {
    let webhook = Webhook::start(&["--read-timeout=2s", "--idle-timeout=2s"]);
    let no_handshake = webhook.dial().unwrap();
    let no_request = webhook.connect().unwrap();
    let mut half_headers = webhook.connect().unwrap();
    half_headers.write_all(b"POST /interpret HTTP/1.1\r\nhost: l").unwrap();
    let mut half_body = webhook.connect().unwrap();
    begin(&mut half_body, 100, "{");
    let (mut idle, question) = (webhook.connect().unwrap(), body(&healthy_pod()));
    begin(&mut idle, question.len(), &question);

    assert!(read_reply(&mut idle).starts_with("HTTP/1.1 200"));
    let refusal = read_reply(&mut half_body);
    assert!(refusal.starts_with("HTTP/1.1 408") && refusal.contains("did not arrive within 2s"), "{refusal}");
    assert_closed(no_handshake);
    [no_request, half_headers, half_body, idle].into_iter().for_each(assert_closed);
    eventually_eq("no connection is left", &0, || webhook.count("hubside_interpreter_connections", &[]))
        .unwrap();
    assert_eq!(webhook.count("controller_runtime_webhook_requests_in_flight", &[]).unwrap(), 0);
}

#[test]
fn a_connection_in_use_outlives_the_timeouts() {
    let webhook = Webhook::start(&["--read-timeout=2s", "--idle-timeout=3s"]);
    let (mut connection, question) = (webhook.connect().unwrap(), body(&healthy_pod()));
    let served = hubside_testhub::holds_for(std::time::Duration::from_secs(4), "it is served", || {
        begin(&mut connection, question.len(), &question);
        Ok(read_reply(&mut connection).starts_with("HTTP/1.1 200"))
    });
    served.unwrap();
}

#[test]
fn one_connection_too_many_is_closed_at_once() {
    let webhook = Webhook::start(&["--max-connections=2", "--read-timeout=5m"]);
    let open = [webhook.connect().unwrap(), webhook.connect().unwrap()];
    assert_closed(webhook.dial().unwrap());
    assert_eq!(webhook.count("hubside_interpreter_connections_refused_total", &[]).unwrap(), 1);
    assert!(webhook.is_ready().unwrap());
    drop(open);
    eventually("there is room again", || Ok(webhook.try_ask(&healthy_pod())?["healthy"] == true)).unwrap();
}

#[test]
fn among_many_connections_none_keeps_the_buffers_of_a_large_request() {
    let webhook = Webhook::start(&["--read-timeout=5m"]);
    let closes = |padding: usize| {
        let (mut connection, question) =
            (webhook.connect().unwrap(), body(&healthy_pod()) + &" ".repeat(padding));
        begin(&mut connection, question.len(), &question);
        read_reply(&mut connection).contains("connection: close")
    };
    assert!(!closes(100_000));
    let _idle: Vec<_> = (0..257).map(|_| webhook.dial().unwrap()).collect();
    assert_eq!((closes(0), closes(100_000)), (false, true));
}

#[test]
fn connections_never_use_up_the_file_descriptors() {
    let (files, authority) = (Scratch::new().unwrap(), Authority::new().unwrap());
    authority.issue().unwrap().write(files.path()).unwrap();
    // The soft limit is raised to the hard one, and 64 of those are kept free.
    for (limits, open) in [("ulimit -Sn 100", 150), ("ulimit -n 140", 76)] {
        let port = free_port().unwrap();
        let (serve, mut limited) = (serve(files.path(), port), command("sh"));
        limited.args(["-c", &format!(r#"{limits} && exec "$0" "$@""#)]).arg(serve.get_program());
        let service = Service::start(limited.args(serve.get_args()).arg("--read-timeout=5m")).unwrap();
        let _idle: Vec<_> =
            (0..150).map(|_| std::net::TcpStream::connect(("127.0.0.1", port)).unwrap()).collect();
        let counts = || {
            let count = |name| service.count(&format!("hubside_interpreter_connections{name}"), &[]);
            Ok((count("")?, count("_refused_total")?))
        };
        eventually_eq(limits, &(open, 150 - open), counts).unwrap();
    }
}

#[test]
fn oversized_headers_are_refused() {
    let webhook = Webhook::start(&[]);
    let mut connection = webhook.connect().unwrap();
    let start = "POST /interpret HTTP/1.1\r\nx: ";
    write!(connection, "{start}{}", "x".repeat(usize::from(u16::MAX) - start.len())).unwrap();
    assert!(read_reply(&mut connection).starts_with("HTTP/1.1 431"));
}
