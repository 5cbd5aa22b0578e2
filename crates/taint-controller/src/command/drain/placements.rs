//! Which placements have a cluster, and for how long each keeps it once it has a `NoSelect` taint.

use std::collections::{BTreeMap, HashMap};

use hubside_core::{
    cache::Store,
    object::{Key, Object},
    ocm::{Decision, Stay, Taint, stay},
};
use smol_str::SmolStr;

use crate::api::placement::Placement;

#[derive(Default)]
pub(super) struct Placements {
    placements: Store<Placement>,
    by_cluster: HashMap<SmolStr, Vec<Key>>,
}

impl Placements {
    pub(super) fn new(placements: Vec<Object<Placement>>, decisions: &[Object<Decision>]) -> Self {
        let mut all = Self { placements: Store::default(), by_cluster: HashMap::new() };
        all.placements.extend(placements);
        for decision in decisions {
            for cluster in decision.view.iter().flat_map(Decision::clusters) {
                all.by_cluster.entry(cluster.clone()).or_default().push(placement_of(decision));
            }
        }
        all
    }

    /// The placements whose decisions name `cluster`. One that is missing or unreadable tolerates nothing.
    pub(super) fn selecting(&self, cluster: &str, taint: &Taint) -> BTreeMap<Key, Stay> {
        let stay_in = |key: &Key| {
            let tolerations = &self.placements.get(key)?.view.as_ref().ok()?.spec.tolerations;
            Some(stay(tolerations, taint))
        };
        let keys = self.by_cluster.get(cluster).into_iter().flatten();
        keys.map(|key| (key.clone(), stay_in(key).unwrap_or(Stay::NOT_AT_ALL))).collect()
    }
}

/// The placement that a decision belongs to. One without the label stands for itself.
fn placement_of(decision: &Object<Decision>) -> Key {
    let label = decision.view.as_ref().ok().and_then(|view| view.placement.clone());
    Key::new(decision.key.namespace.clone(), label.unwrap_or_else(|| decision.key.name.clone()))
}
