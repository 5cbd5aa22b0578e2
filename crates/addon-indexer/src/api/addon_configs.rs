//! What a rollout reads of an add-on: its configs, its rollout strategies and its status.

use hubside_core::{
    condition::Condition,
    object::{Key, Kind, View, or_default},
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use smol_str::SmolStr;

use crate::api::{Config, ConfigKind, Referent, Strategy};

/// The name by which v1beta1 lists a kind that has no default.
const NO_DEFAULT: &str = "__reserved_no_default__";

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(from = "Whole")]
pub(crate) struct AddonConfigs {
    pub(crate) lifecycle: Option<SmolStr>,
    pub(crate) defaults: Vec<Config>,
    /// In the order of the spec, as the last one that selects a cluster wins. `None` under `Manual`.
    pub(crate) placements: Option<Vec<ListedPlacement>>,
    pub(crate) status: AddonStatus,
}

impl View for AddonConfigs {
    const KIND: Kind = super::older(super::ADDON);
    const FALLBACK: Option<Kind> = Some(super::ADDON);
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

/// The two lists that we write. A patch replaces a whole list, so their elements keep every field.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct AddonStatus {
    pub(crate) defaults: Vec<AddonReference>,
    pub(crate) progressions: Vec<Progression>,
}

/// The status of one placement.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Progression {
    pub(crate) namespace: SmolStr,
    pub(crate) name: SmolStr,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub(crate) config_references: Vec<AddonReference>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub(crate) conditions: Vec<Condition>,
    #[serde(flatten)]
    pub(crate) unknown: Map<String, Value>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct AddonReference {
    #[serde(flatten)]
    pub(crate) kind: ConfigKind,
    pub(crate) desired_config: Option<Referent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) last_applied_config: Option<Referent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) last_known_good_config: Option<Referent>,
    #[serde(flatten)]
    pub(crate) unknown: Map<String, Value>,
}

#[derive(Deserialize)]
struct Whole {
    metadata: Metadata,
    #[serde(default, deserialize_with = "or_default")]
    spec: Spec,
    #[serde(default, deserialize_with = "or_default")]
    status: Status,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(default, deserialize_with = "or_default")]
    annotations: Annotations,
}

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(rename = "addon.open-cluster-management.io/lifecycle")]
    lifecycle: Option<SmolStr>,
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
    default_config: Option<Referent>,
}

#[derive(Default, Deserialize)]
struct InstallStrategy {
    #[serde(default, deserialize_with = "or_default")]
    r#type: Strategy,
    #[serde(default, deserialize_with = "or_default")]
    placements: Vec<ListedPlacement>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    default_config_references: Option<Vec<AddonReference>>,
    /// v1alpha1 spells it with a small c.
    defaultconfig_references: Option<Vec<AddonReference>>,
    #[serde(default, deserialize_with = "or_default")]
    install_progressions: Vec<Progression>,
}

impl From<Whole> for AddonConfigs {
    fn from(Whole { metadata, spec, status }: Whole) -> Self {
        let supported =
            spec.supported_configs.into_iter().filter_map(|Supported { kind, default_config }| {
                Some(Config { kind, referent: default_config? })
            });
        let mut defaults: Vec<Config> = spec.default_configs.into_iter().chain(supported).collect();
        defaults.retain(|config| !matches!(config.referent.name.as_str(), "" | NO_DEFAULT));
        let InstallStrategy { r#type, placements } = spec.install_strategy;
        Self {
            lifecycle: metadata.annotations.lifecycle,
            defaults,
            // An unknown type counts as placed: under Manual every cluster would get the defaults at once.
            placements: (r#type != Strategy::Manual).then_some(placements),
            status: AddonStatus {
                defaults: status
                    .defaultconfig_references
                    .or(status.default_config_references)
                    .unwrap_or_default(),
                progressions: status.install_progressions,
            },
        }
    }
}
