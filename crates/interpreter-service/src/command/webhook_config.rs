//! The `webhook-config` command: registers exactly the pairs that we can answer.
//!
//! Karmada skips a step that nothing claims, but fails one that is claimed and not answered.

use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use hubside_core::{
    cli::{print, warn},
    server::parse_chain,
};
use serde_json::{Value, json};

use super::matrix::{self, Row, Source};
use crate::{api::request::API_VERSION, cli::WebhookConfigArgs, lua::customizations::check_target};

/// Karmada wants a webhook's name to be a domain of at least three parts.
const WEBHOOK_NAME: &str = "interpreter.service.hubside";

pub(crate) fn run(args: &WebhookConfigArgs) -> Result<()> {
    let mut client_config = match &args.endpoint.service {
        Some(service) => json!({"service": service}),
        None => json!({"url": args.endpoint.url}),
    };
    client_config["caBundle"] =
        args.ca_bundle().with_context(|| format!("reading {}", args.ca_file.display()))?.into();
    let rows = args.narrow(matrix::rows(&args.matrix)?)?;
    rows.iter().try_for_each(|row| check_target(&row.api_version, &row.kind))?;
    let rules: Vec<Value> = rows.iter().map(rule).collect();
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

impl WebhookConfigArgs {
    /// The certificates of `--ca-file`, encoded anew so that no private key or BOM in the file is copied.
    fn ca_bundle(&self) -> Result<String> {
        let given = if self.ca_file.as_os_str() == "-" {
            io::read_to_string(io::stdin())?.into()
        } else {
            fs::read(&self.ca_file)?
        };
        let mut lines = Vec::new();
        for certificate in parse_chain(&given)? {
            lines.push("-----BEGIN CERTIFICATE-----".into());
            lines.extend(certificate.chunks(48).map(|line| BASE64_STANDARD.encode(line)));
            lines.push("-----END CERTIFICATE-----".into());
        }
        Ok(BASE64_STANDARD.encode(lines.join("\n") + "\n"))
    }

    fn narrow(&self, mut rows: Vec<Row>) -> Result<Vec<Row>> {
        rows.retain_mut(|row| {
            row.operations.retain(|operation, source| {
                let is_fixed = || {
                    self.matrix
                        .fixes
                        .get()
                        .iter()
                        .any(|fix| fix.covers(&row.api_version, &row.kind, *operation))
                };
                (self.operation.is_empty() || self.operation.contains(operation))
                    && (!self.lua_only || *source == Source::Lua)
                    && (!self.fixed_only || *source == Source::Lua || is_fixed())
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
            warn("the scripts for Secret are not registered without --include-secrets");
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
