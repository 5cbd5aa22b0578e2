//! The index from a cluster to the decisions that name it. It holds only the decisions of placements that an
//! add-on lists, because most placements of a hub are for applications and policies.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use hubside_core::{
    cache::Store,
    object::{Key, Object},
    ocm::Decision,
};
use smol_str::{SmolStr, ToSmolStr};

use super::{ADDONS_BY_PLACEMENT, DECISIONS_BY_PLACEMENT, Event, clusters_of, placement_of};
use crate::api::Addon;

#[derive(Clone, Default)]
pub(crate) struct Selections {
    indexed: HashMap<Key, Arc<Object<Decision>>>,
    /// Each list is sorted by key.
    by_cluster: HashMap<SmolStr, Vec<Arc<Object<Decision>>>>,
}

impl Selections {
    pub(crate) fn new(addons: &Store<Addon>, decisions: &Store<Decision>) -> Self {
        let mut selections = Self::default();
        for decision in decisions.objects() {
            selections.refresh(&decision.key, addons, decisions);
        }
        selections
    }

    pub(crate) fn naming<'a>(&'a self, cluster: &str) -> &'a [Arc<Object<Decision>>] {
        self.by_cluster.get(cluster).map_or(&[], Vec::as_slice)
    }

    /// Catches up with a change that the stores already show.
    pub(crate) fn update(&mut self, event: Event, addons: &Store<Addon>, decisions: &Store<Decision>) {
        match event {
            Event::Decision(change) => self.refresh(&change.key(), addons, decisions),
            Event::Addon(change) => {
                let [before, after] = [&change.old, &change.new].map(|addon| {
                    addon
                        .iter()
                        .flat_map(|addon| &addon.view)
                        .flat_map(|view| &view.placements)
                        .collect::<BTreeSet<_>>()
                });
                for placement in before.symmetric_difference(&after) {
                    for decision in decisions.indexed(DECISIONS_BY_PLACEMENT, &placement.to_smolstr()) {
                        self.refresh(&decision.key, addons, decisions);
                    }
                }
            }
            _ => {}
        }
    }

    fn refresh(&mut self, key: &Key, addons: &Store<Addon>, decisions: &Store<Decision>) {
        if let Some(old) = self.indexed.remove(key) {
            for cluster in clusters_of(&old) {
                let Some(naming) = self.by_cluster.get_mut(cluster) else { continue };
                naming.retain(|decision| !Arc::ptr_eq(decision, &old));
                if naming.is_empty() {
                    self.by_cluster.remove(cluster);
                }
            }
        }
        let is_listed =
            |placement: Key| addons.indexed(ADDONS_BY_PLACEMENT, &placement.to_smolstr()).next().is_some();
        if let Some(new) = decisions.get(key).filter(|decision| placement_of(decision).is_some_and(is_listed))
        {
            for cluster in clusters_of(new) {
                let naming = self.by_cluster.entry(cluster.clone()).or_default();
                naming.insert(naming.partition_point(|decision| decision.key < *key), Arc::clone(new));
            }
            self.indexed.insert(key.clone(), Arc::clone(new));
        }
    }
}
