//! Which updates count, and whether one wakes a given placement.

use std::sync::Arc;

use hubside_core::object::Object;
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use crate::{
    api::{
        Cluster, Placement, Policy,
        names::{Name, NameSet},
        property_selector::PropertyName,
    },
    cli::Leaving,
    schedule::filter::{Verdict, policy_verdict},
    wake::reasons::{Reason, reasons},
};

/// An update of a cluster that has at least one reason.
pub(crate) struct Update<'a> {
    pub(crate) reasons: Vec<Reason>,
    pub(crate) scope: Scope<'a>,
}

/// What an update lets us compare.
#[derive(Clone, Copy)]
pub(crate) enum Scope<'a> {
    Leaving,
    Gone,
    Unreadable,
    Between { old: &'a Cluster, new: &'a Cluster, now: Timestamp },
}

/// One state of a cluster. Its metadata can be read even when the rest cannot.
#[derive(Clone, Copy)]
pub(crate) struct ClusterState<'a> {
    pub(crate) deleting: bool,
    pub(crate) cluster: Option<&'a Cluster>,
}

impl<'a> From<&'a Cluster> for ClusterState<'a> {
    fn from(cluster: &'a Cluster) -> Self {
        Self { deleting: cluster.is_leaving(), cluster: Some(cluster) }
    }
}

impl<'a> From<&'a Object<Cluster>> for ClusterState<'a> {
    fn from(object: &'a Object<Cluster>) -> Self {
        Self { deleting: object.deleting, cluster: object.view.as_ref().ok() }
    }
}

impl<'a> Update<'a> {
    pub(crate) fn gone() -> Self {
        Self { reasons: vec![Reason::Leaving], scope: Scope::Gone }
    }

    /// `None` if the update is to be ignored.
    pub(crate) fn between(
        old: ClusterState<'a>,
        new: ClusterState<'a>,
        leaving: Leaving,
        now: Timestamp,
    ) -> Option<Self> {
        if new.deleting && leaving == Leaving::Gone {
            return None;
        }
        let (reasons, scope) = match (old.cluster, new.cluster) {
            (Some(old), Some(new)) => (reasons(old, new, now), Scope::Between { old, new, now }),
            _ if new.deleting && !old.deleting => (vec![Reason::Leaving, Reason::Unreadable], Scope::Leaving),
            _ => (vec![Reason::Unreadable], Scope::Unreadable),
        };
        (!reasons.is_empty())
            .then_some(Self { reasons, scope: if new.deleting { Scope::Leaving } else { scope } })
    }
}

/// Why an update wakes a placement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Clause {
    /// The cluster is leaving. A status lags, so it cannot tell which placements are bound there.
    Deleting,
    /// The scheduler has not caught up with the spec, so it may be reading an older policy.
    Unsettled,
    /// The cluster has come to fit. Status may list it from before an eviction.
    Gains,
    /// The cluster fits and is not selected, perhaps since a change that woke nobody.
    Unselected,
    /// An error that aborted the cycle is gone.
    Recovers,
    /// A label that counts towards the skew changed, which may unblock other clusters.
    Spread,
    /// A property that aborted scoring is now readable, or no longer scored.
    Sorter,
    /// The bindings and the status disagree, so any change may be the one that lets a cycle finish.
    Bindings,
    /// The cluster, the placement or a quantity is unreadable, and a needless cycle is the lesser harm.
    Unreadable,
}

/// Whether KubeFleet wakes the placement for a cluster that is not leaving. `None` does not parse.
pub(crate) fn on_upstream_list(placement: Option<&Placement>) -> bool {
    placement
        .is_none_or(|placement| matches!(*placement.policy, Policy::All(_)) || !placement.fully_scheduled)
}

