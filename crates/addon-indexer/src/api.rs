//! The fields that we read of OCM's objects.
//!
//! Add-ons and installations are read at v1alpha1, which hubs store. v1beta1 passes a conversion webhook, and
//! one add-on with a duration that the webhook cannot read makes every list of it fail.

mod addon;
mod addon_status;
mod cluster;
mod config;
mod installation;
mod installation_status;
mod placement;
pub(crate) mod removal;
pub(crate) mod steering;
mod work;

pub(crate) use addon::{Addon, ListedPlacement, STOCK, Strategy};
pub(crate) use addon_status::{AddonReference, AddonStatus, Progression};
pub(crate) use cluster::Cluster;
pub(crate) use config::{Config, ConfigKind, Referent};
use hubside_core::{object::Kind, ocm};
pub(crate) use installation::{
    Annotation, HELM_VALUES, HOSTING_CLUSTER, INSTALL_NAMESPACE, Installation, Owner,
};
pub(crate) use installation_status::{CONFIGURED, ConditionView, Health, PROGRESSING, Reference};
pub(crate) use placement::Placement;
pub(crate) use work::{ADDON_LABEL, Work};

pub(crate) const ADDON_GROUP: &str = ocm::ADDON.group;

pub(crate) fn is_v1alpha1(kind: Kind) -> bool {
    kind == ocm::older(kind)
}

/// The versions at which a hub serves add-ons. The garbage collector cannot follow an owner reference to another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Versions {
    pub(crate) v1beta1: bool,
    pub(crate) v1alpha1: bool,
}

impl Versions {
    pub(crate) const BOTH: Self = Self { v1beta1: true, v1alpha1: true };

    pub(crate) fn newest(self) -> &'static str {
        if self.v1beta1 { "v1beta1" } else { "v1alpha1" }
    }

    pub(crate) fn serves(self, version: &str) -> bool {
        (self.v1beta1 && version == "v1beta1") || (self.v1alpha1 && version == "v1alpha1")
    }
}
