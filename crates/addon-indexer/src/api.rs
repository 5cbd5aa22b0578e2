//! The fields that we read of OCM's objects.

mod addon;
mod addon_configs;
mod cluster;
mod config;
mod decision;
mod installation;
mod installation_status;
pub(crate) mod lifecycle;
mod now;
mod placement;
mod policy;
pub(crate) mod removal;
mod work;

pub(crate) use addon::{Addon, Strategy};
pub(crate) use addon_configs::{AddonConfigs, AddonReference, AddonStatus, ListedPlacement, Progression};
pub(crate) use cluster::Cluster;
pub(crate) use config::{Config, ConfigKind, Referent};
pub(crate) use decision::{Decision, PLACEMENT_LABEL};
use hubside_core::{cache::Watch, object::Kind};
pub(crate) use installation::{Annotation, Installation, Owner};
pub(crate) use installation_status::{CONFIGURED, ConditionView, InstallationStatus, PROGRESSING, Reference};
pub(crate) use now::Now;
pub(crate) use placement::Placement;
pub(crate) use policy::Policy;
pub(crate) use work::{ADDON_LABEL, WORK, Work};

pub(crate) const ADDON_GROUP: &str = "addon.open-cluster-management.io";
const CLUSTER_GROUP: &str = "cluster.open-cluster-management.io";

/// What hubs up to OCM 1.1 serve. The fields that we read are the same in both versions.
const OLDER: &str = "v1alpha1";

pub(crate) const ADDON: Kind = Kind {
    group: ADDON_GROUP,
    version: "v1beta1",
    name: "ClusterManagementAddOn",
    plural: "clustermanagementaddons",
    namespaced: false,
};
pub(crate) const INSTALLATION: Kind =
    Kind { name: "ManagedClusterAddOn", plural: "managedclusteraddons", namespaced: true, ..ADDON };
pub(crate) const CLUSTER: Kind = Kind {
    group: CLUSTER_GROUP,
    version: "v1",
    name: "ManagedCluster",
    plural: "managedclusters",
    namespaced: false,
};
pub(crate) const PLACEMENT: Kind =
    Kind { version: "v1beta1", name: "Placement", plural: "placements", namespaced: true, ..CLUSTER };
pub(crate) const DECISION: Kind =
    Kind { name: "PlacementDecision", plural: "placementdecisions", ..PLACEMENT };

pub(crate) const fn older(kind: Kind) -> Kind {
    Kind { version: OLDER, ..kind }
}

/// Every object of `kind`. Add-ons and installations are read at v1alpha1 where v1beta1 is not served, or
/// fails in the conversion webhook.
pub(crate) fn watch(kind: Kind) -> Watch {
    if kind.group == ADDON_GROUP { Watch::new(kind).or_else(older(kind)) } else { Watch::new(kind) }
}

/// The versions at which a hub serves add-ons.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Versions {
    pub(crate) in_use: &'static str,
    pub(crate) newer_is_served: bool,
    pub(crate) older_is_served: bool,
}

impl Versions {
    pub(crate) const BOTH: Self =
        Self { in_use: ADDON.version, newer_is_served: true, older_is_served: true };

    pub(crate) fn serves(self, version: &str) -> bool {
        version == self.in_use
            || (self.newer_is_served && version == ADDON.version)
            || (self.older_is_served && version == OLDER)
    }
}
