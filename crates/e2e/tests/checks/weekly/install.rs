//! Each service installs from git, outside the checkout, and does its job.

use std::os::unix::fs::symlink;
use std::process::Command;

use anyhow::{Result, ensure};
use hubside_e2e::Binaries;
use hubside_e2e::chart::CHARTS;
use hubside_e2e::program::{cargo, output};
use hubside_testhub::{Scratch, workspace};

#[test]
#[ignore = "slow: cargo xtask verify --weekly"]
fn each_service_installs_from_git() -> Result<()> {
    let (outside, services) = (Scratch::new()?, CHARTS.map(|chart| chart.name));
    output(
        cargo()
            .args(["install", "--debug", "--locked", "--root=."])
            .arg(format!("--git=file://{}", workspace::root().display()))
            .args(services)
            .current_dir(outside.path())
            // The four share their dependencies there, and so does the next run.
            .env("CARGO_TARGET_DIR", workspace::target().join("install")),
    )?;
    let installed = outside.path().join("bin");
    for service in services {
        let script = output(Command::new(installed.join(service)).args(["completions", "bash"]))?;
        ensure!(script.contains("--listen"), "{service} prints no completions");
    }
    symlink(Binaries::under_test().path("examples"), installed.join("examples"))?;
    let xtask = workspace::target().join("debug/xtask");
    output(Command::new(xtask).args(["demo", "--binaries"]).arg(installed)).map(drop)
}
