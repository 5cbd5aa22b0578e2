//! What a rollout reads of an installation's status.

use hubside_core::object::or_default;
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use smol_str::SmolStr;

use crate::api::{Config, ConfigKind, Referent};

pub(crate) const CONFIGURED: &str = "Configured";
pub(crate) const PROGRESSING: &str = "Progressing";

/// An entry of `status.configReferences`.
#[derive(Clone, Debug, Deserialize, Eq, Hash, PartialEq)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Reference {
    #[serde(flatten)]
    pub(crate) kind: ConfigKind,
    pub(crate) desired_config: Option<Referent>,
    pub(crate) last_applied_config: Option<Referent>,
}

impl Reference {
    pub(crate) fn is_for(&self, config: &Config) -> bool {
        config.is_named(&self.kind, self.desired_config.as_ref())
    }

    pub(crate) fn desires(&self, config: &Config) -> bool {
        self.kind == config.kind && self.desired_config.as_ref() == Some(&config.referent)
    }

    pub(crate) fn is_applied(&self) -> bool {
        self.last_applied_config == self.desired_config
    }
}

/// A condition without its time. Of another writer's condition only the type is kept.
#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub(crate) struct ConditionView {
    pub(crate) r#type: SmolStr,
    pub(crate) status: SmolStr,
    pub(crate) reason: SmolStr,
    pub(crate) message: SmolStr,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Status {
    #[serde(default, deserialize_with = "or_default")]
    pub(super) config_references: Vec<Reference>,
    #[serde(default, deserialize_with = "or_default")]
    pub(super) supported_configs: Vec<ConfigKind>,
    #[serde(default, deserialize_with = "or_default")]
    pub(super) conditions: Vec<WholeCondition>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct WholeCondition {
    r#type: SmolStr,
    #[serde(default, deserialize_with = "or_default")]
    status: SmolStr,
    #[serde(default, deserialize_with = "or_default")]
    reason: SmolStr,
    #[serde(default, deserialize_with = "or_default")]
    message: SmolStr,
    #[serde(default, deserialize_with = "or_default")]
    last_transition_time: SmolStr,
}

impl From<WholeCondition> for ConditionView {
    fn from(WholeCondition { r#type, status, reason, message, .. }: WholeCondition) -> Self {
        match r#type.as_str() {
            CONFIGURED | PROGRESSING => Self { r#type, status, reason, message },
            _ => Self { r#type, ..Self::default() },
        }
    }
}

impl Status {
    pub(super) fn progressing_since(&self) -> Option<Timestamp> {
        let progressing = self.conditions.iter().find(|condition| condition.r#type == PROGRESSING)?;
        progressing.last_transition_time.parse().ok()
    }
}
