//! The command line.

use std::{path::PathBuf, time::Duration};

use clap::{Args, Parser, Subcommand, value_parser};
use hubside_core::{
    admin::{AdminArgs, ListenAddress},
    cli::{Shell, duration},
    logging::LogArgs,
};

use crate::{interpret, kinds, lua, webhook_config};

/// Answers Karmada's resource interpreter webhook, natively and from Lua
#[derive(Parser)]
#[command(version)]
pub struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Serve the webhook
    Serve(Box<ServeArgs>),
    /// Try customizations and native handlers on files
    Interpret(interpret::Args),
    /// Print each kind and operation that has an answer, and whether Lua or native code gives it
    Kinds(kinds::Args),
    /// Print the configuration that registers the webhook with Karmada
    WebhookConfig(webhook_config::Args),
    /// Print a shell's completion script
    Completions { shell: Shell },
}

#[derive(Args)]
pub(crate) struct ServeArgs {
    /// Where to serve the webhook, over HTTPS
    #[arg(long, default_value = ":9443", value_name = "ADDRESS")]
    pub(crate) webhook_listen: ListenAddress,

    #[command(flatten)]
    pub(crate) admin: AdminArgs,

    /// The serving certificate as PEM, followed by any intermediates
    #[arg(long, value_name = "FILE")]
    pub(crate) tls_cert_file: PathBuf,

    /// Its private key as PEM: PKCS#1, PKCS#8 or SEC 1
    #[arg(long, value_name = "FILE")]
    pub(crate) tls_private_key_file: PathBuf,

    /// How often to reread the certificate and the customizations
    #[arg(long, default_value = "10s", value_parser = positive, value_name = "DURATION")]
    pub(crate) reload_interval: Duration,

    /// How long to keep serving after SIGTERM, unready, so that clients can move to another replica
    #[arg(long, default_value = "0s", value_parser = duration, value_name = "DURATION")]
    pub(crate) shutdown_delay: Duration,

    /// Threads that serve connections and run native handlers
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u16).range(1..=256), value_name = "N")]
    pub(crate) threads: u16,

    #[command(flatten)]
    pub(crate) lua: lua::Args,

    #[command(flatten)]
    pub(crate) limits: Limits,

    #[command(flatten)]
    pub(crate) log: LogArgs,
}

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Limits")]
#[group(skip)]
pub(crate) struct Limits {
    /// The largest request. Four times as much may be in memory at once
    #[arg(long, default_value_t = 16 << 20, value_parser = value_parser!(u32).range(1..=1 << 30), value_name = "N")]
    pub(crate) max_body_bytes: u32,

    /// Open webhook connections. One more is closed at once
    #[arg(long, default_value_t = 1024, value_parser = value_parser!(u32).range(1..), value_name = "N")]
    pub(crate) max_connections: u32,

    /// How long a client may take for the handshake, to start its first request, and for a body
    #[arg(long, default_value = "10s", value_parser = positive, value_name = "DURATION")]
    pub(crate) read_timeout: Duration,

    /// How long a connection stays open after its last request
    #[arg(long, default_value = "2m", value_parser = positive, value_name = "DURATION")]
    pub(crate) idle_timeout: Duration,
}

fn positive(text: &str) -> Result<Duration, String> {
    Some(duration(text)?)
        .filter(|duration| !duration.is_zero())
        .ok_or_else(|| "must be more than zero".into())
}
