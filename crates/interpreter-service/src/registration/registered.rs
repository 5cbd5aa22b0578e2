//! What Karmada holds: webhook configurations, stored scripts, and the version of its API server.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use hubside_core::{
    client::{Client, Error, Filter},
    object::{Key, Kind, Object, View},
};
use serde::Deserialize;
use serde_json::Value;

use super::{LABEL, SCRIPTED, manifest};
use crate::{
    api::{fix::Fixes, operation::Operation, pair::Pair},
    lua::customizations::key,
    native::registry,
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
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Metadata {
    pub(crate) creation_timestamp: Option<String>,
    pub(crate) annotations: BTreeMap<String, String>,
    pub(crate) labels: BTreeMap<String, String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Configuration {
    metadata: Metadata,
    pub(crate) webhooks: Value,
}

impl View for Configuration {
    const KIND: Kind = CONFIGURATION;
}

impl Configuration {
    /// Whether it is as `wanted`, a whole manifest, has it.
    pub(super) fn says(&self, wanted: &Value) -> bool {
        let scripted = wanted["metadata"]["annotations"][SCRIPTED].as_str();
        self.webhooks == wanted["webhooks"]
            && self.metadata.annotations.get(SCRIPTED).map(String::as_str) == scripted
    }

    /// The claims that a script answers. Where it does not list them, those that nothing else could.
    pub(crate) fn scripted(&self) -> BTreeSet<Pair> {
        let listed = self.metadata.annotations.get(SCRIPTED);
        let listed: Option<BTreeSet<Pair>> = listed.and_then(|list| serde_json::from_str(list).ok());
        let is_native = |Pair { api_version, kind, operation }: &Pair| {
            *operation == Operation::InterpretStatus
                || registry::listed(api_version, kind, *operation, Fixes::ALL).is_some()
        };
        let is_scripted =
            |pair: &Pair| listed.as_ref().map_or_else(|| !is_native(pair), |listed| listed.contains(pair));
        self.claims().into_iter().filter(is_scripted).collect()
    }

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

    pub(crate) fn scripts(&self) -> impl Iterator<Item = (Pair, &str)> {
        let target = |field: &str| self.spec["target"][field].as_str().unwrap_or_default();
        Operation::ALL.into_iter().filter_map(move |operation| {
            let lua = self.spec["customizations"][key(operation)]["luaScript"]
                .as_str()
                .filter(|lua| !lua.is_empty())?;
            Some((Pair::new(target("apiVersion"), target("kind"), operation), lua))
        })
    }

    pub(crate) fn pairs(&self) -> impl Iterator<Item = Pair> {
        self.scripts().map(|(pair, _)| pair)
    }
}

/// One registration, and everyone's stored scripts.
pub(crate) struct Registered {
    name: String,
    pub(crate) configuration: Option<Object<Configuration>>,
    stored: Vec<Object<Stored>>,
}

impl Registered {
    pub(crate) async fn read(client: &Client, name: &str) -> Result<Self> {
        let configuration =
            client.get(&Key::named(name)).await.context("reading the webhook configuration")?;
        let stored = client.list(&Filter::default()).await.context("listing the stored scripts")?.objects;
        Ok(Self { name: name.into(), configuration, stored })
    }

    fn view(&self) -> Option<&Configuration> {
        self.configuration.as_ref()?.view.as_ref().ok()
    }

    pub(crate) fn claims(&self) -> BTreeSet<Pair> {
        self.view().map(Configuration::claims).unwrap_or_default()
    }

    pub(crate) fn scripted(&self) -> BTreeSet<Pair> {
        self.view().map(Configuration::scripted).unwrap_or_default()
    }

    /// The CAs that Karmada trusts. `None` without a configuration.
    pub(super) fn authorities(&self) -> Option<BTreeSet<String>> {
        let bundle = self.view()?.webhooks[0]["clientConfig"]["caBundle"].as_str().unwrap_or_default();
        let pem = BASE64_STANDARD.decode(bundle).unwrap_or_default();
        Some(manifest::authorities(&pem).unwrap_or_default().into_iter().collect())
    }

    fn is_ours(&self, stored: &Object<Stored>) -> bool {
        stored.view.as_ref().is_ok_and(|view| view.registration() == Some(&self.name))
    }

    pub(crate) fn ours(&self) -> impl Iterator<Item = &Object<Stored>> {
        self.stored.iter().filter(|stored| self.is_ours(stored))
    }

    /// The pairs that someone else's stored script answers, each with that customization's name.
    pub(crate) fn taken(&self) -> impl Iterator<Item = (Pair, &str)> {
        self.stored.iter().filter(|stored| !self.is_ours(stored)).flat_map(|stored| {
            stored.view.iter().flat_map(Stored::pairs).map(|pair| (pair, &*stored.key.name))
        })
    }
}

/// The warning for a stored script that answers in place of a fix, if it does.
pub(crate) fn hides(name: &str, pair: &Pair, fixes: Fixes) -> Option<String> {
    let hidden = fixes.covering(&pair.api_version, &pair.kind, pair.operation).join(", ");
    (!hidden.is_empty()).then(|| format!("the stored script {name} answers {pair}, and so hides {hidden}"))
}

/// The major and minor version of the API server.
pub(crate) async fn kubernetes_version(client: &Client) -> Result<(u32, u32)> {
    let info = client.kube().apiserver_version().await.map_err(Error::from)?;
    // A managed cluster gives a minor version such as `31+`.
    let number = |text: &str| text.trim_end_matches('+').parse().ok();
    let version = number(&info.major).zip(number(&info.minor));
    version.with_context(|| format!("{:?} is not a version of Kubernetes", info.git_version))
}
