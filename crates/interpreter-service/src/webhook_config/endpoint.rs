//! How Karmada reaches the webhook, checked as its admission would.

use std::num::NonZeroU16;

use anyhow::{Context, Result, ensure};
use http::Uri;
use serde_json::{Value, json};

use crate::{label, webhook::ROUTE};

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub(super) struct Endpoint {
    /// The webhook's HTTPS address. Without a path, /interpret is added
    #[arg(long, value_parser = url, value_name = "URL")]
    url: Option<String>,

    /// The webhook's Service. The port is 443 unless given
    #[arg(long, value_parser = service, value_name = "NAMESPACE/NAME[:PORT]")]
    service: Option<Value>,
}

impl Endpoint {
    pub(super) fn client_config(&self) -> Value {
        match &self.service {
            Some(service) => json!({"service": service}),
            None => json!({"url": self.url}),
        }
    }
}

fn url(text: &str) -> Result<String> {
    ensure!(text.starts_with("https://"), "must start with https://");
    let url: Uri = text.parse()?;
    let authority =
        url.authority().filter(|authority| !authority.host().is_empty()).context("has no host")?;
    let plain = !authority.as_str().contains('@') && !text.contains(['?', '#']);
    ensure!(plain, "must have no user, query or fragment");
    let port_is_valid =
        authority.as_str() == authority.host() || authority.port_u16().is_some_and(|port| port > 0);
    ensure!(port_is_valid, "has a port that is not from 1 to 65535");
    Ok(if url.path() == "/" { format!("https://{authority}{ROUTE}") } else { text.into() })
}

fn service(text: &str) -> Result<Value> {
    let (name, port) = text.split_once(':').unwrap_or((text, "443"));
    let port: NonZeroU16 = port.parse().context("has a port that is not from 1 to 65535")?;
    let is_name = |part: &str| part.len() <= 63 && !part.contains('.') && label::is_domain(part);
    let names = name.split_once('/').filter(|(namespace, name)| is_name(namespace) && is_name(name));
    let (namespace, name) =
        names.context("must be a namespace and a name, as in hubside/interpreter-service")?;
    Ok(json!({"namespace": namespace, "name": name, "port": port, "path": ROUTE}))
}
