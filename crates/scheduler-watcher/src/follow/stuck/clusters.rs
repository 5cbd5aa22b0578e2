//! The causes that lie with a cluster: it is dead, or its leave does not end.

use std::collections::HashSet;

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::{Cause, Finding, Judge, Remedy};
use crate::{
    api::{
        Cluster, Health,
        names::{Name, list},
    },
    follow::{Followed, evict::Verdict},
    schedule::{
        cycle,
        eligibility::{Ineligible, eligibility},
    },
};

/// KubeFleet waits this long for a leaving cluster's agent, by default.
const FORCE_DELETE_WAIT: SignedDuration = SignedDuration::from_mins(15);
/// KubeFleet removes this finalizer once the cluster's namespace, with all its Works, is gone.
const CLUSTER_FINALIZER: &str = "kubernetes-fleet.io/membercluster-finalizer";
/// Each costs a cycle, and an outage can take a thousand clusters.
const MAX_MOVES_TRIED: usize = 5;

impl Judge<'_> {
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

    pub(super) fn leaves_of(&self, followed: &Followed) -> impl Iterator<Item = Finding> {
        let bound = cycle::names(&followed.bound).into_iter();
        // A cycle takes the placement off the cluster, even if the leave goes on.
        bound.filter_map(|name| self.leave(self.clusters.get(&name)?)).map(|mut finding| {
            finding.remedy.get_or_insert(Remedy::ForceRerun);
            finding
        })
    }

    /// Why the cluster's agent counts as gone, and since when.
    pub(super) fn death(&self, cluster: &Name) -> Option<(Ineligible, Option<Timestamp>)> {
        let cluster = self.clusters.get(cluster)?;
        let why = eligibility(cluster, self.now).err().filter(|why| *why != Ineligible::Leaving)?;
        let since = cluster.agent.as_ref().and_then(|agent| match (&why, &agent.health) {
            (Ineligible::HeartbeatTooOld(_), _) => agent.heartbeat,
            (Ineligible::Unhealthy, Health::Unhealthy { since }) => *since,
            _ => agent.joined_changed,
        });
        Some((why, since))
    }

    pub(super) fn dead_clusters(&self, followed: &Followed) -> Option<Finding> {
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
}
