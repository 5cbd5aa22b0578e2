//! `cargo xtask bench`: one service's memory, CPU and latency, at a size of the user's choice.

mod addons;
mod controller;
mod fleet;
mod interpreter;
mod measure;
mod taints;
mod wakeups;

use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use hubside_e2e::Binaries;
use hubside_testhub::interrupt;
use jiff::SignedDuration;

/// Measure a service's memory, CPU and latency
#[derive(Parser)]
#[command(
    bin_name = "cargo xtask bench",
    subcommand_value_name = "SERVICE",
    subcommand_help_heading = "Services"
)]
struct Args {
    #[command(subcommand)]
    service: Subject,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Subcommand)]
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
    /// Only print the most heap and stack, in MiB, of a start and a little work. A debug build needs much the same
    #[arg(long, global = true)]
    peak_heap: bool,
    /// One more flag for the service, such as --flag=--wake=upstream
    #[arg(long = "flag", global = true, value_name = "FLAG", allow_hyphen_values = true)]
    flags: Vec<String>,
}

fn duration(text: &str) -> Result<Duration> {
    let duration = Duration::try_from(text.parse::<SignedDuration>()?)?;
    anyhow::ensure!(!duration.is_zero(), "it must be above zero");
    Ok(duration)
}

fn main() -> Result<()> {
    let (Args { service, options }, binaries) = (Args::parse(), Binaries::under_test());
    interrupt::clean_up_first()?;
    match &service {
        Subject::TaintController(fleet) => run(fleet, &binaries, &options),
        Subject::AddonIndexer(fleet) => run(fleet, &binaries, &options),
        Subject::SchedulerWatcher(fleet) => run(fleet, &binaries, &options),
        Subject::InterpreterService(args) if options.peak_heap => {
            interpreter::peak_heap_mib(args, &binaries).map(print)
        }
        Subject::InterpreterService(args) => interpreter::run(args, &binaries, &options),
    }
}

fn run(fleet: &impl controller::Fleet, binaries: &Binaries, options: &Options) -> Result<()> {
    if options.peak_heap {
        controller::peak_heap_mib(fleet, binaries).map(print)
    } else {
        controller::run(fleet, binaries, options)
    }
}

fn print(mib: f64) {
    println!("{mib:.1}");
}
