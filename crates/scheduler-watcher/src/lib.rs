//! Turns changes of KubeFleet's member clusters into the placements that need a scheduling cycle.
//!
//! It watches `MemberCluster`, `ClusterResourcePlacement` and `ResourcePlacement`, and writes nothing but
//! its Lease. An update of a cluster is given its `reasons`; `placements` finds those it may concern, and
//! `wake` judges each by `fit`. The result goes to the `stream` and, on the leader, to the `queue`.

mod api;
mod check;
mod cli;
mod eligibility;
mod explain;
mod fit;
mod fleet;
mod input;
mod label_selector;
mod metrics;
mod placements;
mod property_selector;
mod queue;
mod reasons;
#[cfg(test)]
mod recorded_tests;
mod routes;
mod shared;
mod stream;
mod tail;
mod wake;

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
    fleet::Fleet,
    metrics::Metrics,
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
    let fleet = Arc::new(Fleet::new(args.rules, Metrics::register()));

    let clusters = Cache::new(Watch::new(api::MEMBER_CLUSTER), Store::default());
    let told = fleet.clone();
    controller.watch(&clusters, move |change| told.cluster_changed(change));
    for watch in api::placement_watches() {
        let told = fleet.clone();
        controller.watch(&Cache::new(watch, Store::default()), move |change| told.placement_changed(change));
    }

    let measured = fleet.clone();
    controller.admin().before_scrape(move || measured.metrics.refresh(&measured, &clusters.read()));
    let stopping = controller.stopping();
    controller.serve(routes::router(fleet.clone(), controller.leadership(), stopping.clone()), &args.auth);
    let work = async {
        fleet.lead();
        stopping.cancelled().await;
    };
    controller.run(work).await
}
