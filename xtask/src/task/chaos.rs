//! `cargo xtask chaos`: runs `crates/e2e/tests/chaos`.

use anyhow::Result;

use crate::cargo::{Services, run_tests};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only the scenarios with one of these in their name
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// The first seed [default: a random one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How many seeds to run, counting up from the first
    #[arg(long, value_name = "COUNT", default_value_t = 1)]
    seeds: u64,
    /// How many scenarios run side by side, each on a hub of its own
    #[arg(long, value_name = "COUNT", default_value_t = 3)]
    jobs: u64,
    #[command(flatten)]
    services: Services,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let seed = args.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
    let mut test = args.services.trial("chaos")?;
    test.env("CHAOS_SEED", seed.to_string()).env("CHAOS_SEEDS", args.seeds.to_string());
    run_tests(test.args(["--nocapture", &format!("--test-threads={}", args.jobs)]), &args.names)
}
