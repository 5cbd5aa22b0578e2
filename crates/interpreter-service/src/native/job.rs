//! Job.

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{
    Outcome,
    api::{self, Fields, Member, Object, Unread, WithSpec},
    counters::Counters,
    path::{self, Edit, Source},
    requirements,
    status::{self, Status},
    time::Time,
};
use crate::{answer::Answer, error::Error, patch::Patch, request::Request};

const COUNTERS: Counters = Counters { always: &[], unless_zero: &["active", "succeeded", "failed"] };
const COMPLETE: &str = "Complete";
const FAILED: &str = "Failed";
const SUCCESS_CRITERIA_MET: &str = "SuccessCriteriaMet";

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    last_probe_time: Option<Time>,
    last_transition_time: Option<Time>,
    #[serde(skip_serializing_if = "String::is_empty")]
    message: String,
    #[serde(skip_serializing_if = "SmolStr::is_empty")]
    reason: SmolStr,
    status: SmolStr,
    r#type: SmolStr,
}

fn holding(conditions: &[Condition]) -> impl Iterator<Item = &str> {
    conditions.iter().filter(|condition| condition.status == "True").map(|condition| &*condition.r#type)
}

/// `Complete` or `Failed`, whichever holds first.
fn ending(conditions: &[Condition]) -> Option<&str> {
    holding(conditions).find(|name| matches!(*name, COMPLETE | FAILED))
}

pub(crate) fn replicas(request: &Request<'_>) -> Outcome {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Spec {
        parallelism: i32,
        completions: Option<i32>,
        template: WithSpec<requirements::PodSpec>,
    }
    let Object::<Spec> { spec, .. } = Object::of(request)?;
    Ok(spec.template.spec.times(spec.parallelism.min(spec.completions.unwrap_or(i32::MAX))))
}

pub(crate) fn revise(request: &Request<'_>) -> Outcome {
    path::revise(request, "spec.parallelism")
}

/// The member cluster generates the selector and its labels, and they cannot change.
pub(crate) fn retain(request: &Request<'_>) -> Outcome {
    let (mut edit, observed) = (Edit::of(request)?, Source::observed(request)?);
    for path in ["spec.selector.matchLabels", "spec.template.metadata.labels"] {
        if let Some(labels) = observed.string_map(path)? {
            edit.set(path, &labels)?;
        }
    }
    Ok(edit.finish())
}

pub(crate) fn status(request: &Request<'_>) -> Outcome {
    let Some(own) = Source::desired(request)?.get::<Fields<'_>>("status")? else { return status::none() };
    let mut status = COUNTERS.copy(&own)?;
    status.set_or_omit("conditions", &own.read::<Vec<Condition>>("conditions", "object.status")?)?;
    for name in ["startTime", "completionTime"] {
        status.set_or_omit(name, &own.read::<Option<Time>>(name, "object.status")?)?;
    }
    status.report()
}

pub(crate) fn aggregate(request: &Request<'_>) -> Outcome {
    let Object::<Unread, Fields<'_>> { status: own, .. } = Object::of(request)?;
    COUNTERS.copy(&own)?;
    let own_start: Option<Time> = own.read("startTime", "object.status")?;
    // The API server lets nothing change a finished Job's status.
    if ending(&own.read::<Vec<Condition>>("conditions", "object.status")?).is_some() {
        return Ok(Answer::Patch(Patch::default()));
    }
    let members = api::members(request)?;
    let earliest_start = times_of_all(&members, "startTime")?.into_iter().min();
    let mut status = COUNTERS.sum(Status::default(), &members)?;
    status.set_or_omit("startTime", &own_start.or(earliest_start))?;
    status.set_or_omit("completionTime", &times_of_all(&members, "completionTime")?.into_iter().max())?;
    status.set_or_omit("conditions", &conditions(&members, Time(Timestamp::now()))?)?;
    status.replace(&own)
}

/// Every member's time of this name, or none if one of them lacks it.
fn times_of_all(members: &[Member<Fields<'_>>], name: &str) -> Result<Vec<Time>, Error> {
    let times: Vec<Option<Time>> =
        members.iter().map(|member| member.read(name)).collect::<Result<_, _>>()?;
    Ok(times.into_iter().collect::<Option<_>>().unwrap_or_default())
}

fn conditions(members: &[Member<Fields<'_>>], now: Time) -> Result<Vec<Condition>, Error> {
    let mut failed = Vec::new();
    let mut active = 0;
    let (mut all_complete, mut all_met) = (!members.is_empty(), true);
    for member in members {
        let conditions: Vec<Condition> = member.read("conditions")?;
        if ending(&conditions) == Some(FAILED) {
            failed.push(&*member.cluster_name);
        }
        all_complete &= ending(&conditions) == Some(COMPLETE);
        all_met &= holding(&conditions).any(|name| name == SUCCESS_CRITERIA_MET);
        active += i64::from(member.read::<i32>("active")?);
    }

    let failure = format!("Job executed failed in member clusters {}", failed.join(","));
    let met = "All member clusters have met success criteria";
    let candidates = [
        // The API server refuses Failed without FailureTarget, and while pods are active.
        (!failed.is_empty(), "FailureTarget", "JobFailed", &*failure),
        (!failed.is_empty() && active == 0, FAILED, "JobFailed", &*failure),
        (all_complete, COMPLETE, "Completed", "Job completed"),
        (all_complete && all_met, SUCCESS_CRITERIA_MET, "CompletionsReached", met),
    ];
    let holding =
        candidates.into_iter().filter(|(holds, ..)| *holds).map(|(_, name, reason, message)| Condition {
            last_probe_time: Some(now),
            last_transition_time: Some(now),
            message: message.into(),
            reason: reason.into(),
            status: "True".into(),
            r#type: name.into(),
        });
    Ok(holding.collect())
}
