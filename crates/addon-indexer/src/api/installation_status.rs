//! What a rollout reads of an installation's status.

use hubside_core::object::or_default;
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use smol_str::SmolStr;

use crate::api::{Config, ConfigKind, Referent};

pub(crate) const CONFIGURED: &str = "Configured";
pub(crate) const PROGRESSING: &str = "Progressing";

/// What `Available` and `Degraded` say of an installation's agent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Health {
    Unreported,
    Up { since: Option<Timestamp> },
    Unavailable,
    Degraded,
}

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

    pub(crate) fn desired(&self) -> Option<Config> {
        Some(Config { kind: self.kind.clone(), referent: self.desired_config.clone()? })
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
    fn condition(&self, r#type: &str) -> Option<&WholeCondition> {
        self.conditions.iter().find(|condition| condition.r#type == r#type)
    }

    pub(super) fn since(&self, r#type: &str) -> Option<Timestamp> {
        self.condition(r#type)?.last_transition_time.parse().ok()
    }

    pub(super) fn health(&self) -> Health {
        let is_true = |r#type| self.condition(r#type).map(|condition| condition.status == "True");
        match (is_true("Available"), is_true("Degraded")) {
            (Some(false), _) => Health::Unavailable,
            (_, Some(true)) => Health::Degraded,
            (Some(true), _) => Health::Up { since: self.since("Available").max(self.since("Degraded")) },
            (None, _) => Health::Unreported,
        }
    }
}
