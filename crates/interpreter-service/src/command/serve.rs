//! The `serve` command: wires the certificate, the scripts, the registration and the two ports together.

use std::{sync::Arc, thread, time::Duration};

use anyhow::{Context, Result};
use hubside_core::{
    admin::Admin,
    cli,
    limits::raise_open_files,
    object::Key,
    server::{Certificate, Limits, Server},
    shutdown,
};

use crate::{
    answers::Answers,
    cli::{HttpLimits, PROGRAM, ServeArgs},
    lua::Scripts,
    metrics::METRICS,
    registration::{
        keeper::{Keeper, Settings},
        trust::Trust,
    },
    webhook::{Webhook, dispatch},
};

/// File descriptors that are kept free for the probes, the metrics and the reloads.
const RESERVED_FILES: u32 = 64;
/// The time that requests under way get once the port has closed. Kubernetes allows 30 s in all.
const DRAIN: Duration = Duration::from_secs(20);

pub(crate) fn run(args: &ServeArgs) -> Result<()> {
    args.log.init()?;
    let fixes = args.fixes.get();
    let (chain, key) = (&args.tls_cert_file, &args.tls_private_key_file);
    let certificate =
        Certificate::watch(chain, key, args.reload_interval, METRICS.certificate_expiry.clone())?;
    let trust = args.ca_file.clone().map(Trust::open).transpose()?.map(Arc::new);
    if let Some(trust) = trust.clone() {
        certificate.switch_only_if(move || trust.may_switch());
    }
    let tls = Some(certificate.server_config(&["h2", "http/1.1"])?);
    let answers = Arc::new(Answers::new(Scripts::start(&args.lua)?, fixes));
    dispatch::create_series(&answers);

    let reloaded = Arc::clone(&answers);
    repeat(args.reload_interval, move || {
        reloaded.scripts.reread();
        dispatch::create_series(&reloaded);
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
        let mut keeper = None;
        if let Some(trust) = trust {
            let (client, settings) = (
                args.karmada.kubeconfig.connect(PROGRAM).await?,
                settings(args, listener.local_addr()?.port()),
            );
            keeper =
                Some(Keeper::new(settings, client, Arc::clone(&answers), trust, admin.readiness().clone()));
        }
        let (webhook, keeping) = (Webhook::new(answers, args.limits), stopping.clone());
        let metrics = Some(METRICS.connections.clone());
        let server =
            Server { listener, tls, limits: limits(args.limits), metrics, stopping: stopping.clone() };
        let delay = args.shutdown_delay;
        let until = async move {
            stopping.cancelled().await;
            tokio::time::sleep(delay).await;
        };
        let serving =
            workers.spawn(server.serve(move |request, _| Arc::clone(&webhook).respond(request), until));
        let mut outcome = Ok(());
        let work = async {
            if let Some(keeper) = &mut keeper {
                keeper.run(&keeping).await;
            }
            outcome = serving.await;
            if let Some(keeper) = &keeper {
                keeper.leave().await;
            }
        };
        admin.serve(Box::pin(work)).await?;
        outcome.context("serving the webhook")
    })
}

fn settings(args: &ServeArgs, port: u16) -> Settings {
    // A container that restarts takes its own Lease over. The port tells replicas on one host apart.
    let host = rustix::system::uname().nodename().to_string_lossy().to_lowercase();
    let host = host.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    Settings {
        name: args.karmada.name.clone(),
        lease: Key::new(&args.karmada.lease_namespace, format!("{}-{host}-{port}", args.karmada.name)),
        endpoint: args.webhook.endpoint(),
        include_secrets: args.webhook.include_secrets,
        fixes: args.fixes.get(),
        reload_interval: args.reload_interval,
    }
}

/// Lowers `--max-connections` if the process may not open that many files, even after raising its limit.
fn limits(limits: HttpLimits) -> Limits {
    let open_files = u32::try_from(raise_open_files()).unwrap_or(u32::MAX);
    let allowed = open_files - RESERVED_FILES.min(open_files / 2);
    if allowed < limits.max_connections {
        tracing::warn!(
            open_files,
            max_connections = allowed,
            "the limit on open files lowers --max-connections"
        );
    }
    Limits {
        connections: limits.max_connections.min(allowed) as usize,
        read_timeout: limits.read_timeout,
        idle_timeout: limits.idle_timeout,
        linger: Some(limits.read_timeout),
        drain: DRAIN,
    }
}

/// Repeats `work` on a thread of its own, so that a hung volume holds up nothing else.
fn repeat(interval: Duration, work: impl Fn() + Send + 'static) -> Result<()> {
    let spawned = thread::Builder::new().name("customizations".into()).spawn(move || {
        loop {
            thread::sleep(interval);
            work();
        }
    });
    spawned.map(drop).context("starting to reread the customizations")
}
