//! An installation: a `ManagedClusterAddOn`. There are thousands, and those of one add-on share most lists.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use hubside_core::{
    intern::Pool,
    object::{Kind, View, or_default},
    ocm,
};
use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize, de::IgnoredAny};
use smol_str::SmolStr;

use super::{
    ADDON_GROUP, CONFIGURED, ConditionView, Config, ConfigKind, Health, PROGRESSING, Reference,
    installation_status::Status,
    removal::{RECORD_ANNOTATION, RemovalRecord},
};
use crate::PROGRAM;

pub(crate) const HOSTING_CLUSTER: &str = "addon.open-cluster-management.io/hosting-cluster-name";
/// How v1beta1 shows `spec.installNamespace`. The view does so at both versions.
pub(crate) const INSTALL_NAMESPACE: &str = "addon.open-cluster-management.io/v1alpha1-install-namespace";
pub(crate) const HELM_VALUES: &str = "addon.open-cluster-management.io/values";
const DEFAULT_NAMESPACE: &str = "open-cluster-management-agent-addon";

static FIELD_MANAGER: LazyLock<String> = LazyLock::new(|| PROGRAM.field_manager());
static OWNERS: Pool<[Owner]> = Pool::new();
static ANNOTATIONS: Pool<[Annotation]> = Pool::new();
static CONFIGS: Pool<[Config]> = Pool::new();
static REFERENCES: Pool<[Reference]> = Pool::new();
static KINDS: Pool<[ConfigKind]> = Pool::new();
static CONDITIONS: Pool<[ConditionView]> = Pool::new();

#[derive(Debug, Deserialize, PartialEq)]
#[serde(from = "Whole")]
pub(crate) struct Installation {
    pub(crate) owners: Arc<[Owner]>,
    pub(crate) annotations: Arc<[Annotation]>,
    /// A removal record that has yet to be moved to the add-on. Empty if it does not parse.
    pub(crate) record: Option<Box<RemovalRecord>>,
    /// Its `spec.configs`.
    pub(crate) own_configs: Arc<[Config]>,
    pub(crate) has_status: bool,
    pub(crate) references: Arc<[Reference]>,
    pub(crate) supported_kinds: Arc<[ConfigKind]>,
    /// All of them, in their order, because a patch addresses one by its index.
    pub(crate) conditions: Arc<[ConditionView]>,
    /// The `lastTransitionTime` of `Progressing`, from which the deadline and the soak time count.
    pub(crate) progressing_since: Option<Timestamp>,
    /// That of `Configured`, which unlike the other stays while an agent fails and recovers.
    pub(crate) configured_since: Option<Timestamp>,
    pub(crate) health: Health,
}

impl View for Installation {
    const KIND: Kind = ocm::older(ocm::INSTALLATION);
    const FALLBACK: Option<Kind> = Some(ocm::INSTALLATION);
}

impl Installation {
    /// The cluster that runs its agent, in hosted mode.
    pub(crate) fn hosting_cluster(&self) -> Option<&SmolStr> {
        Annotation::find(&self.annotations, HOSTING_CLUSTER)
            .map(|found| &found.value)
            .filter(|name| !name.is_empty())
    }

    pub(crate) fn condition(&self, r#type: &str) -> Option<&ConditionView> {
        self.conditions.iter().find(|condition| condition.r#type == r#type)
    }

    /// Whether `configReferences` lists just these configs, in this order.
    pub(crate) fn has(&self, configs: &[Config]) -> bool {
        self.references.len() == configs.len()
            && self.references.iter().zip(configs).all(|(reference, config)| reference.desires(config))
    }
}

/// An annotation whose key starts with the add-on group. Lists of them are sorted by key.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(crate) struct Annotation {
    pub(crate) key: SmolStr,
    pub(crate) value: SmolStr,
    /// Whether `managedFields` names us as its writer.
    pub(crate) copied: bool,
}

impl Annotation {
    /// Whether it is an install namespace that OCM gives every installation by itself.
    pub(crate) fn is_default(&self) -> bool {
        self.key == INSTALL_NAMESPACE && ["", DEFAULT_NAMESPACE].contains(&self.value.as_str())
    }

