//! Why an update of a cluster matters to the scheduler.

use k8s_openapi::jiff::Timestamp;
use serde::{Serialize, Serializer};

use crate::{
    api::{Cluster, NamespaceReport},
    schedule::eligibility::eligibility,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reason {
    Leaving,
    Labels,
    Taints,
    Properties,
    Namespaces,
    Capacity,
    Allocatable,
    Available,
    Eligible,
    /// The old or the new cluster does not parse, so anything may have changed.
    Unreadable,
}

impl Reason {
    pub(crate) const ALL: [Self; 10] = [
        Self::Leaving,
        Self::Labels,
        Self::Taints,
        Self::Properties,
        Self::Namespaces,
        Self::Capacity,
        Self::Allocatable,
        Self::Available,
        Self::Eligible,
        Self::Unreadable,
    ];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Leaving => "leaving",
            Self::Labels => "labels",
            Self::Taints => "taints",
            Self::Properties => "properties",
            Self::Namespaces => "namespaces",
            Self::Capacity => "capacity",
            Self::Allocatable => "allocatable",
            Self::Available => "available",
            Self::Eligible => "eligible",
            Self::Unreadable => "unreadable",
        }
    }
}

impl Serialize for Reason {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// Every reason that applies.
pub(crate) fn reasons(old: &Cluster, new: &Cluster, now: Timestamp) -> Vec<Reason> {
    let namespaces_known = [old, new].iter().all(|one| one.namespace_report != NamespaceReport::Omitted);
    [
        (Reason::Leaving, !old.is_leaving() && new.is_leaving()),
        (Reason::Labels, old.labels != new.labels),
        // A taint that is added unbinds nothing.
        (Reason::Taints, old.taints.iter().any(|taint| !new.taints.contains(taint))),
        (Reason::Properties, old.properties != new.properties),
        (Reason::Namespaces, namespaces_known && old.namespaces != new.namespaces),
        (Reason::Capacity, old.usage.capacity != new.usage.capacity),
        (Reason::Allocatable, old.usage.allocatable != new.usage.allocatable),
        (Reason::Available, old.usage.available != new.usage.available),
        (Reason::Eligible, eligibility(old, now).is_err() && eligibility(new, now).is_ok()),
    ]
    .into_iter()
    .filter_map(|(reason, applies)| applies.then_some(reason))
    .collect()
}
