//! Builds with Cargo, and runs tests by name.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use hubside_e2e::Binaries;
use hubside_e2e::chart::CHARTS;
use hubside_e2e::program::cargo;
use hubside_testhub::workspace;

/// Runs any command to its end, with its output shown, and fails if it does.
pub(crate) fn run(command: &mut Command) -> Result<()> {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default();
    let words = [program].into_iter().chain(command.get_args()).map(|word| word.to_string_lossy());
    let line = words.collect::<Vec<_>>().join(" ");
    let status = command.status().with_context(|| format!("cannot run `{line}`"))?;
    ensure!(status.success(), "`{line}` failed ({status})");
    Ok(())
}

/// Which executables a task tries.
#[derive(clap::Args)]
pub(crate) struct Services {
    /// Build no service, and take the executables from this folder
    #[arg(long, value_name = "DIR")]
    pub(crate) binaries: Option<PathBuf>,
}

impl Services {
    /// Unoptimized builds, unless a folder was named.
    pub(crate) fn debug(&self) -> Result<Binaries> {
        // `--workspace` has the features of the tests, so the two share their dependencies.
        let services = CHARTS.into_iter().flat_map(|chart| ["--bin", chart.name]);
        self.build("debug", cargo().args(["build", "--workspace", "--examples"]).args(services))
    }

    /// The builds that are shipped and whatever `more` selects, unless a folder was named.
    pub(crate) fn release(&self, more: &[&str]) -> Result<Binaries> {
        self.build("release", cargo().args(["build", "--release", "--bins"]).args(more))
    }

    fn build(&self, profile: &str, build: &mut Command) -> Result<Binaries> {
        if let Some(folder) = &self.binaries {
            return Ok(Binaries::at(folder)?);
        }
        run(build)?;
        Ok(Binaries::at(&workspace::target().join(profile))?)
    }

    /// `cargo test` for one target of `crates/e2e`, up to the `--` after which the harness's arguments go.
    pub(crate) fn trial(&self, target: &str) -> Result<Command> {
        let mut test = cargo();
        test.args(["test", "--workspace", "--test", target, "--"])
            .env(Binaries::VARIABLE, self.debug()?.folder());
        Ok(test)
    }
}

/// Runs the tests whose names contain one of `names`, or all. `test` ends with the harness's arguments.
///
/// The harness passes when a name matches nothing, so each name is looked up first.
pub(crate) fn run_tests(test: &mut Command, names: &[String]) -> Result<()> {
    if !names.is_empty() {
        let mut list = cargo();
        let listed = list.args(test.get_args()).arg("--list").stderr(Stdio::inherit()).output()?;
        ensure!(listed.status.success(), "cannot list the tests ({})", listed.status);
        if let Some(name) = unmatched(&String::from_utf8_lossy(&listed.stdout), names) {
            anyhow::bail!("no test ran, because none has {name:?} in its name");
        }
    }
    run(test.args(names))
}

fn unmatched<'a>(listed: &str, names: &'a [String]) -> Option<&'a String> {
    let tests = || listed.lines().filter_map(|line| line.strip_suffix(": test"));
    names.iter().find(|name| !tests().any(|test| test.contains(name.as_str())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_name_without_a_test_is_found_among_names_that_have_one() {
        let listed = "quantity::parses: test\nbrake: test\n\n2 tests, 0 benchmarks\n";
        let names = ["brake", "parses", "tests"].map(String::from);
        assert_eq!(unmatched(listed, &names[..2]), None);
        assert_eq!(unmatched(listed, &names), Some(&names[2]));
    }
}
