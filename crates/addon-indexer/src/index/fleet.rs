//! The hub's objects at one moment, and the indexes that lead from one kind to another.

mod hub;
mod selections;

use std::{borrow::Cow, collections::BTreeSet, sync::Arc};

use hubside_core::{
    cache::{Change, Index, Store},
    object::{Key, Object},
    ocm::{
        Decision,
        lease::{self, Lease},
    },
};
use k8s_openapi::jiff::Timestamp;
use smol_str::{SmolStr, ToSmolStr};

use crate::{
    api::{Addon, Cluster, Installation, Placement, Work, removal::RemovalRecord},
    settings::{Management, Settings},
};

pub(crate) use self::{hub::Hub, selections::Selections};

/// Upstream's `clusterManagementAddonByPlacement`.
const ADDONS_BY_PLACEMENT: Index<Addon> = Index::new("placement", |addon| {
    addon.view.iter().flat_map(|view| &view.placements).map(Key::to_smolstr).collect()
});
/// Upstream's `managedClusterAddonByName`.
const INSTALLATIONS_BY_ADDON: Index<Installation> =
    Index::new("addon", |object| vec![object.key.name.clone()]);
const RECORDS_BY_ADDON: Index<Installation> =
    Index::new("record", |object| record_of(object).map(|_| object.key.name.clone()).into_iter().collect());
const DECISIONS_BY_PLACEMENT: Index<Decision> =
    Index::new("placement", |decision| placement_of(decision).iter().map(Key::to_smolstr).collect());
const UNREADABLE_BY_NAMESPACE: Index<Decision> = Index::new("unreadable", |decision| {
    Vec::from_iter(decision.view.is_err().then(|| decision.key.namespace.clone()))
});
/// Only hosted works: the others are found by their namespace, which costs no memory.
const WORKS_BY_HOSTED_INSTALLATION: Index<Work> = Index::new("installation", |work| {
    let is_hosted = work.view.as_ref().is_ok_and(|view| view.hosted_for.is_some());
    installation_of(work).filter(|_| is_hosted).iter().map(Key::to_smolstr).collect()
});

