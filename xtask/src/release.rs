//! The first release, whose public interface must keep working.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use hubside_testhub::tools::install_once;
use hubside_testhub::workspace;

use crate::program::output;

pub(crate) const COMMIT: &str = "597c4f0";

/// Its source, unpacked from this repository's history.
pub(crate) fn source() -> Result<PathBuf> {
    install_once(&format!("hubside-{COMMIT}"), |folder| {
        let archive = folder.join("source.tar");
        output(
            Command::new("git")
                .args(["archive", COMMIT, "--output"])
                .arg(&archive)
                .current_dir(workspace::root()),
        )
        .with_context(|| {
            format!("cannot read commit {COMMIT}; in a shallow clone, run `git fetch --unshallow`")
        })?;
        output(Command::new("tar").arg("-xf").arg(&archive).current_dir(folder)).map(drop)
    })
}
