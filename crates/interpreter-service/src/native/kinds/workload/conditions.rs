//! `deployment-conditions`: a Deployment's conditions, made from those of its members.
//!
//! No clock is read. A condition that changes takes its time from the members' conditions, so equal input
//! gives equal output.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::{
    api::error::Error,
    native::{
        object::{Fields, Member},
        time::Time,
    },
};

const AVAILABLE: &str = "Available";
const PROGRESSING: &str = "Progressing";
const REPLICA_FAILURE: &str = "ReplicaFailure";
const COMPLETE: &str = "NewReplicaSetAvailable";
const PAUSED: &str = "DeploymentPaused";
/// Where a member's refusal is cut.
const MAX_REFUSAL_BYTES: usize = 300;

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Condition {
    last_transition_time: Option<Time>,
    last_update_time: Option<Time>,
    #[serde(skip_serializing_if = "String::is_empty")]
    message: String,
    #[serde(skip_serializing_if = "SmolStr::is_empty")]
    reason: SmolStr,
    status: SmolStr,
    r#type: SmolStr,
}

impl Condition {
    fn new(r#type: &str, status: &str, reason: &str, message: String) -> Self {
        Self {
            r#type: r#type.into(),
            status: status.into(),
            reason: reason.into(),
            message,
            ..Self::default()
        }
    }
}

/// What one member cluster says of its Deployment.
struct Report<'a> {
    cluster: &'a str,
    conditions: Vec<Condition>,
    /// Whether the member has observed the template's latest generation.
    is_current: bool,
    /// Whether the counts show a finished rollout. It stands in for a condition that the member lacks.
    has_all_replicas: bool,
    refusal: Option<&'a str>,
}

