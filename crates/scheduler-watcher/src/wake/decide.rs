//! Which updates count, and whether one wakes a given placement.

use hubside_core::object::Object;
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use crate::{
    api::{Cluster, Placement, Policy, property_selector::PropertyName},
    cli::Leaving,
    schedule::filter::{Verdict, verdict},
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
    /// The cluster is leaving or gone.
    Deleting,
    Unreadable,
    Between {
        old: &'a Cluster,
        new: &'a Cluster,
        now: Timestamp,
    },
}

/// One state of a cluster. Its metadata can be read even when the rest cannot.
#[derive(Clone, Copy)]
pub(crate) struct ClusterState<'a> {
    pub(crate) deleting: bool,
    pub(crate) cluster: Option<&'a Cluster>,
}

impl<'a> From<&'a Cluster> for ClusterState<'a> {
    fn from(cluster: &'a Cluster) -> Self {
        Self { deleting: cluster.deleting, cluster: Some(cluster) }
    }
}

impl<'a> From<&'a Object<Cluster>> for ClusterState<'a> {
    fn from(object: &'a Object<Cluster>) -> Self {
        Self { deleting: object.deleting, cluster: object.view.as_ref().ok() }
    }
}

impl<'a> Update<'a> {
    pub(crate) fn gone() -> Self {
        Self { reasons: vec![Reason::Leaving], scope: Scope::Deleting }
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
            _ if new.deleting && !old.deleting => {
                (vec![Reason::Leaving, Reason::Unreadable], Scope::Deleting)
            }
            _ => (vec![Reason::Unreadable], Scope::Unreadable),
        };
        (!reasons.is_empty())
            .then_some(Self { reasons, scope: if new.deleting { Scope::Deleting } else { scope } })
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
    /// The cluster, the placement or a quantity is unreadable, and a needless cycle is the lesser harm.
    Unreadable,
}

/// Whether KubeFleet wakes the placement for a cluster that is not leaving. `None` does not parse.
pub(crate) fn on_upstream_list(placement: Option<&Placement>) -> bool {
    placement.is_none_or(|placement| matches!(placement.policy, Policy::All(_)) || !placement.fully_scheduled)
}

/// The clauses that hold. With none, a scheduling cycle would change nothing.
pub(crate) fn clauses(placement: Option<&Placement>, scope: Scope) -> Vec<Clause> {
    match (placement, scope) {
        (_, Scope::Deleting) => vec![Clause::Deleting],
        _ if !on_upstream_list(placement) => Vec::new(),
        (Some(placement), Scope::Between { old, new, now }) => compare(placement, old, new, now),
        _ => vec![Clause::Unreadable],
    }
}

fn compare(placement: &Placement, old: &Cluster, new: &Cluster, now: Timestamp) -> Vec<Clause> {
    let (before, after) = (verdict(placement, old, now), verdict(placement, new, now));
    let (fitted, fits) = (before == Verdict::Fits, after == Verdict::Fits);
    let (spread_keys, sorted_by): (&[_], &[_]) = match &placement.policy {
        Policy::N { spread_keys, sorted_by, .. } => (spread_keys, sorted_by),
        Policy::All(_) | Policy::Fixed(_) => (&[], &[]),
    };
    let unblocks_scoring = |property| match (score(property, old), score(property, new)) {
        (Score::Bad, after) => after != Score::Bad,
        (Score::Good, after) => fitted && (!fits || after == Score::Absent),
        (Score::Absent, _) => false,
    };
    [
        (Clause::Unsettled, !placement.settled),
        (Clause::Gains, fits && !fitted),
        (Clause::Unselected, fits && !placement.selected.contains(&new.name)),
        (Clause::Recovers, before == Verdict::Error && after != Verdict::Error),
        (Clause::Spread, spread_keys.iter().any(|key| old.label(key) != new.label(key))),
        (Clause::Sorter, sorted_by.iter().any(unblocks_scoring)),
        (Clause::Unreadable, before == Verdict::Unknown || after == Verdict::Unknown),
    ]
    .into_iter()
    .filter_map(|(clause, holds)| holds.then_some(clause))
    .collect()
}

/// What the scheduler's scoring makes of a property.
#[derive(Clone, Copy, PartialEq)]
enum Score {
    Absent,
    Good,
    Bad,
}

fn score(property: &PropertyName, cluster: &Cluster) -> Score {
    match property.read(cluster) {
        Ok(None) => Score::Absent,
        Ok(Some((_, value))) if value.to_f64().is_finite() => Score::Good,
        Ok(Some(_)) | Err(_) => Score::Bad,
    }
}
