//! `cargo xtask verify`: the checks that need more than etcd and kube-apiserver, or more time.
//!
//! A check is a module and a row of [`CHECKS`]. It gets programs from `hubside_testhub::tools`, which
//! installs what it can and otherwise names what is missing.

mod alerts;
mod bench;
mod bridge;
mod charts;
mod collector;
mod crds;
mod demo;
mod images;
mod imports;
mod interface;
mod memory;
mod packages;
mod releases;
mod semver;
mod values;
mod webhook_config;

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser};
use hubside_testhub::workspace;

use self::Run::{Alone, WithShared};

/// The name, what it shows, and how it runs.
type Check = (&'static str, &'static str, Run);

enum Run {
    Alone(fn() -> Result<()>),
    /// Reads the reference material beside the checkout, and is left out where there is none.
    WithShared(fn(&Path) -> Result<()>),
}

#[rustfmt::skip]
const CHECKS: &[Check] = &[
    ("crds", "The test hub's CRDs and objects agree with upstream's CRDs", WithShared(crds::check)),
    ("collector", "addon-indexer leaves a deleted add-on to the real garbage collector", Alone(collector::check)),
    ("webhook-config", "Karmada's CRD accepts what webhook-config prints", WithShared(webhook_config::check)),
    ("imports", "No two modules import each other", Alone(imports::check)),
    ("generated", "What is generated from the charts is up to date", Alone(crate::generate::check)),
    ("charts", "The charts pass helm lint, can be packaged, and refuse mistakes", Alone(charts::check)),
    ("values", "Each chart value has an effect, and each flag has a value", Alone(values::check)),
    ("alerts", "Each alert fires, stays quiet, and has a section in the manual", Alone(alerts::check)),
    ("releases", "Each service works as its chart runs it, and Prometheus scrapes it", Alone(releases::check)),
    ("bridge", "The Go bridge passes gofmt, go vet and its tests, also with scheduler-watcher on a hub", Alone(bridge::check)),
    ("interface", "The release's flags, routes, metrics and chart values still exist", Alone(interface::check)),
    ("semver", "hubside-core's API is compatible with the release's", Alone(semver::check)),
    ("memory", "Each service's peak memory stays under its ceiling", Alone(memory::check)),
];

/// An ordinary change cannot break these, so they run each week and before a release.
#[rustfmt::skip]
const WEEKLY_CHECKS: &[Check] = &[
    ("upgrade", "The released charts upgrade and roll back, and old and new pods share a Lease", Alone(releases::upgrade::check)),
    ("images", "Each service runs from its unpacked image", Alone(images::check)),
    ("demo", "The demo runs, and leaves nothing behind after Ctrl-C or SIGKILL", Alone(demo::check)),
    ("packages", "Each service installs from its crate and from git, and does its job", Alone(packages::check)),
    ("bench", "The benchmark runs for each service", Alone(bench::check)),
];

const SHARED: &str = "../shared";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only these checks
    #[arg(value_name = "CHECK", value_parser = check_names())]
    only: Vec<String>,

    /// The checks that run each week, in place of those for each change
    #[arg(long, conflicts_with = "only")]
    weekly: bool,

    /// Leave out this check
    #[arg(long, value_name = "CHECK", value_parser = check_names())]
    skip: Vec<String>,
}

fn check_names() -> PossibleValuesParser {
    PossibleValuesParser::new(
        CHECKS.iter().chain(WEEKLY_CHECKS).map(|(name, about, _)| PossibleValue::new(name).help(about)),
    )
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let shared = workspace::root().join(SHARED);
    let is_in = |names: &[String], (name, ..): &Check| names.iter().any(|listed| listed == name);
    let chosen: Vec<_> = match (args.only.as_slice(), args.weekly) {
        ([], false) => CHECKS.iter().collect(),
        ([], true) => WEEKLY_CHECKS.iter().collect(),
        (only, _) => CHECKS.iter().chain(WEEKLY_CHECKS).filter(|check| is_in(only, check)).collect(),
    };
    let (mut passed, mut failed, mut not_run) = (0, Vec::new(), Vec::new());
    for (name, about, run) in chosen.into_iter().filter(|check| !is_in(&args.skip, check)) {
        if matches!(run, WithShared(_)) && !shared.is_dir() {
            not_run.push(*name);
            continue;
        }
        println!("== {name}: {about}");
        let start = Instant::now();
        let result = match run {
            Alone(check) => check(),
            WithShared(check) => check(&shared),
        };
        if let Err(error) = result {
            println!("== {name} FAILED: {error:#}");
            failed.push(*name);
        } else {
            println!("== {name} passed in {:.1?}", start.elapsed());
            passed += 1;
        }
    }
    if !not_run.is_empty() {
        println!("Not run, because {SHARED} is absent: {}", not_run.join(", "));
    }
    println!("{passed} passed, {} failed", failed.len());
    ensure!(failed.is_empty(), "these checks failed: {}", failed.join(", "));
    ensure!(args.only.is_empty() || not_run.is_empty(), "a check that was asked for needs {SHARED}");
    Ok(())
}
