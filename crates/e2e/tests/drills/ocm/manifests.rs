//! What OCM's operator would install on a hub, from the operator's own templates.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use hubside_e2e::drill::Upstream;
use serde_json::Value;

pub(crate) const NAMESPACE: &str = "open-cluster-management-hub";
pub(crate) const REGISTRATION_PORT: u16 = 9444;
/// The CRDs name it.
pub(crate) const CONVERSION_PORT: u16 = 9443;

/// The programs, and the templates in the order of their installation.
pub(crate) const FILES: &[&str] = &[
    "bin/registration",
    "bin/placement",
    "bin/addon",
    "manifests/crds",
    "manifests/registration/clusterrole.yaml",
    "manifests/registration/clusterrolebinding.yaml",
    "manifests/registration/webhook-clusterrole.yaml",
    "manifests/registration/webhook-clusterrolebinding.yaml",
    "manifests/registration/webhook-mutatingconfiguration.yaml",
    "manifests/registration/webhook-validatingconfiguration.yaml",
    "manifests/registration/webhook-clustersetbinding-validatingconfiguration.yaml",
    "manifests/placement/clusterrole.yaml",
    "manifests/placement/clusterrolebinding.yaml",
    "manifests/addon-manager/clusterrole.yaml",
    "manifests/addon-manager/clusterrolebinding.yaml",
];

/// All of their objects, for webhooks whose certificates come from `authority`.
pub(crate) fn objects(upstream: &Upstream, authority: &str) -> Result<Vec<Value>> {
    let mut objects = Vec::new();
    for file in FILES.iter().filter(|file| file.starts_with("manifests/")) {
        objects.extend(upstream.manifests(file, |template| render(template, authority))?);
    }
    Ok(objects)
}

/// In a default `ClusterManager` every `if` of these templates is false, so each block is left out.
fn render(template: &str, authority: &str) -> String {
    let mut depth = 0;
    let outside_blocks = template.lines().filter(|line| {
        let action = line
            .trim_start()
            .strip_prefix("{{")
            .and_then(|action| action.split([' ', '}']).find(|word| !word.is_empty()));
        match action {
            Some("if" | "range") => depth += 1,
            Some("end") => depth -= 1,
            _ => return depth == 0,
        }
        false
    });
    let bundle = BASE64_STANDARD.encode(authority);
    (outside_blocks.collect::<Vec<_>>().join("\n"))
        .replace("{{ .ClusterManagerName }}", "cluster-manager")
        .replace("{{ .ClusterManagerNamespace }}", NAMESPACE)
        .replace("{{.RegistrationWebhook.Port}}", &REGISTRATION_PORT.to_string())
        .replace("{{ .RegistrationAPIServiceCABundle }}", &bundle)
        .replace("{{ .AddonAPIServiceCABundle }}", &bundle)
}
