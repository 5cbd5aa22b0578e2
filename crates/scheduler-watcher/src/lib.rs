//! Turns changes of KubeFleet's member clusters into the placements that need a scheduling cycle.
//!
//! It watches `MemberCluster`, `ClusterResourcePlacement` and `ResourcePlacement`, and writes nothing but
//! its Lease. `api` holds the views of those objects, and `schedule` models KubeFleet's scheduler on them.
//! `wake` turns updates into a stream and a queue, which `routes` serves. `command` answers questions.

mod api;
mod cli;
mod metrics;
mod routes;
mod wake;

/// One file for each subcommand but `run`, and what they share.
mod command {
    pub(crate) mod check;
    pub(crate) mod explain;
    mod input;
    pub(crate) mod tail;
}

/// What KubeFleet's scheduler decides, as pure functions.
mod schedule {
    pub(crate) mod eligibility;
    pub(crate) mod filter;
}

use std::sync::Arc;

use hubside_core::{
    cache::{Cache, Store, Watch},
    cli::{block_on, completions},
    client::Program,
    controller::{Controller, Role},
};

pub use crate::cli::Cli;
use crate::{
    cli::{Command, RunArgs},
    command::{check, explain, tail},
    wake::state::Fleet,
};

const PROGRAM: Program = Program { name: env!("CARGO_PKG_NAME"), version: env!("CARGO_PKG_VERSION") };

/// Carries out a command line.
pub fn run(cli: Cli) -> anyhow::Result<()> {
    match cli.command {
        Command::Run(args) => block_on(watch(&args)),
        Command::Explain(args) => block_on(explain::run(&args)),
        Command::Check(args) => block_on(check::run(&args)),
        Command::Tail(args) => block_on(tail::run(&args)),
        Command::Completions { shell } => completions::<Cli>(shell),
    }
}

async fn watch(args: &RunArgs) -> anyhow::Result<()> {
    let mut controller = Controller::start(PROGRAM, &args.controller, Role::default()).await?;
    let fleet = Arc::new(Fleet::new(args.rules));

    let clusters = Cache::new(Watch::new(api::MEMBER_CLUSTER), Store::default());
    let notified = fleet.clone();
    controller.watch(&clusters, move |change| notified.cluster_changed(change));
    for watch in api::placement_watches() {
        let notified = fleet.clone();
        controller
            .watch(&Cache::new(watch, Store::default()), move |change| notified.placement_changed(change));
    }

    let measured = fleet.clone();
    controller.admin().before_scrape(move || measured.refresh_gauges(&clusters.read()));
    controller
        .serve(routes::router(fleet.clone(), controller.leadership(), controller.stopping()), &args.auth);
    controller.while_leading(async move { fleet.lead() });
    controller.run_until_stopped().await
}
