//! Whether a placement's status and its bindings disagree.

use serde::Serialize;

use crate::{
    api::{Placement, Policy, names::Name},
    schedule::cycle::{self, Bound},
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

/// `None` also while the scheduler has work on the placement under way.
pub(crate) fn mismatch(placement: &Placement, bound: &[Bound]) -> Option<Mismatch> {
    if !placement.settled || placement.deleting {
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
