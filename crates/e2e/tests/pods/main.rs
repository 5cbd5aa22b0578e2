//! `cargo xtask e2e`: the charts as real pods.

use anyhow::{Result, ensure};
use hubside_e2e::Node;
use hubside_e2e::chart::TAINT;
use hubside_testhub::Crds;

#[test]
fn a_chart_runs_as_pods() -> Result<()> {
    let node = Node::start()?;
    node.install_crds(&Crds::Ocm.definitions())?;
    let release = node.install(TAINT, &[])?;
    release.leader()?;
    ensure!(release.exec(&["--version"])?.starts_with(TAINT.name));
    ensure!(node.processes(TAINT.name)?.len() == release.pods()?.len());
    release.uninstall()
}
