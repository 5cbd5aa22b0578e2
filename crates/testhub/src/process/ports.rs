//! Loopback ports for child processes.

use std::collections::VecDeque;
use std::net::{Ipv4Addr, UdpSocket};
use std::ops::Range;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::net::TcpSocket;

/// Below Linux's ephemeral range, so that no outgoing connection takes a port before its server does.
const CANDIDATES: Range<u16> = 15_000..32_000;
const CLAIMS_KEPT: usize = 128;

/// A TCP port is claimed, also against other test processes, by holding the UDP port of that number.
static CLAIMS: Mutex<VecDeque<UdpSocket>> = Mutex::new(VecDeque::new());

/// A loopback port that nothing listens on, and that no other caller is given.
pub fn free_port() -> Result<u16> {
    let (port, claim) = (0..1000)
        .find_map(|_| {
            let port = fastrand::u16(CANDIDATES);
            let claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, port)).ok()?;
            is_free(port).then_some((port, claim))
        })
        .context("found no free port on loopback")?;
    let mut claims = CLAIMS.lock();
    claims.push_front(claim);
    claims.truncate(CLAIMS_KEPT);
    Ok(port)
}

/// Binds without listening: a child that another thread is starting would keep a listener open briefly.
fn is_free(port: u16) -> bool {
    let bind =
        |socket: TcpSocket| socket.set_reuseaddr(true).and(socket.bind((Ipv4Addr::LOCALHOST, port).into()));
    TcpSocket::new_v4().and_then(bind).is_ok()
}
