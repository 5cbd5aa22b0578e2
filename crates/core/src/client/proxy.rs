//! Chooses the proxy to the hub as Go does.

use std::{env, net::IpAddr};

use anyhow::{Context, Result};
use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;

/// The kubeconfig's `proxy_url`, whatever `NO_PROXY` says, or else the environment's proxy for `server`.
pub(super) fn choose(proxy_url: Option<&str>, server: &Uri) -> Result<Option<Uri>> {
    let variable = |name: &str| {
        [name, &name.to_lowercase()]
            .into_iter()
            .find_map(|name| env::var(name).ok().filter(|value| !value.is_empty()))
    };
    if let Some(url) = proxy_url {
        return parse(url, "the kubeconfig's proxy-url").map(Some);
    }
    let name = if server.scheme_str() == Some("http") { "HTTP_PROXY" } else { "HTTPS_PROXY" };
    let url = variable(name).filter(|_| !is_exempt(server, &variable("NO_PROXY").unwrap_or_default()));
    url.map(|url| parse(&url, name)).transpose()
}

/// The error does not quote `url`, which may hold a password.
fn parse(url: &str, origin: &str) -> Result<Uri> {
    let url = if url.contains("://") { url.parse::<Uri>() } else { format!("http://{url}").parse() };
    let url =
        url.ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https" | "socks5" | "socks5h")));
    url.with_context(|| format!("{origin} is not an http, https or socks5 address"))
}

fn is_exempt(server: &Uri, no_proxy: &str) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost"
        || no_proxy.trim() == "*"
        || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
    {
        return true;
    }
    // hyper's matcher knows neither Go's `host:port` nor its `*.domain`.
    let port = format!(
        ":{}",
        server.port_u16().unwrap_or(if server.scheme_str() == Some("http") { 80 } else { 443 })
    );
    let entries = no_proxy.split(',').map(str::trim).map(|entry| entry.strip_suffix(&port).unwrap_or(entry));
    let entries: Vec<_> =
        entries.map(|entry| entry.trim_start_matches(['*', '[']).trim_end_matches(']')).collect();
    Matcher::builder().all("http://proxy").no(entries.join(",")).build().intercept(server).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        let hub = "https://api.corp.example:6443";
        let cases = [
            ("https://127.0.0.1:6443", "", true),
            ("https://[::1]:6443", "", true),
            ("https://localhost", "", true),
            (hub, "", false),
            (hub, "localhost,", false),
            (hub, "localhost, corp.example,", true),
            (hub, "*.corp.example", true),
            (hub, "orp.example", false),
            (hub, "api.corp.example:6443", true),
            (hub, "api.corp.example:443", false),
            ("https://192.0.2.7", "192.0.2.0/24", true),
            ("https://192.0.2.7", "*", true),
        ];
        for (server, no_proxy, exempt) in cases {
            assert_eq!(is_exempt(&server.parse().unwrap(), no_proxy), exempt, "{server} under {no_proxy:?}");
        }
    }

    #[test]
    fn a_proxy_needs_no_scheme_and_its_password_is_never_quoted() {
        assert_eq!(parse("proxy:3128", "").unwrap(), "http://proxy:3128/");
        let error = parse("ftp://me:hunter2@proxy", "HTTPS_PROXY").unwrap_err();
        assert_eq!(format!("{error:#}"), "HTTPS_PROXY is not an http, https or socks5 address");
    }
}