/// A change to one of the caches.
#[derive(Clone, Copy)]
pub(crate) enum Event<'a> {
    Addon(&'a Change<Addon>),
    Installation(&'a Change<Installation>),
    Placement(&'a Change<Placement>),
    Decision(&'a Change<Decision>),
    Cluster(&'a Change<Cluster>),
    Work(&'a Change<Work>),
    Lease(&'a Change<Lease>),
}

/// Whether the object has come, gone, begun to go, or changed in the `part` that a controller reads.
pub(crate) fn differs<'a, V, T: PartialEq>(change: &'a Change<V>, part: impl Fn(&'a V) -> T) -> bool {
    let [old, new] = [&change.old, &change.new]
        .map(|object| object.as_ref().map(|object| (object.deleting, object.view.as_ref().map(&part))));
    old != new
}

/// The stores, with their indexes.
pub(crate) struct Stores {
    pub(crate) addons: Store<Addon>,
    pub(crate) installations: Store<Installation>,
    pub(crate) placements: Store<Placement>,
    pub(crate) decisions: Store<Decision>,
    pub(crate) clusters: Store<Cluster>,
    pub(crate) works: Store<Work>,
    pub(crate) leases: Store<Lease>,
    pub(crate) hub: Hub,
}

impl Default for Stores {
    fn default() -> Self {
        Self {
            addons: Store::default().with(ADDONS_BY_PLACEMENT),
            installations: Store::default().with(INSTALLATIONS_BY_ADDON).with(RECORDS_BY_ADDON),
            placements: Store::default(),
            decisions: Store::default().with(DECISIONS_BY_PLACEMENT).with(UNREADABLE_BY_NAMESPACE),
            clusters: Store::default(),
            works: Store::default().with(WORKS_BY_HOSTED_INSTALLATION),
            leases: Store::default(),
            hub: Hub::default(),
        }
    }
}

impl Stores {
    /// Builds an index, so call it once for many questions.
    pub(crate) fn fleet<'a>(&'a self, instances: &'a [Settings]) -> Fleet<'a> {
        let Self { addons, installations, placements, decisions, clusters, works, leases, hub } = self;
        let selections = Cow::Owned(Selections::new(addons, decisions));
        Fleet {
            addons,
            installations,
            placements,
            decisions,
            clusters,
            works,
            leases,
            selections,
            instances,
            hub,
        }
    }
}

/// Everything that a plan or a query reads.
pub(crate) struct Fleet<'a> {
    pub(crate) addons: &'a Store<Addon>,
    pub(crate) installations: &'a Store<Installation>,
    pub(crate) placements: &'a Store<Placement>,
    pub(crate) decisions: &'a Store<Decision>,
    pub(crate) clusters: &'a Store<Cluster>,
    /// Empty without `--rollout`.
    pub(crate) works: &'a Store<Work>,
    /// The clusters' heartbeats. Empty without `--rollout`.
    pub(crate) leases: &'a Store<Lease>,
    pub(crate) selections: Cow<'a, Selections>,
    /// A running service knows only itself, and a command all that it has found.
    pub(crate) instances: &'a [Settings],
    pub(crate) hub: &'a Hub,
}

impl Fleet<'_> {
    pub(crate) fn addon(&self, name: &SmolStr) -> Option<&Arc<Object<Addon>>> {
        self.addons.get(&Key::named(name.clone()))
    }

    /// `None` if it does not exist, or does not parse.
    pub(crate) fn addon_view(&self, name: &SmolStr) -> Option<&Addon> {
        self.addon(name)?.view.as_ref().ok()
    }

    pub(crate) fn management(&self, addon: &SmolStr) -> Management {
        Management::of(self.addon(addon).map(Arc::as_ref), self.instances)
    }

    /// The instance that has the add-on's lifecycle.
    pub(crate) fn instance_of(&self, addon: &SmolStr) -> Option<&Settings> {
        let addon = self.addon_view(addon)?;
        self.instances.iter().find(|settings| settings.manages(addon))
    }

    pub(crate) fn cluster(&self, name: &SmolStr) -> Option<&Object<Cluster>> {
        self.clusters.get(&Key::named(name.clone())).map(Arc::as_ref)
    }

    /// The cluster's last heartbeat, by its own clock.
    pub(crate) fn renewal(&self, cluster: &str) -> Option<Timestamp> {
        self.leases.get(&lease::key(cluster))?.view.as_ref().ok()?.spec.renew_time
    }

    pub(crate) fn installation(&self, pair: &Key) -> Option<&Object<Installation>> {
        self.installations.get(pair).map(Arc::as_ref)
    }

    pub(crate) fn placement(&self, key: &Key) -> Option<&Object<Placement>> {
        self.placements.get(key).map(Arc::as_ref)
    }

    pub(crate) fn has_placement(&self, placement: &Key) -> bool {
        self.placement(placement).is_some()
    }

    /// OCM may leave a decision that chooses no cluster without a status. So does a restore, but to its placement too.
    pub(crate) fn is_decided(&self, placement: &Key) -> bool {
        let is_scheduled =
            self.placement(placement).is_some_and(|found| found.view.iter().any(|view| view.is_scheduled));
        self.decisions_of(placement)
            .flat_map(|decision| &decision.view)
            .any(|view| view.has_status || is_scheduled)
    }

    pub(crate) fn addons_listing(&self, placement: &Key) -> impl Iterator<Item = &Object<Addon>> + use<'_> {
        self.addons.indexed(ADDONS_BY_PLACEMENT, &placement.to_smolstr()).map(Arc::as_ref)
    }

    pub(crate) fn installations_of(
        &self,
        addon: &str,
    ) -> impl Iterator<Item = &Object<Installation>> + use<'_> {
        self.installations.indexed(INSTALLATIONS_BY_ADDON, addon).map(Arc::as_ref)
    }

    pub(crate) fn clusters_with(&self, addon: &str) -> impl Iterator<Item = &SmolStr> + use<'_> {
        self.installations_of(addon).map(|installation| &installation.key.namespace)
    }

    /// An installation's works, without pre-delete hooks.
    pub(crate) fn works_of<'a>(&'a self, key: &'a Key, hosting_cluster: Option<&SmolStr>) -> Vec<&'a Work> {
        let local = self.works.in_namespace(&key.namespace).filter(|work| {
            work.view.as_ref().is_ok_and(|view| view.addon == key.name && view.hosted_for.is_none())
        });
        let hosted = hosting_cluster.into_iter().flat_map(|host| {
            let works = self.works.indexed(WORKS_BY_HOSTED_INSTALLATION, &key.to_smolstr());
            works.filter(move |work| work.key.namespace == *host)
        });
        let hook = format!("addon-{}-pre-delete", key.name);
        let works = local.chain(hosted).filter(|work| !work.key.name.starts_with(&hook));
        works.filter_map(|work| work.view.as_ref().ok()).collect()
    }

    /// The add-on's installations that carry a removal record. There is normally at most one.
    pub(crate) fn record_holders(
        &self,
        addon: &str,
    ) -> impl Iterator<Item = &Arc<Object<Installation>>> + use<'_> {
        self.installations.indexed(RECORDS_BY_ADDON, addon)
    }

    /// The readable decisions with the placement's label, whether or not it exists.
    pub(crate) fn decisions_of(&self, placement: &Key) -> impl Iterator<Item = &Object<Decision>> + use<'_> {
        self.decisions.indexed(DECISIONS_BY_PLACEMENT, &placement.to_smolstr()).map(Arc::as_ref)
    }

    /// The decisions that name the cluster, of the placements that some add-on lists.
    pub(crate) fn decisions_naming(
        &self,
        cluster: &str,
    ) -> impl Iterator<Item = &Object<Decision>> + use<'_> {
        self.selections.naming(cluster).iter().map(Arc::as_ref)
    }

    /// The decisions that do not parse, and so may belong to any placement of the namespace.
    pub(crate) fn unreadable_decisions(
        &self,
        namespace: &str,
    ) -> impl Iterator<Item = &Object<Decision>> + use<'_> {
        self.decisions.indexed(UNREADABLE_BY_NAMESPACE, namespace).map(Arc::as_ref)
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
        let view = self.addon_view(addon);
        let mut clusters = self.clusters_named_by(view.into_iter().flat_map(|view| &view.placements));
        clusters.extend(self.clusters_with(addon).cloned());
        clusters
    }
}

pub(crate) fn record_of(installation: &Object<Installation>) -> Option<&RemovalRecord> {
    installation.view.as_ref().ok()?.record.as_deref()
}

/// The key of the installation that a work was rendered for.
pub(crate) fn installation_of(work: &Object<Work>) -> Option<Key> {
    let view = work.view.as_ref().ok()?;
    Some(Key::new(view.hosted_for.as_ref().unwrap_or(&work.key.namespace).clone(), view.addon.clone()))
}

pub(crate) fn placement_of(decision: &Object<Decision>) -> Option<Key> {
    let name = decision.view.as_ref().ok()?.placement.clone()?;
    Some(Key::new(decision.key.namespace.clone(), name))
}

/// Sorted.
pub(crate) fn clusters_of(decision: &Object<Decision>) -> impl Iterator<Item = &SmolStr> {
    decision.view.iter().flat_map(Decision::clusters)
}