impl<'a> Report<'a> {
    fn of(member: &'a Member<Fields<'_>>, is_current: bool) -> Result<Self, Error> {
        let replicas: i32 = member.read("replicas")?;
        let has_all_replicas = member.read::<i64>("observedGeneration")? > 0
            && member.read::<i32>("unavailableReplicas")? == 0
            && member.read::<i32>("updatedReplicas")? >= replicas
            && member.read::<i32>("availableReplicas")? >= replicas;
        // Only three are kept, as all the conditions of all members could take too much memory.
        let all: Vec<Condition> = member.read("conditions")?;
        let first = |name| all.iter().find(|condition| condition.r#type == name).cloned();
        Ok(Self {
            cluster: &member.cluster_name,
            conditions: [AVAILABLE, PROGRESSING, REPLICA_FAILURE].into_iter().filter_map(first).collect(),
            is_current,
            has_all_replicas,
            refusal: member.refusal(),
        })
    }

    fn condition(&self, name: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.r#type == name)
    }
}

/// The conditions that follow `own`. Those of other types stay.
pub(super) fn aggregate(
    own: &[Condition],
    members: &[Member<Fields<'_>>],
    current: &[bool],
) -> Result<Vec<Condition>, Error> {
    let reports = members.iter().zip(current).map(|(member, &is_current)| Report::of(member, is_current));
    let reports = &reports.collect::<Result<Vec<_>, _>>()?;
    // A status that Karmada's own code reflected has no conditions, which says nothing about the Deployment.
    if own.is_empty() && reports.iter().all(|report| report.conditions.is_empty() && report.refusal.is_none())
    {
        return Ok(Vec::new());
    }
    let ours = [Some(available(own, reports)), Some(progressing(reports)), replica_failure(reports)];
    let ours = ours.into_iter().flatten().map(|condition| dated(condition, own, reports));
    let others = own.iter().filter(|own| !matches!(&*own.r#type, AVAILABLE | PROGRESSING | REPLICA_FAILURE));
    Ok(ours.chain(others.cloned()).collect())
}

fn available(own: &[Condition], reports: &[Report<'_>]) -> Condition {
    // A member that refuses an update reports nothing, though its old pods keep serving. The last message
    // tells it from a new member, which has no pods.
    let last = own.iter().find(|own| own.r#type == AVAILABLE && own.status == "True");
    let listed = last.and_then(|last| last.message.split_once(": "));
    let listed: Option<BTreeSet<_>> =
        listed.map(|(_, names)| names.trim_end_matches('.').split(", ").collect());
    let was_available =
        |cluster| last.is_some() && listed.as_ref().is_none_or(|listed| listed.contains(cluster));
    let lacking = clusters(reports, |report| match report.condition(AVAILABLE) {
        Some(condition) => condition.status != "True",
        None if report.refusal.is_some() => !was_available(report.cluster),
        None => !report.has_all_replicas,
    });
    let message = match (lacking, clusters(reports, |_| true)) {
        (Some(clusters), _) => format!("Deployment does not have minimum availability in {clusters}."),
        (None, None) => "Deployment is in no member cluster.".into(),
        (None, Some(all)) => {
            let message = format!("Deployment has minimum availability in every member cluster: {all}.");
            return Condition::new(AVAILABLE, "True", "MinimumReplicasAvailable", message);
        }
    };
    Condition::new(AVAILABLE, "False", "MinimumReplicasUnavailable", message)
}

fn progressing(reports: &[Report<'_>]) -> Condition {
    // A member's failure with an earlier template says nothing about this rollout.
    let current = reports.iter().filter(|report| report.is_current);
    let failed = current.filter_map(|report| Some((report.cluster, report.condition(PROGRESSING)?)));
    // kubectl rollout status fails only for a missed deadline, so that reason goes first.
    let failed = failed
        .filter(|(_, condition)| condition.status == "False")
        .min_by_key(|(_, condition)| condition.reason != "ProgressDeadlineExceeded");
    if let Some((cluster, condition)) = failed {
        return passed_on(cluster, condition);
    }
    if let Some((cluster, cause)) = reports.iter().find_map(|report| Some((report.cluster, report.refusal?)))
    {
        let message =
            format!("{cluster} refused it: {}", &cause[..cause.floor_char_boundary(MAX_REFUSAL_BYTES)]);
        return Condition::new(PROGRESSING, "False", "MemberRefused", message);
    }
    let has_reason = |report: &Report<'_>, reason: &str| {
        report.condition(PROGRESSING).map(|condition| condition.reason == reason)
    };
    if let Some(clusters) = clusters(reports, |report| has_reason(report, PAUSED) == Some(true)) {
        return Condition::new(
            PROGRESSING,
            "Unknown",
            PAUSED,
            format!("Deployment is paused in {clusters}."),
        );
    }
    let rolling = clusters(reports, |report| {
        !report.is_current || !has_reason(report, COMPLETE).unwrap_or(report.has_all_replicas)
    });
    let (reason, message) = match rolling {
        Some(clusters) => ("ReplicaSetUpdated", format!("Deployment is progressing in {clusters}.")),
        None if reports.is_empty() => ("ReplicaSetUpdated", "Deployment is in no member cluster.".into()),
        None => (COMPLETE, "Deployment has successfully progressed in every member cluster.".into()),
    };
    Condition::new(PROGRESSING, "True", reason, message)
}

fn replica_failure(reports: &[Report<'_>]) -> Option<Condition> {
    reports.iter().find_map(|report| {
        let failure = report.condition(REPLICA_FAILURE).filter(|condition| condition.status == "True")?;
        Some(passed_on(report.cluster, failure))
    })
}

/// A member's condition, with the member's name before its message.
fn passed_on(cluster: &str, condition: &Condition) -> Condition {
    Condition::new(
        &condition.r#type,
        &condition.status,
        &condition.reason,
        format!("{cluster}: {}", condition.message),
    )
}

/// The names of the members that `picks` picks, or `None` if there are none.
fn clusters<'a>(reports: &[Report<'a>], picks: impl Fn(&Report<'a>) -> bool) -> Option<String> {
    let names: Vec<_> = reports.iter().filter(|report| picks(report)).map(|report| report.cluster).collect();
    (!names.is_empty()).then(|| names.join(", "))
}

/// Gives `new` its times: those of the Deployment's own condition, as far as that says the same.
fn dated(new: Condition, own: &[Condition], reports: &[Report<'_>]) -> Condition {
    let old = own.iter().find(|old| old.r#type == new.r#type);
    let known = reports.iter().filter_map(|report| report.condition(&new.r#type)).chain(old);
    let latest = known.map(|known| known.last_update_time.max(known.last_transition_time)).max().flatten();
    match old.filter(|old| old.status == new.status) {
        Some(old) if old.reason == new.reason && old.message == new.message => old.clone(),
        Some(old) => {
            Condition { last_transition_time: old.last_transition_time, last_update_time: latest, ..new }
        }
        None => Condition { last_transition_time: latest, last_update_time: latest, ..new },
    }
}
