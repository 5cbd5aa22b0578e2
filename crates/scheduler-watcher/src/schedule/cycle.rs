//! What the scheduler's next cycles would do to a placement's bindings.

#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap, HashSet};

use hubside_core::object::Object;
use k8s_openapi::jiff::Timestamp;

use crate::{
    api::{Binding, Cluster, Placement, Policy, Score, names::Name},
    schedule::{
        affinity::Problem,
        filter::{Verdict, refusals, verdict},
        rank::{Picker, Ranking},
    },
};

/// The member clusters that a cycle sees.
pub(crate) struct Clusters<'a> {
    readable: Vec<&'a Cluster>,
    by_name: HashMap<&'a Name, &'a Cluster>,
    /// For each that is known, also if it does not parse: why a cycle would unbind it, if it would.
    known: HashMap<Name, Option<Unbind>>,
    /// Whether these are all of them, so that any other is gone.
    complete: bool,
}

impl<'a> Clusters<'a> {
    pub(crate) fn new(objects: impl IntoIterator<Item = &'a Object<Cluster>>, complete: bool) -> Self {
        let mut clusters =
            Self { readable: Vec::new(), by_name: HashMap::new(), known: HashMap::new(), complete };
        for object in objects {
            clusters.readable.extend(&object.view);
            clusters.by_name.extend(object.view.iter().map(|cluster| (&cluster.name, cluster)));
            clusters.known.insert(object.key.name.clone().into(), object.deleting.then_some(Unbind::Leaving));
        }
        clusters
    }

    /// Keeps the bindings of leaving clusters. KubeFleet runs no cycle for those until they are gone.
    pub(crate) fn ignoring_leaving(mut self) -> Self {
        self.known.values_mut().for_each(|unbind| *unbind = None);
        self
    }

    /// Notes that a cluster which is not among these is gone.
    pub(crate) fn mark_gone(&mut self, cluster: Name) {
        self.known.insert(cluster, Some(Unbind::Gone));
    }

    /// `None` if it is not known, or does not parse.
    pub(crate) fn get(&self, name: &Name) -> Option<&'a Cluster> {
        self.by_name.get(name).copied()
    }

    pub(crate) fn readable(&self) -> &[&'a Cluster] {
        &self.readable
    }

    pub(crate) fn is_gone(&self, cluster: &Name) -> bool {
        self.dangling(cluster) == Some(Unbind::Gone)
    }

    fn dangling(&self, cluster: &Name) -> Option<Unbind> {
        self.known.get(cluster).copied().unwrap_or(self.complete.then_some(Unbind::Gone))
    }
}

/// A live binding, as a cycle sees it.
#[derive(Clone, Debug)]
pub(crate) struct Bound {
    pub(crate) cluster: Name,
    /// Made under an older policy snapshot, so the cluster has to be picked again.
    pub(crate) obsolete: bool,
    pub(crate) score: Option<Score>,
    rolled_out: bool,
}

impl Bound {
    /// Without the name of the `latest` snapshot, the binding counts as made under it.
    pub(crate) fn new(binding: &Binding, latest: Option<&Name>) -> Self {
        Self {
            cluster: binding.cluster.clone(),
            obsolete: !binding.snapshot.is_empty()
                && latest.is_some_and(|latest| *latest != binding.snapshot),
            score: binding.score,
            rolled_out: binding.rolled_out,
        }
    }

    /// The clusters in the status, for when the bindings cannot be read.
    pub(crate) fn from_status(placement: &Placement) -> Vec<Self> {
        let listed = |cluster: &Name| Self {
            cluster: cluster.clone(),
            obsolete: !placement.settled,
            score: None,
            rolled_out: true,
        };
        placement.selected.iter().map(listed).collect()
    }
}

pub(crate) fn names(bound: &[Bound]) -> BTreeSet<Name> {
    bound.iter().map(|one| one.cluster.clone()).collect()
}

/// Why a cycle unbinds a cluster.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Unbind {
    #[error("it is leaving")]
    Leaving,
    #[error("it is gone")]
    Gone,
    #[error("the new policy does not pick it")]
    NotPickedAgain,
    #[error("the placement has more clusters than it wants")]
    Surplus,
}

/// The result of running cycles until the scheduler has no more to do.
#[derive(Debug, Default)]
pub(crate) struct Outcome<'a> {
    /// The bindings that stay as they are, best first.
    pub(crate) kept: Vec<Bound>,
    /// The clusters that are bound, or bound again under the new policy.
    pub(crate) picked: Vec<Name>,
    pub(crate) unbound: Vec<(Name, Unbind)>,
    /// For a PickN that is short of clusters.
    pub(crate) ranking: Option<Ranking<'a>>,
    /// What aborts the cycle. The other fields then say what it would do without the problem.
    pub(crate) problem: Option<Problem>,
}