/// The clauses that hold. With none, a scheduling cycle would change nothing.
pub(crate) fn clauses(placement: Option<&Placement>, scope: Scope) -> Vec<Clause> {
    match (placement, scope) {
        (_, Scope::Leaving | Scope::Gone) => vec![Clause::Deleting],
        _ if !on_upstream_list(placement) => Vec::new(),
        (Some(placement), Scope::Between { old, new, now }) => {
            let clauses = Comparison::new(&placement.policy, old, new, now).clauses(&placement.into());
            clauses.into_iter().filter_map(|(clause, holds)| holds.then_some(clause)).collect()
        }
        _ => vec![Clause::Unreadable],
    }
}

/// The fields of a placement that the clauses read. The index keeps copies side by side, which are much
/// quicker to scan than the objects.
#[derive(Clone)]
pub(super) struct Summary {
    pub(super) policy: Arc<Policy>,
    namespace: Option<Name>,
    selected: NameSet,
    settled: bool,
}

impl From<&Placement> for Summary {
    fn from(placement: &Placement) -> Self {
        Self {
            policy: placement.policy.clone(),
            namespace: placement.required_namespace().cloned(),
            selected: placement.selected.clone(),
            settled: placement.settled,
        }
    }
}

/// What an update of a cluster means to one policy. Placements with that policy share the work.
pub(super) struct Comparison<'a> {
    old: &'a Cluster,
    new: &'a Cluster,
    before: Verdict,
    after: Verdict,
    spread_label_changed: bool,
    /// For each property that the policy sorts by, its state before and after.
    sorted_by: Vec<(Sortable, Sortable)>,
}

impl<'a> Comparison<'a> {
    pub(super) fn new(policy: &Policy, old: &'a Cluster, new: &'a Cluster, now: Timestamp) -> Self {
        let (mut spread_label_changed, mut sorted_by) = (false, Vec::new());
        if let Policy::N { spread, preferences, .. } = policy {
            let mut keys = spread.iter().filter(|spread| spread.required).map(|spread| &spread.topology_key);
            spread_label_changed = keys.any(|key| old.label(key) != new.label(key));
            let sorters = preferences.iter().filter_map(|preference| preference.sorter.as_ref());
            sorted_by
                .extend(sorters.map(|sorter| (sortable(&sorter.name, old), sortable(&sorter.name, new))));
        }
        let (before, after) = (policy_verdict(policy, old, now), policy_verdict(policy, new, now));
        Self { old, new, before, after, spread_label_changed, sorted_by }
    }

    /// Each clause, and whether it holds for a placement with this policy.
    pub(super) fn clauses(&self, placement: &Summary) -> [(Clause, bool); 7] {
        let before = self.before.in_namespace(placement.namespace.as_ref(), self.old);
        let after = self.after.in_namespace(placement.namespace.as_ref(), self.new);
        let (fitted, fits) = (before == Verdict::Fits, after == Verdict::Fits);
        let unblocks_scoring = |states: &(Sortable, Sortable)| match *states {
            (Sortable::Bad, after) => after != Sortable::Bad,
            (Sortable::Good, after) => fitted && (!fits || after == Sortable::Absent),
            (Sortable::Absent, _) => false,
        };
        [
            (Clause::Unsettled, !placement.settled),
            (Clause::Gains, fits && !fitted),
            (Clause::Unselected, fits && !placement.selected.contains(&self.new.name)),
            (Clause::Recovers, before == Verdict::Error && after != Verdict::Error),
            (Clause::Spread, self.spread_label_changed),
            (Clause::Sorter, self.sorted_by.iter().any(unblocks_scoring)),
            (Clause::Unreadable, before == Verdict::Unknown || after == Verdict::Unknown),
        ]
    }
}

/// Whether the scheduler can sort by a property of a cluster.
#[derive(Clone, Copy, PartialEq)]
enum Sortable {
    Absent,
    Good,
    Bad,
}

fn sortable(property: &PropertyName, cluster: &Cluster) -> Sortable {
    match property.read(cluster) {
        Ok(None) => Sortable::Absent,
        Ok(Some((_, value))) if value.float.is_finite() => Sortable::Good,
        Ok(Some(_)) | Err(_) => Sortable::Bad,
    }
}
