//! What has become of a cluster's Available condition while we watched.
//!
//! It is timed by our own clock and is not stored, so neither an agent's clock nor a restart can make a
//! delay shorter.

use k8s_openapi::jiff::Timestamp;

use crate::api::cluster::{Availability, Available, Cluster};

#[derive(Clone, Copy, Debug)]
pub(crate) struct History {
    /// Since when the cluster has been Available, or other than Available, without a break.
    pub(super) since: Timestamp,
    /// Whether it had never been Available before `since`. Such a cluster has no work to protect.
    pub(crate) is_new: bool,
    /// Whether the agent's last report was True. Unknown is not its report.
    pub(super) reported_true: bool,
    /// Whether it has been Unknown since before we first saw it.
    pub(super) found_unknown: bool,
    last: Option<Available>,
}

impl History {
    pub(crate) fn first_seen(cluster: &Cluster, now: Timestamp) -> Self {
        Self {
            since: now,
            is_new: cluster.available.is_none() || cluster.has_first_taint,
            reported_true: cluster.availability() == Some(Availability::True),
            found_unknown: cluster.availability() == Some(Availability::Unknown),
            last: cluster.available,
        }
    }

    /// For a command, which has not watched and can only go by `lastTransitionTime`.
    pub(crate) fn estimate(cluster: &Cluster, now: Timestamp) -> Self {
        let changed = cluster.available.and_then(|available| available.changed);
        Self::first_seen(cluster, changed.map_or(now, |changed| changed.min(now)))
    }

    pub(super) fn next(self, cluster: &Cluster, now: Timestamp) -> Self {
        let seen = Self::first_seen(cluster, now);
        let is_true = |condition: Available| condition.status == Availability::True;
        // The same status with another time means that the watch missed a change, which may have been a break.
        let missed =
            self.last.zip(seen.last).is_some_and(|(a, b)| a.status == b.status && a.changed != b.changed);
        let is_break = missed || self.last.is_some_and(is_true) != seen.reported_true;
        let is_unknown = seen.found_unknown;
        Self {
            since: if is_break { now } else { self.since },
            is_new: self.is_new && !(is_break && self.last.is_some_and(is_true)),
            reported_true: seen.reported_true || (self.reported_true && is_unknown),
            found_unknown: self.found_unknown && is_unknown,
            last: seen.last,
        }
    }
}
