//! Opens the stream of a running watcher.

use std::{fs, net::IpAddr, path::Path, sync::Arc};

use anyhow::{Context, Result, anyhow, bail, ensure};
use axum::http::{Request, StatusCode, Uri, header};
use http_body_util::{BodyExt, Limited};
use hubside_core::cli::escape;
use hyper::body::Incoming;
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use tokio::time::timeout;

use super::IDLE_TIMEOUT;
use crate::cli::TailArgs;

pub(super) async fn connect(args: &TailArgs) -> Result<Incoming> {
    let is_https = args.server.scheme_str() == Some("https");
    ensure!(!is_https || args.ca_file.is_some(), "an https server needs --ca-file");
    let mut request = Request::get(&args.server);
    if let Some(path) = &args.token_file {
        ensure!(
            is_https || is_loopback(&args.server),
            "the token would cross the network in the clear; use https, with --ca-file"
        );
        request = request.header(header::AUTHORIZATION, format!("Bearer {}", token(path)?));
    }
    let tls = HttpsConnectorBuilder::new().with_tls_config(trusting(args.ca_file.as_deref())?);
    let client = Client::builder(TokioExecutor::new()).build(tls.https_or_http().enable_http1().build());
    let exchange = async {
        let (head, body) = client.request(request.body(String::new())?).await?.into_parts();
        if head.status != StatusCode::OK {
            let text = Limited::new(body, 4096).collect().await.unwrap_or_default().to_bytes();
            bail!("{} {}", head.status, escape(String::from_utf8_lossy(&text).trim()));
        }
        let kind = head.headers.get(header::CONTENT_TYPE);
        ensure!(
            kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream")),
            "it is not an event stream"
        );
        Ok(body)
    };
    let body = timeout(IDLE_TIMEOUT, exchange)
        .await
        .unwrap_or_else(|_| Err(anyhow!("no answer in {IDLE_TIMEOUT:?}")));
    body.with_context(|| format!("cannot follow {}", args.server))
}

fn is_loopback(server: &Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn text(path: &Path) -> Result<String> {
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').trim().to_owned())
}

fn token(path: &Path) -> Result<String> {
    let token = text(path)?;
    let is_one = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
    ensure!(is_one, "{} must hold one token", path.display());
    Ok(token)
}

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is the provider that kube links")]
fn trusting(ca_file: Option<&Path>) -> Result<ClientConfig> {
    let mut roots = RootCertStore::empty();
    if let Some(path) = ca_file {
        roots.add_parsable_certificates(
            CertificateDer::pem_slice_iter(text(path)?.as_bytes()).map_while(Result::ok),
        );
        ensure!(!roots.is_empty(), "{} holds no certificate in PEM form", path.display());
    }
    let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    Ok(builder.with_safe_default_protocol_versions()?.with_root_certificates(roots).with_no_client_auth())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_counts_as_loopback() {
        let cases = [
            ("localhost", true),
            ("127.0.0.1", true),
            ("[::1]", true),
            ("localhost.example", false),
            ("192.0.2.1", false),
        ];
        for (host, want) in cases {
            assert_eq!(is_loopback(&format!("http://{host}:8080").parse().unwrap()), want, "{host}");
        }
    }
}
