//! `cargo xtask upgrade`: runs the upgrades of `crates/e2e/tests/pods`, from an older revision.

use std::path::{PathBuf, absolute};
use std::process::Command;

use anyhow::Result;
use hubside_e2e::program::{cargo, output};
use hubside_testhub::tools::install_once;
use hubside_testhub::workspace;

use crate::cargo::{self, Services, run_tests};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The older revision, such as the last release's tag
    revision: String,
    /// Do not build that revision, and take its executables from this folder
    #[arg(long, value_name = "DIR")]
    old_binaries: Option<PathBuf>,
    #[command(flatten)]
    services: Services,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let source = source(&args.revision)?;
    let binaries = if let Some(folder) = &args.old_binaries {
        absolute(folder)?
    } else {
        cargo::run(cargo().args(["build", "--locked"]).current_dir(&source).env_remove("CARGO_TARGET_DIR"))?;
        source.join("target/debug")
    };
    let mut test = args.services.trial("pods")?;
    test.env("OLD_CHARTS", source.join("charts")).env("OLD_BINARIES", binaries);
    run_tests(test.arg("--ignored"), &["upgrade::".into()])
}

/// Unpacks a revision from this repository's history.
fn source(revision: &str) -> Result<PathBuf> {
    let git = |arguments: &[&str]| output(Command::new("git").args(arguments).current_dir(workspace::root()));
    let commit = git(&["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")])?;
    let commit = commit.trim();
    install_once(&format!("hubside-{commit}"), |folder| {
        let archive = folder.join("source.tar");
        git(&["archive", commit, &format!("--output={}", archive.display())])?;
        output(Command::new("tar").arg("-xf").arg(&archive).current_dir(folder)).map(drop)
    })
}
