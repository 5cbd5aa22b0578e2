//! The fields of Karmada's bindings in which it records an interpreter's answers.

use std::collections::BTreeMap;

use hubside_core::object::{AnyView, Key, Kind};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, value::RawValue};
use smol_str::SmolStr;

pub(crate) const RESOURCE_BINDING: Kind = Kind {
    group: "work.karmada.io",
    version: "v1alpha2",
    name: "ResourceBinding",
    plural: "resourcebindings",
    namespaced: true,
};
pub(crate) const CLUSTER_RESOURCE_BINDING: Kind = Kind {
    name: "ClusterResourceBinding",
    plural: "clusterresourcebindings",
    namespaced: false,
    ..RESOURCE_BINDING
};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Binding {
    pub(crate) metadata: Metadata,
    pub(crate) spec: Spec,
    pub(crate) status: Status,
}

impl AnyView for Binding {}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Metadata {
    pub(crate) labels: BTreeMap<SmolStr, SmolStr>,
    pub(crate) annotations: Annotations,
}

#[derive(Debug, Default, Deserialize)]
pub(crate) struct Annotations {
    /// A JSON list.
    #[serde(rename = "resourcebinding.karmada.io/dependencies")]
    pub(crate) dependencies: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Spec {
    pub(crate) resource: Resource,
    pub(crate) replicas: i32,
    pub(crate) replica_requirements: Value,
    pub(crate) components: Value,
    pub(crate) propagate_deps: bool,
    pub(crate) clusters: Vec<Share>,
    required_by: Vec<IgnoredAny>,
    placement: Option<IgnoredAny>,
}

/// What the scheduler gave one member.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Share {
    pub(crate) name: String,
    pub(crate) replicas: i32,
}

impl Spec {
    /// Whether the object is propagated only as another's dependency. Karmada counts no replicas then.
    pub(crate) fn is_attached(&self) -> bool {
        self.placement.is_none() && !self.required_by.is_empty()
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Resource {
    pub(crate) api_version: String,
    pub(crate) kind: String,
    namespace: String,
    name: String,
    pub(crate) uid: SmolStr,
    #[serde(rename = "resourceVersion")]
    pub(crate) revision: SmolStr,
}

impl Resource {
    pub(crate) fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Status {
    /// Kept as text, which is far smaller than a tree while every binding is in memory.
    pub(crate) aggregated_status: Option<Box<RawValue>>,
}
