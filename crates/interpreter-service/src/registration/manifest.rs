//! The objects that register us with Karmada.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};

use hubside_core::server::parse_chain;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{
    LABEL, SCRIPTED,
    registered::{CONFIGURATION, CUSTOMIZATION},
};
use crate::{
    api::{pair::Pair, request::API_VERSION},
    lua::customizations::key,
};

/// Karmada wants a webhook's name to be a domain of at least three parts.
const WEBHOOK_NAME: &str = "interpreter.service.hubside";

/// Each certificate of a PEM file, encoded anew so that no private key or BOM in the file is copied.
pub(crate) fn authorities(pem: &[u8]) -> Result<Vec<String>> {
    let encode = |certificate: &[u8]| {
        let lines: Vec<_> = certificate.chunks(48).map(|line| BASE64_STANDARD.encode(line)).collect();
        format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", lines.join("\n"))
    };
    Ok(parse_chain(pem)?.iter().map(|certificate| encode(certificate)).collect())
}

/// How Karmada calls the webhook.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Endpoint {
    pub(crate) url: Option<String>,
    pub(crate) service: Option<Value>,
    pub(crate) timeout_seconds: u64,
}

pub(crate) fn configuration(
    name: &str,
    endpoint: &Endpoint,
    claims: &BTreeSet<Pair>,
    authorities: &[String],
) -> Value {
    let mut client_config = match &endpoint.service {
        Some(service) => json!({"service": service}),
        None => json!({"url": endpoint.url}),
    };
    client_config["caBundle"] = BASE64_STANDARD.encode(authorities.concat()).into();
    json!({
        "apiVersion": API_VERSION,
        "kind": CONFIGURATION.name,
        "metadata": {"name": name},
        "webhooks": [{
            "name": WEBHOOK_NAME,
            "interpreterContextVersions": ["v1alpha1"],
            "timeoutSeconds": endpoint.timeout_seconds,
            "clientConfig": client_config,
            "rules": rules(claims),
        }],
    })
}

/// A rule claims the product of its lists, so each kind gets its own.
pub(crate) fn rules(claims: &BTreeSet<Pair>) -> Value {
    let rule = |pairs: &[&Pair]| {
        let (group, version) = pairs[0].group_and_version();
        let operations: Vec<_> = pairs.iter().map(|pair| pair.operation).collect();
        json!({"apiGroups": [group], "apiVersions": [version], "kinds": [pairs[0].kind], "operations": operations})
    };
    Vec::from_iter(claims).chunk_by(|a, b| a.kind() == b.kind()).map(rule).collect()
}

/// The configuration's annotations.
pub(crate) fn annotations(scripted: &BTreeSet<Pair>) -> Value {
    json!({SCRIPTED: json!(scripted).to_string()})
}

/// One for each kind that has a stored script, under the configuration's `name`.
pub(crate) fn customizations(name: &str, stored: &BTreeMap<Pair, String>) -> Vec<Value> {
    let customization = |pairs: &[&Pair]| {
        let (first, script) = (pairs[0], |pair: &Pair| json!({"luaScript": stored[pair]}));
        let scripts: Map<_, _> =
            pairs.iter().map(|pair| (key(pair.operation).into(), script(pair))).collect();
        let mut own_name = format!("{name}-{}", first.kind.to_lowercase());
        // Only a custom kind's group has a dot, and only its name needs more to be unique.
        if let (group, version) = first.group_and_version()
            && group.contains('.')
        {
            own_name = format!("{own_name}.{version}.{group}");
        }
        json!({
            "apiVersion": API_VERSION,
            "kind": CUSTOMIZATION.name,
            "metadata": {"name": own_name, "labels": {LABEL: name}},
            "spec": {"target": {"apiVersion": first.api_version, "kind": first.kind}, "customizations": scripts},
        })
    };
    stored.keys().collect::<Vec<_>>().chunk_by(|a, b| a.kind() == b.kind()).map(customization).collect()
}
