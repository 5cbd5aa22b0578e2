//! The limits of the admin port, which all services share.

use std::{
    io::{Read, Write},
    net::TcpStream,
    time::Duration,
};

use anyhow::Result;

use crate::{BINARY, HUB, start};

#[test]
fn slow_idle_and_oversized_requests_are_ended_and_hold_up_no_probe() -> Result<()> {
    let service = start(HUB.command(BINARY), "admin", &[])?;
    let long_header = format!("GET /healthz HTTP/1.1\r\nX: {}", "x".repeat((64 << 10) - 26));
    let cases = [
        ("says nothing", "", ""),
        ("never ends its headers", "GET /healthz HTTP/1.1\r\nHost:", ""),
        ("idles after an answer", "GET /healthz HTTP/1.1\r\n\r\n", "HTTP/1.1 200"),
        ("never ends its body", "POST /healthz HTTP/1.1\r\nContent-Length: 9\r\n\r\n{", "HTTP/1.1 408"),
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
