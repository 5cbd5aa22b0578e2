//! The benchmark runs to its end for each service. Its figures are not judged.

use std::process::Command;

use anyhow::Result;

use crate::cargo::{self, Binaries};

pub(super) fn check() -> Result<()> {
    let binaries = Binaries::debug()?;
    let runs: [&[&str]; 5] = [
        &["taint-controller", "--clusters=30"],
        &["addon-indexer", "--clusters=30", "--addons=2"],
        &["scheduler-watcher", "--clusters=30", "--placements=30"],
        &["interpreter-service"],
        &["interpreter-service", "--lua"],
    ];
    runs.into_iter().try_for_each(|run| {
        let briefly = ["--idle=100ms", "--duration=500ms", "--churn=1s", "--binaries"];
        cargo::run(
            Command::new(binaries.path("xtask")).arg("bench").args(run).args(briefly).arg(binaries.path("")),
        )
    })
}
