//! `cargo xtask generate`: the files that follow from the charts.

mod deploy;
mod values;

use std::fs;

use anyhow::{Result, ensure};
use hubside_e2e::chart::CHARTS;
use hubside_testhub::workspace;

/// A path in the workspace, and what it should hold.
type File = (String, String);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Write nothing, and fail if a file is stale
    #[arg(long)]
    check: bool,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    if args.check { check() } else { update(write) }
}

pub(super) fn check() -> Result<()> {
    update(|stale| {
        let paths: Vec<_> = stale.iter().map(|(path, _)| path.as_str()).collect();
        ensure!(stale.is_empty(), "run `cargo xtask generate`, as these are stale: {}", paths.join(", "));
        Ok(())
    })
}

fn write(stale: Vec<File>) -> Result<()> {
    for (path, text) in stale {
        println!("Writing {path}");
        let path = workspace::root().join(path);
        path.parent().map(fs::create_dir_all).transpose()?;
        fs::write(path, text)?;
    }
    Ok(())
}

/// In two steps, because Helm reads the values and schemas of the first.
fn update(handle_stale: impl Fn(Vec<File>) -> Result<()>) -> Result<()> {
    let is_stale =
        |(path, text): &File| !fs::read_to_string(workspace::root().join(path)).is_ok_and(|old| old == *text);
    let mut files = vec![values::page()?];
    for chart in CHARTS {
        files.extend(values::files(chart)?);
    }
    handle_stale(files.into_iter().filter(is_stale).collect())?;
    handle_stale(deploy::files()?.into_iter().filter(is_stale).collect())
}
