//! An add-on: a `ClusterManagementAddOn`.

use hubside_core::object::{Key, Kind, View, or_default};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use smol_str::SmolStr;

#[derive(Debug, Deserialize, PartialEq)]
#[serde(from = "Whole")]
pub(crate) struct Addon {
    /// Tells a spec that was changed and changed back from one that stayed.
    generation: i64,
    pub(crate) lifecycle: Option<SmolStr>,
    /// The text of a [`super::removal::Approval`].
    pub(crate) approval: Option<SmolStr>,
    pub(crate) strategy: Strategy,
    /// Sorted, and empty under `Manual` whatever the spec lists.
    pub(crate) placements: Vec<Key>,
    pub(crate) declares_configs: bool,
}

impl View for Addon {
    const KIND: Kind = super::ADDON;
    const FALLBACK: Option<Kind> = Some(super::older(Self::KIND));
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
pub(crate) enum Strategy {
    #[default]
    #[serde(alias = "")]
    Manual,
    Placements,
    /// A type from a later OCM. We install and remove nothing for it.
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Whole {
    metadata: Metadata,
    #[serde(default, deserialize_with = "or_default")]
    spec: Spec,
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
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    #[serde(default, deserialize_with = "or_default")]
    install_strategy: InstallStrategy,
    #[serde(default, deserialize_with = "or_default")]
    default_configs: Vec<IgnoredAny>,
    /// What v1alpha1 calls `defaultConfigs`.
    #[serde(default, deserialize_with = "or_default")]
    supported_configs: Vec<IgnoredAny>,
}

#[derive(Default, Deserialize)]
struct InstallStrategy {
    #[serde(default, deserialize_with = "or_default")]
    r#type: Strategy,
    #[serde(default, deserialize_with = "or_default")]
    placements: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    namespace: SmolStr,
    name: SmolStr,
    #[serde(default, deserialize_with = "or_default")]
    configs: Vec<IgnoredAny>,
}

impl From<Whole> for Addon {
    fn from(Whole { metadata, spec }: Whole) -> Self {
        let InstallStrategy { r#type: strategy, placements: mut listed } = spec.install_strategy;
        if strategy == Strategy::Manual {
            listed.clear();
        }
        let declares_configs = !spec.default_configs.is_empty()
            || !spec.supported_configs.is_empty()
            || listed.iter().any(|placement| !placement.configs.is_empty());
        let mut placements: Vec<Key> =
            listed.into_iter().map(|Listed { namespace, name, .. }| Key { namespace, name }).collect();
        placements.sort();
        placements.dedup();
        Self {
            generation: metadata.generation,
            lifecycle: metadata.annotations.lifecycle,
            approval: metadata.annotations.approval,
            strategy,
            placements,
            declares_configs,
        }
    }
}
