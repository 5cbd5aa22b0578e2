//! The objects that only a rollout reads.

use std::sync::Arc;

use hubside_core::{
    cache::{Index, Store, Watch},
    client::Filter,
    label,
    object::{Key, Kind, Object},
    source::Source,
};
use smol_str::{SmolStr, ToSmolStr};

use crate::{
    api::{self, ADDON_LABEL, AddonConfigs, InstallationStatus, Work},
    index::fleet::Fleet,
};

const BY_ADDON: Index<InstallationStatus> = Index::new("addon", |object| vec![object.key.name.clone()]);
/// Only hosted works: the others are found by their namespace, which costs no memory.
const BY_HOSTED_INSTALLATION: Index<Work> = Index::new("installation", |work| {
    let is_hosted = work.view.as_ref().is_ok_and(|view| view.hosted_for.is_some());
    installation_of(work).filter(|_| is_hosted).iter().map(Key::to_smolstr).collect()
});

pub(crate) struct Stores {
    pub(crate) addons: Store<AddonConfigs>,
    pub(crate) installations: Store<InstallationStatus>,
    pub(crate) works: Store<Work>,
}

impl Default for Stores {
    fn default() -> Self {
        Self {
            addons: Store::default(),
            installations: Store::default().with(BY_ADDON),
            works: Store::default().with(BY_HOSTED_INSTALLATION),
        }
    }
}

impl Stores {
    /// One add-on and its installations.
    pub(crate) async fn load(source: &Source, addon: &SmolStr) -> anyhow::Result<Self> {
        let mut stores = Self::default();
        // What is no object's name must not reach a selector.
        if label::is_domain(addon) {
            let named = Filter { fields: format!("metadata.name={addon}"), ..Filter::default() };
            stores.addons.extend(source.list(&watch_stored(api::ADDON).filter(named.clone())).await?);
            stores.installations.extend(source.list(&watch_stored(api::INSTALLATION).filter(named)).await?);
        }
        Ok(stores)
    }

    pub(crate) async fn load_works(&mut self, source: &Source, addon: &SmolStr) -> anyhow::Result<()> {
        if label::is_value(addon) {
            self.works.extend(source.list(&watch_works(format!("{ADDON_LABEL}={addon}"))).await?);
        }
        Ok(())
    }

    pub(crate) fn objects<'a>(&'a self, fleet: &'a Fleet<'a>) -> Objects<'a> {
        Objects { fleet, addons: &self.addons, installations: &self.installations, works: &self.works }
    }
}

/// Prefers v1alpha1, which hubs store. v1beta1 passes a conversion webhook, and one add-on with a duration
/// that the webhook cannot read makes every list of it fail.
pub(super) fn watch_stored(kind: Kind) -> Watch {
    Watch::new(api::older(kind)).or_else(kind)
}

/// A hub without the CRD has no works. The fallback makes us ask discovery, as a list that we may not make
/// is refused whether or not the kind exists.
pub(super) fn watch_works(labels: String) -> Watch {
    Watch::new(api::WORK).filter(Filter { labels, ..Filter::default() }).optional()
}

/// The key of the installation that a work was rendered for.
pub(super) fn installation_of(work: &Object<Work>) -> Option<Key> {
    let view = work.view.as_ref().ok()?;
    Some(Key::new(view.hosted_for.as_ref().unwrap_or(&work.key.namespace).clone(), view.addon.clone()))
}

/// All that a decision about a rollout reads.
pub(crate) struct Objects<'a> {
    pub(super) fleet: &'a Fleet<'a>,
    pub(super) addons: &'a Store<AddonConfigs>,
    pub(super) installations: &'a Store<InstallationStatus>,
    pub(super) works: &'a Store<Work>,
}

impl Objects<'_> {
    pub(super) fn addon(&self, name: &SmolStr) -> Option<&Arc<Object<AddonConfigs>>> {
        self.addons.get(&Key::named(name.clone()))
    }

    pub(super) fn installations_of(
        &self,
        addon: &str,
    ) -> impl Iterator<Item = &Arc<Object<InstallationStatus>>> {
        self.installations.indexed(BY_ADDON, addon)
    }

    pub(super) fn clusters_with(&self, addon: &str) -> impl Iterator<Item = &SmolStr> {
        self.installations_of(addon).map(|installation| &installation.key.namespace)
    }

    /// An installation's works, without pre-delete hooks.
    pub(super) fn works_of<'a>(&'a self, key: &'a Key, hosting_cluster: Option<&SmolStr>) -> Vec<&'a Work> {
        let local = self.works.in_namespace(&key.namespace).filter(|work| {
            work.view.as_ref().is_ok_and(|view| view.addon == key.name && view.hosted_for.is_none())
        });
        let hosted = hosting_cluster.into_iter().flat_map(|host| {
            let works = self.works.indexed(BY_HOSTED_INSTALLATION, &key.to_smolstr());
            works.filter(move |work| work.key.namespace == *host)
        });
        let hook = format!("addon-{}-pre-delete", key.name);
        let works = local.chain(hosted).filter(|work| !work.key.name.starts_with(&hook));
        works.filter_map(|work| work.view.as_ref().ok()).collect()
    }
}
