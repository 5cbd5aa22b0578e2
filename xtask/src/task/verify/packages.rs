//! Each service installs outside the checkout, from its packaged crate and from git, and does its job.

use std::{fs, path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use hubside_testhub::{Scratch, workspace};

use crate::cargo::{self, Binaries};

const CORE: &str = "hubside-core";
const SERVICES: [&str; 4] = ["taint-controller", "addon-indexer", "scheduler-watcher", "interpreter-service"];

pub(super) fn check() -> Result<()> {
    let (built, outside) = (Binaries::debug()?, Scratch::new()?);
    // One folder for every build here, so that dependencies are compiled once, and kept for the next run.
    let builds = workspace::target().join("packages");
    let cargo_in = |folder: &Path| {
        let mut cargo = cargo::command();
        cargo.current_dir(folder).env("CARGO_TARGET_DIR", &builds).env("CARGO_PROFILE_DEV_DEBUG", "false");
        cargo
    };
    let install = |root: &str| {
        let mut install = cargo_in(outside.path());
        install.args(["install", "--debug", "--locked", "--root", root]);
        install
    };

    // The workspace's default members are core and the four services.
    cargo::run(cargo_in(workspace::root()).args(["package", "--locked", "--allow-dirty"]))?;
    let core = unpack(&builds, CORE, outside.path())?;
    for service in SERVICES {
        // Core is in no registry.
        let patch = format!("--config=patch.crates-io.{CORE}.path='{core}'");
        cargo::run(install("crates").arg(patch).arg("--path").arg(unpack(
            &builds,
            service,
            outside.path(),
        )?))?;
    }
    let repository = format!("--git=file://{}", workspace::root().display());
    cargo::run(install("git").arg(repository).args(SERVICES))?;

    for root in ["crates", "git"] {
        let installed = outside.path().join(root).join("bin");
        for service in SERVICES {
            let script = Command::new(installed.join(service)).args(["completions", "bash"]).output()?.stdout;
            ensure!(String::from_utf8(script)?.contains("--listen"), "{service} prints no completions");
        }
        std::os::unix::fs::symlink(built.path("examples"), installed.join("examples"))?;
        cargo::run(Command::new(built.path("xtask")).args(["demo", "--binaries"]).arg(installed))?;
    }
    Ok(())
}

/// Unpacks the crate that `cargo package` made of `name`, and gives its folder.
fn unpack(builds: &Path, name: &str, outside: &Path) -> Result<String> {
    let id = String::from_utf8(cargo::command().args(["pkgid", name]).output()?.stdout)?;
    let version = id.trim().rsplit(['#', '@']).next().context("no version")?;
    let archive = fs::canonicalize(builds.join(format!("package/{name}-{version}.crate")))?;
    cargo::run(Command::new("tar").arg("-xzmf").arg(archive).current_dir(outside))?;
    Ok(outside.join(format!("{name}-{version}")).display().to_string())
}
