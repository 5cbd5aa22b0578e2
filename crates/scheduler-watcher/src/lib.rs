//! Turns changes of KubeFleet's member clusters into the placements that need a scheduling cycle.
//!
//! It watches member clusters, placements and optionally bindings. Only `rerun` writes anything but
//! the Lease. `api` holds the views of those objects, and `schedule` models KubeFleet's scheduler on them.
//! `wake` turns updates into a stream and a queue, which `routes` serves. `command` answers questions.

mod api;
mod cli;
mod metrics;
mod routes;
mod wake;

/// One file for each subcommand but `run`, and what they share.
mod command {
    mod bindings;
    pub(crate) mod check;
    pub(crate) mod explain;
    mod fleet;
    mod input;
    mod output;
    pub(crate) mod rerun;
    pub(crate) mod stuck;
    pub(crate) mod tail;
}

/// What KubeFleet's scheduler decides, as pure functions: filters, then scores, then a whole cycle.
mod schedule {
    mod affinity;
    pub(crate) mod cycle;
    pub(crate) mod eligibility;
    pub(crate) mod filter;
    pub(crate) mod rank;
    mod spread;
    pub(crate) mod stuck;
}

use std::sync::Arc;

use futures::future::join;
use hubside_core::{
    cache::{Cache, Store, Watch},
    cli::{block_on, completions},
    client::Program,
    controller::{Controller, Role},
};

pub use crate::cli::Cli;
use crate::{
    cli::{Command, RunArgs},
    command::{check, explain, rerun, stuck, tail},
    wake::{audit, state::Watcher},
};

const PROGRAM: Program = Program { name: env!("CARGO_PKG_NAME"), version: env!("CARGO_PKG_VERSION") };

/// Carries out a command line.
pub fn run(cli: Cli) -> anyhow::Result<()> {
    match cli.command {
        Command::Run(args) => block_on(watch(&args)),
        Command::Explain(args) => block_on(explain::run(&args)),
        Command::Check(args) => block_on(check::run(&args)),
        Command::Stuck(args) => block_on(stuck::run(&args)),
        Command::Rerun(args) => block_on(rerun::run(&args)),
        Command::Tail(args) => block_on(tail::run(&args)),
        Command::Completions { shell } => completions::<Cli>(shell),
    }
}

async fn watch(args: &RunArgs) -> anyhow::Result<()> {
    let mut controller = Controller::start(PROGRAM, &args.controller, Role::default()).await?;
    let watcher = Arc::new(Watcher::new(args.rules));

    let clusters = Cache::new(Watch::of::<api::Cluster>(), Store::default());
    let notified = watcher.clone();
    controller.watch(&clusters, move |change| notified.cluster_changed(change));
    for watch in api::placement_watches() {
        let notified = watcher.clone();
        controller
            .watch(&Cache::new(watch, Store::default()), move |change| notified.placement_changed(change));
    }
    if args.rules.watch_bindings {
        watch_bindings(&mut controller, &watcher, &clusters);
    }

    let measured = watcher.clone();
    controller.admin().before_scrape(move || measured.refresh_gauges(&clusters.read()));
    controller
        .serve(routes::router(watcher.clone(), controller.leadership(), controller.stopping()), &args.api);
    controller.while_leading(async move { watcher.lead() });
    controller.run().await
}

fn watch_bindings(controller: &mut Controller, watcher: &Arc<Watcher>, clusters: &Cache<api::Cluster>) {
    for watch in api::binding_watches() {
        let notified = watcher.clone();
        controller
            .watch(&Cache::new(watch, Store::default()), move |change| notified.binding_changed(change));
    }
    let (watcher, clusters, readiness) =
        (watcher.clone(), clusters.clone(), controller.admin().readiness().clone());
    controller.spawn(async move {
        readiness.ready().await;
        join(audit::wake_mismatched(&watcher), audit::count_stuck(&watcher, &clusters)).await;
    });
}
