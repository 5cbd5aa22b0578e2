//! What all services share and only a whole process shows: the admin port's limits, the log and the environment.

use std::{
    io::{Read, Write},
    net::TcpStream,
    process::Stdio,
    time::Duration,
};

use anyhow::Result;
use hubside_testhub::{Http, Process, Scratch, eventually, free_port, within};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::{BINARY, HUB, UNAVAILABLE, cluster, expect_taints, start};

#[test]
fn slow_idle_and_oversized_requests_are_ended_and_hold_up_no_probe() -> Result<()> {
    let service = start(HUB.command(BINARY), "admin", &[])?;
    let long_header = format!("GET /healthz HTTP/1.1\r\nX: {}", "x".repeat((64 << 10) - 26));
    let cases = [
        ("says nothing", "", ""),
        ("never ends its headers", "GET /healthz HTTP/1.1\r\nHost:", ""),
        ("idles after an answer", "GET /healthz HTTP/1.1\r\n\r\n", "HTTP/1.1 200"),
        (
            "sends a body that no route reads",
            "POST /healthz HTTP/1.1\r\nContent-Length: 9\r\n\r\n{",
            "HTTP/1.1 405",
        ),
        ("announces too much", "POST /healthz HTTP/1.1\r\nContent-Length: 1048577\r\n\r\n", "HTTP/1.1 413"),
        ("has too many header bytes", &long_header, "HTTP/1.1 431"),
    ];
    let mut clients = Vec::new();
    for (name, request, answer) in cases {
        let mut client = TcpStream::connect(("127.0.0.1", service.port()))?;
        client.set_read_timeout(Some(Duration::from_mins(1)))?;
        client.write_all(request.as_bytes())?;
        clients.push((name, client, answer));
    }
    assert!(service.is_ready()?);
    for (name, mut client, answer) in clients {
        let mut received = String::new();
        client.read_to_string(&mut received)?;
        assert_eq!(received.get(..12).unwrap_or_default(), answer, "a client that {name}");
    }
    Ok(())
}

#[test]
fn one_connection_too_many_is_closed_and_the_others_are_served() -> Result<()> {
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })?;
    let port = free_port()?;
    // Not waiting for `/readyz`, whose connection would count.
    let arguments =
        ["run", "--dry-run", "--cluster-selector=shard=crowd", &format!("--listen=127.0.0.1:{port}")];
    let service = Process::spawn(HUB.command(BINARY).args(arguments))?;
    service.wait_for_log("ready")?;

    let request = b"GET /healthz HTTP/1.1\r\n\r\n";
    let is_served =
        |mut client: &TcpStream| client.write_all(request).and_then(|()| client.read_exact(&mut [0])).is_ok();
    let mut crowd = Vec::new();
    for number in 1..=1001 {
        let client = TcpStream::connect(("127.0.0.1", port))?;
        assert_eq!(is_served(&client), number <= 1000, "connection {number}");
        crowd.push(client);
        // On a slow machine the first would be closed as idle, and make room.
        if number % 100 == 0 {
            crowd.iter().try_for_each(|mut client| client.write_all(request))?;
        }
    }
    assert!(service.peak_rss_mib()? < 128.0);
    drop(crowd);
    eventually("there is room again", || Ok(is_served(&TcpStream::connect(("127.0.0.1", port))?)))
}

#[test]
fn a_client_that_reads_nothing_is_disconnected() -> Result<()> {
    let service = start(HUB.command(BINARY), "deaf", &[])?;
    let mut client = TcpStream::connect(("127.0.0.1", service.port()))?;
    // More answers than the sockets can hold, and then a trickle, so that only the writes are stuck.
    client.write_all("GET /metrics HTTP/1.1\r\n\r\n".repeat(2000).as_bytes())?;
    assert!(service.is_ready()?);
    within(Duration::from_mins(3), "the connection is closed", || Ok(client.write_all(b"\r\n").is_err()))
}

#[test]
fn a_log_that_nobody_reads_holds_up_neither_the_work_nor_the_probes() -> Result<()> {
    let (reader, mut writer) = std::io::pipe()?;
    let stderr = Stdio::from(writer.try_clone()?);
    // Keeps the pipe full until its reader is dropped.
    std::thread::spawn(move || while writer.write_all(&[b'\n'; 4096]).is_ok() {});
    HUB.create(&cluster("unread-log", "False"))?;
    let port = free_port()?;
    let arguments = ["run", "--cluster-selector=shard=unread-log", &format!("--listen=127.0.0.1:{port}")];
    let mut service = HUB.command(BINARY).args(arguments).stderr(stderr).spawn()?;

    let probed =
        expect_taints(&HUB, "unread-log", &[UNAVAILABLE]).and_then(|()| Http::plain(port)?.get("/healthz"));
    service.kill()?;
    service.wait()?;
    drop(reader);
    assert_eq!(probed?.status, 200);
    Ok(())
}

#[test]
fn the_last_line_before_an_exit_is_written() -> Result<()> {
    let folder = Scratch::new()?;
    let output = hubside_testhub::command(BINARY)
        .arg("run")
        .arg("--kubeconfig")
        .arg(folder.path().join("absent"))
        .output()?;
    let log = String::from_utf8(output.stderr)?;
    assert!(
        log.lines().last().is_some_and(|line| line.contains("exiting") && line.contains("absent")),
        "{log}"
    );
    Ok(())
}

#[test]
fn kubeconfig_and_the_proxy_variables_are_read_as_kubectl_reads_them() -> Result<()> {
    let folder = Scratch::new()?;
    let paths = [
        folder.path().join("absent"),
        folder.write("first", "current-context: \"\"")?,
        HUB.kubeconfig().into(),
    ];
    let mut explain = HUB.command(BINARY);
    // Nothing listens at the proxy, and a hub on loopback is never reached through one.
    explain.env("HTTPS_PROXY", format!("127.0.0.1:{}", free_port()?)).env("NO_PROXY", "localhost");
    let output = explain.env("KUBECONFIG", std::env::join_paths(paths)?).arg("explain").output()?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}
