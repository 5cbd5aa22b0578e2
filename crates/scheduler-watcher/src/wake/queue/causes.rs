//! Why a placement is due, in bounded space however often it is woken.

use serde::{Serialize, Serializer};

use crate::{api::names::Name, wake::reasons::Reason};

const MAX_CLUSTERS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Trigger {
    /// An update of a cluster.
    Cluster,
    /// A new leader queues every placement that may need a cycle, as the last leader's queue is lost.
    NewLeader,
    /// The scheduler has given a new verdict, and a cluster may have changed before we saw that.
    Placement,
    /// The placement's bindings and its status have come to disagree.
    Bindings,
    /// `POST /v1/queue` named the placement.
    Requested,
    /// A consumer answered `done` with `again`.
    Again,
}

/// One wake-up.
pub(crate) struct Cause<'a> {
    pub(crate) trigger: Trigger,
    pub(crate) cluster: Option<(&'a Name, &'a [Reason])>,
    pub(crate) min_revision: MinRevision,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Causes {
    triggers: Vec<Trigger>,
    clusters: Vec<ClusterCause>,
    more_clusters: bool,
    resource_version: MinRevision,
}

/// The revision of the clusters that a consumer must have reached.
///
/// A list does not say when a cluster was deleted. So from a first list, or one that lacks a cluster,
/// until the next change, we ask for no version, which to Kubernetes means the latest.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct MinRevision {
    newest: u64,
    known: bool,
}

impl MinRevision {
    /// Takes the `revision` of a change, or 0 if it is unknown. After a restore of etcd it is older than
    /// `before`, the revision that the cluster had.
    pub(crate) fn reach(&mut self, revision: u64, before: u64) {
        let restored = (1..before).contains(&revision);
        // The changes of a relist come in order of name, not of revision.
        // A cluster that a list lacks may be the one that had the newest, before a restore.
        self.newest = if restored || revision == 0 { 0 } else { self.newest.max(revision) };
        self.known = revision > 0 && !restored;
    }
}

impl Serialize for MinRevision {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.known { serializer.collect_str(&self.newest) } else { serializer.serialize_str("") }
    }
}

#[derive(Clone, Debug, Serialize)]
struct ClusterCause {
    name: Name,
    reasons: Vec<Reason>,
}

impl Causes {
    pub(super) fn add(&mut self, cause: &Cause) {
        include(&mut self.triggers, &[cause.trigger]);
        if let Some((name, reasons)) = cause.cluster {
            self.add_cluster(name, reasons);
        }
        self.resource_version = cause.min_revision;
    }

    pub(super) fn merge(&mut self, later: &Self) {
        include(&mut self.triggers, &later.triggers);
        for cluster in &later.clusters {
            self.add_cluster(&cluster.name, &cluster.reasons);
        }
        self.more_clusters |= later.more_clusters;
        self.resource_version = later.resource_version;
    }

    fn add_cluster(&mut self, name: &Name, reasons: &[Reason]) {
        if let Some(known) = self.clusters.iter_mut().find(|known| known.name == *name) {
            include(&mut known.reasons, reasons);
        } else if self.clusters.len() < MAX_CLUSTERS {
            self.clusters.push(ClusterCause { name: name.clone(), reasons: reasons.to_vec() });
        } else {
            self.more_clusters = true;
        }
    }
}

impl From<&Cause<'_>> for Causes {
    fn from(cause: &Cause) -> Self {
        let mut causes = Self::default();
        causes.add(cause);
        causes
    }
}

fn include<T: Copy + PartialEq>(set: &mut Vec<T>, items: &[T]) {
    for item in items {
        if !set.contains(item) {
            set.push(*item);
        }
    }
}
