//! An API server with Karmada's kinds and none of its controllers, and replicas that register with it.

use std::{collections::BTreeSet, fs, path::PathBuf};

use anyhow::Result;
use hubside_core::manifest;
use hubside_testhub::{Crds, Hub, Kind, Scratch, With, eventually, objects::key, tls::Authority, workspace};
use serde_json::{Value, json};

use crate::{BINARY, webhook::Webhook};

pub(crate) const BINDING: Kind = Kind::new("work.karmada.io/v1alpha2", "ResourceBinding");
pub(crate) const WORK: Kind = Kind::new("work.karmada.io/v1alpha1", "Work");
pub(crate) const CONFIGURATION: Kind =
    Kind::new("config.karmada.io/v1alpha1", "ResourceInterpreterWebhookConfiguration");
pub(crate) const CUSTOMIZATION: Kind =
    Kind::new("config.karmada.io/v1alpha1", "ResourceInterpreterCustomization");

pub(crate) struct Karmada {
    pub(crate) hub: Hub,
    /// For the account of the role that the chart ships.
    kubeconfig: PathBuf,
}

/// A replica, and the folder with its certificate and its scripts.
pub(crate) struct Replica {
    pub(crate) webhook: Webhook,
    pub(crate) files: Scratch,
}

pub(crate) fn issue(files: &Scratch, authority: &Authority) {
    files.write("ca.crt", authority.pem()).unwrap();
    authority.issue().unwrap().write(files.path()).unwrap();
}

impl Karmada {
    pub(crate) fn start() -> Self {
        let hub = Hub::start().unwrap();
        let cluster_binding = Kind::new(BINDING.api_version, "ClusterResourceBinding");
        let kinds = [
            (BINDING, "Namespaced"),
            (WORK, "Namespaced"),
            (cluster_binding, "Cluster"),
            (CONFIGURATION, "Cluster"),
            (CUSTOMIZATION, "Cluster"),
        ];
        let definition = |(kind, scope): (Kind<'_>, _)| {
            Crds::definition(kind, scope, &[kind.api_version.split_once('/').unwrap().1])
        };
        hub.install_crds(&kinds.map(definition)).unwrap();
        for document in
            manifest::read(&[workspace::root().join("charts/interpreter-service/karmada-rbac.yaml")]).unwrap()
        {
            hub.apply(&document.value).unwrap();
        }
        let kubeconfig =
            hub.kubeconfig_for(&hub.token("karmada-system/interpreter-service", &[]).unwrap()).unwrap();
        Self { hub, kubeconfig }
    }

    /// Starts a replica, and does not wait until it is ready.
    pub(crate) fn replica(&self, authority: &Authority, script: &str, chosen: &str) -> Replica {
        let files = Scratch::new().unwrap();
        issue(&files, authority);
        fs::create_dir(files.path().join("scripts")).unwrap();
        files.write("scripts/all.json", script).unwrap();
        let flag = |name: &str, path: PathBuf| format!("--{name}={}", path.display());
        let arguments = [
            &flag("kubeconfig", self.kubeconfig.clone()),
            &flag("ca-file", files.path().join("ca.crt")),
            &flag("customizations", files.path().join("scripts")),
            &format!("--fixes={chosen}"),
            "--url=https://interpreter.example.com",
            "--reload-interval=300ms",
        ];
        Replica { webhook: Webhook::spawn_with(files.path(), &authority.pem(), &arguments), files }
    }

    /// Each as `Kind/Operation`.
    pub(crate) fn claims(&self) -> Result<BTreeSet<String>> {
        let configuration = self.hub.get(CONFIGURATION, "hubside")?.unwrap_or_default();
        let rules = configuration["webhooks"][0]["rules"].as_array().into_iter().flatten();
        let pairs = rules.flat_map(|rule| {
            rule["operations"].as_array().unwrap().iter().map(|operation| [&rule["kinds"][0], operation])
        });
        Ok(pairs.map(|pair| pair.map(|name| name.as_str().unwrap()).join("/")).collect())
    }

    pub(crate) fn wait_for_claim(&self, pair: &str, is_claimed: bool) {
        eventually(&format!("{pair} is claimed: {is_claimed}"), || {
            Ok(self.claims()?.contains(pair) == is_claimed)
        })
        .unwrap();
    }

    /// Creates a template and its binding, with `more` merged into that.
    pub(crate) fn propagate(&self, template: &Value, more: Value) {
        let created = self.hub.create(template).unwrap();
        let resource = template["metadata"].clone().with(json!({
            "apiVersion": template["apiVersion"], "kind": template["kind"], "uid": created["metadata"]["uid"], "resourceVersion": "7",
        }));
        self.hub
            .create(&BINDING.named(&key(template)).with(json!({"spec": {"resource": resource}})).with(more))
            .unwrap();
    }

    /// Runs a command, `unregister` with the shipped role. It gives all the output, as an error if it failed.
    pub(crate) fn run(&self, arguments: &[&str]) -> Result<String, String> {
        let mut command = self.hub.command(BINARY);
        if arguments[0] == "unregister" {
            command.env("KUBECONFIG", &self.kubeconfig);
        }
        let output = command.args(arguments).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        if output.status.success() { Ok(text) } else { Err(text) }
    }
}
