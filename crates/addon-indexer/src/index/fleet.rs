//! The hub's objects at one moment, and the indexes that lead from one kind to another.

use std::{collections::BTreeSet, sync::Arc};

use hubside_core::{
    cache::Store,
    object::{Exists, Key, Object},
};
use smol_str::{SmolStr, ToSmolStr};

use crate::api::{Addon, Cluster, Decision, Installation, Versions, lifecycle::Lifecycle};

const BY_PLACEMENT: &str = "placement";
const BY_NAME: &str = "name";
const BY_CLUSTER: &str = "cluster";

/// The five stores, with their indexes.
pub(crate) struct Stores {
    pub(crate) addons: Store<Addon>,
    pub(crate) installations: Store<Installation>,
    pub(crate) placements: Store<Exists>,
    pub(crate) decisions: Store<Decision>,
    pub(crate) clusters: Store<Cluster>,
}

impl Default for Stores {
    fn default() -> Self {
        Self {
            // Upstream's clusterManagementAddonByPlacement.
            addons: Store::default().with_index(BY_PLACEMENT, |addon: &Object<Addon>| {
                addon.view.iter().flat_map(|view| &view.placements).map(Key::to_smolstr).collect()
            }),
            // Upstream's managedClusterAddonByName.
            installations: Store::default().with_index(BY_NAME, |object| vec![object.key.name.clone()]),
            placements: Store::default(),
            decisions: Store::default()
                .with_index(BY_PLACEMENT, |decision| {
                    placement_of(decision).iter().map(Key::to_smolstr).collect()
                })
                .with_index(BY_CLUSTER, |decision| clusters_of(decision).to_vec()),
            clusters: Store::default(),
        }
    }
}

impl Stores {
    pub(crate) fn fleet<'a>(&'a self, lifecycle: &'a Lifecycle) -> Fleet<'a> {
        let Self { addons, installations, placements, decisions, clusters } = self;
        Fleet { addons, installations, placements, decisions, clusters, lifecycle, versions: Versions::BOTH }
    }
}

/// All that a decision reads.
pub(crate) struct Fleet<'a> {
    pub(crate) addons: &'a Store<Addon>,
    pub(crate) installations: &'a Store<Installation>,
    pub(crate) placements: &'a Store<Exists>,
    pub(crate) decisions: &'a Store<Decision>,
    pub(crate) clusters: &'a Store<Cluster>,
    pub(crate) lifecycle: &'a Lifecycle,
    pub(crate) versions: Versions,
}

impl Fleet<'_> {
    pub(crate) fn addon(&self, name: &SmolStr) -> Option<&Object<Addon>> {
        self.addons.get(&Key::named(name.clone())).map(Arc::as_ref)
    }

    pub(crate) fn cluster(&self, name: &SmolStr) -> Option<&Object<Cluster>> {
        self.clusters.get(&Key::named(name.clone())).map(Arc::as_ref)
    }

    pub(crate) fn installation(&self, pair: &Key) -> Option<&Object<Installation>> {
        self.installations.get(pair).map(Arc::as_ref)
    }

    pub(crate) fn has_placement(&self, placement: &Key) -> bool {
        self.placements.get(placement).is_some()
    }

    pub(crate) fn addons_listing(&self, placement: &Key) -> impl Iterator<Item = &Object<Addon>> + use<'_> {
        self.addons.by_index(BY_PLACEMENT, &placement.to_smolstr()).map(Arc::as_ref)
    }

    pub(crate) fn installations_of(
        &self,
        addon: &str,
    ) -> impl Iterator<Item = &Object<Installation>> + use<'_> {
        self.installations.by_index(BY_NAME, addon).map(Arc::as_ref)
    }

    /// The readable decisions with the placement's label, whether or not it exists.
    pub(crate) fn decisions_of(&self, placement: &Key) -> impl Iterator<Item = &Object<Decision>> + use<'_> {
        self.decisions.by_index(BY_PLACEMENT, &placement.to_smolstr()).map(Arc::as_ref)
    }

    pub(crate) fn decisions_naming(
        &self,
        cluster: &str,
    ) -> impl Iterator<Item = &Object<Decision>> + use<'_> {
        self.decisions.by_index(BY_CLUSTER, cluster).map(Arc::as_ref)
    }

    /// The placements that make the add-on wanted on the cluster, each with the decision that says so.
    pub(crate) fn choices(&self, addon: &Addon, cluster: &str) -> impl Iterator<Item = (Key, &Key)> {
        self.decisions_naming(cluster).filter_map(|decision| {
            let placement = placement_of(decision)?;
            let counts = addon.placements.binary_search(&placement).is_ok() && self.has_placement(&placement);
            counts.then_some((placement, &decision.key))
        })
    }

    /// The clusters that the decisions of these placements name.
    pub(crate) fn clusters_named_by<'k>(
        &self,
        placements: impl IntoIterator<Item = &'k Key>,
    ) -> BTreeSet<SmolStr> {
        let decisions = placements.into_iter().flat_map(|placement| self.decisions_of(placement));
        decisions.flat_map(clusters_of).cloned().collect()
    }

    /// The clusters that have the add-on, or that one of its placements names.
    pub(crate) fn clusters_concerned_with(&self, addon: &SmolStr) -> BTreeSet<SmolStr> {
        let view = self.addon(addon).and_then(|addon| addon.view.as_ref().ok());
        let mut clusters = self.clusters_named_by(view.into_iter().flat_map(|view| &view.placements));
        clusters.extend(self.installations_of(addon).map(|object| object.key.namespace.clone()));
        clusters
    }
}

pub(crate) fn placement_of(decision: &Object<Decision>) -> Option<Key> {
    let name = decision.view.as_ref().ok()?.placement.clone()?;
    Some(Key::new(decision.key.namespace.clone(), name))
}

/// Sorted.
pub(crate) fn clusters_of(decision: &Object<Decision>) -> &[SmolStr] {
    decision.view.as_ref().map_or(&[], |view| &view.clusters)
}
