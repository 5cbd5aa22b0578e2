//! `cargo xtask fuzz`: runs the fuzz targets for longer than the tests do.

use std::time::SystemTime;

use anyhow::Result;
use clap::ValueEnum;
use hubside_testhub::fuzz;

use crate::cargo;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to fuzz [default: everything]
    targets: Vec<Target>,
    /// How long to run each target
    #[arg(long, default_value_t = 60)]
    seconds: u64,
    /// Repeat an earlier run [default: a new seed]
    #[arg(long)]
    seed: Option<u64>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Target {
    Quantity,
    Duration,
    Request,
    Lua,
}

impl Target {
    /// The crate and the unit test.
    fn test(self) -> [&'static str; 2] {
        match self {
            Self::Quantity => ["hubside-core", "fuzz::quantity"],
            Self::Duration => ["hubside-core", "fuzz::duration"],
            Self::Request => ["interpreter-service", "fuzz::request"],
            Self::Lua => ["interpreter-service", "fuzz::lua"],
        }
    }
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let seed = args.seed.unwrap_or(SystemTime::UNIX_EPOCH.elapsed()?.as_secs());
    let targets = if args.targets.is_empty() { Target::value_variants() } else { &args.targets };
    for [package, test] in targets.iter().map(|target| target.test()) {
        // Unoptimized, so that an integer that overflows panics.
        let mut command = cargo::command();
        command.args(["test", "--package", package, "--lib", "--", "--exact", "--nocapture", test]);
        cargo::run(command.env(fuzz::SEED, seed.to_string()).env(fuzz::SECONDS, args.seconds.to_string()))?;
    }
    Ok(())
}
