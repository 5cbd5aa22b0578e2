//! A kubeconfig's `proxy-url`, against small proxies that lead only to the test hub.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::mpsc,
    thread,
};

use anyhow::{Context, Result};
use hubside_core::cli::block_on;
use hubside_testhub::Scratch;
use serde_json::{Value, json};

use crate::kubeconfig::{connect, kubeconfig, list, reader_token};

/// Answers a client's opening, and returns the credentials that it gave.
type Handshake = fn(&mut TcpStream) -> io::Result<String>;

fn http_connect(client: &mut TcpStream) -> io::Result<String> {
    let lines = BufReader::new(&*client).lines().map_while(Result::ok);
    let headers: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    Ok(headers.iter().filter_map(|line| line.strip_prefix("Proxy-Authorization: ")).collect())
}

/// RFC 1928, without a password.
fn socks5(client: &mut TcpStream) -> io::Result<String> {
    let (mut greeting, mut ipv4_request) = ([0; 3], [0; 10]);
    client.read_exact(&mut greeting)?;
    client.write_all(&[5, 0])?;
    client.read_exact(&mut ipv4_request)?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    Ok(String::new())
}

/// The credentials that the proxy was given, once a list has come through it.
fn list_through(scheme: &str, login: &str, handshake: Handshake) -> Result<String> {
    let user = json!({"token": reader_token(&format!("through-{scheme}"))?});
    let plain: Value = serde_json::from_str(&kubeconfig(&user, &Value::Null)?)?;
    let server = plain["clusters"][0]["cluster"]["server"].as_str().context("there is no server")?;
    let mut hub = TcpStream::connect(server.trim_start_matches("https://"))?;
    let (listener, (report, reported)) = (TcpListener::bind("127.0.0.1:0")?, mpsc::channel());
    let url = format!("{scheme}://{login}{}", listener.local_addr()?);
    thread::spawn(move || -> Result<u64> {
        let (mut client, _) = listener.accept()?;
        report.send(handshake(&mut client)?)?;
        let (mut from_hub, mut to_client) = (hub.try_clone()?, client.try_clone()?);
        thread::spawn(move || io::copy(&mut from_hub, &mut to_client));
        Ok(io::copy(&mut client, &mut hub)?)
    });
    let folder = Scratch::new()?;
    let path = folder.write("kubeconfig", kubeconfig(&user, &json!({"proxy-url": url}))?)?;
    block_on(async { list(&connect(&path).await?).await })?;
    reported.try_recv().context("the list went past the proxy")
}

#[test]
fn an_http_proxy_gets_its_password_and_carries_the_request() -> Result<()> {
    assert_eq!(list_through("http", "me:p%40ss@", http_connect)?, "Basic bWU6cEBzcw==");
    Ok(())
}

#[test]
fn a_socks5_proxy_carries_the_request() -> Result<()> {
    assert_eq!(list_through("socks5", "", socks5)?, "");
    Ok(())
}
