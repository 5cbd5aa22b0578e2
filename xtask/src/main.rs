//! Hubside's development tasks, run as `cargo xtask TASK`.

mod bench;
mod cargo;
mod changes;
mod chaos;
mod chart;
mod demo;
mod fuzz;
mod generate;
mod image;
mod lint;
mod program;
mod release;
mod test;
mod verify;
mod webhook;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use hubside_testhub::interrupt;

/// Hubside's development tasks
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Show the four services at work on a throwaway hub
    Demo(demo::Args),
    /// Check format, clippy, docs, dependencies, scripts and workflows
    Lint,
    /// Print a PATH that has etcd, kube-apiserver and kubectl, installing them if need be
    Path,
    /// Run the unit tests, and those on a real hub
    Test(test::Args),
    /// Run the checks that need more than etcd and kube-apiserver
    Verify(verify::Args),
    /// Feed the parsers and converters with mutated input
    Fuzz(fuzz::Args),
    /// Run the controllers under seeded churn and faults
    Chaos(chaos::Args),
    /// Write the charts' schemas, deploy/ and the other files that follow from the charts
    Generate(generate::Args),
    /// Make each service's OCI archive without a daemon, and run the service from it
    Image(image::Args),
    /// Measure a service's memory, CPU and latency
    Bench(bench::Args),
}

fn run(task: Task) -> Result<()> {
    interrupt::clean_up_first()?;
    match task {
        Task::Demo(args) => demo::run(&args),
        Task::Lint => lint::run(),
        Task::Path => test::print_path(),
        Task::Test(args) => test::run(&args),
        Task::Verify(args) => verify::run(&args),
        Task::Fuzz(args) => fuzz::run(&args),
        Task::Chaos(args) => chaos::run(&args),
        Task::Generate(args) => generate::run(&args),
        Task::Image(args) => image::run(&args),
        Task::Bench(args) => bench::run(&args),
    }
}

fn main() -> ExitCode {
    match run(Task::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
