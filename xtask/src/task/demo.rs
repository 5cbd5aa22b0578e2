//! `cargo xtask demo`: the four services on a throwaway hub, in a story whose every step is checked.

mod addons;
mod agents;
mod interpreter;
mod rollouts;
mod taints;
mod wakeups;

use std::thread;

use anyhow::{Result, bail};
use hubside_e2e::Binaries;
use hubside_e2e::webhook::Webhook;
use hubside_testhub::{Crds, Hub, Service, interrupt, ocm, tools};

use self::agents::Agents;
use crate::cargo::Services;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Leave everything running until Ctrl-C
    #[arg(long)]
    keep: bool,
    /// Use optimized builds, which take longer to make and need less memory
    #[arg(long, conflicts_with = "binaries")]
    release: bool,
    #[command(flatten)]
    services: Services,
}

/// All that runs. The services come first, so that they end before their hub.
struct Stage {
    taint_controller: Service,
    addon_indexer: Service,
    scheduler_watcher: Service,
    webhook: Webhook,
    agents: Agents,
    hub: Hub,
    binaries: Binaries,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let binaries = if args.release { args.services.release(&["--examples"]) } else { args.services.debug() }?;
    let stage = Stage::set(binaries)?;
    for step in [taints::show, addons::show, rollouts::show, wakeups::show, interpreter::show] {
        if let Err(error) = step(&stage) {
            stage.services().iter().for_each(|service| eprintln!("{}", service.log_tail()));
            return Err(error);
        }
    }

    let is_debug = args.services.binaries.is_none() && !args.release;
    println!("\nResident memory{}", if is_debug { " (debug builds; --release needs less)" } else { "" });
    for service in stage.services() {
        println!("   {:<20} {:5.1} MiB", service.name(), service.rss_mib()?);
    }
    if args.keep { stage.keep() } else { Ok(()) }
}

impl Stage {
    fn set(binaries: Binaries) -> Result<Self> {
        println!("Starting etcd and kube-apiserver on loopback");
        let hub = Hub::with_crds(&[Crds::Ocm, Crds::KubeFleet])?;
        hub.install_crds(&[Crds::definition(ocm::WORK, "Namespaced", &["v1"])])?;
        println!("Starting the four services");
        let start =
            |name, flags: &[&str]| Service::start(hub.command(binaries.path(name)).arg("run").args(flags));
        Ok(Self {
            taint_controller: start("taint-controller", &["--taint-after=0s", "--untaint-after=0s"])?,
            addon_indexer: start(
                "addon-indexer",
                &["--lifecycle=addon-manager", "--removal-grace=5s", "--health-soak=1s"],
            )?,
            scheduler_watcher: start("scheduler-watcher", &[])?,
            webhook: Webhook::start(&binaries, &[])?,
            agents: Agents::start(&hub)?,
            hub,
            binaries,
        })
    }

    fn services(&self) -> [&Service; 4] {
        [&self.taint_controller, &self.addon_indexer, &self.scheduler_watcher, &self.webhook.service]
    }

    fn keep(&self) -> Result<()> {
        println!("\nStill running. Each of these serves /healthz, /readyz and /metrics:");
        for service in self.services() {
            println!("   {:<20} {}", service.name(), service.http().url());
        }
        let (webhook, authority) = (self.webhook.https.url(), self.webhook.authority_file.display());
        println!("The webhook is {webhook}/interpret, and its CA is {authority}");

        let binary = |name| self.binaries.path(name).display().to_string();
        let kubectl = tools::KUBECTL.path().map_or("kubectl".into(), |path| path.display().to_string());
        let watcher = self.scheduler_watcher.http().url();
        println!("\nIn another terminal, try:");
        println!("   export KUBECONFIG={}", self.hub.kubeconfig().display());
        println!("   {} explain", binary("taint-controller"));
        println!("   {} explain {} east", binary("addon-indexer"), addons::ADDON);
        println!("   curl {}/v1/addons/{}", self.addon_indexer.http().url(), addons::ADDON);
        println!("   {} tail --server {watcher} &", binary("scheduler-watcher"));
        println!("   {kubectl} label membercluster member-2 team=search");
        println!("   curl {watcher}/v1/queue");
        println!("   {} kinds", binary("interpreter-service"));

        interrupt::expect();
        println!("\nPress Ctrl-C to stop it all.");
        loop {
            if let Some(ended) = self.services().iter().find(|service| service.exit_status().is_some()) {
                bail!("{} has ended\n{}", ended.name(), ended.log_tail());
            }
            thread::sleep(agents::RENEWAL);
        }
    }
}

fn heading(text: &str) {
    println!("\n{text}");
}

/// What the demo does to the hub.
fn action(text: &str) {
    println!("   {text}");
}

/// What it has then seen a service do.
fn seen(text: &str) {
    println!("     ok: {text}");
}
