//! KubeFleet's objects, cut down to the fields that we read.

pub(crate) mod binding;
mod cluster;
mod eviction;
pub(crate) mod label_selector;
pub(crate) mod names;
mod placement;
mod policy;
pub(crate) mod property_selector;
mod step;
mod update_run;
pub(crate) mod work;

use hubside_core::object::{AnyView, Key, Kind, View};
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use smol_str::SmolStr;

pub(crate) use self::{
    binding::{Binding, Score, Snapshot},
    cluster::{Cluster, Health, NamespaceReport, Taint},
    eviction::{Budget, Eviction},
    placement::Placement,
    policy::{Filters, Policy, Preference, Spread, Term, Toleration},
    step::{Pending, Step},
    update_run::{Phase, Stage, UpdateRun},
    work::Work,
};

pub(crate) const MEMBER_CLUSTER: Kind = Kind {
    group: "cluster.kubernetes-fleet.io",
    version: "v1beta1",
    name: "MemberCluster",
    plural: "memberclusters",
    namespaced: false,
};
pub(crate) const WORK: Kind = namespaced("Work", "works");
pub(crate) const EVICTION: Kind =
    cluster_scoped("ClusterResourcePlacementEviction", "clusterresourceplacementevictions");
pub(crate) const BUDGET: Kind =
    cluster_scoped("ClusterResourcePlacementDisruptionBudget", "clusterresourceplacementdisruptionbudgets");

const fn cluster_scoped(name: &'static str, plural: &'static str) -> Kind {
    Kind { group: "placement.kubernetes-fleet.io", name, plural, ..MEMBER_CLUSTER }
}

const fn namespaced(name: &'static str, plural: &'static str) -> Kind {
    Kind { namespaced: true, ..cluster_scoped(name, plural) }
}

/// The kinds that go with one kind of placement.
#[derive(PartialEq)]
pub(crate) struct Kinds {
    pub(crate) placement: Kind,
    pub(crate) binding: Kind,
    pub(crate) snapshot: Kind,
    pub(crate) run: Kind,
    pub(crate) strategy: Kind,
    /// The plural of the runs' approval requests.
    pub(crate) approvals: &'static str,
}

impl Kinds {
    /// Older hubs have only the first.
    pub(crate) const BOTH: [&'static Self; 2] = [
        &Self {
            placement: cluster_scoped("ClusterResourcePlacement", "clusterresourceplacements"),
            binding: cluster_scoped("ClusterResourceBinding", "clusterresourcebindings"),
            snapshot: cluster_scoped("ClusterSchedulingPolicySnapshot", "clusterschedulingpolicysnapshots"),
            run: cluster_scoped("ClusterStagedUpdateRun", "clusterstagedupdateruns"),
            strategy: cluster_scoped("ClusterStagedUpdateStrategy", "clusterstagedupdatestrategies"),
            approvals: "clusterapprovalrequests",
        },
        &Self {
            placement: namespaced("ResourcePlacement", "resourceplacements"),
            binding: namespaced("ResourceBinding", "resourcebindings"),
            snapshot: namespaced("SchedulingPolicySnapshot", "schedulingpolicysnapshots"),
            run: namespaced("StagedUpdateRun", "stagedupdateruns"),
            strategy: namespaced("StagedUpdateStrategy", "stagedupdatestrategies"),
            approvals: "approvalrequests",
        },
    ];

    /// The place of the placement's kinds in [`Self::BOTH`].
    pub(crate) fn index_of(placement: &Key) -> usize {
        usize::from(!placement.namespace.is_empty())
    }

    pub(crate) fn of(placement: &Key) -> &'static Self {
        Self::BOTH[Self::index_of(placement)]
    }
}

impl View for Cluster {
    const KIND: Kind = MEMBER_CLUSTER;
}

impl View for Eviction {
    const KIND: Kind = EVICTION;
}

impl View for Budget {
    const KIND: Kind = BUDGET;
}

impl View for Work {
    const KIND: Kind = WORK;
    const METADATA_ONLY: bool = true;
}

impl AnyView for UpdateRun {}

impl AnyView for Placement {}

impl AnyView for Binding {}

impl AnyView for Snapshot {
    const METADATA_ONLY: bool = true;
}

#[derive(Hash, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Condition {
    r#type: Option<SmolStr>,
    status: Option<SmolStr>,
    reason: Option<SmolStr>,
    message: Option<SmolStr>,
    observed_generation: Option<i64>,
    last_transition_time: Option<Timestamp>,
}

impl Condition {
    fn find<'a>(conditions: &'a [Self], r#type: &str) -> Option<&'a Self> {
        conditions.iter().find(|condition| condition.r#type.as_deref() == Some(r#type))
    }

    /// The last time that any of them changed.
    fn latest(conditions: &[Self]) -> Option<Timestamp> {
        conditions.iter().filter_map(|condition| condition.last_transition_time).max()
    }

    fn holds(&self) -> bool {
        self.status.as_deref() == Some("True")
    }

    fn fails(&self) -> bool {
        self.status.as_deref() == Some("False")
    }

    fn is_about(&self, generation: i64) -> bool {
        self.observed_generation.is_none_or(|observed| observed == generation)
    }
}
