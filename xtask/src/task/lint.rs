//! `cargo xtask lint`: all that can be checked without running the code.

use std::fs;
use std::process::Command;

use anyhow::Result;
use hubside_e2e::program::cargo;
use hubside_testhub::{tools::Tool, workspace};

use super::generate;
use crate::cargo;

const ACTIONLINT: Tool = Tool { program: "actionlint", package: "actionlint=1.7.12" };
const CARGO_DENY: Tool = Tool { program: "cargo-deny", package: "cargo-deny=0.19.0" };
const SHELLCHECK: Tool = Tool { program: "shellcheck", package: "shellcheck=0.11.0" };

pub(crate) fn run() -> Result<()> {
    cargo::run(cargo().args(["fmt", "--all", "--check"]))?;
    // `--all-targets` leaves out the test targets that `cargo test` leaves out.
    for targets in ["--all-targets", "--test=*"] {
        cargo::run(cargo().args(["clippy", "--workspace", targets, "--locked", "--", "-Dwarnings"]))?;
    }
    let document = ["doc", "--workspace", "--lib", "--no-deps", "--document-private-items"];
    cargo::run(cargo().args(document).env("RUSTDOCFLAGS", "-Dwarnings"))?;

    let run_tool = |tool: Tool, arguments: &[&str]| {
        cargo::run(Command::new(tool.path()?).args(arguments).current_dir(workspace::root()))
    };
    // Advisories change without a commit and need the internet, so they have a workflow job of their own.
    run_tool(CARGO_DENY, &["--workspace", "check", "bans", "licenses", "sources"])?;
    run_tool(SHELLCHECK, &[".ci/packages", ".ci/run", "crates/e2e/src/node/node.sh"])?;
    // By name, because actionlint finds them only in a Git checkout.
    let workflows = fs::read_dir(workspace::root().join(".github/workflows"))?;
    let workflows = workflows.map(|file| Ok(file?.path())).collect::<Result<Vec<_>>>()?;
    let shellcheck = format!("-shellcheck={}", SHELLCHECK.path()?.display());
    cargo::run(Command::new(ACTIONLINT.path()?).arg(shellcheck).args(workflows))?;
    generate::check()
}
