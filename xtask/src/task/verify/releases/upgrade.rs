//! A Helm release of the released charts upgrades with its old values and rolls back. Each time, the old and
//! the new pod share one Lease.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hubside_testhub::{Kind, holds_for};

use super::Cluster;
use super::pod::Pod;
use crate::cargo::{self, Binaries};
use crate::chart::{ADDON, Chart, INTERPRETER, TAINT, WATCHER};
use crate::program::output;
use crate::release;

/// Names a folder with the release's executables, which saves building them.
const RELEASED_BINARIES: &str = "XTASK_RELEASED_BINARIES";
/// Two of the chart's retry periods, in which a pod that has another Lease would win it.
const STANDBY: Duration = Duration::from_secs(4);

pub(in crate::task::verify) fn check() -> Result<()> {
    let (cluster, released) = (Cluster::start()?, released_binaries()?);
    for (chart, values) in [
        (TAINT, "monitorLeases=true,clusterSelector=region=east"),
        (ADDON, "lifecycle=hubside,maxRemovals=20"),
        (WATCHER, "wake=upstream"),
        (INTERPRETER, "shutdownDelay=0s"),
    ] {
        upgrade_and_roll_back(&cluster, chart, values, &released).context(chart.name)?;
        println!("{}: upgraded and rolled back", chart.name);
    }
    Ok(())
}

fn upgrade_and_roll_back(cluster: &Cluster, chart: Chart, values: &str, released: &Binaries) -> Result<()> {
    let released_chart = release::source()?.join("charts").join(chart.name);
    output(cluster.helm(chart)?.args(["install", chart.name]).arg(released_chart).args(["--set", values]))?;
    let old = Pod::start_from(cluster, chart, chart.name, released)?;

    cluster.install(chart, chart.name, &["--reuse-values"])?;
    let new = replace(cluster, &old, &cluster.binaries).context("in the upgrade")?;

    output(cluster.helm(chart)?.args(["rollback", chart.name]))?;
    replace(cluster, &new, released).context("in the rollback")?.finish(cluster)
}

/// Starts a pod of the release as it now is beside `running`, and then stops `running`.
fn replace(cluster: &Cluster, running: &Pod, binaries: &Binaries) -> Result<Pod> {
    let chart = running.chart;
    let elects = chart != INTERPRETER;
    if elects {
        running.wait_to_lead()?;
    }
    let successor = Pod::start_from(cluster, chart, chart.name, binaries)?;
    if elects {
        holds_for(STANDBY, "the second pod stands by", || Ok(!successor.service.is_leader()?))?;
    }
    running.stop()?;
    if elects {
        successor.wait_to_lead()?;
        let mut leases = cluster.hub.list(Kind::LEASE)?;
        leases
            .retain(|lease| lease["metadata"]["name"].as_str().is_some_and(|name| name.contains(chart.name)));
        ensure!(leases.len() == 1, "there should be one Lease: {leases:?}");
    }
    Ok(successor)
}

fn released_binaries() -> Result<Binaries> {
    if let Some(folder) = env::var_os(RELEASED_BINARIES) {
        return Binaries::prebuilt(&PathBuf::from(folder));
    }
    let source = release::source()?;
    cargo::run(
        cargo::command().args(["build", "--locked"]).current_dir(&source).env_remove("CARGO_TARGET_DIR"),
    )?;
    Binaries::prebuilt(&source.join("target/debug"))
}
