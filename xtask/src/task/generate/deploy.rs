//! `deploy/`: each chart with its defaults, and the alerts as a rule file.

use anyhow::{Result, ensure};
use hubside_e2e::chart::{ADDON, CHARTS, Chart, INTERPRETER, TAINT, objects, only};
use hubside_e2e::program::output;
use serde_json::json;

use super::File;

const NOTICE: &str = "# Generated from charts/ by `cargo xtask generate`.\n";
/// A generated certificate would put a private key in the repository.
const OWN_CERTIFICATE: &str =
    "--set=certificate.mode=existing,certificate.existingSecret=interpreter-service-tls";
const NO_CERTIFICATE: &str = "--set=certificate.mode=none";
/// Makes a policy's parameter follow the Deployment when kustomize moves that to another namespace.
const POLICY_FIELDS: &str = "\
namespace:
  - kind: ValidatingAdmissionPolicyBinding
    path: spec/paramRef/namespace
";
const WITH_POLICY_FIELDS: [Chart; 2] = [TAINT, ADDON];
const ABOUT_HELM: [&str; 3] = ["# Source: ", "app.kubernetes.io/managed-by: ", "helm.sh/chart: "];

pub(super) fn files() -> Result<Vec<File>> {
    let (mut files, mut groups) = (Vec::new(), Vec::new());
    for chart in CHARTS {
        let flags = match chart {
            INTERPRETER => Some(OWN_CERTIFICATE),
            TAINT => None,
            _ => Some(NO_CERTIFICATE),
        };
        files.push((format!("deploy/{}/manifests.yaml", chart.name), manifests(chart, flags.as_slice())?));
        files.push((format!("deploy/{}/kustomization.yaml", chart.name), kustomization(chart)?));
        groups.extend(chart.alerts()?);
    }
    for chart in WITH_POLICY_FIELDS {
        files.push((format!("deploy/{}/policy-fields.yaml", chart.name), format!("{NOTICE}{POLICY_FIELDS}")));
    }
    let rules = serde_saphyr::to_string(&json!({ "groups": groups }))?;
    files.push(("deploy/prometheus/rules.yaml".into(), format!("{NOTICE}{rules}")));
    Ok(files)
}

fn manifests(chart: Chart, flags: &[&str]) -> Result<String> {
    let rendered = output(chart.template()?.arg("--no-hooks").args(flags))?;
    ensure!(only(&objects(&rendered)?, "Secret").is_err(), "deploy/{} would hold a Secret", chart.name);
    let is_kept = |line: &&str| {
        !line.trim().is_empty() && !ABOUT_HELM.iter().any(|start| line.trim_start().starts_with(start))
    };
    Ok(format!("{NOTICE}{}\n", rendered.lines().filter(is_kept).collect::<Vec<_>>().join("\n")))
}

fn kustomization(chart: Chart) -> Result<String> {
    let fields =
        if WITH_POLICY_FIELDS.contains(&chart) { "configurations:\n  - policy-fields.yaml\n" } else { "" };
    Ok(format!(
        "{NOTICE}\
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: {}
resources:
  - manifests.yaml
{fields}images:
  - name: hubside-{}
    newTag: \"{}\"
",
        chart.namespace,
        chart.name,
        chart.app_version()?
    ))
}
