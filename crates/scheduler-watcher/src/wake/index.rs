//! All placements, indexed so that an update of a cluster visits only those it can matter to.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use hubside_core::object::Object;
use k8s_openapi::jiff::Timestamp;

use crate::{
    api::{
        Cluster, Placement, Policy,
        names::{Name, NameMap},
    },
    cli::Wake,
    wake::decide::{Clause, Comparison, Scope, Summary, clauses, on_upstream_list},
};

/// Keyed by `name` or `namespace/name`.
#[derive(Default)]
pub(crate) struct Placements {
    all: BTreeMap<Name, Arc<Object<Placement>>>,
    by_key: BTreeMap<IndexKey, Bucket>,
    /// The placements whose bindings and status disagree. Every update that has a reason wakes them.
    mismatched: BTreeSet<Name>,
    on_upstream_list: usize,
    unfulfilled: usize,
}

/// A placement is woken only by a cluster that has, or had, one of the keys that it is indexed under.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum IndexKey {
    Any,
    Named(Name),
    Label(Name, Name),
}

/// The placements under one key, by the address of their policy and their name, so that those with equal
/// policies are neighbours. `None` is a placement that does not parse.
type Bucket = BTreeMap<(usize, Name), Option<Summary>>;

impl Placements {
    /// Returns whether the placement is new, or its Scheduled condition has changed.
    pub(crate) fn set(&mut self, name: &Name, object: Arc<Object<Placement>>) -> bool {
        let placement = object.view.as_ref().ok();
        let digest = |placement: &Placement| placement.scheduled_digest;
        let before = self.get(name).map(digest);
        let is_news = before.is_none() || before != placement.map(digest);
        self.unindex(name);
        for key in index_keys(placement) {
            self.by_key
                .entry(key)
                .or_default()
                .insert(position(name, placement), placement.map(Summary::from));
        }
        self.on_upstream_list += usize::from(on_upstream_list(placement));
        self.unfulfilled += usize::from(is_unfulfilled(placement));
        self.all.insert(name.clone(), object);
        is_news
    }

    pub(crate) fn set_mismatched(&mut self, name: &Name, mismatched: bool) {
        if mismatched && self.all.contains_key(name) {
            self.mismatched.insert(name.clone());
        } else {
            self.mismatched.remove(name);
        }
    }

    pub(crate) fn is_mismatched(&self, name: &Name) -> bool {
        self.mismatched.contains(name)
    }

    pub(crate) fn remove(&mut self, name: &Name) {
        self.mismatched.remove(name);
        self.unindex(name);
    }

    fn unindex(&mut self, name: &Name) {
        let Some(object) = self.all.remove(name) else { return };
        let placement = object.view.as_ref().ok();
        self.on_upstream_list -= usize::from(on_upstream_list(placement));
        self.unfulfilled -= usize::from(is_unfulfilled(placement));
        for key in index_keys(placement) {
            if let Some(bucket) = self.by_key.get_mut(&key)
                && bucket.remove(&position(name, placement)).is_some()
                && bucket.is_empty()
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

    /// How many placements are not fully scheduled.
    pub(crate) fn unfulfilled_count(&self) -> usize {
        self.unfulfilled
    }

    /// How many placements KubeFleet would wake. It ignores a leaving cluster until that is gone.
    pub(crate) fn upstream_count(&self, scope: Scope) -> usize {
        match scope {
            Scope::Leaving => 0,
            Scope::Gone => self.all.len(),
            Scope::Unreadable | Scope::Between { .. } => self.on_upstream_list,
        }
    }

    /// The placements to wake, in order of name.
    pub(crate) fn woken(&self, scope: Scope, wake: Wake) -> Vec<&Name> {
        if let (Scope::Between { old, new, now }, Wake::Affected) = (scope, wake) {
            return self.affected(old, new, now);
        }
        let deleting = matches!(scope, Scope::Leaving | Scope::Gone);
        self.iter()
            .filter(|(name, placement)| {
                deleting || on_upstream_list(*placement) || self.mismatched.contains(*name)
            })
            .map(|(name, _)| name)
            .collect()
    }

    fn affected(&self, old: &Cluster, new: &Cluster, now: Timestamp) -> Vec<&Name> {
        let mut keys: Vec<_> = cluster_keys(old).chain(cluster_keys(new)).chain([IndexKey::Any]).collect();
        keys.sort_unstable();
        keys.dedup();
        let (mut woken, mut last) = (Vec::from_iter(&self.mismatched), None);
        for ((policy, name), summary) in keys.iter().filter_map(|key| self.by_key.get(key)).flatten() {
            let wakes = summary.as_ref().is_none_or(|summary| {
                last.take_if(|(compared, _)| compared != policy);
                let (_, comparison) =
                    last.get_or_insert_with(|| (*policy, Comparison::new(&summary.policy, old, new, now)));
                comparison.clauses(summary).iter().any(|(_, holds)| *holds)
            });
            if wakes {
                woken.push(name);
            }
        }
        woken.sort_unstable();
        woken.dedup();
        woken
    }

    pub(crate) fn clauses(&self, name: &Name, scope: Scope) -> Vec<Clause> {
        let mut clauses = clauses(self.get(name), scope);
        clauses.extend(self.mismatched.contains(name).then_some(Clause::Bindings));
        clauses
    }

    pub(crate) fn object(&self, name: &Name) -> Option<&Arc<Object<Placement>>> {
        self.all.get(name)
    }

    /// `None` if there is no such placement, or it does not parse.
    pub(crate) fn get(&self, name: &Name) -> Option<&Placement> {
        self.all.get(name)?.view.as_ref().ok()
    }
}

fn is_unfulfilled(placement: Option<&Placement>) -> bool {
    placement.is_none_or(|placement| !placement.fully_scheduled)
}

/// A placement's key in a [`Bucket`].
fn position(name: &Name, placement: Option<&Placement>) -> (usize, Name) {
    (placement.map_or(0, |placement| Arc::as_ptr(&placement.policy).addr()), name.clone())
}

fn cluster_keys(cluster: &Cluster) -> impl Iterator<Item = IndexKey> {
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
    let terms = match placement.filter(|placement| placement.settled).map(|placement| &*placement.policy) {
        Some(Policy::Fixed(names)) => return names.iter().cloned().map(IndexKey::Named).collect(),
        Some(Policy::All(filters)) => &*filters.terms,
        // Spreading and sorting also read the clusters that do not fit.
        Some(Policy::N { filters, spread, preferences })
            if spread.iter().all(|one| !one.required)
                && preferences.iter().all(|one| one.sorter.is_none()) =>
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
