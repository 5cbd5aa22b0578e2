//! Why a placement will not get further by itself, and what frees it.

mod clusters;
mod finding;
mod waits;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde::Serialize;

pub(crate) use self::finding::{Cause, Finding, Remedy};
use super::Followed;
use crate::{
    api::names::{Name, list},
    schedule::{
        cycle::{self, Clusters},
        mismatch::{Mismatch, mismatch},
    },
};

/// How long a wait must last before it counts, unless the user says otherwise.
pub(crate) const PATIENCE: SignedDuration = SignedDuration::from_mins(5);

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
        self.waits(followed, &mut findings);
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
