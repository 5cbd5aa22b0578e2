//! What a rollout reads of an installation. Most installations of an add-on share all of it but the clock.

use std::sync::Arc;

use hubside_core::{
    intern::Pool,
    object::{View, or_default},
};
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use smol_str::SmolStr;

use crate::api::{Config, ConfigKind, Referent};

pub(crate) const CONFIGURED: &str = "Configured";
pub(crate) const PROGRESSING: &str = "Progressing";

static CONFIGS: Pool<[Config]> = Pool::new();
static REFERENCES: Pool<[Reference]> = Pool::new();
static KINDS: Pool<[ConfigKind]> = Pool::new();
static CONDITIONS: Pool<[ConditionView]> = Pool::new();

#[derive(Debug, Deserialize, PartialEq)]
#[serde(from = "Whole")]
pub(crate) struct InstallationStatus {
    /// Its `spec.configs`.
    pub(crate) own_configs: Arc<[Config]>,
    /// The cluster that runs its agent, in hosted mode.
    pub(crate) hosting_cluster: Option<SmolStr>,
    pub(crate) has_status: bool,
    pub(crate) references: Arc<[Reference]>,
    pub(crate) supported_kinds: Arc<[ConfigKind]>,
    /// All of them, in their order, because a patch addresses one by its index.
    pub(crate) conditions: Arc<[ConditionView]>,
    /// The `lastTransitionTime` of `Progressing`, from which the deadline and the soak time count.
    pub(crate) clock: Option<Timestamp>,
}

impl View for InstallationStatus {
    const KIND: hubside_core::object::Kind = super::older(super::INSTALLATION);
    const FALLBACK: Option<hubside_core::object::Kind> = Some(super::INSTALLATION);
}

impl InstallationStatus {
    pub(crate) fn condition(&self, r#type: &str) -> Option<&ConditionView> {
        self.conditions.iter().find(|condition| condition.r#type == r#type)
    }

    /// Whether `configReferences` lists just these configs, in this order.
    pub(crate) fn has(&self, configs: &[Config]) -> bool {
        self.references.len() == configs.len()
            && self.references.iter().zip(configs).all(|(reference, config)| reference.desires(config))
    }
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

#[derive(Deserialize)]
struct Whole {
    metadata: Metadata,
    #[serde(default, deserialize_with = "or_default")]
    spec: Spec,
    status: Option<Status>,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(default, deserialize_with = "or_default")]
    annotations: Annotations,
}

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(rename = "addon.open-cluster-management.io/hosting-cluster-name")]
    hosting_cluster: Option<SmolStr>,
}

#[derive(Default, Deserialize)]
struct Spec {
    #[serde(default, deserialize_with = "or_default")]
    configs: Vec<Config>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    #[serde(default, deserialize_with = "or_default")]
    config_references: Vec<Reference>,
    #[serde(default, deserialize_with = "or_default")]
    supported_configs: Vec<ConfigKind>,
    #[serde(default, deserialize_with = "or_default")]
    conditions: Vec<WholeCondition>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WholeCondition {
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

impl From<Whole> for InstallationStatus {
    fn from(Whole { metadata, spec, status }: Whole) -> Self {
        let has_status = status.is_some();
        let Status { config_references, supported_configs, conditions } = status.unwrap_or_default();
        let progressing = conditions.iter().find(|condition| condition.r#type == PROGRESSING);
        Self {
            own_configs: CONFIGS.share(spec.configs),
            hosting_cluster: metadata.annotations.hosting_cluster.filter(|name| !name.is_empty()),
            has_status,
            references: REFERENCES.share(config_references),
            supported_kinds: KINDS.share(supported_configs),
            clock: progressing.and_then(|condition| condition.last_transition_time.parse().ok()),
            conditions: CONDITIONS.share(conditions.into_iter().map(Into::into).collect::<Vec<_>>()),
        }
    }
}
