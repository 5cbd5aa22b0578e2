//! The flags of the commands that register with Karmada, or look at what it has recorded.

use std::{num::NonZeroU16, path::PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{ArgGroup, Args};
use http::Uri;
use hubside_core::{
    cli::{Output, duration},
    client::KubeconfigArgs,
    label,
};
use serde_json::{Value, json};

use super::{FixArgs, LuaLimits, MatrixArgs};
use crate::{
    api::{operation::Operation, request::ROUTE},
    registration::manifest::Endpoint,
};

// Which registration, in which Karmada.
#[derive(Args)]
#[group(skip)]
pub(crate) struct KarmadaArgs {
    #[command(flatten)]
    pub(crate) kubeconfig: KubeconfigArgs,

    /// The configuration's name
    #[arg(long, default_value = "hubside", value_parser = object_name, value_name = "NAME")]
    pub(crate) name: String,

    /// The namespace in Karmada's API server that holds a Lease for each replica
    #[arg(long, default_value = "karmada-system", value_parser = object_name, value_name = "NAME")]
    pub(crate) lease_namespace: String,
}

#[derive(Args)]
pub(crate) struct UnregisterArgs {
    #[command(flatten)]
    pub(crate) karmada: KarmadaArgs,
    /// Only the claims of the scripts for these kinds, each as Pool or example.com/v1/Pool
    #[arg(long, value_delimiter = ',', value_name = "KIND")]
    pub(crate) kind: Vec<String>,
    /// Even while objects rely on a script that Karmada does not have
    #[arg(long)]
    pub(crate) force: bool,
    /// Only say what would be done
    #[arg(long)]
    pub(crate) dry_run: bool,
}

// Which objects to compare, and with which answers.
#[derive(Args)]
#[group(skip)]
pub(crate) struct SurveyArgs {
    #[command(flatten)]
    pub(crate) kubeconfig: KubeconfigArgs,
    /// Only the objects of this namespace
    #[arg(short, long, value_name = "NAME")]
    pub(crate) namespace: Option<String>,
    #[command(flatten)]
    pub(crate) fixes: FixArgs,
    /// The folder of scripts that `serve` is given
    #[arg(long, value_name = "DIR")]
    pub(crate) customizations: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) limits: LuaLimits,
}

#[derive(Args)]
pub(crate) struct DiffArgs {
    #[command(flatten)]
    pub(crate) survey: SurveyArgs,
    /// Compare as if these CRDs were labelled hubside.io/interpret
    #[arg(long, value_delimiter = ',', value_name = "NAME")]
    pub(crate) crd: Vec<String>,
    /// Exit with 1 if there is a difference
    #[arg(long)]
    pub(crate) exit_code: bool,
    /// How to print the differences
    #[arg(short, long, default_value = "table", value_name = "FORMAT")]
    pub(crate) output: Output,
}

#[derive(Args)]
pub(crate) struct ReinterpretArgs {
    #[command(flatten)]
    pub(crate) survey: SurveyArgs,
    /// Do not ask before writing
    #[arg(short, long)]
    pub(crate) yes: bool,
    /// Only show what would be written to
    #[arg(long)]
    pub(crate) dry_run: bool,
}

#[derive(Args)]
#[command(group = ArgGroup::new("endpoint").args(["url", "service"]).required(true))]
pub(crate) struct WebhookConfigArgs {
    #[command(flatten)]
    pub(crate) webhook: WebhookArgs,

    /// The PEM certificates that Karmada should trust, or - for standard input
    #[arg(long, value_name = "FILE")]
    pub(crate) ca_file: PathBuf,

    #[command(flatten)]
    pub(crate) matrix: MatrixArgs,

    /// Only these kinds, each as Deployment or apps/v1/Deployment
    #[arg(long, value_delimiter = ',', value_name = "KIND")]
    pub(crate) kind: Vec<String>,

    /// Only these operations
    #[arg(long, value_delimiter = ',', ignore_case = true, value_name = "NAME")]
    pub(crate) operation: Vec<Operation>,

    /// Only what a fix or a script answers. With =false, also what Karmada would answer alike
    #[arg(long, default_value_t = true)]
    pub(crate) fixed_only: bool,

    /// Only what a script answers
    #[arg(long)]
    pub(crate) lua_only: bool,

    /// The configuration's name
    #[arg(long, default_value = "hubside", value_parser = object_name, value_name = "NAME")]
    pub(crate) name: String,
}

// How Karmada reaches the webhook, checked as its admission would.
#[derive(Args)]
#[group(skip)]
pub(crate) struct WebhookArgs {
    /// The webhook's HTTPS address. Without a path, /interpret is added
    #[arg(long, value_parser = url, value_name = "URL")]
    pub(crate) url: Option<String>,

    /// The webhook's Service. The port is 443 unless given
    #[arg(long, value_parser = service, value_name = "NAMESPACE/NAME[:PORT]")]
    pub(crate) service: Option<Value>,

    /// Also Secret, which makes Karmada send every propagated Secret to the webhook
    #[arg(long)]
    pub(crate) include_secrets: bool,

    /// How long Karmada waits for an answer: whole seconds, from 1s to 30s
    #[arg(long, default_value = "10s", value_parser = timeout_seconds, value_name = "DURATION")]
    pub(crate) timeout: u64,
}

impl WebhookArgs {
    pub(crate) fn endpoint(&self) -> Endpoint {
        Endpoint { url: self.url.clone(), service: self.service.clone(), timeout_seconds: self.timeout }
    }
}

fn object_name(text: &str) -> Result<String> {
    // It is also a label's value.
    ensure!(text.len() <= 63, "must be at most 63 characters");
    ensure!(label::is_domain(text), "must be lower-case letters and digits, with - or . between them");
    Ok(text.into())
}

fn timeout_seconds(text: &str) -> Result<u64, String> {
    let timeout = duration(text)?;
    let allowed = timeout.subsec_nanos() == 0 && (1..=30).contains(&timeout.as_secs());
    allowed.then_some(timeout.as_secs()).ok_or_else(|| "must be whole seconds, from 1s to 30s".into())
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
