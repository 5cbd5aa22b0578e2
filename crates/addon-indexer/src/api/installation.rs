//! An installation: a `ManagedClusterAddOn`. There are thousands, so only their metadata is watched.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use hubside_core::{
    intern::Pool,
    object::{Kind, View, or_default},
};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use smol_str::SmolStr;

use super::{
    ADDON_GROUP,
    removal::{RECORD_ANNOTATION, RemovalRecord},
};
use crate::PROGRAM;

static FIELD_MANAGER: LazyLock<String> = LazyLock::new(|| PROGRAM.field_manager());
static OWNERS: Pool<[Owner]> = Pool::new();
static ANNOTATIONS: Pool<[Annotation]> = Pool::new();

#[derive(Debug, Deserialize, PartialEq)]
#[serde(from = "Whole")]
pub(crate) struct Installation {
    pub(crate) owners: Arc<[Owner]>,
    pub(crate) annotations: Arc<[Annotation]>,
    /// Empty if the annotation does not parse, so that it is replaced.
    pub(crate) record: Option<Box<RemovalRecord>>,
}

impl View for Installation {
    const KIND: Kind = super::INSTALLATION;
    const FALLBACK: Option<Kind> = Some(super::older(Self::KIND));
    const METADATA_ONLY: bool = true;
}

/// An annotation whose key starts with the add-on group. Lists of them are sorted by key.
#[derive(Debug, Eq, Hash, PartialEq)]
pub(crate) struct Annotation {
    pub(crate) key: SmolStr,
    pub(crate) value: SmolStr,
    /// Whether `managedFields` names us as its writer.
    pub(crate) copied: bool,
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
    fn from(Whole { metadata }: Whole) -> Self {
        let ours = metadata.managed_fields.iter().filter(|manager| manager.name == *FIELD_MANAGER);
        let fields = ours.flat_map(|manager| manager.fields.metadata.annotations.keys());
        let copied: Vec<&str> = fields.filter_map(|field| field.strip_prefix("f:")).collect();
        let record = metadata.annotations.get(RECORD_ANNOTATION).and_then(Option::as_ref);
        Self {
            record: record.map(|text| serde_json::from_str(text).unwrap_or_default()),
            owners: OWNERS.share(metadata.owner_references),
            annotations: prefixed(metadata.annotations, &copied),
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
