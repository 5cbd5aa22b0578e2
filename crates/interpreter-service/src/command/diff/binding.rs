//! The fields of Karmada's bindings in which it records an interpreter's answers.

use hubside_core::object::{AnyView, Key, Kind};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, value::RawValue};

pub(super) const RESOURCE_BINDING: Kind = Kind {
    group: "work.karmada.io",
    version: "v1alpha2",
    name: "ResourceBinding",
    plural: "resourcebindings",
    namespaced: true,
};
pub(super) const CLUSTER_RESOURCE_BINDING: Kind = Kind {
    name: "ClusterResourceBinding",
    plural: "clusterresourcebindings",
    namespaced: false,
    ..RESOURCE_BINDING
};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Binding {
    pub(super) metadata: Metadata,
    pub(super) spec: Spec,
    pub(super) status: Status,
}

impl AnyView for Binding {}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Metadata {
    pub(super) annotations: Annotations,
}

#[derive(Debug, Default, Deserialize)]
pub(super) struct Annotations {
    /// A JSON list.
    #[serde(rename = "resourcebinding.karmada.io/dependencies")]
    pub(super) dependencies: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Spec {
    pub(super) resource: Resource,
    pub(super) replicas: i32,
    pub(super) replica_requirements: Value,
    pub(super) components: Value,
    pub(super) propagate_deps: bool,
    pub(super) clusters: Vec<Share>,
    required_by: Vec<IgnoredAny>,
    placement: Option<IgnoredAny>,
}

/// What the scheduler gave one member.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Share {
    pub(super) name: String,
    pub(super) replicas: i32,
}

impl Spec {
    /// Whether the object is propagated only as another's dependency. Karmada counts no replicas then.
    pub(super) fn is_attached(&self) -> bool {
        self.placement.is_none() && !self.required_by.is_empty()
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Resource {
    pub(super) api_version: String,
    pub(super) kind: String,
    namespace: String,
    name: String,
}

impl Resource {
    pub(super) fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Status {
    /// Kept as text, which is far smaller than a tree while every binding is in memory.
    pub(super) aggregated_status: Option<Box<RawValue>>,
}
