//! Addresses to listen on, as Go spells them.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};

use anyhow::Context;
use tokio::net::TcpListener;

/// `:8080` for every interface, or a host and a port.
#[derive(Clone, Debug)]
pub struct ListenAddress {
    text: String,
    /// The first that can be bound is used.
    candidates: Vec<SocketAddr>,
}

impl std::str::FromStr for ListenAddress {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let candidates = match text.strip_prefix(':').and_then(|port| port.parse::<u16>().ok()) {
            // The first also takes IPv4, and fails only on a host without IPv6.
            Some(port) => vec![(Ipv6Addr::UNSPECIFIED, port).into(), (Ipv4Addr::UNSPECIFIED, port).into()],
            None => text
                .to_socket_addrs()
                .map_err(|error| {
                    format!("{text:?} is not an address such as :8080 or 127.0.0.1:8080: {error}")
                })?
                .collect(),
        };
        Ok(Self { text: text.to_owned(), candidates })
    }
}

impl ListenAddress {
    /// Starts listening.
    pub async fn bind(&self) -> anyhow::Result<TcpListener> {
        TcpListener::bind(&*self.candidates).await.with_context(|| format!("listening on {}", self.text))
    }

    pub(crate) fn is_loopback(&self) -> bool {
        self.candidates.iter().all(|address| address.ip().is_loopback())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_address_that_no_other_host_reaches_is_loopback() {
        let cases = [
            (":8080", false),
            ("0.0.0.0:1", false),
            ("[::]:1", false),
            ("127.0.0.1:1", true),
            ("[::1]:1", true),
        ];
        for (text, loopback) in cases {
            assert_eq!(text.parse::<ListenAddress>().unwrap().is_loopback(), loopback, "{text}");
        }
        assert!("8080".parse::<ListenAddress>().unwrap_err().contains(r#""8080" is not an address"#));
    }
}
