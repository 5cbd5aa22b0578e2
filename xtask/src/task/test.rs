//! `cargo xtask test`.

use anyhow::Result;
use hubside_e2e::program::cargo;
use hubside_testhub::tools::{ETCD, KUBE_APISERVER, KUBECTL};

use crate::cargo::run_tests;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only the tests with one of these in their name
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Passed on to the tests, such as --nocapture
    #[arg(last = true)]
    arguments: Vec<String>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    // The tests would install these by themselves, but with the progress hidden.
    for tool in [ETCD, KUBE_APISERVER] {
        eprintln!("Using {}", tool.path()?.display());
    }
    run_tests(
        cargo().args(["test", "--workspace", "--no-fail-fast", "--"]).args(&args.arguments),
        &args.names,
    )
}

/// For other programs that start a hub.
pub(crate) fn print_path() -> Result<()> {
    let programs = [ETCD.path()?, KUBE_APISERVER.path()?, KUBECTL.path()?];
    println!("{}", std::env::join_paths(programs.iter().filter_map(|path| path.parent()))?.display());
    Ok(())
}
