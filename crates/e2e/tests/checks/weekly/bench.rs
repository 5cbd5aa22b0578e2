//! The benchmark runs to its end for each service. Its figures are not judged.

use std::process::Command;

use anyhow::Result;
use hubside_e2e::program::output;

#[test]
#[ignore = "slow: cargo xtask verify --weekly"]
fn the_benchmark_runs_for_each_service() -> Result<()> {
    let runs: [&[&str]; 5] = [
        &["taint-controller", "--clusters=30"],
        &["addon-indexer", "--clusters=30", "--addons=2"],
        &["scheduler-watcher", "--clusters=30", "--placements=30"],
        &["interpreter-service"],
        &["interpreter-service", "--lua"],
    ];
    runs.into_iter().try_for_each(|run| {
        let briefly = ["--idle=100ms", "--duration=500ms", "--churn=1s"];
        output(Command::new(env!("CARGO_BIN_EXE_bench")).args(run).args(briefly)).map(drop)
    })
}
