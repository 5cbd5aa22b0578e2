//! What evicting a placement from one cluster would do.

use k8s_openapi::{apimachinery::pkg::util::intstr::IntOrString, jiff::Timestamp};
use serde::Serialize;

use super::Followed;
use crate::{
    api::{Budget, Cluster, Policy, names::Name},
    schedule::{
        cycle::{self, Clusters},
        filter::{self, refusals},
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Verdict {
    Moves,
    /// It has somewhere to go, but something must be dealt with first.
    Blocked,
    Nowhere,
    /// KubeFleet would refuse the eviction.
    Unevictable,
    /// The scheduler could pick the same cluster again.
    Fits,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Forecast {
    pub(crate) verdict: Verdict,
    /// The clusters that the scheduler would pick instead.
    pub(crate) to: Vec<Name>,
    /// The disruption budget that blocks it.
    pub(crate) budget: Option<Name>,
    pub(crate) reason: String,
}

impl Followed<'_> {
    pub(crate) fn forecast(
        &self,
        from: &Name,
        clusters: &Clusters,
        budget: Option<&Budget>,
        now: Timestamp,
    ) -> Forecast {
        let stays =
            |verdict, reason: &str| Forecast { verdict, to: Vec::new(), budget: None, reason: reason.into() };
        let Some(cluster) = clusters.get(from) else {
            return stays(Verdict::Unevictable, "the cluster cannot be read");
        };
        if let Some(why) = self.why_unevictable(from) {
            return stays(Verdict::Unevictable, why);
        }
        if matches!(*self.placement.policy, Policy::All(_)) {
            return stays(Verdict::Nowhere, "a PickAll is on every cluster that fits already");
        }
        if filter::verdict(self.placement, cluster, now) == filter::Verdict::Fits {
            return stays(Verdict::Fits, "the cluster fits, and could be picked again; taint it first");
        }
        let rest: Vec<_> = self.bound.iter().filter(|one| one.cluster != *from).cloned().collect();
        let outcome = cycle::run(self.placement, clusters, &rest, now);
        if let Some(problem) = outcome.problem {
            return stays(Verdict::Nowhere, &format!("first mend {problem}"));
        }
        // A cluster that it would gain anyway is no replacement.
        let anyway = cycle::run(self.placement, clusters, &self.bound, now).picked;
        if outcome.picked.len() <= anyway.len() {
            return stays(Verdict::Nowhere, "no other cluster can be picked");
        }

        let to = outcome.picked;
        if let Some(reason) = self.obstacle(clusters) {
            return Forecast { to, ..stays(Verdict::Blocked, &reason) };
        }
        if let Some(reason) = budget.and_then(|budget| self.refusal_of(budget, from)) {
            return Forecast { to, budget: Some(self.key.into()), ..stays(Verdict::Blocked, &reason) };
        }
        let mut why: Vec<_> =
            refusals(self.placement, cluster, now).iter().map(ToString::to_string).collect();
        why.extend(self.placement.external.then(|| "it rolls out with the next update run".to_owned()));
        Forecast { to, ..stays(Verdict::Moves, &why.join("; ")) }
    }

    fn why_unevictable(&self, from: &Name) -> Option<&'static str> {
        let there: Vec<_> = self.bindings().filter(|(_, binding)| binding.cluster == *from).collect();
        let reasons = [
            (!self.key.namespace.is_empty(), "KubeFleet has no eviction for a ResourcePlacement"),
            (matches!(*self.placement.policy, Policy::Fixed(_)), "it is a PickFixed; edit its clusterNames"),
            (self.placement.deleting, "it is being deleted"),
            (there.len() > 1, "it has several bindings on the cluster"),
            (there.iter().any(|(_, binding)| !binding.rolled_out), "its rollout has not reached the cluster"),
        ];
        reasons.into_iter().find_map(|(applies, why)| applies.then_some(why))
    }

    /// Harm that KubeFleet would not stop an eviction from doing.
    fn obstacle(&self, clusters: &Clusters) -> Option<String> {
        let is_leaving = |name| clusters.get(name).is_some_and(Cluster::is_leaving);
        if let Some(leaving) = self.bound.iter().map(|one| &one.cluster).find(|name| is_leaving(name)) {
            return Some(format!("the cycle would also unbind {leaving}; wait until that has left"));
        }
        if let Some((run, _)) = self.runs().find(|(_, run)| run.is_under_way()) {
            return Some(format!("it would abort update run {run}; let that finish, or delete it"));
        }
        (!self.placement.settled).then(|| "the scheduler has not finished with its policy".to_owned())
    }

    /// KubeFleet counts every binding, also those that are dropped, and believes a dead cluster's last report.
    fn refusal_of(&self, Budget { spec }: &Budget, from: &Name) -> Option<String> {
        self.bindings().find(|(_, binding)| binding.cluster == *from && !binding.outside_budget)?;
        let total = self.bindings().count();
        let available = self.bindings().filter(|(_, binding)| binding.available).count();
        let scaled = |limit: &IntOrString| match limit {
            IntOrString::Int(count) => usize::try_from(*count).unwrap_or(0),
            IntOrString::String(text) => {
                let percent = text.strip_suffix('%').and_then(|percent| percent.parse().ok()).unwrap_or(0);
                self.placement.number_of_clusters.unwrap_or(0).saturating_mul(percent).div_ceil(100)
            }
        };
        let limit = match (spec.max_unavailable.as_ref().map(scaled), spec.min_available.as_ref().map(scaled))
        {
            (Some(most), _) if total - available < most => return None,
            (None, Some(least)) if available > least => return None,
            (Some(most), _) => format!("allows {most} unavailable"),
            (None, Some(least)) => format!("needs {least} available"),
            (None, None) => "sets no limit, which allows nothing".to_owned(),
        };
        Some(format!("disruption budget {} {limit}, and {available} of {total} are available", self.key))
    }
}
