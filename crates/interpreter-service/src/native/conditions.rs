//! `deployment-conditions`: a Deployment's conditions, made from those of its members.
//!
//! No clock is read. A condition that changes takes its time from the members' conditions, so equal input
//! gives equal output.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{
    object::{Fields, Member},
    time::Time,
};
use crate::api::error::Error;

const AVAILABLE: &str = "Available";
const PROGRESSING: &str = "Progressing";
const REPLICA_FAILURE: &str = "ReplicaFailure";
const COMPLETE: &str = "NewReplicaSetAvailable";
const PAUSED: &str = "DeploymentPaused";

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
pub(super) struct Report<'a> {
    cluster: &'a str,
    conditions: Vec<Condition>,
    /// Whether the member has observed the template's latest generation.
    is_current: bool,
    /// Whether the counts show a finished rollout. It stands in for a condition that the member lacks.
    has_all_replicas: bool,
}

impl<'a> Report<'a> {
    pub(super) fn of(member: &'a Member<Fields<'_>>, is_current: bool) -> Result<Self, Error> {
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
        })
    }

    fn condition(&self, name: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.r#type == name)
    }
}

/// The conditions that follow `own`. Those of other types stay.
pub(super) fn aggregate(own: &[Condition], reports: &[Report<'_>]) -> Vec<Condition> {
    // A status that Karmada's own code reflected has no conditions, which says nothing about the Deployment.
    if own.is_empty() && reports.iter().all(|report| report.conditions.is_empty()) {
        return Vec::new();
    }
    let ours = [Some(available(reports)), Some(progressing(reports)), replica_failure(reports)];
    let ours = ours.into_iter().flatten().map(|condition| dated(condition, own, reports));
    let others = own.iter().filter(|own| !matches!(&*own.r#type, AVAILABLE | PROGRESSING | REPLICA_FAILURE));
    ours.chain(others.cloned()).collect()
}

fn available(reports: &[Report<'_>]) -> Condition {
    let lacking = clusters(reports, |report| {
        !report.condition(AVAILABLE).map_or(report.has_all_replicas, |condition| condition.status == "True")
    });
    let message = match lacking {
        Some(clusters) => format!("Deployment does not have minimum availability in {clusters}."),
        None if reports.is_empty() => "Deployment is in no member cluster.".into(),
        None => {
            let message = "Deployment has minimum availability in every member cluster.";
            return Condition::new(AVAILABLE, "True", "MinimumReplicasAvailable", message.into());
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
fn clusters(reports: &[Report<'_>], picks: impl Fn(&Report<'_>) -> bool) -> Option<String> {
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
