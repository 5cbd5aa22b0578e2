//! What a script or a native handler answers, in Karmada's own types.

use std::collections::BTreeMap;

use hubside_core::quantity::Quantity;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{
    dependency::{Dependency, Expression},
    patch::Patch,
};

pub(crate) enum Answer {
    Replicas {
        replicas: i32,
        requirements: Option<Requirements>,
    },
    Components(Vec<Component>),
    /// For Retain, `ReviseReplica` and `AggregateStatus`. Empty for no change.
    Patch(Patch),
    /// Each has passed [`Dependency::validate`].
    Dependencies(Vec<Dependency>),
    /// Never null: Karmada refuses that.
    Status(Box<RawValue>),
    Healthy(bool),
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Component {
    pub(crate) name: String,
    pub(crate) replicas: i32,
    /// Karmada's type has no `namespace` here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) replica_requirements: Option<Requirements>,
}

/// What each replica needs from a node.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Requirements {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) node_claim: Option<NodeClaim>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) resource_request: BTreeMap<String, Quantity>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) namespace: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) priority_class_name: String,
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct NodeClaim {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) hard_node_affinity: Option<NodeSelector>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) node_selector: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) tolerations: Vec<Toleration>,
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct NodeSelector {
    node_selector_terms: Vec<NodeSelectorTerm>,
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeSelectorTerm {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    match_expressions: Vec<Expression>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    match_fields: Vec<Expression>,
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Toleration {
    #[serde(skip_serializing_if = "String::is_empty")]
    key: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    operator: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    value: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    effect: String,
    #[serde(rename = "tolerationSeconds", skip_serializing_if = "Option::is_none")]
    seconds: Option<i64>,
}
