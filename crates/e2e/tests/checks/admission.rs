//! The API server accepts every sample and `deploy/`, strictly and under restricted pod security.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use hubside_e2e::chart::{CHARTS, TAINT};
use hubside_e2e::program::{output, refused};
use hubside_testhub::tools::KUBECTL;
use hubside_testhub::{Crds, Hub, Kind, workspace};

const OPERATORS_KINDS: [Kind; 4] = [
    Kind::new("monitoring.coreos.com/v1", "ServiceMonitor"),
    Kind::new("monitoring.coreos.com/v1", "PrometheusRule"),
    Kind::new("cert-manager.io/v1", "Certificate"),
    Kind::new("cert-manager.io/v1", "Issuer"),
];

/// A pod is refused while its account does not exist. Hooks run on the node instead.
const NO_PODS: &str = "--no-hooks";

#[test]
fn the_api_server_accepts_every_sample() -> Result<()> {
    let hub = &Hub::start()?;
    CHARTS.iter().try_for_each(|chart| hub.apply(&chart.restricted_namespace()).map(drop))?;
    hub.install_crds(&OPERATORS_KINDS.map(|kind| Crds::definition(kind, "Namespaced", &["v1"])))?;
    let render = |helm: &mut Command| hub.scratch().write("rendered.yaml", output(helm)?);
    let mut count = 0;
    for chart in CHARTS {
        for sample in chart.samples()? {
            let rendered = render(chart.template()?.args([NO_PODS, "--values"]).arg(&sample))?;
            output(&mut try_apply(hub, "--filename", &rendered)?)
                .with_context(|| sample.display().to_string())?;
            count += 1;
        }
        let base = workspace::root().join("deploy").join(chart.name);
        let overlays =
            base.read_dir()?.filter_map(|entry| Some(entry.ok()?.path())).filter(|path| path.is_dir());
        for folder in overlays.chain([base]) {
            output(&mut try_apply(hub, "--kustomize", &folder)?)?;
            count += 1;
        }
    }
    for (mistake, cause) in [
        ("--set=containerSecurityContext.allowPrivilegeEscalation=true", "PodSecurity"),
        ("--set=livenessProbe.timeoutSecond=1", "unknown field"),
    ] {
        refused(
            &mut try_apply(hub, "--filename", &render(TAINT.template()?.args([NO_PODS, mistake]))?)?,
            cause,
        )?;
    }
    println!("{count} samples and kustomizations accepted");
    Ok(())
}

fn try_apply(hub: &Hub, flag: &str, path: &Path) -> Result<Command> {
    let mut kubectl = hub.command(KUBECTL.path()?);
    kubectl.args(["create", "--dry-run=server", "--validate=strict", "--warnings-as-errors", flag]).arg(path);
    kubectl.arg("--cache-dir").arg(hub.scratch().path().join("kubectl"));
    Ok(kubectl)
}
