//! `cargo xtask chaos`: two replicas of each controller on a real hub, under seeded churn and faults.
//!
//! `mixed` runs one seed. It is judged by what was recorded, in `history` and `calls`, and by `model`,
//! so a slow machine makes a run longer but not wrong.

mod agents;
mod calls;
mod churn;
mod controllers;
mod counts;
mod faults;
mod history;
mod mixed;
mod model;
mod replicas;
mod scheduler;

use std::ops::Range;
use std::path::PathBuf;
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use hubside_testhub::{Crds, Hub};
use parking_lot::Mutex;

use self::counts::Counts;
use self::faults::Fault;
use crate::cargo::Binaries;

/// It has none of the faults that take long.
const SHORT_SEED: u64 = 3;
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

    /// Use the services in this folder, and build nothing
    #[arg(long, value_name = "DIR")]
    binaries: Option<PathBuf>,
}

/// The run that is part of the tests.
pub(crate) fn run_short() -> Result<()> {
    run(&Args { seed: Some(SHORT_SEED), seeds: 1, jobs: 1, binaries: None })
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let binaries = args.binaries.as_deref().map_or_else(Binaries::debug, Binaries::prebuilt)?;
    let first = args.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
    let seeds = first..first.checked_add(args.seeds).context("the seed is too large")?;
    println!("Running {} seeds from {first}", args.seeds);

    let (seeds, counts) = (Mutex::new(seeds), Counts::default());
    let failed: Vec<u64> = thread::scope(|scope| {
        let job = |_| scope.spawn(|| run_seeds(&seeds, &binaries, &counts));
        let jobs: Vec<_> = (0..args.jobs).map(job).collect();
        jobs.into_iter().flat_map(joined).collect()
    });

    println!("{counts}");
    ensure!(
        failed.is_empty(),
        "these seeds failed: {failed:?}; repeat one with `cargo xtask chaos --seed N`"
    );
    let absent: Vec<_> = Fault::all().filter(|fault| counts.of(*fault) == 0).collect();
    ensure!(absent.is_empty() || args.seeds < SEEDS_FOR_EVERY_FAULT, "these never occurred: {absent:?}");
    Ok(())
}

/// Takes seeds until none is left, and gives those that failed.
fn run_seeds(seeds: &Mutex<Range<u64>>, binaries: &Binaries, counts: &Counts) -> Vec<u64> {
    let (mut used_hub, mut failed) = (None, Vec::new());
    for seed in std::iter::from_fn(|| seeds.lock().next()) {
        let start = Instant::now();
        let hub = used_hub.take().map_or_else(|| Hub::with_crds(&[Crds::Ocm, Crds::KubeFleet]), Ok);
        // A failure may leave its hub in any state, so that one is not used again.
        match hub.and_then(|hub| mixed::run(seed, &hub, binaries, counts).map(|()| hub)) {
            Ok(hub) => {
                println!("seed {seed} passed in {:.0?}", start.elapsed());
                used_hub = Some(hub);
            }
            Err(error) => {
                println!("seed {seed} FAILED: {error:#}");
                failed.push(seed);
            }
        }
    }
    failed
}

fn joined<T>(thread: thread::ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
