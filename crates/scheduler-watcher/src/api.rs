//! KubeFleet's objects, cut down to the fields that we read.

mod cluster;
pub(crate) mod label_selector;
pub(crate) mod names;
mod placement;
mod policy;
pub(crate) mod property_selector;

use hubside_core::{
    cache::Watch,
    object::{Kind, View},
};
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use smol_str::SmolStr;

pub(crate) use self::{
    cluster::{Cluster, Health, NamespaceReport, Taint},
    placement::Placement,
    policy::{Filters, Policy, Term, Toleration},
};

pub(crate) const MEMBER_CLUSTER: Kind = Kind {
    group: "cluster.kubernetes-fleet.io",
    version: "v1beta1",
    name: "MemberCluster",
    plural: "memberclusters",
    namespaced: false,
};
pub(crate) const CLUSTER_PLACEMENT: Kind = Kind {
    group: "placement.kubernetes-fleet.io",
    name: "ClusterResourcePlacement",
    plural: "clusterresourceplacements",
    ..MEMBER_CLUSTER
};
pub(crate) const RESOURCE_PLACEMENT: Kind =
    Kind { name: "ResourcePlacement", plural: "resourceplacements", namespaced: true, ..CLUSTER_PLACEMENT };

/// Older hubs have no `ResourcePlacement`.
pub(crate) fn placement_watches() -> [Watch; 2] {
    [Watch::new(CLUSTER_PLACEMENT), Watch::new(RESOURCE_PLACEMENT).optional()]
}

impl View for Cluster {}

impl View for Placement {}

#[derive(Hash, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Condition {
    r#type: Option<SmolStr>,
    status: Option<SmolStr>,
    reason: Option<SmolStr>,
    message: Option<SmolStr>,
    observed_generation: Option<i64>,
    last_transition_time: Option<Timestamp>,
}

impl Condition {
    fn find<'a>(conditions: &'a [Self], r#type: &str) -> Option<&'a Self> {
        conditions.iter().find(|condition| condition.r#type.as_deref() == Some(r#type))
    }

    fn holds(&self) -> bool {
        self.status.as_deref() == Some("True")
    }
}
