//! The causes that lie with a step past the scheduler.

use std::collections::BTreeMap;

use k8s_openapi::jiff::SignedDuration;

use super::{Cause, Finding, Judge, Remedy};
use crate::{
    api::{
        Cluster, Step,
        names::{Name, list},
    },
    follow::{
        Followed,
        steps::{Awaits, Waiting},
    },
};

impl Judge<'_> {
    /// Adds to the `findings` so far, which decide what is a cause and what only follows from one.
    pub(super) fn waits(&self, followed: &Followed, findings: &mut Vec<Finding>) {
        let steps = followed.steps();
        // A long rolling update is fine as long as some cluster moves. It pauses for those that it cannot track.
        let changed = followed.bindings().map(|(_, binding)| binding.changed);
        let last_change = changed.chain(steps.values().map(|waiting| waiting.since)).max().flatten();
        let is_quiet = self.is_old(last_change, followed.placement.unavailable_period);
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (cluster, waiting) in &steps {
            if let Some(cause) = self.cause(followed, cluster, waiting, is_quiet) {
                groups.entry((cause, waiting.step)).or_default().push((cluster.clone(), waiting));
            }
        }
        // The next cycle may pick a dropped cluster again.
        let awaits_cycle =
            !followed.placement.settled || findings.iter().any(|one| one.cause <= Cause::NeedsCycle);
        groups.retain(|(cause, _), _| !(awaits_cycle && *cause == Cause::NotRemoved));
        let only_removals =
            findings.is_empty() && steps.values().all(|waiting| waiting.step == Step::Removed);
        for ((cause, _), group) in groups {
            // Any other finding is the reason why the rollout is blocked.
            if cause == Cause::RolloutBlocked && !findings.is_empty() {
                continue;
            }
            let (clusters, waits): (Vec<_>, Vec<_>) = group.into_iter().unzip();
            let first = waits[0];
            let remedy = match (&first.awaits, &first.update_run) {
                (Awaits::OldWork, _) => Some(Remedy::Rerun),
                (Awaits::Approval(request), _) => Some(Remedy::Approve(request.clone())),
                (Awaits::Start, Some(run)) => Some(Remedy::StartRun(run.clone())),
                // Until its replacement is available, the dropped cluster may hold the only copy.
                _ if cause == Cause::NotRemoved && only_removals => delete_bindings(followed, &clusters),
                (Awaits::NewRun, _) => {
                    Some(Remedy::NewRun(followed.run().map(|(_, run)| run.strategy.clone())))
                }
                _ => None,
            };
            let reason = first.describe(&list(&clusters));
            findings.push(Finding::new(cause, clusters, first.since, reason).freed_by(remedy));
        }
    }

    fn cause(&self, followed: &Followed, cluster: &Name, waiting: &Waiting, is_quiet: bool) -> Option<Cause> {
        let is_dropped = waiting.step == Step::Removed;
        // A cluster that is gone, leaving or dead explains its own steps.
        let has_left =
            self.clusters.is_gone(cluster) || self.clusters.get(cluster).is_some_and(Cluster::is_leaving);
        if has_left || (!is_dropped && self.death(cluster).is_some()) {
            return None;
        }
        if is_dropped && !followed.bindings().any(|(_, one)| one.cluster == *cluster && one.has_workload) {
            return None;
        }
        match waiting.awaits {
            Awaits::OldWork => Some(Cause::OrphanedWork),
            _ if !self.is_old(waiting.since, SignedDuration::ZERO) => None,
            Awaits::Retry => Some(Cause::StepFailed),
            Awaits::Approval(_) => Some(Cause::AwaitsApproval),
            Awaits::NewRun if is_dropped => Some(Cause::NotRemoved),
            Awaits::Start | Awaits::NewRun => Some(Cause::AwaitsUpdateRun),
            Awaits::KubeFleet if is_quiet && is_dropped => Some(Cause::NotRemoved),
            Awaits::KubeFleet if is_quiet => Some(Cause::RolloutBlocked),
            Awaits::KubeFleet | Awaits::Run => None,
        }
    }
}

fn delete_bindings(followed: &Followed, clusters: &[Name]) -> Option<Remedy> {
    let dropped = followed.bindings().filter(|(_, one)| !one.live && !one.deleting);
    let dropped = dropped.filter(|(_, one)| clusters.binary_search(&one.cluster).is_ok());
    let names: Vec<_> = dropped.map(|(key, _)| key.name.clone()).collect();
    (!names.is_empty()).then_some(Remedy::DeleteBindings(names))
}
