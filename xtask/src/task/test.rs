//! `cargo xtask test`.

use std::ffi::OsString;

use anyhow::Result;
use hubside_testhub::tools::{ETCD, KUBE_APISERVER, KUBECTL};

use crate::cargo;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Passed on to `cargo test`, such as part of a test's name
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    // The tests would install these by themselves, but with the progress hidden.
    for tool in [ETCD, KUBE_APISERVER] {
        eprintln!("Using {}", tool.path()?.display());
    }
    cargo::run(cargo::command().args(["test", "--workspace", "--no-fail-fast"]).args(&args.arguments))
}

/// For other programs that start a hub.
pub(crate) fn print_path() -> Result<()> {
    let programs = [ETCD.path()?, KUBE_APISERVER.path()?, KUBECTL.path()?];
    println!("{}", std::env::join_paths(programs.iter().filter_map(|path| path.parent()))?.display());
    Ok(())
}
