//! `cargo xtask bench`: runs `crates/e2e/src/bin/bench`.

use anyhow::Result;
use hubside_e2e::Binaries;
use hubside_e2e::program::cargo;
use hubside_testhub::workspace;

use crate::cargo::{self, Services};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    services: Services,
    /// The service and the size of its load. `help SERVICE` lists the flags
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<String>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    cargo::run(cargo().args(["build", "--workspace", "--bin=bench"]))?;
    let mut bench = std::process::Command::new(workspace::target().join("debug/bench"));
    if !args.arguments.iter().any(|word| ["help", "--help", "-h"].contains(&word.as_str())) {
        bench.env(Binaries::VARIABLE, args.services.release(&[])?.folder());
    }
    cargo::run(bench.args(&args.arguments))
}
