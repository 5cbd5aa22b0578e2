//! Installs Open Cluster Management add-ons where their placements decide.
//!
//! It watches `ClusterManagementAddOn`s (add-ons), `Placement`s, `PlacementDecision`s, and the metadata of
//! `ManagedCluster`s and `ManagedClusterAddOn`s (installations). It writes only installations: it creates
//! and deletes them, and patches their owner references and annotations.
//!
//! The unit of work is a pair of one add-on and one cluster. `affected` maps a change to its pairs, `plan`
//! says what each needs, and the `pending` keeps those that need something and says when. The `reconcile` then
//! acts, after `confirm` has checked with the API server whatever a harmful write rests on.

mod api;
mod cli;
/// One file for each subcommand but `run`.
mod command {
    pub(crate) mod query;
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
    pub(crate) mod reason;
    pub(crate) mod reconcile;
    mod step;
    #[cfg(test)]
    mod tests;
}
mod metrics;
mod query;
mod routes;

use std::sync::Arc;

use hubside_core::{
    client::Program,
    controller::{Controller, Role},
};

use crate::{
    cli::{Command, RunArgs},
    index::caches::Caches,
    install::{installer::Installer, pending::Limits, reconcile::Reconciler},
};

pub use crate::cli::Cli;

const PROGRAM: Program = Program { name: env!("CARGO_PKG_NAME"), version: env!("CARGO_PKG_VERSION") };

/// Does what the command line says.
pub fn run(cli: Cli) -> anyhow::Result<()> {
    match cli.command {
        Command::Run(args) => hubside_core::cli::block_on(control(args)),
        Command::Addon { name: None, args } => command::query::run(&args, |query| Ok(query.addons())),
        Command::Addon { name: Some(name), args } => command::query::run(&args, |query| query.addon(&name)),
        Command::Cluster { name, args } => command::query::run(&args, |query| query.cluster(&name)),
        Command::Placement { placement, args } => {
            command::query::run(&args, |query| query.placement(&placement))
        }
        Command::Explain { addon, cluster, args } => {
            command::query::run(&args, |query| query.explain(&addon, &cluster))
        }
        Command::Completions { shell } => hubside_core::cli::completions::<Cli>(shell),
    }
}

async fn control(args: RunArgs) -> anyhow::Result<()> {
    let role = Role { shard: args.lifecycle.value.as_deref(), dry_run: args.dry_run };
    let mut controller = Controller::start(PROGRAM, &args.controller, role).await?;
    let limits = Limits { grace: args.removal_grace, max_removals: args.max_removals };
    let caches = Arc::new(Caches::new(args.lifecycle));
    let installer = Installer::start(&mut controller, Arc::clone(&caches), limits);
    let notified = Arc::clone(&installer);
    caches.watch(&mut controller, move |event| notified.on_change(event));
    controller.serve(routes::router(Arc::clone(&installer)), &args.auth);
    let reconciler = Reconciler::new(Arc::clone(&installer), controller.client(), args.dry_run, limits.grace);
    let stopping = controller.stopping();
    let work = async {
        installer.begin_work();
        installer.queue.run(args.workers, &stopping, |pair| reconciler.reconcile(pair)).await;
    };
    controller.run(work).await
}
