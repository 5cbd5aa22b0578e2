//! The lists that confirm an add-on, its placements and their decisions.

use hubside_core::{
    cache::Cache,
    client::Filter,
    label,
    object::{Key, Object},
    ocm::{Decision, PLACEMENT_LABEL},
};
use smol_str::SmolStr;

use super::{
    Unconfirmed,
    compare::{Comparer, stale},
};
use crate::{
    api::Versions,
    index::fleet::{clusters_of, placement_of},
};

/// Up to so many placements are read one by one. More share their lists.
const READ_SINGLY: usize = 3;
const NAMES_IN_A_SELECTOR: usize = 100;

impl Comparer<'_> {
    /// An owner reference may look wrong only because the hub has begun to serve its version.
    pub(super) async fn ownership(&self, addon: &SmolStr) -> Result<(), Unconfirmed> {
        if self.caches.read(|fleet| fleet.hub.versions != Versions::BOTH) {
            self.caches.discover_versions(self.client).await?;
        }
        self.addon(addon).await
    }

    /// The watch must have delivered every change of the decisions so far, because a cluster that came and
    /// went unseen needs a new grace period.
    pub(super) async fn selection(&self, addon: &SmolStr) -> Result<(), Unconfirmed> {
        let (decisions, mut waited) = (&self.caches.decisions, false);
        for group in groups(&self.placements(addon).await?, NAMES_IN_A_SELECTOR) {
            let mut listed = Vec::new();
            let note = |key: &Key| listed.push(key.clone());
            waited |= self.catch_up(decisions, &labelled(group), |found| is_of(group, found), note).await?;
            listed.retain(|key| group.iter().any(|placement| placement.namespace == key.namespace));
            for decision in listed.iter().filter_map(|key| decisions.get(key)) {
                readable(decisions, &decision)?;
            }
        }
        if waited { self.none_returned(addon).await } else { Ok(()) }
    }

    /// The watch lags, so the first list is old by now. A new one says whether a cluster has come back since.
    async fn none_returned(&self, addon: &SmolStr) -> Result<(), Unconfirmed> {
        for group in groups(&self.placements(addon).await?, NAMES_IN_A_SELECTOR) {
            for live in self.client.list::<Decision>(&labelled(group)).await?.objects {
                let has_returned = |cluster: &SmolStr| {
                    self.caches.read(|fleet| {
                        fleet.installation(&Key::new(cluster.clone(), addon.clone())).is_some()
                            && fleet
                                .decisions_naming(cluster)
                                .all(|ours| placement_of(ours) != placement_of(&live))
                    })
                };
                if is_of(group, &live) && clusters_of(&live).any(has_returned) {
                    return Err(stale(&self.caches.decisions, live.key));
                }
            }
        }
        Ok(())
    }

    async fn addon(&self, name: &SmolStr) -> Result<(), Unconfirmed> {
        let filter = Filter { fields: format!("metadata.name={name}"), ..Filter::default() };
        self.catch_up(&self.caches.addons, &filter, |addon| addon.key.name == *name, |_| ()).await.map(drop)
    }

    /// Confirms the add-on and its placements, and returns those that can have a decision.
    async fn placements(&self, addon: &SmolStr) -> Result<Vec<Key>, Unconfirmed> {
        self.addon(addon).await?;
        let Some(addon) = self.caches.addons.get(&Key::named(addon.clone())) else { return Ok(Vec::new()) };
        let mut listed = readable(&self.caches.addons, &addon)?.placements.clone();
        // An add-on may list any text as a placement. An invalid name must not reach a path or a selector.
        listed.retain(|key| label::is_domain(&key.namespace) && label::is_domain(&key.name));
        let cache = &self.caches.placements;
        for group in groups(&listed, usize::MAX) {
            let fields =
                if let [one] = group { format!("metadata.name={}", one.name) } else { String::new() };
            let filter = Filter { namespace: common_namespace(group), fields, ..Filter::default() };
            self.catch_up(cache, &filter, |found| group.binary_search(&found.key).is_ok(), |_| ()).await?;
        }
        listed.retain(|key| label::is_value(&key.name) && cache.get(key).is_some());
        Ok(listed)
    }
}

/// Splits the sorted placements into those that share one list.
fn groups(placements: &[Key], most: usize) -> std::slice::Chunks<'_, Key> {
    placements.chunks(if placements.len() <= READ_SINGLY { 1 } else { most })
}

fn labelled(group: &[Key]) -> Filter {
    let names: Vec<_> = group.iter().map(|key| key.name.as_str()).collect();
    let labels = format!("{PLACEMENT_LABEL} in ({})", names.join(","));
    Filter { namespace: common_namespace(group), labels, ..Filter::default() }
}

fn is_of(group: &[Key], decision: &Object<Decision>) -> bool {
    placement_of(decision).is_some_and(|placement| group.binary_search(&placement).is_ok())
}

/// Empty, which lists all namespaces, unless the sorted placements share one.
fn common_namespace(group: &[Key]) -> String {
    let [first, last] = [group.first(), group.last()].map(|key| key.map(|key| key.namespace.as_str()));
    first.filter(|_| first == last).unwrap_or_default().to_owned()
}

fn readable<'a, V>(cache: &Cache<V>, object: &'a Object<V>) -> Result<&'a V, Unconfirmed> {
    object.view.as_ref().map_err(|cause| Unconfirmed::Unreadable {
        kind: cache.kind().name,
        key: object.key.clone(),
        cause: cause.clone(),
    })
}
