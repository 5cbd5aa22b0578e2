//! Installs Open Cluster Management add-ons where their placements decide.
//!
//! It watches `ClusterManagementAddOn`s (add-ons), `Placement`s, `PlacementDecision`s, `ManagedCluster`s, and
//! the metadata of `ManagedClusterAddOn`s (installations). It creates and deletes installations, and patches
//! their owner references and annotations.
//!
//! The unit of work is a pair of one add-on and one cluster. In `install`, `affected` maps a change to its
//! pairs, `plan` says what each needs, and `pending` keeps those that need something. `reconcile` then writes.
//! Before a removal come its grace period (`removals`, `probe`), the limit (`review`), and a check with the API
//! server that the cache is current (`confirm`).
//!
//! With `--rollout`, `rollout` also hands out the add-ons' configs and writes their status.

mod api;
mod cli;
/// One file for each subcommand but `run`.
mod command {
    pub(crate) mod explain;
    pub(crate) mod handover;
    pub(crate) mod query;
    pub(crate) mod rollout;
}
/// The hub's objects, and the indexes that lead from one kind to another.
mod index {
    pub(crate) mod caches;
    pub(crate) mod fleet;
}
/// The controller that installs and removes add-ons, and keeps their owners and annotations.
mod install {
    mod affected;
    mod confirm;
    pub(crate) mod installer;
    pub(crate) mod pending;
    pub(crate) mod plan;
    mod probe;
    pub(crate) mod reason;
    pub(crate) mod reconcile;
    pub(crate) mod removals;
    mod review;
    mod step;
    #[cfg(test)]
    mod tests;
}
mod metrics;
mod query;
/// The controller that rolls out add-ons' configs and reports their progress, under `--rollout`.
///
/// It also watches add-ons and installations with their status, and `ManifestWork`s. It writes only status.
///
/// `tracker` feeds each change to the add-on's `addon::Rollout`, which finds the `placement` that wins the
/// cluster and tells that placement's `pacer`. The pacer says whose turn it is. `update` and `addon_status`
/// then decide the writes, and `reconcile` makes them, a hand-out only after `confirm` has asked the hub.
mod rollout {
    mod addon;
    mod addon_status;
    mod configs;
    mod confirm;
    mod pacer;
    mod placement;
    mod progress;
    mod reconcile;
    pub(crate) mod report;
    mod stores;
    mod strategy;
    #[cfg(test)]
    mod tests;
    mod tracker;
    mod update;

    pub(crate) use reconcile::start;
    pub(crate) use report::writes::pending_writes;
    pub(crate) use stores::Stores;
    pub(crate) use tracker::Tracker;
}
mod routes;

use std::sync::Arc;

use hubside_core::{
    client::Program,
    controller::{Controller, Role},
    write::Writer,
};

use crate::{
    cli::{Command, RunArgs},
    index::caches::Caches,
    install::{installer::Installer, reconcile, removals::Limits},
};

pub use crate::cli::Cli;

const PROGRAM: Program = Program { name: env!("CARGO_PKG_NAME"), version: env!("CARGO_PKG_VERSION") };

/// Does what the command line says.
pub fn run(cli: Cli) -> anyhow::Result<()> {
    match cli.command {
        Command::Run(args) => hubside_core::cli::block_on_batched(control(args)),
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
        Command::Completions { shell } => hubside_core::cli::completions::<Cli>(shell),
    }
}

async fn control(args: RunArgs) -> anyhow::Result<()> {
    let role = Role { shard: args.lifecycle.value.as_deref(), dry_run: args.writes.dry_run };
    let mut controller = Controller::start(PROGRAM, &args.controller, role).await?;
    let limits =
        Limits { grace: args.removal_grace, max_removals: args.max_removals, window: args.removal_window };
    let caches = Arc::new(Caches::new(args.lifecycle, args.policy));
    let installer = Installer::start(&mut controller, Arc::clone(&caches), limits);
    let writer = Writer::new(metrics::WRITES, &metrics::actions(args.policy.rollout), args.writes.dry_run);
    reconcile::start(&mut controller, &installer, &writer, args.workers);
    let rollouts = args
        .policy
        .rollout
        .then(|| rollout::start(&mut controller, Arc::clone(&caches), writer, limits.grace, args.workers));
    controller.serve(routes::router(Arc::clone(&installer), rollouts.clone()), &args.api);
    caches.watch(&mut controller, move |event| {
        installer.on_change(event);
        if let Some(rollouts) = &rollouts {
            rollouts.on_change(event);
        }
    });
    controller.run().await
}
