//! Open Cluster Management's kinds and names, and the rules that both OCM services read them by.

mod decision;
pub mod lease;
mod taint;

pub use decision::Decision;
pub use taint::{Stay, Taint, Toleration, stay};

use crate::object::Kind;

/// A cluster of the fleet.
pub const CLUSTER: Kind = Kind {
    group: "cluster.open-cluster-management.io",
    version: "v1",
    name: "ManagedCluster",
    plural: "managedclusters",
    namespaced: false,
};
/// A choice of clusters.
pub const PLACEMENT: Kind =
    Kind { version: "v1beta1", name: "Placement", plural: "placements", namespaced: true, ..CLUSTER };
/// Some of the clusters that a placement chose.
pub const DECISION: Kind = Kind { name: "PlacementDecision", plural: "placementdecisions", ..PLACEMENT };
/// An add-on. Hubs up to OCM 1.1 serve only the [`older`] version.
pub const ADDON: Kind = Kind {
    group: "addon.open-cluster-management.io",
    version: "v1beta1",
    name: "ClusterManagementAddOn",
    plural: "clustermanagementaddons",
    namespaced: false,
};
/// An add-on on one cluster. It has the add-on's name, and is in the cluster's namespace.
pub const INSTALLATION: Kind =
    Kind { name: "ManagedClusterAddOn", plural: "managedclusteraddons", namespaced: true, ..ADDON };

/// [`ADDON`] or [`INSTALLATION`] at `v1alpha1`.
pub const fn older(kind: Kind) -> Kind {
    Kind { version: "v1alpha1", ..kind }
}

/// The label that ties a decision to its placement.
pub const PLACEMENT_LABEL: &str = "cluster.open-cluster-management.io/placement";
/// The condition that says whether a cluster is up.
pub const AVAILABLE: &str = "ManagedClusterConditionAvailable";

/// OCM's taint for a cluster whose agent reports a fault.
pub const UNAVAILABLE: &str = "cluster.open-cluster-management.io/unavailable";
/// OCM's taint for a cluster whose agent is silent.
pub const UNREACHABLE: &str = "cluster.open-cluster-management.io/unreachable";
/// Both of OCM's taints.
pub const OFFLINE_TAINTS: [&str; 2] = [UNAVAILABLE, UNREACHABLE];
/// Our taint for a cluster that is cordoned or, with [`NO_SELECT`], drained.
pub const CORDONED: &str = "hubside.io/cordoned";
/// Our taint for a cluster from which OCM's taint is held back.
pub const UNHEALTHY: &str = "hubside.io/unhealthy";

/// The effect by which placements drop a cluster.
pub const NO_SELECT: &str = "NoSelect";
/// The effect by which placements keep a cluster that they have, and do not choose it anew.
pub const NO_SELECT_IF_NEW: &str = "NoSelectIfNew";
