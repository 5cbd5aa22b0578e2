//! Why a placement will not get further by itself, and what frees it.

mod finding;

use std::collections::{BTreeMap, HashSet};

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde::Serialize;

pub(crate) use self::finding::{Cause, Finding, Remedy};
use super::{
    Followed,
    evict::Verdict,
    steps::{Awaits, Waiting},
};
use crate::{
    api::{
        Cluster, Health, Step,
        names::{Name, list},
    },
    schedule::{
        cycle::{self, Clusters},
        eligibility::{Ineligible, eligibility},
        mismatch::{Mismatch, mismatch},
    },
};

/// How long a wait must last before it counts, unless the user says otherwise.
pub(crate) const PATIENCE: SignedDuration = SignedDuration::from_mins(5);
/// KubeFleet waits this long for a leaving cluster's agent, by default.
const FORCE_DELETE_WAIT: SignedDuration = SignedDuration::from_mins(15);
/// KubeFleet removes this finalizer once the cluster's namespace, with all its Works, is gone.
const CLUSTER_FINALIZER: &str = "kubernetes-fleet.io/membercluster-finalizer";
/// Each costs a cycle, and an outage can take a thousand clusters.
const MAX_MOVES_TRIED: usize = 5;

/// What another cycle would change.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct NextCycle {
    /// The clusters that it would bind.
    gains: Vec<Name>,
    /// The clusters that it would unbind.
    loses: Vec<Name>,
    #[serde(flatten)]
    mismatch: Mismatch,
    /// What has to be mended before it can do so.
    error: Option<String>,
}

pub(crate) struct Judge<'a> {
    /// These should be [`Clusters::ignoring_leaving`].
    pub(crate) clusters: &'a Clusters<'a>,
    pub(crate) now: Timestamp,
    pub(crate) patience: SignedDuration,
}

