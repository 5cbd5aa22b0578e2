//! `Placement` and `PlacementDecision`, for `drain`.

use hubside_core::object::{Key, Kind, Object, View, or_default};
use serde::Deserialize;
use smol_str::SmolStr;

use super::cluster::CLUSTER;

pub(crate) const PLACEMENT: Kind =
    Kind { version: "v1beta1", name: "Placement", plural: "placements", namespaced: true, ..CLUSTER };
pub(crate) const DECISION: Kind =
    Kind { name: "PlacementDecision", plural: "placementdecisions", ..PLACEMENT };

#[derive(Debug, Deserialize)]
pub(crate) struct Placement {
    #[serde(default, deserialize_with = "or_default")]
    pub(crate) spec: PlacementSpec,
}

impl View for Placement {
    const KIND: Kind = PLACEMENT;
}

#[derive(Debug, Default, Deserialize)]
pub(crate) struct PlacementSpec {
    #[serde(default, deserialize_with = "or_default")]
    pub(crate) tolerations: Vec<Toleration>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Toleration {
    pub(crate) key: SmolStr,
    pub(crate) operator: SmolStr,
    pub(crate) value: SmolStr,
    pub(crate) effect: SmolStr,
    #[serde(rename = "tolerationSeconds")]
    pub(crate) seconds: Option<i64>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Decision {
    metadata: Metadata,
    #[serde(default, deserialize_with = "or_default")]
    status: DecisionStatus,
}

impl View for Decision {
    const KIND: Kind = DECISION;
}

impl Decision {
    pub(crate) fn clusters(&self) -> impl Iterator<Item = &SmolStr> {
        self.status.decisions.iter().map(|entry| &entry.cluster_name)
    }
}

/// The placement that a decision belongs to. One without the label stands for itself.
pub(crate) fn placement_of(decision: &Object<Decision>) -> Key {
    let label = decision.view.as_ref().ok().and_then(|view| view.metadata.labels.placement.clone());
    Key::new(decision.key.namespace.clone(), label.unwrap_or_else(|| decision.key.name.clone()))
}

#[derive(Debug, Deserialize)]
struct Metadata {
    #[serde(default, deserialize_with = "or_default")]
    labels: Labels,
}

#[derive(Debug, Default, Deserialize)]
struct Labels {
    #[serde(rename = "cluster.open-cluster-management.io/placement")]
    placement: Option<SmolStr>,
}

#[derive(Debug, Default, Deserialize)]
struct DecisionStatus {
    #[serde(default, deserialize_with = "or_default")]
    decisions: Vec<Entry>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    #[serde(default)]
    cluster_name: SmolStr,
}
