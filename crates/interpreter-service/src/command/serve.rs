//! The `serve` command: wires the certificate, the scripts and the two ports together.

use std::{sync::Arc, thread, time::Duration};

use anyhow::{Context, Result};
use hubside_core::{admin::Admin, cli, limits::raise_open_files, shutdown};

use crate::{
    cli::{HttpLimits, PROGRAM, ServeArgs},
    lua::Scripts,
    webhook::{Webhook, certificate::Certificate, dispatch},
};

/// File descriptors that are kept free for the probes, the metrics and the reloads.
const RESERVED_FILES: u32 = 64;

pub(crate) fn run(args: &ServeArgs) -> Result<()> {
    args.log.init()?;
    let fixes = args.fixes.get();
    let certificate = Arc::new(Certificate::load(&args.tls_cert_file, &args.tls_private_key_file)?);
    let scripts = Arc::new(Scripts::start(&args.lua)?);
    dispatch::create_series(&scripts, fixes);
    let tls = Arc::clone(&certificate).server_config()?;

    let reloaded = Arc::clone(&scripts);
    repeat("certificate", args.reload_interval, move || certificate.reread())?;
    repeat("customizations", args.reload_interval, move || {
        reloaded.reread();
        dispatch::create_series(&reloaded, fixes);
    })?;

    // The webhook has threads of its own, so that no load on it can hold up the probes.
    let workers = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(args.threads.into())
        .thread_name("webhook")
        .enable_all()
        .build()
        .context("starting the webhook's threads")?;
    let listener = workers.block_on(args.webhook_listen.bind())?;

    cli::block_on(async {
        let stopping = shutdown::on_signal()?;
        let admin = Admin::bind(PROGRAM, &args.admin, stopping.clone()).await?;
        let names: Vec<_> = fixes.iter().map(|description| description.name).collect();
        tracing::info!(listen = %listener.local_addr()?, fixes = names.join(","), "serving the webhook");
        let webhook = Webhook::new(scripts, fixes, within_open_files(args.limits), stopping);
        let served = workers.spawn(webhook.serve(listener, tls, args.shutdown_delay));
        let mut outcome = Ok(());
        admin.serve(axum::Router::new(), async { outcome = served.await }).await;
        outcome.context("serving the webhook")
    })
}

/// Lowers `--max-connections` if the process may not open that many files, even after raising its limit.
fn within_open_files(limits: HttpLimits) -> HttpLimits {
    let open_files = u32::try_from(raise_open_files()).unwrap_or(u32::MAX);
    let allowed = open_files - RESERVED_FILES.min(open_files / 2);
    if allowed < limits.max_connections {
        tracing::warn!(
            open_files,
            max_connections = allowed,
            "the limit on open files lowers --max-connections"
        );
    }
    HttpLimits { max_connections: limits.max_connections.min(allowed), ..limits }
}

/// Repeats `work` on a thread of its own, so that one hung volume does not stop the other's reloads.
fn repeat(name: &str, interval: Duration, work: impl Fn() + Send + 'static) -> Result<()> {
    let spawned = thread::Builder::new().name(name.into()).spawn(move || {
        loop {
            thread::sleep(interval);
            work();
        }
    });
    spawned.map(drop).with_context(|| format!("starting to reread the {name}"))
}