impl Outcome<'_> {
    /// The clusters that are bound afterwards, given those that were `before`.
    pub(crate) fn bound_after(&self, before: &[Bound]) -> BTreeSet<Name> {
        if self.problem.is_none() {
            return names(&self.kept).into_iter().chain(self.picked.iter().cloned()).collect();
        }
        // A cycle unbinds the clusters that have left before it gets to the error.
        let mut after = names(before);
        for (cluster, _) in
            self.unbound.iter().filter(|(_, why)| matches!(why, Unbind::Leaving | Unbind::Gone))
        {
            after.remove(cluster);
        }
        after
    }
}

pub(crate) fn run<'a>(
    placement: &'a Placement,
    clusters: &Clusters<'a>,
    bound: &[Bound],
    now: Timestamp,
) -> Outcome<'a> {
    let (mut outcome, mut obsolete) = (Outcome::default(), HashSet::new());
    for one in bound {
        match clusters.dangling(&one.cluster) {
            Some(why) => outcome.unbound.push((one.cluster.clone(), why)),
            None if one.obsolete => drop(obsolete.insert(one.cluster.clone())),
            None => outcome.kept.push(one.clone()),
        }
    }

    if matches!(*placement.policy, Policy::N { .. }) {
        let wanted = placement.number_of_clusters.unwrap_or(outcome.kept.len());
        // Surplus bindings go in this order from the end: those not yet rolled out, then by score and name.
        outcome.kept.sort_unstable_by(|a, b| {
            (b.rolled_out, b.score, &b.cluster).cmp(&(a.rolled_out, a.score, &a.cluster))
        });
        let surplus = outcome.kept.split_off(wanted.min(outcome.kept.len()));
        outcome.unbound.extend(surplus.into_iter().map(|one| (one.cluster, Unbind::Surplus)));
        outcome.kept.sort_unstable_by(|a, b| (b.score, &b.cluster).cmp(&(a.score, &a.cluster)));
        let short = wanted - outcome.kept.len();
        if short > 0 {
            let (ranking, problem) = rank(placement, clusters, &outcome.kept, obsolete.clone(), short, now);
            outcome.picked = ranking.picked.iter().map(|one| one.cluster.clone()).collect();
            (outcome.ranking, outcome.problem) = (Some(ranking), problem);
        }
    } else {
        let (candidates, problem) = candidates(placement, clusters, &outcome.kept, now);
        outcome.picked = candidates.iter().map(|cluster| cluster.name.clone()).collect();
        outcome.problem = problem;
    }

    for cluster in &outcome.picked {
        obsolete.remove(cluster);
    }
    outcome.unbound.extend(obsolete.into_iter().map(|cluster| (cluster, Unbind::NotPickedAgain)));
    outcome
}

/// How a PickN that has all its clusters would rank the others today.
pub(crate) fn rank_the_rest<'a>(
    placement: &'a Placement,
    clusters: &Clusters<'a>,
    kept: &[Bound],
    now: Timestamp,
) -> Ranking<'a> {
    rank(placement, clusters, kept, HashSet::new(), 0, now).0
}

fn rank<'a>(
    placement: &'a Placement,
    clusters: &Clusters<'a>,
    kept: &[Bound],
    obsolete: HashSet<Name>,
    count: usize,
    now: Timestamp,
) -> (Ranking<'a>, Option<Problem>) {
    let Policy::N { spread, preferences, .. } = &*placement.policy else { return (Ranking::default(), None) };
    let (candidates, problem) = candidates(placement, clusters, kept, now);
    let bound = kept.iter().map(|one| one.cluster.clone()).collect();
    let ranking = Picker { spread, preferences, clusters: &clusters.readable, bound, obsolete }
        .pick(&candidates, count);
    let problem = problem.or_else(|| ranking.problems.first().cloned());
    (ranking, problem)
}

/// The clusters that fit and are not bound, and the first error of a filter on any cluster.
fn candidates<'a>(
    placement: &Placement,
    clusters: &Clusters<'a>,
    kept: &[Bound],
    now: Timestamp,
) -> (Vec<&'a Cluster>, Option<Problem>) {
    let kept: HashSet<_> = kept.iter().map(|one| &one.cluster).collect();
    let (mut fitting, mut problem) = (Vec::new(), None);
    for &cluster in &clusters.readable {
        match verdict(placement, cluster, now) {
            Verdict::Fits if !kept.contains(&cluster.name) => fitting.push(cluster),
            Verdict::Error if problem.is_none() => {
                let message = refusals(placement, cluster, now).first().map(ToString::to_string);
                problem = message.map(|message| Problem { cluster: cluster.name.clone(), message });
            }
            _ => {}
        }
    }
    (fitting, problem)
}