    /// Whether it is a setting that users write for one installation.
    pub(crate) fn is_setting(&self) -> bool {
        [HELM_VALUES, INSTALL_NAMESPACE].contains(&self.key.as_str()) && !self.is_default()
    }

    pub(crate) fn find<'a>(sorted: &'a [Self], key: &str) -> Option<&'a Self> {
        sorted.binary_search_by(|annotation| annotation.key.as_str().cmp(key)).ok().map(|at| &sorted[at])
    }
}

/// Every field of an owner reference, because a patch replaces the whole list.
#[derive(Clone, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Owner {
    pub(crate) uid: SmolStr,
    pub(crate) api_version: SmolStr,
    pub(crate) kind: SmolStr,
    pub(crate) name: SmolStr,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) controller: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) block_owner_deletion: Option<bool>,
}

#[derive(Deserialize)]
struct Whole {
    metadata: Metadata,
    #[serde(default, deserialize_with = "or_default")]
    spec: Spec,
    status: Option<Status>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    #[serde(default, deserialize_with = "or_default")]
    configs: Vec<Config>,
    install_namespace: Option<SmolStr>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    #[serde(default, deserialize_with = "or_default")]
    annotations: BTreeMap<SmolStr, Option<SmolStr>>,
    #[serde(default, deserialize_with = "or_default")]
    owner_references: Vec<Owner>,
    #[serde(default, deserialize_with = "or_default")]
    managed_fields: Vec<Manager>,
}

#[derive(Deserialize)]
struct Manager {
    #[serde(default, rename = "manager")]
    name: SmolStr,
    #[serde(default, deserialize_with = "or_default", rename = "fieldsV1")]
    fields: Fields,
}

#[derive(Default, Deserialize)]
struct Fields {
    #[serde(default, rename = "f:metadata")]
    metadata: MetadataFields,
}

#[derive(Default, Deserialize)]
struct MetadataFields {
    #[serde(default, rename = "f:annotations")]
    #[expect(clippy::zero_sized_map_values, reason = "the API server writes this set as a map")]
    annotations: BTreeMap<SmolStr, IgnoredAny>,
}

impl From<Whole> for Installation {
    fn from(Whole { mut metadata, spec, status }: Whole) -> Self {
        if spec.install_namespace.is_some() {
            metadata.annotations.insert(SmolStr::new_static(INSTALL_NAMESPACE), spec.install_namespace);
        }
        let (has_status, status) = (status.is_some(), status.unwrap_or_default());
        let ours = metadata.managed_fields.iter().filter(|manager| manager.name == *FIELD_MANAGER);
        let fields = ours.flat_map(|manager| manager.fields.metadata.annotations.keys());
        let copied: Vec<&str> = fields.filter_map(|field| field.strip_prefix("f:")).collect();
        let record = metadata.annotations.get(RECORD_ANNOTATION).and_then(Option::as_ref);
        Self {
            record: record.map(|text| serde_json::from_str(text).unwrap_or_default()),
            owners: OWNERS.share(metadata.owner_references),
            annotations: prefixed(metadata.annotations, &copied),
            own_configs: CONFIGS.share(spec.configs),
            has_status,
            progressing_since: status.since(PROGRESSING),
            configured_since: status.since(CONFIGURED),
            health: status.health(),
            references: REFERENCES.share(status.config_references),
            supported_kinds: KINDS.share(status.supported_configs),
            conditions: CONDITIONS.share(status.conditions.into_iter().map(Into::into).collect::<Vec<_>>()),
        }
    }
}

/// The annotations that are copied from clusters. `copied` are the keys that `managedFields` says we set.
pub(super) fn prefixed(
    annotations: BTreeMap<SmolStr, Option<SmolStr>>,
    copied: &[&str],
) -> Arc<[Annotation]> {
    let prefixed = annotations.into_iter().filter(|(key, _)| key.starts_with(ADDON_GROUP));
    let list = prefixed.map(|(key, value)| Annotation {
        copied: copied.contains(&key.as_str()),
        value: value.unwrap_or_default(),
        key,
    });
    ANNOTATIONS.share(list.collect::<Vec<_>>())
}
