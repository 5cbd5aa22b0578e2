//! Follows KubeFleet's placements to the end, and turns changes of its member clusters into the placements that
//! need a scheduling cycle.
//!
//! It watches member clusters, placements, bindings and update runs. Only `rerun` and `move` write anything but
//! the Lease. `api` holds the views of those objects, `schedule` models KubeFleet's scheduler on them, and `follow`
//! what comes after it. `wake` turns updates into a stream and a queue, which `routes` serves. `command` answers
//! questions.

// These macros panic once the reader has gone.
#![warn(clippy::print_stdout, clippy::print_stderr)]

mod api;
mod cli;
mod follow;
mod metrics;
mod routes;
mod wake;

/// One file for each subcommand but `run`, and what they share.
mod command {
    pub(crate) mod check;
    pub(crate) mod explain;
    mod fleet;
    mod input;
    pub(crate) mod move_off;
    mod output;
    mod related;
    mod remedy;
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
    pub(crate) mod mismatch;
    pub(crate) mod rank;
    mod spread;
}

use std::sync::Arc;

use futures::future::join;
use hubside_core::{
    cache::{Cache, Store, Watch},
    cli::{block_on, completions},
    client::Program,
    controller::{Controller, Role},
    object::Kind,
};

pub use crate::cli::Cli;
use crate::{
    api::Kinds,
    cli::{Command, RunArgs},
    command::{check, explain, move_off, rerun, stuck, tail},
    wake::{
        audit, hold,
        state::{Caches, Watcher},
    },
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
        Command::Move(args) => block_on(move_off::run(&args)),
        Command::Tail(args) => block_on(tail::run(&args)),
        Command::Completions { shell } => completions::<Cli>(shell),
    }
}

async fn watch(args: &RunArgs) -> anyhow::Result<()> {
    let mut controller = Controller::start(PROGRAM, &args.controller, Role::default()).await?;
    metrics::start();
    let caches = Caches {
        clusters: Cache::new(Watch::of::<api::Cluster>(), Store::default()),
        bindings: Kinds::BOTH.map(|kinds| if_allowed(kinds.binding)),
        runs: Kinds::BOTH.map(|kinds| if_allowed(kinds.run)),
    };
    let watcher = Arc::new(Watcher::new(args.rules, caches));

    let notified = watcher.clone();
    controller.watch(&watcher.caches.clusters, move |change| notified.cluster_changed(change));
    let [cluster_scoped, namespaced] = Kinds::BOTH.map(|kinds| Watch::new(kinds.placement));
    for watch in [cluster_scoped, namespaced.optional()] {
        let notified = watcher.clone();
        controller
            .watch(&Cache::new(watch, Store::default()), move |change| notified.placement_changed(change));
    }
    if args.rules.watch_bindings {
        for (bindings, runs) in watcher.caches.bindings.iter().zip(&watcher.caches.runs) {
            let notified = watcher.clone();
            controller.watch(bindings, move |change| notified.binding_changed(change));
            controller.watch(runs, |_| {});
        }
    }

    let (audited, readiness) = (watcher.clone(), controller.admin().readiness().clone());
    controller.spawn(async move {
        readiness.ready().await;
        join(audit::wake_mismatched(&audited), audit::count_stuck(&audited)).await;
    });
    let measured = watcher.clone();
    controller.admin().before_scrape(move || measured.refresh_gauges());
    controller
        .serve(routes::router(watcher.clone(), controller.leadership(), controller.stopping()), &args.api);
    let leave_hold = args.leave_hold;
    controller.while_leading(async move {
        watcher.lead();
        hold::review(watcher, leave_hold).await;
    });
    controller.run().await
}

/// A cache that does without its CRD or its permission, so that a new image works under an old role.
fn if_allowed<V>(kind: Kind) -> Cache<V> {
    Cache::new(Watch::new(kind).if_allowed(), Store::default())
}
