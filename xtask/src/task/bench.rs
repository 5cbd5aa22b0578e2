//! `cargo xtask bench`: one service's memory, CPU and latency, at a size of the user's choice.

mod addons;
mod controller;
mod fleet;
mod interpreter;
mod measure;
mod taints;
mod wakeups;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use jiff::SignedDuration;

use crate::cargo::Binaries;

#[derive(clap::Args)]
#[command(subcommand_value_name = "SERVICE", subcommand_help_heading = "Services")]
pub(crate) struct Args {
    #[command(subcommand)]
    service: Subject,
    #[command(flatten)]
    options: Options,
}

#[derive(Parser)]
enum Subject {
    /// A change is a cluster that goes down or recovers
    TaintController(taints::Args),
    /// A change is a cluster that a placement gains or loses, with all its add-ons
    AddonIndexer(addons::Args),
    /// A change is a heartbeat that moves a cluster's free CPU, or one time in ten a label
    SchedulerWatcher(wakeups::Args),
    /// A mix of requests over HTTPS
    InterpreterService(interpreter::Args),
}

#[derive(clap::Args)]
struct Options {
    /// How long to apply load while timing it
    #[arg(long, global = true, default_value = "10s", value_parser = duration)]
    duration: Duration,
    /// How long to watch the idle service
    #[arg(long, global = true, default_value = "10s", value_name = "DURATION", value_parser = duration)]
    idle: Duration,
    /// Then go on under load for this long, such as 20m, and report memory over time
    #[arg(long, global = true, value_name = "DURATION", value_parser = duration)]
    churn: Option<Duration>,
    /// Build nothing, and use the executable in this folder [default: a release build]
    #[arg(long, global = true, value_name = "FOLDER")]
    binaries: Option<PathBuf>,
    /// One more flag for the service, such as --flag=--wake=upstream
    #[arg(long = "flag", global = true, value_name = "FLAG", allow_hyphen_values = true)]
    flags: Vec<String>,
}

fn duration(text: &str) -> Result<Duration> {
    let duration = Duration::try_from(text.parse::<SignedDuration>()?)?;
    anyhow::ensure!(!duration.is_zero(), "it must be above zero");
    Ok(duration)
}

/// The most heap and stack that a service uses while it starts and does a little work. Unlike resident memory,
/// that leaves out the code, and so is much the same in a debug build.
pub(crate) fn peak_heap_mib(arguments: &[&str], binaries: &Binaries) -> Result<f64> {
    match Subject::try_parse_from([&["bench"], arguments].concat())? {
        Subject::TaintController(fleet) => controller::peak_heap_mib(&fleet, binaries),
        Subject::AddonIndexer(fleet) => controller::peak_heap_mib(&fleet, binaries),
        Subject::SchedulerWatcher(fleet) => controller::peak_heap_mib(&fleet, binaries),
        Subject::InterpreterService(args) => interpreter::peak_heap_mib(&args, binaries),
    }
}

pub(crate) fn run(Args { service, options }: &Args) -> Result<()> {
    let binaries = match &options.binaries {
        Some(folder) => Binaries::prebuilt(folder)?,
        None => Binaries::release(&[])?,
    };
    match service {
        Subject::TaintController(fleet) => controller::run(fleet, &binaries, options),
        Subject::AddonIndexer(fleet) => controller::run(fleet, &binaries, options),
        Subject::SchedulerWatcher(fleet) => controller::run(fleet, &binaries, options),
        Subject::InterpreterService(args) => interpreter::run(args, &binaries, options),
    }
}
