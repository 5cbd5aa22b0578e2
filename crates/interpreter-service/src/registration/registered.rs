//! What Karmada holds: webhook configurations, stored scripts, and the version of its API server.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use hubside_core::{
    client::Client,
    object::{Kind, View},
};
use serde::Deserialize;
use serde_json::Value;

use super::LABEL;
use crate::{
    api::{operation::Operation, pair::Pair},
    lua::customizations::key,
};

pub(crate) const CONFIGURATION: Kind = Kind {
    group: "config.karmada.io",
    version: "v1alpha1",
    name: "ResourceInterpreterWebhookConfiguration",
    plural: "resourceinterpreterwebhookconfigurations",
    namespaced: false,
};
pub(crate) const CUSTOMIZATION: Kind = Kind {
    name: "ResourceInterpreterCustomization",
    plural: "resourceinterpretercustomizations",
    ..CONFIGURATION
};
/// An older API server refuses the status that `job-status` gives a finished Job.
pub(crate) const OLDEST_KUBERNETES: (u32, u32) = (1, 31);

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Metadata {
    pub(crate) labels: BTreeMap<String, String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Configuration {
    pub(crate) webhooks: Value,
}

impl View for Configuration {
    const KIND: Kind = CONFIGURATION;
}

impl Configuration {
    /// The pairs that it claims by name.
    pub(crate) fn claims(&self) -> BTreeSet<Pair> {
        fn list(value: &Value) -> impl Iterator<Item = &Value> {
            value.as_array().into_iter().flatten()
        }
        let mut claims = BTreeSet::new();
        for rule in list(&self.webhooks).flat_map(|webhook| list(&webhook["rules"])) {
            let names = |field: &str| list(&rule[field]).filter_map(Value::as_str);
            let api_versions = names("apiGroups")
                .flat_map(|group| names("apiVersions").map(move |version| format!("{group}/{version}")));
            for api_version in api_versions {
                for kind in names("kinds") {
                    let operations = names("operations").filter_map(Operation::from_name);
                    claims.extend(
                        operations.map(|one| Pair::new(api_version.trim_start_matches('/'), kind, one)),
                    );
                }
            }
        }
        claims
    }
}

/// A customization in Karmada's API server. It answers before any webhook is asked.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Stored {
    metadata: Metadata,
    pub(crate) spec: Value,
}

impl View for Stored {
    const KIND: Kind = CUSTOMIZATION;
}

impl Stored {
    /// The name of the configuration that it belongs to, if it is one of ours.
    pub(crate) fn registration(&self) -> Option<&str> {
        self.metadata.labels.get(LABEL).map(String::as_str)
    }

    pub(crate) fn pairs(&self) -> impl Iterator<Item = Pair> {
        let target = |field: &str| self.spec["target"][field].as_str().unwrap_or_default();
        let has_script = |operation: &Operation| {
            self.spec["customizations"][key(*operation)]["luaScript"]
                .as_str()
                .is_some_and(|lua| !lua.is_empty())
        };
        let operations = Operation::ALL.into_iter().filter(has_script);
        operations.map(move |operation| Pair::new(target("apiVersion"), target("kind"), operation))
    }
}

/// The major and minor version of the API server.
pub(crate) async fn kubernetes_version(client: &Client) -> Result<(u32, u32)> {
    let info = client.kube().apiserver_version().await.map_err(hubside_core::client::Error::from)?;
    // A managed cluster gives a minor version such as `31+`.
    let number = |text: &str| text.trim_end_matches('+').parse().ok();
    let version = number(&info.major).zip(number(&info.minor));
    version.with_context(|| format!("{:?} is not a version of Kubernetes", info.git_version))
}
