//! A workload's status on the hub.

use serde::Deserialize;
use smol_str::SmolStr;

use super::{Workload, conditions};
use crate::{
    api::{error::Error, fix::Fix, request::Request},
    native::{
        Outcome, counters,
        object::{self, Fields, Member, Object, Unread},
        path::{self, RETAIN_REPLICAS},
        reflection::{PARTITION, SPEC_REPLICAS},
        rollout::{self, Counts, Kind, Report},
        status::Status,
    },
};

type Members<'a> = [Member<Fields<'a>>];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    replicas: Option<i32>,
    update_strategy: Strategy,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Strategy {
    rolling_update: RollingUpdate,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RollingUpdate {
    partition: Option<i32>,
}

impl Workload {
    /// The template counts as observed once every member has observed its copy of it.
    pub(crate) fn aggregate(&self, request: &Request<'_>) -> Outcome {
        let object: Object<Unread, Fields<'_>> = Object::of(request)?;
        let (generation, members) = (object.metadata.generation, object::members(request)?);
        // What is overwritten must be of the right type too.
        self.counters.copy(&object.status)?;
        let mut observed: i64 = object.status.read("observedGeneration", "object.status")?;

        let is_stateful = self.kind == Kind::StatefulSet;
        let is_fixed =
            request.fixes.has(if is_stateful { Fix::StatefulSetGeneration } else { Fix::WorkloadCounts });
        let is_current = |member: &Member<Fields<'_>>| {
            // For a StatefulSet, Karmada mistakes the member's generation for the template's.
            member.is_current(if is_stateful && !is_fixed { member.read("generation")? } else { generation })
        };
        let current: Vec<bool> = members.iter().map(is_current).collect::<Result<_, _>>()?;
        if !current.contains(&false) {
            observed = generation;
        }
        let mut status = self.counters.sum(Status::copy_of(&object.status), &members)?;
        status.set_or_omit("observedGeneration", &observed)?;
        if is_fixed {
            // Helm takes a status without an observed generation for a current one.
            let is_believed = observed >= generation || observed == 0;
            if !self.correct_counts(&mut status, request, &members, &current, is_believed)? {
                status.set_or_omit("observedGeneration", &(generation - 1).max(0))?;
            }
        }
        if self.kind == Kind::Deployment && request.fixes.has(Fix::DeploymentConditions) {
            let own: Vec<_> = object.status.read("conditions", "object.status")?;
            status.set_or_omit("conditions", &conditions::aggregate(&own, &members, &current)?)?;
        } else if self.kind == Kind::Deployment && is_fixed {
            // Nothing would keep them current.
            status.remove("conditions");
        }
        status.replace(&object.status)
    }

    /// Replaces sums that would mislead a waiter. Gives false if one would still end too early, as it does
    /// when no pods are wanted.
    fn correct_counts(
        &self,
        status: &mut Status,
        request: &Request<'_>,
        members: &Members<'_>,
        current: &[bool],
        is_believed: bool,
    ) -> Result<bool, Error> {
        let Object::<Spec> { spec, .. } = Object::of(request)?;
        let partition = spec.update_strategy.rolling_update.partition.map(i64::from);
        let mut sums = self.counts(|name| counters::sum(name, members))?;
        if self.kind != Kind::DaemonSet {
            (sums.desired, sums.partition) = (spec.replicas.unwrap_or(1).into(), partition);
        }
        if self.kind == Kind::StatefulSet {
            sums.has_two_revisions = set_revisions(status, members)?;
        }

        let (mut reports, mut knows_shares) = (Vec::new(), true);
        for (member, &is_current) in members.iter().zip(current) {
            let counts = member.status.is_some().then(|| self.counts_of(member, partition)).transpose()?;
            let has_share = member.read::<Option<i32>>(SPEC_REPLICAS)?.is_some();
            knows_shares &= has_share || counts.is_none_or(|counts| counts.desired == sums.desired);
            reports.push(Report { counts, is_current });
        }
        // With this label, Karmada copies a Deployment's sum into its spec.
        let needs_sums = self.kind == Kind::DaemonSet
            || (self.kind == Kind::Deployment && path::has_label(request, RETAIN_REPLICAS)?);
        let mut shown = if knows_shares && !needs_sums {
            rollout::representative(self.kind, sums, &reports)
        } else {
            sums
        };
        let is_premature = is_believed && rollout::is_premature(self.kind, &shown, &reports);
        if is_premature && shown.desired > 0 {
            shown.ready = shown.ready.min(shown.desired - 1);
            shown.available = shown.available.min(shown.desired - 1);
        }
        for (name, count) in self.named(&mut shown) {
            if self.counters.always.contains(&name) {
                status.set(name, count)?;
            } else {
                status.set_or_omit(name, count)?;
            }
        }
        Ok(!is_premature || shown.desired > 0)
    }

    /// A status that Karmada's own code reflected has no spec and no revisions, so its counts stand in.
    fn counts_of(&self, member: &Member<Fields<'_>>, hub_partition: Option<i64>) -> Result<Counts, Error> {
        let mut counts = self.counts(|name| member.read(name))?;
        if let Some(desired) = member.read::<Option<i32>>(SPEC_REPLICAS)? {
            (counts.desired, counts.partition) =
                (desired.into(), member.read::<Option<i32>>(PARTITION)?.map(i64::from));
        } else if self.kind != Kind::DaemonSet {
            (counts.desired, counts.partition) = (counts.replicas, hub_partition);
        }
        let [current, update] = revisions(member)?;
        counts.has_two_revisions =
            current != update || (update.is_empty() && counts.updated < counts.desired);
        Ok(counts)
    }

    fn counts(&self, read: impl Fn(&str) -> Result<i32, Error>) -> Result<Counts, Error> {
        let mut counts = Counts::default();
        for (name, count) in self.named(&mut counts) {
            *count = read(name)?.into();
        }
        Ok(counts)
    }

    /// The counts that this kind has, under their names in its status.
    fn named<'a>(&self, counts: &'a mut Counts) -> Vec<(&'static str, &'a mut i64)> {
        let Counts { desired, replicas, updated, ready, available, current, unavailable, .. } = counts;
        let mut named = match self.kind {
            Kind::DaemonSet => {
                return vec![
                    ("desiredNumberScheduled", desired),
                    ("currentNumberScheduled", replicas),
                    ("updatedNumberScheduled", updated),
                    ("numberReady", ready),
                    ("numberAvailable", available),
                ];
            }
            Kind::Deployment => vec![("updatedReplicas", updated), ("unavailableReplicas", unavailable)],
            Kind::ReplicaSet => vec![("fullyLabeledReplicas", updated)],
            Kind::StatefulSet => vec![("updatedReplicas", updated), ("currentReplicas", current)],
        };
        named.extend([("replicas", replicas), ("readyReplicas", ready), ("availableReplicas", available)]);
        named
    }
}

fn revisions(member: &Member<Fields<'_>>) -> Result<[SmolStr; 2], Error> {
    Ok([member.read("currentRevision")?, member.read("updateRevision")?])
}

/// Gives a `StatefulSet` the revisions of a member that is between two, or else of the first that has any.
/// Tells whether they differ.
fn set_revisions(status: &mut Status, members: &Members<'_>) -> Result<bool, Error> {
    let all: Vec<_> = members.iter().map(revisions).collect::<Result<_, _>>()?;
    let shown = all.into_iter().min_by_key(|[current, update]| (current == update, update.is_empty()));
    let [current, update] = shown.unwrap_or_default();
    status.set_or_omit("currentRevision", &current)?;
    status.set_or_omit("updateRevision", &update)?;
    Ok(current != update)
}
