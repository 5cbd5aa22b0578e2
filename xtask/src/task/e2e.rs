//! `cargo xtask e2e`: runs `crates/e2e/tests/pods`.

use anyhow::Result;

use crate::cargo::{Services, run_tests};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only the tests with one of these in their name
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    #[command(flatten)]
    services: Services,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    run_tests(&mut args.services.trial("pods")?, &args.names)
}
