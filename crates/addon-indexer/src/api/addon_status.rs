//! What a rollout reads and writes of an add-on's status.

use hubside_core::{
    condition::Condition,
    object::{Key, or_default},
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use smol_str::SmolStr;

use crate::api::{ConfigKind, Referent};

/// The two lists that we write. A patch replaces a whole list, so their elements keep every field.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(from = "Whole")]
pub(crate) struct AddonStatus {
    pub(crate) defaults: Vec<AddonReference>,
    pub(crate) progressions: Vec<Progression>,
}

impl AddonStatus {
    pub(crate) fn progression(&self, placement: &Key) -> Option<&Progression> {
        self.progressions
            .iter()
            .find(|own| own.namespace == placement.namespace && own.name == placement.name)
    }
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
#[serde(rename_all = "camelCase")]
struct Whole {
    default_config_references: Option<Vec<AddonReference>>,
    /// v1alpha1 spells it with a small c.
    defaultconfig_references: Option<Vec<AddonReference>>,
    #[serde(default, deserialize_with = "or_default")]
    install_progressions: Vec<Progression>,
}

impl From<Whole> for AddonStatus {
    fn from(whole: Whole) -> Self {
        let defaults = whole.defaultconfig_references.or(whole.default_config_references).unwrap_or_default();
        Self { defaults, progressions: whole.install_progressions }
    }
}
