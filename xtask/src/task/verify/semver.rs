//! Every public item that `hubside-core` had in the release is still there, in a form that its users compile with.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use hubside_testhub::tools::{install_once, installed};
use hubside_testhub::{Scratch, workspace};

use crate::{cargo, release};

const PROGRAM: &str = "cargo-semver-checks";
/// It must know the JSON format of this toolchain's rustdoc.
const VERSION: &str = "0.51.0";

pub(super) fn check() -> Result<()> {
    let (program, folder) = (program()?, Scratch::new()?);
    let released = document(&release::source()?, folder.path().join("released.json"))?;
    let current = document(workspace::root(), folder.path().join("current.json"))?;
    let mut command = Command::new(program);
    // Left to the version numbers, a step from 0.1 to 0.2 would allow any break.
    command.args(["semver-checks", "--release-type=minor"]);
    cargo::run(command.arg("--baseline-rustdoc").arg(released).arg("--current-rustdoc").arg(current))
}

/// Writes core's API as JSON. cargo-semver-checks could do so, but with other dependencies than the locked ones.
fn document(workspace: &Path, file: PathBuf) -> Result<PathBuf> {
    let target = workspace::target().join("semver");
    let json = target.join("doc/hubside_core.json");
    // Both versions write this file, and Cargo may take the other's for fresh.
    let _ = fs::remove_file(&json);
    let mut command = cargo::command();
    command.current_dir(workspace).env("CARGO_TARGET_DIR", &target).env("RUSTC_BOOTSTRAP", "1");
    command.args(["rustdoc", "--quiet", "--locked", "--package=hubside-core", "--lib", "-Zunstable-options"]);
    command.args([
        "--output-format=json",
        "--",
        "--document-private-items",
        "--document-hidden-items",
        "--cap-lints=allow",
    ]);
    cargo::run(&mut command)?;
    fs::copy(json, &file)?;
    Ok(file)
}

fn program() -> Result<PathBuf> {
    if let Some(found) = installed(PROGRAM) {
        return Ok(found);
    }
    let build = |root: &Path| {
        let mut command = cargo::command();
        command
            .args(["install", "--quiet", "--debug", "--locked", &format!("{PROGRAM}@{VERSION}"), "--root"])
            .arg(root);
        // Its own profile optimizes its dependencies, which takes far longer than the check.
        for setting in [
            "debug=false",
            "incremental=false",
            r#"package."*".opt-level=0"#,
            r#"package."*".debug-assertions=false"#,
        ] {
            command.arg(format!("--config=profile.dev.{setting}"));
        }
        cargo::run(command.env_remove("CARGO_TARGET_DIR"))
    };
    Ok(install_once(&format!("{PROGRAM}-{VERSION}"), build)?.join("bin").join(PROGRAM))
}
