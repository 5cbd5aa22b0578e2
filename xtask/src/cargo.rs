//! Runs Cargo, and finds what it built.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use hubside_testhub::workspace;

/// `cargo`, in the workspace.
pub(crate) fn command() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // `cargo run` describes xtask in these. Build scripts watch them, so they would cause rebuilds.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    cargo.current_dir(workspace::root());
    cargo
}

/// Runs any command to its end, with its output shown, and fails if it does.
pub(crate) fn run(command: &mut Command) -> Result<()> {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default();
    let words = [program].into_iter().chain(command.get_args()).map(|word| word.to_string_lossy());
    let line = words.collect::<Vec<_>>().join(" ");
    let status = command.status().with_context(|| format!("cannot run `{line}`"))?;
    ensure!(status.success(), "`{line}` failed ({status})");
    Ok(())
}

/// A folder with the services' executables, and with the examples in `examples/`.
pub(crate) struct Binaries(PathBuf);

impl Binaries {
    /// Builds all of them, unoptimized.
    pub(crate) fn debug() -> Result<Self> {
        // This selection has the features of `cargo test --workspace`, so the two share their dependencies.
        run(command().args(["build", "--workspace", "--bins", "--examples"]))?;
        Ok(Self(workspace::target().join("debug")))
    }

    /// Builds the services as they are shipped, and whatever `more` selects.
    pub(crate) fn release(more: &[&str]) -> Result<Self> {
        run(command().args(["build", "--release", "--bins"]).args(more))?;
        Ok(Self(workspace::target().join("release")))
    }

    pub(crate) fn prebuilt(folder: &Path) -> Result<Self> {
        Ok(Self(std::path::absolute(folder)?))
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }
}
