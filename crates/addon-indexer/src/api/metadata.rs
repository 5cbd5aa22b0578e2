//! The two kinds of which there are thousands, and of which we watch only the metadata: clusters
//! (`ManagedCluster`) and installations (`ManagedClusterAddOn`).

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use hubside_core::object::{View, or_default};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use smol_str::SmolStr;

use super::ADDON_GROUP;
use crate::{PROGRAM, api::pool::Pool};

static US: LazyLock<String> = LazyLock::new(|| PROGRAM.field_manager());
static OWNERS: Pool<Owner> = Pool::new();
static ANNOTATIONS: Pool<Annotation> = Pool::new();

#[derive(Debug, Deserialize, PartialEq)]
#[serde(from = "Whole<ClusterMetadata>")]
pub(crate) struct Cluster {
    pub(crate) annotations: Arc<[Annotation]>,
}

impl View for Cluster {
    const METADATA_ONLY: bool = true;
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(from = "Whole<InstallationMetadata>")]
pub(crate) struct Installation {
    pub(crate) owners: Arc<[Owner]>,
    pub(crate) annotations: Arc<[Annotation]>,
}

impl View for Installation {
    const METADATA_ONLY: bool = true;
}

/// An annotation whose key starts with the add-on group. Lists of them are sorted by key.
#[derive(Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) struct Annotation {
    pub(crate) key: SmolStr,
    pub(crate) value: SmolStr,
    /// The API server records us as the one who set it.
    pub(crate) copied: bool,
}

/// Every field of an owner reference, because a patch replaces the whole list.
#[derive(Clone, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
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
struct Whole<M> {
    metadata: M,
}

#[derive(Deserialize)]
struct ClusterMetadata {
    #[serde(default, deserialize_with = "or_default")]
    annotations: BTreeMap<SmolStr, Option<SmolStr>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct InstallationMetadata {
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

impl From<Whole<ClusterMetadata>> for Cluster {
    fn from(Whole { metadata }: Whole<ClusterMetadata>) -> Self {
        Self { annotations: prefixed(metadata.annotations, &[]) }
    }
}

impl From<Whole<InstallationMetadata>> for Installation {
    fn from(Whole { metadata }: Whole<InstallationMetadata>) -> Self {
        let ours = metadata.managed_fields.iter().filter(|manager| manager.name == *US);
        let fields = ours.flat_map(|manager| manager.fields.metadata.annotations.keys());
        let copied: Vec<&str> = fields.filter_map(|field| field.strip_prefix("f:")).collect();
        Self {
            owners: OWNERS.share(metadata.owner_references),
            annotations: prefixed(metadata.annotations, &copied),
        }
    }
}

fn prefixed(annotations: BTreeMap<SmolStr, Option<SmolStr>>, copied: &[&str]) -> Arc<[Annotation]> {
    let prefixed = annotations.into_iter().filter(|(key, _)| key.starts_with(ADDON_GROUP));
    let list = prefixed.map(|(key, value)| Annotation {
        copied: copied.contains(&key.as_str()),
        value: value.unwrap_or_default(),
        key,
    });
    ANNOTATIONS.share(list.collect())
}
