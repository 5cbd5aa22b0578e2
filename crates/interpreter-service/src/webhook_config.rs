//! The `webhook-config` command: registers exactly the pairs that we can answer.
//!
//! Karmada skips a step that nothing claims, but fails one that is claimed and not answered.

mod endpoint;

use std::{fs, io, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use hubside_core::cli::{duration, print};
use serde_json::{Value, json};

use self::endpoint::Endpoint;
use crate::{
    certificate,
    kinds::{Matrix, Row, Source},
    label,
    operation::Operation,
    protocol::API_VERSION,
};

/// Karmada wants a webhook's name to be a domain of at least three parts.
const WEBHOOK_NAME: &str = "interpreter.service.hubside";

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    endpoint: Endpoint,

    /// The PEM certificates that Karmada should trust, or - for standard input
    #[arg(long, value_name = "FILE")]
    ca_file: PathBuf,

    #[command(flatten)]
    matrix: Matrix,

    /// Only these kinds, each as Deployment or apps/v1/Deployment
    #[arg(long, value_delimiter = ',', value_name = "KIND")]
    kind: Vec<String>,

    /// Only these operations
    #[arg(long, value_delimiter = ',', ignore_case = true, value_name = "NAME")]
    operation: Vec<Operation>,

    /// Only what a script answers
    #[arg(long)]
    lua_only: bool,

    /// Also Secret, which makes Karmada send every propagated Secret to the webhook
    #[arg(long)]
    include_secrets: bool,

    /// The configuration's name
    #[arg(long, default_value = "hubside", value_parser = name, value_name = "NAME")]
    name: String,

    /// How long Karmada waits for an answer: whole seconds, from 1s to 30s
    #[arg(long, default_value = "10s", value_parser = timeout_seconds, value_name = "DURATION")]
    timeout: u64,
}

fn name(text: &str) -> Result<String> {
    ensure!(label::is_domain(text), "must be lower-case letters and digits, with - or . between them");
    Ok(text.into())
}

fn timeout_seconds(text: &str) -> Result<u64, String> {
    let timeout = duration(text)?;
    let allowed = timeout.subsec_nanos() == 0 && (1..=30).contains(&timeout.as_secs());
    allowed.then_some(timeout.as_secs()).ok_or_else(|| "must be whole seconds, from 1s to 30s".into())
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let mut client_config = args.endpoint.client_config();
    client_config["caBundle"] =
        args.ca_bundle().with_context(|| format!("reading {}", args.ca_file.display()))?.into();
    let rules: Vec<Value> = args.narrow(args.matrix.rows()?)?.iter().map(rule).collect();
    print(&serde_saphyr::to_string(&json!({
        "apiVersion": API_VERSION,
        "kind": "ResourceInterpreterWebhookConfiguration",
        "metadata": {"name": args.name},
        "webhooks": [{
            "name": WEBHOOK_NAME,
            "interpreterContextVersions": ["v1alpha1"],
            "timeoutSeconds": args.timeout,
            "clientConfig": client_config,
            "rules": rules,
        }],
    }))?)
}

impl Args {
    /// Written afresh, so that a private key in the same file stays there, and Go meets no BOM.
    fn ca_bundle(&self) -> Result<String> {
        let given = if self.ca_file.as_os_str() == "-" {
            io::read_to_string(io::stdin())?.into()
        } else {
            fs::read(&self.ca_file)?
        };
        let mut lines = Vec::new();
        for certificate in certificate::parse_chain(&given)? {
            lines.push("-----BEGIN CERTIFICATE-----".into());
            lines.extend(certificate.chunks(48).map(|line| BASE64_STANDARD.encode(line)));
            lines.push("-----END CERTIFICATE-----".into());
        }
        Ok(BASE64_STANDARD.encode(lines.join("\n") + "\n"))
    }

    fn narrow(&self, mut rows: Vec<Row>) -> Result<Vec<Row>> {
        rows.retain_mut(|row| {
            row.operations.retain(|operation, source| {
                (self.operation.is_empty() || self.operation.contains(operation))
                    && (!self.lua_only || *source == Source::Lua)
            });
            !row.operations.is_empty() && self.wants(row)
        });
        // A typo must not quietly leave a kind with Karmada.
        if let Some(kind) = self.kind.iter().find(|kind| !rows.iter().any(|row| names(kind, row))) {
            bail!("with these flags nothing answers for the kind {kind:?}: `kinds` lists what does");
        }
        ensure!(!rows.is_empty(), "these flags leave nothing to register: `kinds` lists what answers");
        Ok(rows)
    }

    fn wants(&self, row: &Row) -> bool {
        if self.kind.iter().any(|kind| names(kind, row)) {
            return true;
        }
        if !names("v1/Secret", row) {
            return self.kind.is_empty();
        }
        let scripted = row.operations.values().any(|source| *source == Source::Lua);
        if scripted && self.kind.is_empty() && !self.include_secrets {
            eprintln!("warning: the scripts for Secret are not registered without --include-secrets");
        }
        self.include_secrets
    }
}

fn names(given: &str, row: &Row) -> bool {
    let (api_version, kind) = given.trim().rsplit_once('/').unwrap_or((&row.api_version, given.trim()));
    api_version == row.api_version && kind.eq_ignore_ascii_case(&row.kind)
}

/// A rule claims the product of its lists, so each kind gets its own.
fn rule(Row { api_version, kind, operations }: &Row) -> Value {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let operations: Vec<_> = operations.keys().collect();
    json!({"apiGroups": [group], "apiVersions": [version], "kinds": [kind], "operations": operations})
}
