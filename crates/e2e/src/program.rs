//! Other programs: their output, and those that conda-forge lacks.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use hubside_testhub::tools::{install_once, installed};
use hubside_testhub::{Scratch, workspace};

/// `cargo`, in the workspace.
pub fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // Cargo describes the running program in these. Build scripts watch them, so they would cause rebuilds.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    cargo.current_dir(workspace::root());
    cargo
}

/// What `command` prints. If it fails, the error has both of its outputs.
pub fn output(command: &mut Command) -> Result<String> {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default();
    let words = [program].into_iter().chain(command.get_args()).map(|word| word.to_string_lossy());
    let line = words.collect::<Vec<_>>().join(" ");
    let ended = command.output().with_context(|| format!("cannot run `{line}`"))?;
    let [printed, problems] = [&ended.stdout, &ended.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(ended.status.success(), "`{line}` failed ({}):\n{printed}{problems}", ended.status);
    Ok(printed.into_owned())
}

/// Fails unless `command` does, and says `why`.
pub fn refused(command: &mut Command, why: &str) -> Result<()> {
    let ended = command.output()?;
    let problems = String::from_utf8_lossy(&ended.stderr);
    ensure!(!ended.status.success(), "{command:?} should have failed");
    ensure!(problems.contains(why), "{command:?} should have said {why:?}, and said:\n{problems}");
    Ok(())
}

/// From Ubuntu 25.10 on, promtool is a package of its own.
pub fn promtool() -> Result<PathBuf> {
    from_debian("prometheus", "promtool").or_else(|first| from_debian("promtool", "promtool").context(first))
}

/// `program` from `PATH`, or else from Debian's `package`, which is only unpacked, so that no service starts.
fn from_debian(package: &str, program: &str) -> Result<PathBuf> {
    if let Some(found) = installed(program) {
        return Ok(found);
    }
    let unpack = |folder: &Path| {
        // Package lists of our own: the system's may be absent, and only root may update them.
        let lists = Scratch::new()?;
        let options =
            ["Dir::State::Lists", "Dir::Cache"].map(|name| format!("-o{name}={}", lists.path().display()));
        for action in [&["update"][..], &["download", package]] {
            output(Command::new("apt-get").args(&options).args(action).current_dir(folder))?;
        }
        let archive = folder.read_dir()?.next().context("apt-get downloaded nothing")??.path();
        output(Command::new("dpkg").arg("--extract").arg(archive).arg(folder))?;
        ensure!(folder.join("usr/bin").join(program).exists(), "this version of {package} does not have it");
        Ok(())
    };
    let advice = || format!("{program} is missing, and apt-get cannot fetch it: put it on PATH");
    Ok(install_once(package, unpack).with_context(advice)?.join("usr/bin").join(program))
}
