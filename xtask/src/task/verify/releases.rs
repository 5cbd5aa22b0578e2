//! The charts on a real hub: accepted, installed, run as they say, and scraped.

mod admission;
mod controllers;
mod pod;
mod prometheus;
pub(super) mod upgrade;
mod webhook;

use std::process::Command;

use anyhow::{Context, Result, ensure};
use hubside_testhub::tools::HELM;
use hubside_testhub::{Crds, Hub, Kind, With};

use crate::cargo::Binaries;
use crate::chart::{CHARTS, Chart};
use crate::program::output;

/// What the steps share.
struct Cluster {
    hub: Hub,
    binaries: Binaries,
}

pub(super) fn check() -> Result<()> {
    let cluster = Cluster::start()?;
    admission::check(&cluster.hub)?;
    controllers::dry_runs(&cluster).context("in a dry run")?;
    controllers::default_taints(&cluster).context("in taint-controller with default values")?;
    controllers::shards(&cluster).context("in shards")?;
    webhook::own_certificate(&cluster).context("with an existing certificate")?;
    let pods = [
        controllers::taints(&cluster).context("in taint-controller")?,
        controllers::addons(&cluster).context("in addon-indexer")?,
        controllers::wakeups(&cluster).context("in scheduler-watcher")?,
        webhook::generated_certificate(&cluster).context("in interpreter-service")?,
    ];
    prometheus::check(&cluster.hub, &pods)?;
    for pod in pods {
        pod.finish(&cluster)?;
    }
    for kind in ["ClusterRole", "ClusterRoleBinding"].map(|name| Kind::new(controllers::RBAC, name)) {
        let left = cluster.hub.list_where(kind, "labelSelector=app.kubernetes.io/part-of=hubside")?;
        ensure!(left.is_empty(), "helm uninstall left {left:?}");
    }
    Ok(())
}

impl Cluster {
    /// A hub whose namespaces for the charts allow only restricted pods.
    fn start() -> Result<Self> {
        let (binaries, hub) = (Binaries::debug()?, Hub::with_crds(&[Crds::Ocm, Crds::KubeFleet])?);
        for chart in CHARTS {
            let namespace = Kind::NAMESPACE
                .named(chart.namespace)
                .with_label("pod-security.kubernetes.io/enforce", "restricted")
                .with_label("pod-security.kubernetes.io/warn", "restricted");
            hub.apply(&namespace)?;
        }
        Ok(Self { hub, binaries })
    }

    fn helm(&self, chart: Chart) -> Result<Command> {
        let mut helm = self.hub.command(HELM.path()?);
        helm.args(["--namespace", chart.namespace]);
        Ok(helm)
    }

    /// Installs or upgrades a release, and gives Helm's report, which ends with the notes.
    fn install(&self, chart: Chart, release: &str, flags: &[&str]) -> Result<String> {
        output(self.helm(chart)?.args(["upgrade", "--install", release]).arg(chart.folder()).args(flags))
    }
}
