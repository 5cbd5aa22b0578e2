//! What Helm alone can tell about the charts.

use anyhow::{Result, ensure};
use hubside_e2e::chart::{ADDON, CHARTS, Chart, INTERPRETER, TAINT, WATCHER};
use hubside_e2e::program::{output, refused};
use hubside_testhub::tools::HELM;
use hubside_testhub::{Scratch, command};

/// A chart, values that it must refuse, and what the message must name.
#[rustfmt::skip]
const MISTAKES: &[(Chart, &str, &str)] = &[
    (TAINT, "monitorLease=true", "monitorLease"),
    (TAINT, "dryRun=yes", "dryRun"),
    (TAINT, "leaderElection.enabled=false", "set replicaCount=1"),
    (TAINT, "podDisruptionBudget.enabled=true,podDisruptionBudget.minAvailable=0,podDisruptionBudget.maxUnavailable=1", "not both"),
    (TAINT, "serviceAccount.create=false", "serviceAccount.name is required"),
    (ADDON, "resources.request.cpu=1", "request"),
    (ADDON, "removalGrace=5", "removalGrace"),
    (ADDON, "lifecycle=self", "lifecycle"),
    (WATCHER, "dryRun=true", "dryRun"),
    (WATCHER, "wake=all", "wake"),
    (WATCHER, "leaderElection.retryPeriod=2 s", "retryPeriod"),
    (WATCHER, "shutdownDelay=29s", "terminationGracePeriodSeconds of 31"),
    (WATCHER, "serviceMonitor.enabled=yes", "enabled"),
    (INTERPRETER, "shutdownDelay=1m", "terminationGracePeriodSeconds of 62"),
    (INTERPRETER, "certificate.mode=none", "needs a certificate"),
    (INTERPRETER, "customizations.existingConfigMap=b,resources.limits.memory=64Mi", "may need 320Mi"),
    (INTERPRETER, "customizations.existingConfigMap=b,resources.limits.memory=0.3Gi", "may need 320Mi"),
    (INTERPRETER, "customizations.existingConfigMap=b,resources.limits.memory=320M", "may need 320Mi"),
    (INTERPRETER, "lua.worker=2", "worker"),
    (INTERPRETER, "customizations.files.pool=text", "pool"),
    (INTERPRETER, r"customizations.files.a\.yaml=text,customizations.existingConfigMap=b", "not both"),
    (INTERPRETER, "certificate.mode=existing", "certificate.existingSecret is required"),
    (INTERPRETER, "certificate.existingSecret=mine", "needs certificate.mode=existing"),
    (INTERPRETER, "webhookUrl=https://other.example.com", "add other.example.com"),
];

#[test]
fn the_charts_lint_package_and_refuse_mistakes() -> Result<()> {
    let (helm, parent) = (HELM.path()?, Scratch::new()?);
    for chart in CHARTS {
        output(command(&helm).args(["lint", "--strict"]).arg(chart.folder()))?;
        output(
            command(&helm).arg("package").arg(chart.folder()).arg("-d").arg(parent.path().join("charts")),
        )?;
    }
    // The packages must hold the library, and take the `global` of a parent.
    parent.write("Chart.yaml", "{apiVersion: v2, name: parent, version: 1.0.0}")?;
    output(command(&helm).args(["template", "--set=global.region=east"]).arg(parent.path()))?;

    for (chart, values, cause) in MISTAKES {
        refused(chart.template()?.args(["--set", values]), cause)?;
    }
    for (namespace, is_warned) in [(WATCHER.namespace, false), (TAINT.namespace, true)] {
        let install = ["install", "--dry-run=client", "--namespace", namespace, WATCHER.name];
        let report = output(command(&helm).args(install).arg(WATCHER.folder()))?;
        ensure!(
            report.contains("WARNING: KubeFleet") == is_warned,
            "the notes in {namespace} are wrong:\n{report}"
        );
    }
    println!("{} charts linted and packaged, and {} mistakes refused", CHARTS.len(), MISTAKES.len());
    Ok(())
}
