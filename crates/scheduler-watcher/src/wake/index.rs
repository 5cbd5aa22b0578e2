//! All placements, indexed so that an update of a cluster visits only those it can matter to.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use hubside_core::object::Object;

use crate::{
    api::{
        Cluster, Placement, Policy,
        names::{Name, NameMap},
    },
    cli::Wake,
    wake::decide::{Clause, Scope, clauses, on_upstream_list},
};

/// Keyed by `name` or `namespace/name`.
#[derive(Default)]
pub(crate) struct Placements {
    all: BTreeMap<Name, Arc<Object<Placement>>>,
    by_key: BTreeMap<IndexKey, BTreeSet<Name>>,
    on_upstream_list: usize,
}

/// A placement is woken only by a cluster that has, or had, one of the keys that it is indexed under.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum IndexKey {
    Any,
    Named(Name),
    Label(Name, Name),
}

impl Placements {
    /// Returns whether the placement is due: our view of it may have been behind when a cluster changed.
    pub(crate) fn set(&mut self, name: &Name, object: Arc<Object<Placement>>) -> bool {
        let placement = object.view.as_ref().ok();
        let digest = |placement: &Placement| placement.scheduled_digest;
        let before = self.get(name).map(digest);
        let due = before.is_none() || before != placement.map(digest);
        self.remove(name);
        for key in index_keys(placement) {
            self.by_key.entry(key).or_default().insert(name.clone());
        }
        self.on_upstream_list += usize::from(on_upstream_list(placement));
        self.all.insert(name.clone(), object);
        due
    }

    pub(crate) fn remove(&mut self, name: &Name) {
        let Some(object) = self.all.remove(name) else { return };
        let placement = object.view.as_ref().ok();
        self.on_upstream_list -= usize::from(on_upstream_list(placement));
        for key in index_keys(placement) {
            if let Some(names) = self.by_key.get_mut(&key)
                && names.remove(name)
                && names.is_empty()
            {
                self.by_key.remove(&key);
            }
        }
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Name> {
        self.all.get_key_value(name).map(|(name, _)| name)
    }

    /// Every placement, with `None` for one that does not parse.
    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = (&Name, Option<&Placement>)> {
        self.all.iter().map(|(name, object)| (name, object.view.as_ref().ok()))
    }

    /// How many placements upstream would wake.
    pub(crate) fn upstream_count(&self, scope: Scope) -> usize {
        if matches!(scope, Scope::Deleting) { self.all.len() } else { self.on_upstream_list }
    }

    /// The placements to wake, in order of name.
    pub(crate) fn woken(&self, scope: Scope, wake: Wake) -> Vec<&Name> {
        if let (Scope::Between { old, new, .. }, Wake::Affected) = (scope, wake) {
            let indexed =
                keys_of_cluster(old).chain(keys_of_cluster(new)).filter_map(|key| self.by_key.get(&key));
            let mut names: Vec<_> = indexed.chain(self.by_key.get(&IndexKey::Any)).flatten().collect();
            names.sort_unstable();
            names.dedup();
            names.retain(|name| !self.clauses(name, scope).is_empty());
            return names;
        }
        let deleting = matches!(scope, Scope::Deleting);
        self.iter()
            .filter(|(_, placement)| deleting || on_upstream_list(*placement))
            .map(|(name, _)| name)
            .collect()
    }

    pub(crate) fn clauses(&self, name: &Name, scope: Scope) -> Vec<Clause> {
        clauses(self.get(name), scope)
    }

    fn get(&self, name: &Name) -> Option<&Placement> {
        self.all.get(name)?.view.as_ref().ok()
    }
}

fn keys_of_cluster(cluster: &Cluster) -> impl Iterator<Item = IndexKey> {
    let labels = cluster.labels.iter().flat_map(NameMap::entries);
    labels
        .map(|(key, value)| IndexKey::Label(key.clone(), value.clone()))
        .chain([IndexKey::Named(cluster.name.clone())])
}

/// The keys that a placement is indexed under. A cluster with none of them fails every term's label
/// selector, so it neither fits nor causes an error.
fn index_keys(placement: Option<&Placement>) -> Vec<IndexKey> {
    if !on_upstream_list(placement) {
        return Vec::new();
    }
    let terms = match placement.filter(|placement| placement.settled).map(|placement| &placement.policy) {
        Some(Policy::Fixed(names)) => return names.as_slice().iter().cloned().map(IndexKey::Named).collect(),
        Some(Policy::All(filters)) => &*filters.terms,
        // Spreading and sorting also read the clusters that do not fit.
        Some(Policy::N { filters, spread_keys, sorted_by })
            if spread_keys.is_empty() && sorted_by.is_empty() =>
        {
            &filters.terms
        }
        Some(Policy::N { .. }) | None => &[],
    };
    let required: Option<Vec<_>> = terms.iter().map(|term| term.labels.required_values().next()).collect();
    match required.filter(|required| !required.is_empty()) {
        Some(required) => (required.into_iter())
            .flat_map(|one| one.values.iter().map(|value| IndexKey::Label(one.key.clone(), value.clone())))
            .collect(),
        None => vec![IndexKey::Any],
    }
}
