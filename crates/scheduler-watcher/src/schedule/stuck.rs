//! Whether a placement that the scheduler is done with needs another cycle after all.

use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use crate::{
    api::{Placement, Policy, names::Name},
    schedule::cycle::{self, Bound, Clusters},
};

/// KubeFleet lists no more clusters than this in a status.
const MAX_LISTED: usize = 1000;

/// How a placement's status and its live bindings disagree. Each list is in order of name.
#[derive(Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Mismatch {
    pub(crate) listed_but_not_bound: Vec<Name>,
    pub(crate) bound_but_not_listed: Vec<Name>,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Stuck {
    /// The clusters that a cycle would bind.
    pub(crate) gains: Vec<Name>,
    /// The clusters that it would unbind.
    pub(crate) loses: Vec<Name>,
    #[serde(flatten)]
    pub(crate) mismatch: Mismatch,
    /// What has to be mended before a cycle can do so.
    pub(crate) error: Option<String>,
}

/// Whether the scheduler has given its verdict on the placement, and has no work on it under way.
fn is_at_rest(placement: &Placement) -> bool {
    placement.settled && !placement.deleting
}

pub(crate) fn mismatch(placement: &Placement, bound: &[Bound]) -> Option<Mismatch> {
    if !is_at_rest(placement) {
        return None;
    }
    let bound = cycle::names(bound);
    let should_be_listed = |cluster: &Name| match &*placement.policy {
        // A PickFixed drops a cluster that falls ill from its status, and stays bound to it.
        Policy::Fixed(names) => !names.contains(cluster),
        Policy::All(_) | Policy::N { .. } => placement.selected.iter().len() < MAX_LISTED,
    };
    let mut listed_but_not_bound: Vec<_> =
        placement.selected.iter().filter(|name| !bound.contains(*name)).cloned().collect();
    listed_but_not_bound.sort_unstable();
    let unlisted =
        bound.into_iter().filter(|name| !placement.selected.contains(name) && should_be_listed(name));
    Some(Mismatch { listed_but_not_bound, bound_but_not_listed: unlisted.collect() })
        .filter(|found| *found != Mismatch::default())
}

/// `clusters` should be [`Clusters::ignoring_leaving`].
pub(crate) fn stuck(
    placement: &Placement,
    clusters: &Clusters,
    bound: &[Bound],
    now: Timestamp,
) -> Option<Stuck> {
    if !is_at_rest(placement) {
        return None;
    }
    let (before, mut outcome) = (cycle::names(bound), cycle::run(placement, clusters, bound, now));
    let error = outcome.problem.take().map(|problem| problem.to_string());
    let (after, mismatch) = (outcome.bound_after(bound), mismatch(placement, bound));
    (before != after || mismatch.is_some()).then(|| Stuck {
        gains: after.difference(&before).cloned().collect(),
        loses: before.difference(&after).cloned().collect(),
        mismatch: mismatch.unwrap_or_default(),
        error,
    })
}
