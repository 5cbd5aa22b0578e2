//! `cargo xtask e2e`: runs `crates/e2e/tests/pods`.

use anyhow::Result;

use crate::cargo::{Services, run_tests};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only the tests with one of these in their name
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// How many tests run side by side. They mostly wait for pods
    #[arg(long, value_name = "COUNT", default_value_t = 4)]
    jobs: u64,
    #[command(flatten)]
    services: Services,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    run_tests(args.services.trial("pods")?.arg(format!("--test-threads={}", args.jobs)), &args.names)
}
