//! One reason why a placement is stuck.

use k8s_openapi::jiff::Timestamp;
use serde::{Serialize, Serializer};
use smol_str::SmolStr;

use crate::api::names::Name;

/// Of a placement's causes, the first in this order is the one to deal with first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cause {
    CycleAborts,
    NeedsCycle,
    LeaveOverdue,
    DeadCluster,
    OrphanedWork,
    StepFailed,
    AwaitsUpdateRun,
    NotRemoved,
    RolloutBlocked,
    AwaitsApproval,
}

impl Cause {
    pub(crate) const ALL: [Self; 10] = [
        Self::CycleAborts,
        Self::NeedsCycle,
        Self::LeaveOverdue,
        Self::DeadCluster,
        Self::OrphanedWork,
        Self::StepFailed,
        Self::AwaitsUpdateRun,
        Self::NotRemoved,
        Self::RolloutBlocked,
        Self::AwaitsApproval,
    ];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::CycleAborts => "cycle-aborts",
            Self::NeedsCycle => "needs-cycle",
            Self::LeaveOverdue => "leave-overdue",
            Self::DeadCluster => "dead-cluster",
            Self::OrphanedWork => "orphaned-work",
            Self::StepFailed => "step-failed",
            Self::AwaitsUpdateRun => "awaits-update-run",
            Self::NotRemoved => "not-removed",
            Self::RolloutBlocked => "rollout-blocked",
            Self::AwaitsApproval => "awaits-approval",
        }
    }
}

impl Serialize for Cause {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// What frees the placement. Objects are named within its namespace.
#[derive(Debug)]
pub(crate) enum Remedy {
    Rerun,
    ForceRerun,
    /// Off these clusters.
    Move(Vec<Name>),
    Approve(Name),
    StartRun(SmolStr),
    /// With the strategy of the last run, if there was one.
    NewRun(Option<Name>),
    DeleteBindings(Vec<SmolStr>),
    /// Of this cluster.
    DropFinalizers(Name),
}

#[derive(Debug, Serialize)]
pub(crate) struct Finding {
    pub(crate) cause: Cause,
    pub(crate) clusters: Vec<Name>,
    pub(crate) since: Option<Timestamp>,
    pub(crate) reason: String,
    #[serde(skip)]
    pub(crate) remedy: Option<Remedy>,
}

impl Finding {
    pub(super) fn new(cause: Cause, clusters: Vec<Name>, since: Option<Timestamp>, reason: String) -> Self {
        Self { cause, clusters, since, reason, remedy: None }
    }

    pub(super) fn freed_by(self, remedy: Option<Remedy>) -> Self {
        Self { remedy, ..self }
    }
}
