//! Installs Open Cluster Management add-ons where their placements decide.
//!
//! It watches `ClusterManagementAddOn`s (add-ons), `ManagedClusterAddOn`s (installations), `Placement`s,
//! `PlacementDecision`s, `ManagedCluster`s and `ManifestWork`s. One cache of each, in `index`, feeds two controllers:
//!
//! - `install` creates and deletes installations, and patches their owner references and annotations. Its unit of
//!   work is a pair of one add-on and one cluster. `affected` maps a change to its pairs, `plan` says what each
//!   needs, `pending` keeps those that need something, `review` applies the `holds`, and `reconcile` writes.
//! - `rollout` hands out the add-ons' configs, and writes their status.
//!
//! Both give a cluster that has left its placement the same `grace` period, have the hub `confirm` the caches
//! before a write that could do harm, and wait for the watch to show what they have `sent`.

// These macros panic once the reader has gone.
#![warn(clippy::print_stdout, clippy::print_stderr)]

mod api;
mod cli;
/// One file for each subcommand but `run`.
mod command {
    pub(crate) mod approve;
    pub(crate) mod explain;
    pub(crate) mod handover;
    pub(crate) mod instances;
    pub(crate) mod query;
    pub(crate) mod rollout;
    pub(crate) mod status;
    pub(crate) mod steer;
}
mod confirm;
mod grace;
/// The hub's objects, and the indexes that lead from one kind to another.
mod index {
    pub(crate) mod caches;
    pub(crate) mod fleet;
}
/// The controller that installs and removes add-ons, and keeps their owners and annotations.
mod install {
    mod affected;
    mod holds;
    pub(crate) mod installer;
    pub(crate) mod pending;
    pub(crate) mod plan;
    pub(crate) mod reason;
    pub(crate) mod reconcile;
    pub(crate) mod removals;
    mod review;
    mod step;
    #[cfg(test)]
    mod tests;
}
mod metrics;
mod notices;
mod query;
mod release;
/// The controller that rolls out add-ons' configs and reports their progress.
///
/// `tracker` feeds each change to the add-on's `addon::Rollout`, which finds the `placement` that wins the
/// cluster. That reads its `standing` by the `gate`, and tells its `pacer`, which says whose turn it is. `update`,
/// `addon_status` and `record` then decide the writes, and `reconcile` makes them, a hand-out only after `confirm`
/// has asked the hub.
mod rollout {
    mod addon;
    mod addon_status;
    mod configs;
    mod gate;
    mod pacer;
    mod placement;
    mod progress;
    mod reconcile;
    mod record;
    pub(crate) mod report;
    mod standing;
    mod strategy;
    #[cfg(test)]
    mod tests;
    mod tracker;
    mod update;

    pub(crate) use reconcile::start;
    pub(crate) use report::writes::pending_writes;
    pub(crate) use tracker::Tracker;
}
mod routes;
mod sent;
mod settings;

use std::sync::Arc;

use hubside_core::{
    client::Program,
    controller::{Controller, Role},
    events::Events,
    instance,
    uptime::Uptime,
    write::Writer,
};

use crate::{
    cli::{Command, RunArgs},
    confirm::Confirmer,
    grace::Grace,
    index::caches::Caches,
    install::{installer::Installer, reconcile, removals::Limits},
};

pub use crate::cli::Cli;

const PROGRAM: Program = Program { name: env!("CARGO_PKG_NAME"), version: env!("CARGO_PKG_VERSION") };

/// Does what the command line says.
pub fn run(cli: Cli) -> anyhow::Result<()> {
    match cli.command {
        Command::Run(args) => hubside_core::cli::block_on_batched(control(*args)),
        Command::Status(args) => hubside_core::cli::block_on(command::status::run(&args)),
        Command::Approve(args) => hubside_core::cli::block_on(command::approve::run(&args)),
        Command::Handover(args) => command::handover::run(&args),
        Command::Addon { name: None, args } => command::query::run(&args, |query| Ok(query.addons())),
        Command::Addon { name: Some(name), args } => command::query::run(&args, |query| query.addon(&name)),
        Command::Cluster { name, args } => command::query::run(&args, |query| query.cluster(&name)),
        Command::Placement { placement, args } => {
            command::query::run(&args, |query| query.placement(&placement))
        }
        Command::Explain { addon, cluster, args } => {
            hubside_core::cli::block_on(command::explain::run(&addon, &cluster, &args))
        }
        Command::Rollout(args) => hubside_core::cli::block_on(command::rollout::run(&args)),
        Command::Pause(args) => {
            hubside_core::cli::block_on(command::steer::run(&args, |rollout| Ok(rollout.pause())))
        }
        Command::Resume { args, skip } => {
            hubside_core::cli::block_on(command::steer::run(&args, |rollout| rollout.resume(&skip)))
        }
        Command::Undo(args) => {
            hubside_core::cli::block_on(command::steer::run(&args, rollout::report::steer::undo))
        }
        Command::Completions { shell } => hubside_core::cli::completions::<Cli>(shell),
    }
}

async fn control(args: RunArgs) -> anyhow::Result<()> {
    let shard = (!args.settings.replaces_stock()).then_some(args.settings.lifecycle.as_str());
    let role = Role { shard, dry_run: args.writes.dry_run };
    let mut controller = Controller::start(PROGRAM, &args.controller, role).await?;
    let writer = Writer::new(metrics::WRITES, &metrics::actions(args.settings.rollout), args.writes.dry_run);
    let events = Events::start(&mut controller, &writer);
    instance::publish(&controller.leadership(), &args.settings);
    let (caches, grace) = (Arc::new(Caches::new(args.settings)), Arc::new(Grace::new(args.removal_grace)));
    // This comes before all other work of a leader, which starts in this order.
    let (leader, uptime) = (Arc::clone(&grace), Uptime::on_demand(&mut controller));
    controller.while_leading(async move { leader.begin_leading(uptime) });
    let confirmer = Arc::new(Confirmer::new(controller.client(), Arc::clone(&caches), Arc::clone(&grace)));

    let limits = Limits { max_removals: args.max_removals, window: args.removal_window };
    let installer = Installer::start(&mut controller, Arc::clone(&caches), Arc::clone(&grace), limits);
    reconcile::start(&mut controller, &installer, &confirmer, &writer, &events, args.workers);
    if !args.writes.dry_run {
        controller.while_leading(notices::run(Arc::clone(&caches), controller.client(), events.clone()));
    }
    let rollouts = caches.settings.rollout.then(|| {
        rollout::start(&mut controller, Arc::clone(&caches), grace, confirmer, writer, events, args.workers)
    });
    controller.serve(routes::router(Arc::clone(&installer), rollouts.clone()), &args.api);
    caches.watch(&mut controller, move |event| {
        installer.on_change(event);
        if let Some(rollouts) = &rollouts {
            rollouts.on_change(event);
        }
    });
    controller.run().await
}
