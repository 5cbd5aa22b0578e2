//! KubeFleet's objects, cut down to the fields that we read.

pub(crate) mod binding;
mod cluster;
pub(crate) mod label_selector;
pub(crate) mod names;
mod placement;
mod policy;
pub(crate) mod property_selector;

use hubside_core::{
    cache::Watch,
    object::{AnyView, Key, Kind, View},
};
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use smol_str::SmolStr;

pub(crate) use self::{
    binding::{Binding, Score, Snapshot},
    cluster::{Cluster, Health, NamespaceReport, Taint},
    placement::Placement,
    policy::{Filters, Policy, Preference, Spread, Term, Toleration},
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

const CLUSTER_BINDING: Kind =
    Kind { name: "ClusterResourceBinding", plural: "clusterresourcebindings", ..CLUSTER_PLACEMENT };
const RESOURCE_BINDING: Kind =
    Kind { name: "ResourceBinding", plural: "resourcebindings", ..RESOURCE_PLACEMENT };
const CLUSTER_SNAPSHOT: Kind = Kind {
    name: "ClusterSchedulingPolicySnapshot",
    plural: "clusterschedulingpolicysnapshots",
    ..CLUSTER_PLACEMENT
};
const RESOURCE_SNAPSHOT: Kind =
    Kind { name: "SchedulingPolicySnapshot", plural: "schedulingpolicysnapshots", ..RESOURCE_PLACEMENT };

/// The kinds that go with one kind of placement.
#[derive(Clone, Copy)]
pub(crate) struct Kinds {
    pub(crate) placement: Kind,
    pub(crate) binding: Kind,
    pub(crate) snapshot: Kind,
}

impl Kinds {
    pub(crate) const CLUSTER_SCOPED: Self =
        Self { placement: CLUSTER_PLACEMENT, binding: CLUSTER_BINDING, snapshot: CLUSTER_SNAPSHOT };
    pub(crate) const NAMESPACED: Self =
        Self { placement: RESOURCE_PLACEMENT, binding: RESOURCE_BINDING, snapshot: RESOURCE_SNAPSHOT };
    pub(crate) const BOTH: [Self; 2] = [Self::CLUSTER_SCOPED, Self::NAMESPACED];

    pub(crate) fn of(placement: &Key) -> Self {
        if placement.namespace.is_empty() { Self::CLUSTER_SCOPED } else { Self::NAMESPACED }
    }
}

/// Older hubs have no `ResourceBinding`.
pub(crate) fn binding_watches() -> [Watch; 2] {
    [Watch::new(CLUSTER_BINDING), Watch::new(RESOURCE_BINDING).optional()]
}

/// Older hubs have no `ResourcePlacement`.
pub(crate) fn placement_watches() -> [Watch; 2] {
    [Watch::new(CLUSTER_PLACEMENT), Watch::new(RESOURCE_PLACEMENT).optional()]
}

impl View for Cluster {
    const KIND: Kind = MEMBER_CLUSTER;
}

impl AnyView for Placement {}

impl AnyView for Binding {}

impl AnyView for Snapshot {
    const METADATA_ONLY: bool = true;
}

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