impl Judge<'_> {
    /// The findings come in the order of [`Cause`]. With none, the placement is not stuck.
    pub(crate) fn placement(&self, followed: &Followed) -> (NextCycle, Vec<Finding>) {
        if followed.placement.deleting {
            return Default::default();
        }
        let (next, finding) = self.scheduling(followed);
        let mut findings = Vec::from_iter(finding);
        findings.extend(self.leaves_of(followed));
        findings.extend(self.dead_clusters(followed));
        self.steps(followed, &mut findings);
        findings.sort_by_key(|finding| finding.cause);
        (next, findings)
    }

    fn is_old(&self, since: Option<Timestamp>, grace: SignedDuration) -> bool {
        since.is_some_and(|since| self.now.duration_since(since) >= self.patience.saturating_add(grace))
    }

    fn scheduling(&self, followed: &Followed) -> (NextCycle, Option<Finding>) {
        let Followed { placement, bound, .. } = followed;
        let mut outcome = cycle::run(placement, self.clusters, bound, self.now);
        let problem = outcome.problem.take();
        let (before, after) = (cycle::names(bound), outcome.bound_after(bound));
        let next = NextCycle {
            gains: after.difference(&before).cloned().collect(),
            loses: before.difference(&after).cloned().collect(),
            mismatch: mismatch(placement, bound).unwrap_or_default(),
            error: problem.as_ref().map(ToString::to_string),
        };
        let (reason, clusters) = next.describe();
        let pending = placement.unsettled.as_deref();
        let since = pending.and_then(|pending| pending.since);
        let finding = match (problem, pending) {
            (_, None) if clusters.is_empty() => None,
            // An aborted cycle never settles the placement, so there is no point in waiting for that.
            (Some(problem), _) => {
                Some(Finding::new(Cause::CycleAborts, vec![problem.cluster], since, reason))
            }
            (None, None) => {
                Some(Finding::new(Cause::NeedsCycle, clusters, None, reason).freed_by(Some(Remedy::Rerun)))
            }
            (None, Some(_)) if !self.is_old(since, SignedDuration::ZERO) => None,
            (None, Some(pending)) if pending.failed => Some(Finding::new(
                Cause::StepFailed,
                Vec::new(),
                since,
                format!("not scheduled: {}", pending.message),
            )),
            (None, Some(_)) => {
                let reason = "the scheduler has not finished with its policy".to_owned();
                Some(Finding::new(Cause::NeedsCycle, clusters, since, reason).freed_by(Some(Remedy::Rerun)))
            }
        };
        (if finding.is_some() { next } else { NextCycle::default() }, finding)
    }

    /// The leaves that should have ended, and that none of the placements' findings names.
    pub(crate) fn other_leaves<'f>(&self, findings: impl Iterator<Item = &'f Finding>) -> Vec<Finding> {
        let named = findings.filter(|finding| finding.cause == Cause::LeaveOverdue);
        let named: HashSet<_> = named.flat_map(|finding| &finding.clusters).collect();
        let others = self.clusters.readable().iter().filter(|cluster| !named.contains(&cluster.name));
        others.filter_map(|cluster| self.leave(cluster)).collect()
    }

    fn leave(&self, cluster: &Cluster) -> Option<Finding> {
        let (name, deletion) = (&cluster.name, cluster.deletion.as_ref()?);
        let detached =
            cluster.agent.as_ref().filter(|agent| agent.detached).and_then(|one| one.joined_changed);
        let detached = detached.map(|time| time.max(deletion.since));
        if !self.is_old(Some(deletion.since), FORCE_DELETE_WAIT)
            && !self.is_old(detached, SignedDuration::ZERO)
        {
            return None;
        }
        let finalizers = &deletion.finalizers;
        let (why, remedy) = if finalizers.is_empty()
            || finalizers.iter().any(|one| &**one == CLUSTER_FINALIZER)
        {
            (
                format!("see whether the hub agent runs, and what holds the namespace fleet-member-{name}"),
                None,
            )
        } else {
            let why = format!("KubeFleet is done, and only the finalizer {} holds it", list(finalizers));
            (why, Some(Remedy::DropFinalizers(name.clone())))
        };
        let reason = format!("{name} should have left by now; {why}");
        Some(
            Finding::new(Cause::LeaveOverdue, vec![name.clone()], Some(deletion.since), reason)
                .freed_by(remedy),
        )
    }

    fn leaves_of(&self, followed: &Followed) -> impl Iterator<Item = Finding> {
        let bound = cycle::names(&followed.bound).into_iter();
        // A cycle takes the placement off the cluster, even if the leave goes on.
        bound.filter_map(|name| self.leave(self.clusters.get(&name)?)).map(|mut finding| {
            finding.remedy.get_or_insert(Remedy::ForceRerun);
            finding
        })
    }

    /// Why the cluster's agent counts as gone, and since when.
    fn death(&self, cluster: &Name) -> Option<(Ineligible, Option<Timestamp>)> {
        let cluster = self.clusters.get(cluster)?;
        let why = eligibility(cluster, self.now).err().filter(|why| *why != Ineligible::Leaving)?;
        let since = cluster.agent.as_ref().and_then(|agent| match (&why, &agent.health) {
            (Ineligible::HeartbeatTooOld(_), _) => agent.heartbeat,
            (Ineligible::Unhealthy, Health::Unhealthy { since }) => *since,
            _ => agent.joined_changed,
        });
        Some((why, since))
    }

    fn dead_clusters(&self, followed: &Followed) -> Option<Finding> {
        let dead =
            cycle::names(&followed.bound).into_iter().filter_map(|name| Some((self.death(&name)?, name)));
        let (deaths, names): (Vec<_>, Vec<_>) = dead
            .filter(|((_, since), _)| since.is_none() || self.is_old(*since, SignedDuration::ZERO))
            .unzip();
        let (why, since) = deaths.into_iter().next()?;
        let tried = names.iter().take(MAX_MOVES_TRIED);
        let (movable, others): (Vec<_>, Vec<_>) = tried
            .map(|name| (name.clone(), followed.forecast(name, self.clusters, None, self.now)))
            .partition(|(_, forecast)| forecast.verdict == Verdict::Moves);
        let stays = others.first().map(|(_, forecast)| format!("; it cannot be moved: {}", forecast.reason));
        let reason = format!("it is on the dead {}: {why}{}", list(&names), stays.unwrap_or_default());
        let remedy =
            (!movable.is_empty()).then(|| Remedy::Move(movable.into_iter().map(|one| one.0).collect()));
        Some(Finding::new(Cause::DeadCluster, names, since, reason).freed_by(remedy))
    }

    fn steps(&self, followed: &Followed, findings: &mut Vec<Finding>) {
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
        let only_removals = steps.values().all(|waiting| waiting.step == Step::Removed);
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

impl NextCycle {
    /// In words, and the clusters that it concerns.
    fn describe(&self) -> (String, Vec<Name>) {
        let parts = [
            ("the status lists ", &self.mismatch.listed_but_not_bound, " without a live binding"),
            ("the status leaves out the bound ", &self.mismatch.bound_but_not_listed, ""),
            ("a cycle would bind ", &self.gains, ""),
            ("a cycle would unbind ", &self.loses, ""),
        ];
        let mut clusters: Vec<_> = parts.iter().flat_map(|(_, names, _)| *names).cloned().collect();
        clusters.sort_unstable();
        clusters.dedup();
        let parts = parts.into_iter().filter(|(_, names, _)| !names.is_empty());
        let parts = parts.map(|(before, names, after)| format!("{before}{}{after}", list(names)));
        let error = self.error.iter().map(|error| format!("first mend {error}"));
        (parts.chain(error).collect::<Vec<_>>().join("; "), clusters)
    }
}
