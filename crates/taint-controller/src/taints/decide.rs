//! Which health taints a cluster should have.

use std::time::Duration;

use hubside_core::{
    clock::after,
    object::Object,
    ocm::{NO_SELECT, NO_SELECT_IF_NEW, Taint, UNHEALTHY},
};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{
    brake::{Brake, is_release_spent},
    history::History,
    hold::Hold,
    patch,
};
use crate::{
    api::{
        cluster::{Availability, BRAKE_RELEASED, CORDON_REASON, Cluster},
        taint::HealthTaint,
    },
    leases::heartbeats::Heartbeat,
    settings::Protection,
};

/// What a decision reads besides the cluster.
#[derive(Debug)]
pub(crate) struct Inputs {
    pub(crate) protection: Protection,
    pub(crate) history: History,
    /// `None` without `--brake-threshold`.
    pub(crate) brake: Option<Brake>,
    pub(crate) heartbeat: Option<Heartbeat>,
}

#[derive(Debug)]
pub(crate) struct Verdict {
    pub(crate) taints: Vec<HealthTaint>,
    pub(crate) why: &'static str,
    /// Empty if `taints` are what OCM would choose.
    pub(crate) holds: Vec<Hold>,
    /// Whether OCM's taint is held back, so that the cluster gets ours, which keeps new work away.
    pub(crate) is_held: bool,
    /// `None` if there is nothing to change.
    pub(crate) patch: Option<Value>,
}

/// OCM's rule: the taint that goes with the Available condition, and that condition in words.
pub(super) fn wanted(cluster: &Cluster) -> (Option<HealthTaint>, &'static str) {
    match cluster.availability() {
        Some(Availability::True) => (None, "Available is True"),
        Some(Availability::False) => (Some(HealthTaint::Unavailable), "Available is False"),
        Some(Availability::Unknown) => (Some(HealthTaint::Unreachable), "Available is Unknown"),
        None => (Some(HealthTaint::Unreachable), "there is no Available condition"),
    }
}

/// `None` for a cluster that is left alone: one that is unreadable or being deleted.
///
/// Of OCM's taints, a protection only ever leaves out a change that its rule calls for. So it undoes no other writer's change,
/// and cannot fight a stock controller.
pub(crate) fn decide(object: &Object<Cluster>, inputs: &Inputs, now: Timestamp) -> Option<Verdict> {
    let cluster = object.view.as_ref().ok().filter(|_| !object.deleting)?;
    let (wanted, why) = wanted(cluster);
    let missing = wanted.filter(|wanted| !cluster.health_taints().any(|taint| taint == *wanted));
    let is_unwanted = |taint: &Taint| HealthTaint::of(taint).is_some_and(|taint| Some(taint) != wanted);
    let unwanted = cluster.taints.iter().map(|taint| &taint.fields).find(|taint| is_unwanted(taint));

    let mut holds = missing.map(|taint| holds_on_adding(taint, cluster, inputs, now)).unwrap_or_default();
    let add = missing.filter(|_| holds.is_empty());
    holds.extend(unwanted.and_then(|taint| hold_on_removing(taint, wanted.is_none(), inputs, now)));
    let removes = unwanted.is_some() && holds.is_empty();

    let kept = cluster.health_taints().filter(|taint| !removes || Some(*taint) == wanted);
    let mut taints: Vec<_> = kept.chain(add).collect();
    taints.dedup();
    let is_held = missing.is_some() && add.is_none();
    let add = add.map(|taint| Taint::new(taint.key(), NO_SELECT));
    let add =
        add.or_else(|| (is_held && !cluster.is_held()).then(|| Taint::new(UNHEALTHY, NO_SELECT_IF_NEW)));
    let keep =
        |taint: &Taint| if taint.key == UNHEALTHY { is_held } else { !(removes && is_unwanted(taint)) };
    let changes = add.is_some() || !cluster.taints.iter().all(|taint| keep(&taint.fields));
    let mut patch = changes.then(|| patch::taints(object, keep, add));
    for annotation in spent_annotations(cluster, inputs.heartbeat) {
        patch.get_or_insert_default()["metadata"]["annotations"][annotation] = Value::Null;
    }
    Some(Verdict { taints, why, holds, is_held, patch })
}

fn spent_annotations(cluster: &Cluster, heartbeat: Option<Heartbeat>) -> impl Iterator<Item = &'static str> {
    let is_uncordoned = cluster.annotations.cordon_reason.is_some() && cluster.cordon().is_none();
    let release = is_release_spent(cluster, heartbeat).then_some(BRAKE_RELEASED);
    release.into_iter().chain(is_uncordoned.then_some(CORDON_REASON))
}

fn holds_on_adding(taint: HealthTaint, cluster: &Cluster, inputs: &Inputs, now: Timestamp) -> Vec<Hold> {
    let Inputs { protection, history, brake, heartbeat } = *inputs;
    let delay = delay("--taint-after", "holds the taint", protection.taint_after, history, now);
    let brake = brake.filter(|_| taint == HealthTaint::Unreachable);
    let braked = brake.and_then(|brake| brake.hold(cluster, history, heartbeat, now));
    delay.filter(|_| !history.is_new).into_iter().chain(braked).collect()
}

fn hold_on_removing(taint: &Taint, is_available: bool, inputs: &Inputs, now: Timestamp) -> Option<Hold> {
    let Inputs { protection, history, .. } = *inputs;
    if is_available {
        let delay = delay("--untaint-after", "keeps the taint", protection.untaint_after, history, now);
        return delay.filter(|_| !history.is_new);
    }
    let does = "keeps the other taint of this outage";
    protection.keep_taints.then_some(Hold {
        flag: "--keep-taints",
        does,
        since: taint.time_added,
        until: None,
    })
}

fn delay(
    flag: &'static str,
    does: &'static str,
    delay: Duration,
    history: History,
    now: Timestamp,
) -> Option<Hold> {
    let until = after(history.since, SignedDuration::try_from(delay).unwrap_or(SignedDuration::MAX));
    (now < until).then_some(Hold { flag, does, since: Some(history.since), until: Some(until) })
}

#[cfg(test)]
mod tests;
