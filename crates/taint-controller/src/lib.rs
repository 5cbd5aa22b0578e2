//! Taints Open Cluster Management clusters that are unavailable or unreachable.
//!
//! `taints` watches `ManagedCluster`s and patches their `spec.taints`. `leases` watches each cluster's heartbeat
//! Lease, creates a missing one, and marks a silent cluster Unknown. `install` keeps our side of the take-over.

// These macros panic once the reader has gone.
#![warn(clippy::print_stdout, clippy::print_stderr)]

mod api;
mod cli;
mod command {
    mod batch;
    pub(crate) mod clear_holds;
    pub(crate) mod cordon;
    pub(crate) mod drain;
    pub(crate) mod explain;
    mod fleet;
    pub(crate) mod release_brake;
    mod shards;
    pub(crate) mod status;
    pub(crate) mod uncordon;
}
mod install;
mod leases;
mod metrics;
mod settings;
mod taints;

use std::sync::Arc;

use hubside_core::{
    cache::{Cache, Store},
    cli::{block_on, block_on_batched, completions},
    client::Program,
    controller::{Controller, Role},
    events::{self, Events},
    write::Writer,
};

pub use crate::cli::Cli;
use crate::{
    cli::{Command, RunArgs},
    install::{clean_up::CleanUp, readiness, take_over},
    leases::Monitor,
    settings::{BrakeStatus, Protection, Settings},
    taints::Tainter,
};

const PROGRAM: Program = Program { name: env!("CARGO_PKG_NAME"), version: env!("CARGO_PKG_VERSION") };
/// Workers for each of the two queues. More would only wait in the API server.
const WORKERS: usize = 8;

/// Runs the command that `cli` names.
pub fn run(cli: Cli) -> anyhow::Result<()> {
    match cli.command {
        Command::Run(args) => block_on_batched(control(&args)),
        Command::Status(args) => block_on(command::status::run(&args)),
        Command::Explain(args) => block_on(command::explain::run(&args)),
        Command::Cordon(args) => block_on(command::cordon::run(&args)),
        Command::Uncordon(args) => block_on(command::uncordon::run(&args)),
        Command::Drain(args) => block_on(command::drain::run(&args)),
        Command::ReleaseBrake(args) => block_on(command::release_brake::run(&args)),
        Command::ClearHolds(args) => block_on(command::clear_holds::run(&args)),
        Command::Completions { shell } => completions::<Cli>(shell),
    }
}

async fn control(args: &RunArgs) -> anyhow::Result<()> {
    let protection = args.protection()?;
    let shard = args.cluster_selector.as_deref().map(str::trim).filter(|selector| !selector.is_empty());
    let dry_run = args.writes.dry_run;
    let mut controller = Controller::start(PROGRAM, &args.controller, Role { shard, dry_run }).await?;
    let writer = Writer::new(
        metrics::WRITES,
        &[taints::ACTIONS, leases::ACTIONS, &[events::ACTION]].concat(),
        dry_run,
    );
    let clusters = Cache::new(api::cluster::watch(shard), Store::default());

    let events = Events::start(&mut controller, &writer);
    let monitor = args.monitor_leases.then(|| Monitor::start(&mut controller, &clusters, &writer, &events));
    let settings = Settings {
        monitor_leases: args.monitor_leases,
        cluster_selector: shard.map(str::to_owned),
        protection,
        brake: BrakeStatus::default(),
    };
    let tainter = Tainter::start(&mut controller, settings, &clusters, monitor.clone(), &writer, &events);
    controller.watch(&clusters, {
        let (tainter, monitor) = (Arc::clone(&tainter), monitor.clone());
        move |change| {
            tainter.cluster_changed(change);
            if let Some(monitor) = &monitor {
                monitor.cluster_changed(change.key());
            }
        }
    });
    controller.admin().before_scrape(move || {
        tainter.update_gauges();
        if let Some(monitor) = &monitor {
            monitor.update_gauges();
        }
    });

    if controller.holds_election() {
        readiness::start(&mut controller);
    }
    if protection != Protection::OFF {
        let (client, leadership) = (controller.client(), controller.leadership());
        controller.while_leading(take_over::follow(client, leadership, events, shard.map(str::to_owned)));
    }
    let clean_up = CleanUp::start(&mut controller, &args.clean_up, shard).filter(|_| !dry_run);
    let outcome = controller.run().await;
    if let Some(clean_up) = clean_up {
        clean_up.run().await;
    }
    outcome
}
