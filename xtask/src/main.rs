//! Hubside's development tasks, run as `cargo xtask TASK`.

mod cargo;
mod task {
    pub(crate) mod bench;
    pub(crate) mod chaos;
    pub(crate) mod demo;
    pub(crate) mod drill;
    pub(crate) mod e2e;
    pub(crate) mod generate;
    pub(crate) mod image;
    pub(crate) mod lint;
    pub(crate) mod test;
    pub(crate) mod upgrade;
    pub(crate) mod verify;
}

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use hubside_testhub::interrupt;

use crate::task::{bench, chaos, demo, drill, e2e, generate, image, lint, test, upgrade, verify};

/// Hubside's development tasks
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Show the four services at work on a throwaway hub
    Demo(demo::Args),
    /// Check format, clippy, docs, dependencies, scripts, workflows and generated files
    Lint,
    /// Print a PATH that has etcd, kube-apiserver and kubectl, installing them if need be
    Path,
    /// Run the unit tests, and those on a real hub
    Test(test::Args),
    /// Run the checks that need more than etcd and kube-apiserver
    Verify(verify::Args),
    /// Run the charts as real pods, on a node in namespaces of its own. Needs root
    E2e(e2e::Args),
    /// Run incidents beside the real upstreams, with and without the charts. Needs root
    Drill(drill::Args),
    /// Upgrade an older revision's charts as pods, and roll them back. Needs root
    Upgrade(upgrade::Args),
    /// Run the controllers under seeded churn and faults
    Chaos(chaos::Args),
    /// Write the charts' schemas, deploy/ and the other files that follow from the charts
    Generate(generate::Args),
    /// Make each service's OCI archive without a daemon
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
        Task::E2e(args) => e2e::run(&args),
        Task::Drill(args) => drill::run(&args),
        Task::Upgrade(args) => upgrade::run(&args),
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
