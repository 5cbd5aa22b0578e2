//! Taints Open Cluster Management clusters that are unavailable or unreachable.
//!
//! Watches `ManagedCluster`s and patches their `spec.taints`. With `--monitor-leases` it also watches each
//! cluster's heartbeat Lease, creates a missing one, and marks a silent cluster Unknown, with an Event.

mod api;
mod cli;
mod command {
    pub(crate) mod explain;
}
mod leases;
mod metrics;
mod taints {
    pub(crate) mod decide;
    pub(crate) mod reconcile;
}

use std::sync::Arc;

pub use cli::Cli;
use cli::{Command, RunArgs};
use futures::{
    FutureExt,
    future::{OptionFuture, join},
};
use hubside_core::{
    cache::{Cache, Store, Watch},
    cli::{block_on, completions},
    client::{Filter, Program},
    controller::{Controller, Role},
    dry_run::DryRun,
    queue::Queue,
};
use leases::Monitor;
use taints::reconcile::Tainter;

const PROGRAM: Program = Program { name: env!("CARGO_PKG_NAME"), version: env!("CARGO_PKG_VERSION") };
/// For each of the two queues. More only wait in the API server.
const WORKERS: usize = 8;

/// Runs the command that `cli` names.
pub fn run(cli: Cli) -> anyhow::Result<()> {
    match cli.command {
        Command::Run(args) => block_on(control(&args)),
        Command::Explain(args) => block_on(command::explain::run(&args)),
        Command::Completions { shell } => completions::<Cli>(shell),
    }
}

async fn control(args: &RunArgs) -> anyhow::Result<()> {
    let shard = args.cluster_selector.as_deref().map(str::trim).filter(|selector| !selector.is_empty());
    let mut controller =
        Controller::start(PROGRAM, &args.controller, Role { shard, dry_run: args.dry_run }).await?;
    let (dry_run, stopping) = (DryRun::when(args.dry_run).map(Arc::new), controller.stopping());

    let selected = Filter { labels: shard.unwrap_or_default().to_owned(), ..Filter::default() };
    let clusters = Cache::new(Watch::new(api::CLUSTER).filter(selected), Store::default());
    let tainter =
        Tainter { client: controller.client(), clusters: clusters.clone(), dry_run: dry_run.clone() };
    let monitor = args.monitor_leases.then(|| Monitor::start(&mut controller, clusters.clone(), dry_run));
    let queue = Queue::new("taints");

    controller.watch(&clusters, {
        let (queue, monitor) = (queue.clone(), monitor.clone());
        move |change| {
            queue.add(change.key());
            if let Some(monitor) = &monitor {
                monitor.cluster_changed(change.key());
            }
        }
    });
    controller.admin().before_scrape({
        let monitor = monitor.clone();
        move || metrics::count_fleet(&clusters.read(), monitor.as_deref().map_or(0, Monitor::expired_leases))
    });

    let taints = queue.run(WORKERS, &stopping, |cluster| tainter.reconcile(cluster));
    let leases = OptionFuture::from(monitor.as_deref().map(|monitor| monitor.run(&stopping)));
    controller.run(Box::pin(join(taints, leases).map(drop))).await
}
