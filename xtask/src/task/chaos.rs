//! `cargo xtask chaos`: two replicas of each controller on a real hub, under seeded churn and faults.
//!
//! A seed runs each row of [`SCENARIOS`]. Safety is checked on what etcd and the proxies recorded,
//! and liveness with `wait::within_bound`, so a slow machine makes a run longer but not wrong.

mod addons;
mod agents;
mod churn;
mod controllers;
mod counts;
mod faults;
mod history;
mod mixed;
mod model;
mod replicas;
mod rollouts;
mod scenario;
mod scheduler;
mod taint_protection;
mod taints;
mod wait;

use std::ops::Range;
use std::path::PathBuf;
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use hubside_testhub::{Crds, Hub};
use parking_lot::Mutex;

use self::controllers::{ADDON, TAINT};
use self::counts::Counts;
use self::faults::Fault;
use self::scenario::Scenario;
use self::scenario::Sharing::{Alone, Together};
use self::wait::joined;
use crate::cargo::Binaries;

#[rustfmt::skip]
const SCENARIOS: &[Scenario] = &[
    Scenario::new("mixed", Alone, &[], mixed::run),
    Scenario::new("rollouts", Alone, &[(ADDON, "--rollout")], rollouts::run),
    Scenario::new("full-etcd", Alone, &[], taints::full_etcd),
    Scenario::new("slow-hub", Together, &[], taints::slow_hub),
    Scenario::new("rate-limit", Together, &[], taints::rate_limit),
    Scenario::new("dropping-out", Together, &[], addons::dropping_out),
    Scenario::new("churning-decisions", Together, &[], addons::churning_decisions),
    Scenario::new("brake", Together, &[(TAINT, "--brake-threshold")], taint_protection::brake),
    Scenario::new("delays", Together, &[(TAINT, "--taint-after")], taint_protection::delays),
];

/// A run of this many seeds fails unless every fault has occurred.
const SEEDS_FOR_EVERY_FAULT: u64 = 30;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The first seed [default: a random one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,

    /// How many seeds to run, counting up from the first
    #[arg(long, value_name = "COUNT", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,

    /// How many seeds run side by side, each on a hub of its own
    #[arg(long, value_name = "COUNT", default_value_t = 2, value_parser = clap::value_parser!(u64).range(1..))]
    jobs: u64,

    /// Only these scenarios
    #[arg(long = "scenario", value_name = "NAME", value_delimiter = ',', value_parser = scenario_names())]
    scenarios: Vec<String>,

    /// Use the services in this folder, and build nothing. A scenario whose flag they lack is left out
    #[arg(long, value_name = "DIR")]
    binaries: Option<PathBuf>,
}

fn scenario_names() -> PossibleValuesParser {
    PossibleValuesParser::new(SCENARIOS.iter().map(|scenario| scenario.name))
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let binaries = args.binaries.as_deref().map_or_else(Binaries::debug, Binaries::prebuilt)?;
    let scenarios = choose_scenarios(args, &binaries)?;
    let first = args.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
    let seeds = first..first.checked_add(args.seeds).context("the seed is too large")?;
    println!("Running {} seeds from {first}", args.seeds);

    let (seeds, counts) = (Mutex::new(seeds), Counts::default());
    let failed: Vec<u64> = thread::scope(|scope| {
        let job = |_| scope.spawn(|| run_seeds(&seeds, &scenarios, &binaries, &counts));
        let jobs: Vec<_> = (0..args.jobs).map(job).collect();
        jobs.into_iter().flat_map(joined).collect()
    });

    println!("{counts}");
    ensure!(
        failed.is_empty(),
        "these seeds failed: {failed:?}; repeat one with `cargo xtask chaos --seed N --scenario NAME`"
    );
    let absent: Vec<_> = Fault::all().filter(|fault| counts.of(*fault) == 0).collect();
    let is_long = args.seeds >= SEEDS_FOR_EVERY_FAULT && args.scenarios.is_empty();
    ensure!(absent.is_empty() || !is_long, "these never occurred: {absent:?}");
    Ok(())
}

fn choose_scenarios(args: &Args, binaries: &Binaries) -> Result<Vec<&'static Scenario>> {
    let mut chosen = Vec::new();
    for scenario in SCENARIOS {
        let is_named = args.scenarios.iter().any(|name| name == scenario.name);
        if !is_named && !args.scenarios.is_empty() {
            continue;
        }
        match scenario.missing_flag(binaries)? {
            Some(flag) if args.binaries.is_some() && !is_named => {
                println!("Not run, because these binaries lack {flag}: {}", scenario.name);
            }
            _ => chosen.push(scenario),
        }
    }
    Ok(chosen)
}

/// Takes seeds until none is left, and gives those that failed.
fn run_seeds(
    seeds: &Mutex<Range<u64>>,
    scenarios: &[&'static Scenario],
    binaries: &Binaries,
    counts: &Counts,
) -> Vec<u64> {
    let (mut used_hub, mut failed) = (None, Vec::new());
    for seed in std::iter::from_fn(|| seeds.lock().next()) {
        let start = Instant::now();
        for group in scenario::groups(scenarios) {
            let hub = used_hub.take().map_or_else(|| Hub::with_crds(&[Crds::Ocm, Crds::KubeFleet]), Ok);
            // A failure may leave its hub in any state, so that one is not used again.
            match hub.and_then(|hub| scenario::run(&group, seed, &hub, binaries, counts).map(|()| hub)) {
                Ok(hub) => used_hub = Some(hub),
                Err(error) => {
                    println!("seed {seed} FAILED {error:#}");
                    failed.push(seed);
                }
            }
        }
        if !failed.contains(&seed) {
            println!("seed {seed} passed in {:.0?}", start.elapsed());
        }
    }
    failed.dedup();
    failed
}
