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
    wake::decide::{Clause, Scope, Wake, clauses, on_upstream_list},
};

/// Keyed by `name` or `namespace/name`.
#[derive(Default)]
pub(crate) struct Placements {
    all: BTreeMap<Name, Arc<Object<Placement>>>,
    by_anchor: BTreeMap<Anchor, BTreeSet<Name>>,
    on_upstream_list: usize,
}

/// A placement is woken only by a cluster that has, or had, one of its anchors.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Anchor {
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
        for anchor in anchors(placement) {
            self.by_anchor.entry(anchor).or_default().insert(name.clone());
        }
        self.on_upstream_list += usize::from(on_upstream_list(placement));
        self.all.insert(name.clone(), object);
        due
    }

    pub(crate) fn remove(&mut self, name: &Name) {
        let Some(object) = self.all.remove(name) else { return };
        let placement = object.view.as_ref().ok();
        self.on_upstream_list -= usize::from(on_upstream_list(placement));
        for anchor in anchors(placement) {
            if let Some(names) = self.by_anchor.get_mut(&anchor)
                && names.remove(name)
                && names.is_empty()
            {
                self.by_anchor.remove(&anchor);
            }
        }
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Name> {
        self.all.get_key_value(name).map(|(name, _)| name)
    }

    /// `None` is a placement that does not parse.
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
            let anchored = offered(old).chain(offered(new)).filter_map(|anchor| self.by_anchor.get(&anchor));
            let mut names: Vec<_> = anchored.chain(self.by_anchor.get(&Anchor::Any)).flatten().collect();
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

fn offered(cluster: &Cluster) -> impl Iterator<Item = Anchor> {
    let labels = cluster.labels.iter().flat_map(NameMap::entries);
    labels
        .map(|(key, value)| Anchor::Label(key.clone(), value.clone()))
        .chain([Anchor::Named(cluster.name.clone())])
}

/// A cluster without any of these fails every term at its labels, so it neither fits nor errs.
fn anchors(placement: Option<&Placement>) -> Vec<Anchor> {
    if !on_upstream_list(placement) {
        return Vec::new();
    }
    let terms = match placement.filter(|placement| placement.settled).map(|placement| &placement.policy) {
        Some(Policy::Fixed(names)) => return names.as_slice().iter().cloned().map(Anchor::Named).collect(),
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
            .flat_map(|one| one.values.iter().map(|value| Anchor::Label(one.key.clone(), value.clone())))
            .collect(),
        None => vec![Anchor::Any],
    }
}
