//! An add-on: a `ClusterManagementAddOn`.

use hubside_core::{
    object::{Key, Kind, View, or_default},
    ocm,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use smol_str::SmolStr;

use crate::api::{
    AddonStatus, Config, ConfigKind, Referent,
    removal::{Hold, RemovalRecord, Stored},
    steering::Steering,
};

/// The lifecycle of OCM's add-on manager, which also takes the add-ons that have none.
pub(crate) const STOCK: &str = "addon-manager";
/// The name by which v1beta1 lists a kind that has no default.
const NO_DEFAULT: &str = "__reserved_no_default__";

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(from = "Whole")]
pub(crate) struct Addon {
    /// Tells a spec that was changed and changed back from one that stayed.
    pub(crate) generation: i64,
    pub(crate) lifecycle: Option<SmolStr>,
    /// The text of a [`super::removal::Approval`].
    pub(crate) approval: Option<SmolStr>,
    pub(crate) stored: Stored,
    pub(crate) steering: Steering,
    pub(crate) strategy: Strategy,
    /// Sorted, and empty under `Manual` whatever the spec lists.
    pub(crate) placements: Vec<Key>,
    /// The same in the order of the spec, as the last one that selects a cluster wins.
    pub(crate) listed: Vec<ListedPlacement>,
    pub(crate) defaults: Vec<Config>,
    /// The kinds of config that it takes, with or without a default.
    pub(crate) supported_kinds: Vec<ConfigKind>,
    pub(crate) status: AddonStatus,
}

impl View for Addon {
    const KIND: Kind = ocm::older(ocm::ADDON);
    const FALLBACK: Option<Kind> = Some(ocm::ADDON);
}

impl Addon {
    /// An annotation that does not parse counts as none, and is replaced.
    pub(crate) fn hold(&self) -> Option<Hold> {
        serde_json::from_str(self.stored.hold.as_ref()?).ok()
    }

    pub(crate) fn record(&self) -> RemovalRecord {
        self.stored.record.as_ref().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    pub(crate) fn declares_configs(&self) -> bool {
        !self.supported_kinds.is_empty() || self.listed.iter().any(|listed| !listed.configs.is_empty())
    }

    /// Whether it is left to its own manager, so that no instance can take it.
    pub(crate) fn is_self_managed(&self) -> bool {
        matches!(self.lifecycle.as_deref(), Some("" | "self"))
    }

    pub(crate) fn is_stock_managed(&self) -> bool {
        self.lifecycle.as_ref().is_none_or(|value| value == STOCK)
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
pub(crate) enum Strategy {
    #[default]
    #[serde(alias = "")]
    Manual,
    Placements,
    /// A type from a later OCM. We install and remove nothing for it, but pace its configs by its placements.
    #[serde(other)]
    Other,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ListedPlacement {
    namespace: SmolStr,
    name: SmolStr,
    #[serde(default, deserialize_with = "or_default")]
    pub(crate) configs: Vec<Config>,
    /// As written, so that a mistake in it stops only this placement.
    #[serde(default)]
    pub(crate) rollout_strategy: Value,
}

impl ListedPlacement {
    pub(crate) fn key(&self) -> Key {
        Key::new(self.namespace.clone(), self.name.clone())
    }
}

#[derive(Deserialize)]
struct Whole {
    metadata: Metadata,
    #[serde(default, deserialize_with = "or_default")]
    spec: Spec,
    #[serde(default, deserialize_with = "or_default")]
    status: AddonStatus,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(default, deserialize_with = "or_default")]
    generation: i64,
    #[serde(default, deserialize_with = "or_default")]
    annotations: Annotations,
}

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(rename = "addon.open-cluster-management.io/lifecycle")]
    lifecycle: Option<SmolStr>,
    #[serde(rename = "hubside.io/approve-removals")]
    approval: Option<SmolStr>,
    #[serde(rename = "hubside.io/hold")]
    hold: Option<String>,
    #[serde(rename = "hubside.io/removal-record")]
    record: Option<String>,
    #[serde(flatten)]
    steering: Steering,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    #[serde(default, deserialize_with = "or_default")]
    install_strategy: InstallStrategy,
    #[serde(default, deserialize_with = "or_default")]
    default_configs: Vec<Config>,
    /// What v1alpha1 has in place of `defaultConfigs`.
    #[serde(default, deserialize_with = "or_default")]
    supported_configs: Vec<Supported>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Supported {
    #[serde(flatten)]
    kind: ConfigKind,
    #[serde(default, deserialize_with = "or_default")]
    default_config: Referent,
}

#[derive(Default, Deserialize)]
struct InstallStrategy {
    #[serde(default, deserialize_with = "or_default")]
    r#type: Strategy,
    #[serde(default, deserialize_with = "or_default")]
    placements: Vec<ListedPlacement>,
}

impl From<Whole> for Addon {
    fn from(Whole { metadata, spec, status }: Whole) -> Self {
        let InstallStrategy { r#type: strategy, placements: mut listed } = spec.install_strategy;
        if strategy == Strategy::Manual {
            listed.clear();
        }
        let mut placements: Vec<Key> = listed.iter().map(ListedPlacement::key).collect();
        placements.sort();
        placements.dedup();
        let supported = spec.supported_configs.into_iter();
        let supported =
            supported.map(|Supported { kind, default_config }| Config { kind, referent: default_config });
        let mut defaults: Vec<Config> = spec.default_configs.into_iter().chain(supported).collect();
        let supported_kinds = defaults.iter().map(|config| config.kind.clone()).collect();
        defaults.retain(|config| !matches!(config.referent.name.as_str(), "" | NO_DEFAULT));
        Self {
            generation: metadata.generation,
            lifecycle: metadata.annotations.lifecycle,
            approval: metadata.annotations.approval,
            stored: Stored { hold: metadata.annotations.hold, record: metadata.annotations.record },
            steering: metadata.annotations.steering,
            strategy,
            placements,
            listed,
            defaults,
            supported_kinds,
            status,
        }
    }
}
