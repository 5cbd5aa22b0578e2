//! The demo tells its story, and leaves no process or file behind, however it ends.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use hubside_e2e::Binaries;
use hubside_testhub::{Process, Scratch, Signal, eventually, workspace};

#[test]
#[ignore = "slow: cargo xtask verify --weekly"]
fn the_demo_leaves_nothing_behind() -> Result<()> {
    let (binaries, temporary) = (Binaries::under_test(), Scratch::new()?);
    let start = |line: &str| -> Result<(Process, Vec<PathBuf>)> {
        let mut command = Command::new(workspace::target().join("debug/xtask"));
        command.args(["demo", "--keep", "--binaries"]).arg(binaries.folder()).env("TMPDIR", temporary.path());
        let demo = Process::spawn(&mut command)?;
        demo.wait_until(&format!("the demo prints {line:?}"), || Ok(demo.log().contains(line)))?;
        let children = children(demo.id())?;
        ensure!(children.len() >= 6, "the hub and the four services should be running: {children:?}");
        Ok((demo, children))
    };
    let is_clean = |children: &[PathBuf]| -> Result<bool> {
        Ok(!children.iter().any(|child| is_running(child))
            && fs::read_dir(temporary.path())?.next().is_none())
    };

    let (demo, children) = start("Press Ctrl-C")?;
    demo.signal(Signal::INT)?;
    let status = demo.wait_for_exit()?;
    ensure!(is_clean(&children)?, "Ctrl-C left something behind");
    ensure!(status.success(), "Ctrl-C ended `--keep` with {status}");

    let (demo, children) = start("falls silent")?;
    demo.kill();
    eventually("nothing outlives a killed demo", || is_clean(&children))
}

/// Their folders under `/proc`.
fn children(parent: u32) -> Result<Vec<PathBuf>> {
    let folders = fs::read_dir("/proc")?.filter_map(|entry| Some(entry.ok()?.path()));
    Ok(folders.filter(|folder| status(folder, "PPid:") == Some(parent.to_string())).collect())
}

fn is_running(folder: &Path) -> bool {
    status(folder, "State:").is_some_and(|state| !state.starts_with('Z'))
}

fn status(folder: &Path, field: &str) -> Option<String> {
    let status = fs::read_to_string(folder.join("status")).ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix(field)?.trim().to_owned()))
}
