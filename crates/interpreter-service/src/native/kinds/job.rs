//! Job.

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::{
    api::{answer::Answer, error::Error, fix::Fix, patch::Patch, request::Request},
    native::{
        Outcome,
        counters::{self, Counters},
        object::{self, Fields, Member, Object, Unread, WithSpec},
        path::{self, Edit, Source},
        requirements, retain,
        status::{self, Status},
        time::Time,
    },
};

const COUNTERS: Counters = Counters { always: &[], unless_zero: &["active", "succeeded", "failed"] };
const COMPLETE: &str = "Complete";
const FAILED: &str = "Failed";
const FAILURE_TARGET: &str = "FailureTarget";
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

impl Condition {
    fn is_true(&self) -> bool {
        self.status == "True"
    }
}

fn true_conditions(conditions: &[Condition]) -> impl Iterator<Item = &str> {
    conditions.iter().filter(|condition| condition.is_true()).map(|condition| &*condition.r#type)
}

/// `Complete` or `Failed`, whichever holds first.
fn terminal_condition(conditions: &[Condition]) -> Option<&'static str> {
    true_conditions(conditions).find_map(|name| [COMPLETE, FAILED].into_iter().find(|end| *end == name))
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
    spec.template
        .spec
        .replicas_answer(spec.parallelism.min(spec.completions.unwrap_or(i32::MAX)), request.fixes)
}

pub(crate) fn revise(request: &Request<'_>) -> Outcome {
    path::revise(request, "spec.parallelism")
}

pub(crate) fn retain(request: &Request<'_>) -> Outcome {
    match retain::with_fix(request, retain_selector(request)?, Fix::JobRetain, retain::job::retain)? {
        Answer::Patch(patch) if request.fixes.has(Fix::RetainReplicas) => {
            path::retain_replicas(request, "spec.parallelism", patch)
        }
        answer => Ok(answer),
    }
}

/// `job-health`: a Job is healthy until it is sure to fail.
pub(crate) fn health(request: &Request<'_>) -> Outcome {
    let Object::<Unread, Fields<'_>> { status, .. } = Object::of(request)?;
    let conditions: Vec<Condition> = status.read("conditions", "object.status")?;
    let has_failed = true_conditions(&conditions).any(|name| matches!(name, FAILED | FAILURE_TARGET));
    Ok(Answer::Healthy(!has_failed))
}

/// The member cluster generates the selector and its labels, and they cannot change.
fn retain_selector(request: &Request<'_>) -> Outcome {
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
    aggregate_at(request, Time(Timestamp::now()))
}

fn aggregate_at(request: &Request<'_>, now: Time) -> Outcome {
    let Object::<Unread, Fields<'_>> { status: own, .. } = Object::of(request)?;
    COUNTERS.copy(&own)?;
    let own_start: Option<Time> = own.read("startTime", "object.status")?;
    let mut conditions: Vec<Condition> = own.read("conditions", "object.status")?;
    // The API server lets nothing change a finished Job's status.
    if terminal_condition(&conditions).is_some() {
        return Ok(Answer::Patch(Patch::default()));
    }
    let members = object::members(request)?;
    let is_fixed = request.fixes.has(Fix::JobStatus);
    let mut reports: Vec<Report<'_>> = members.iter().map(Report::of).collect::<Result<_, _>>()?;
    let mut status = COUNTERS.sum(Status::default(), &members)?;
    if is_fixed {
        // An older Kubernetes leaves `active` as it was when the Job finished.
        reports.iter_mut().filter(|report| report.end.is_some()).for_each(|report| report.active = 0);
        status.set_or_omit("active", &reports.iter().map(|report| i64::from(report.active)).sum::<i64>())?;
    }
    // The API server refuses a lower count, which is what a member that leaves would cause.
    for name in ["succeeded", "failed"] {
        let sum = counters::sum(name, &members)?;
        status.set_or_omit(name, &sum.max(own.read(name, "object.status")?))?;
    }
    // Nor can FailureTarget be taken back, so a Job that has it can only fail.
    conditions.retain(|condition| condition.is_true() && condition.r#type == FAILURE_TARGET);
    add_terminal_conditions(&mut conditions, &reports, now, is_fixed);

    let (start, completion) = times(terminal_condition(&conditions), own_start, &reports, now, is_fixed);
    status.set_or_omit("startTime", &start)?;
    status.set_or_omit("completionTime", &completion)?;
    status.set_or_omit("conditions", &conditions)?;
    status.replace(&own)
}

/// The start and the completion time of a Job whose terminal condition is `end`.
fn times(
    end: Option<&str>,
    own_start: Option<Time>,
    reports: &[Report<'_>],
    now: Time,
    is_fixed: bool,
) -> (Option<Time>, Option<Time>) {
    let earliest = reports.iter().filter_map(|report| report.start).min();
    let latest = reports.iter().filter_map(|report| report.completion).max();
    match end {
        // A finished Job needs a start time, even if a member never started it.
        Some(FAILED) => (own_start.or(earliest).or(Some(now)), None),
        // A complete Job needs both, in order, whatever the members' clocks say.
        Some(_) if is_fixed => {
            let start = own_start.or(earliest).or(latest).or(Some(now));
            (start, latest.or(Some(now)).max(start))
        }
        _ => (
            own_start.or(earliest.filter(|_| reports.iter().all(|report| report.start.is_some()))),
            latest.filter(|_| !is_fixed && reports.iter().all(|report| report.completion.is_some())),
        ),
    }
}

/// What one member cluster says of its Job.
struct Report<'a> {
    cluster: &'a str,
    active: i32,
    start: Option<Time>,
    completion: Option<Time>,
    /// `Complete` or `Failed`, once it has finished. The conditions of all members would take too much memory.
    end: Option<&'static str>,
    has_met_success_criteria: bool,
}

impl<'a> Report<'a> {
    fn of(member: &'a Member<Fields<'_>>) -> Result<Self, Error> {
        let conditions: Vec<Condition> = member.read("conditions")?;
        Ok(Self {
            cluster: &member.cluster_name,
            active: member.read("active")?,
            start: member.read("startTime")?,
            completion: member.read("completionTime")?,
            end: terminal_condition(&conditions),
            has_met_success_criteria: true_conditions(&conditions).any(|name| name == SUCCESS_CRITERIA_MET),
        })
    }
}

/// Adds the conditions of a Job that has finished. Until then it adds none: they are final, and a
/// member that has failed may yet leave the Job.
fn add_terminal_conditions(
    conditions: &mut Vec<Condition>,
    reports: &[Report<'_>],
    now: Time,
    is_fixed: bool,
) {
    let has_failure_target = !conditions.is_empty();
    let mut add = |name: &str, reason: &str, message: &str| {
        conditions.push(Condition {
            last_probe_time: Some(now),
            last_transition_time: Some(now),
            message: message.into(),
            reason: reason.into(),
            status: "True".into(),
            r#type: name.into(),
        });
    };
    let ended = |end| reports.iter().filter(move |report| report.end == Some(end));
    let failed: Vec<&str> = ended(FAILED).map(|report| report.cluster).collect();
    if has_failure_target || !failed.is_empty() {
        // The API server refuses Failed while pods are active, and without FailureTarget.
        if reports.iter().all(|report| report.active == 0) {
            let clusters = if failed.is_empty() { "that have left".into() } else { failed.join(",") };
            let message = format!("Job executed failed in member clusters {clusters}");
            if !has_failure_target {
                add(FAILURE_TARGET, "JobFailed", &message);
            }
            add(FAILED, "JobFailed", &message);
        }
    } else if !reports.is_empty() && ended(COMPLETE).count() == reports.len() {
        add(COMPLETE, "Completed", "Job completed");
        // The API server refuses Complete without this, but a member before Kubernetes 1.31 never reports it.
        if is_fixed || reports.iter().all(|report| report.has_met_success_criteria) {
            add(SUCCESS_CRITERIA_MET, "CompletionsReached", "All member clusters have met success criteria");
        }
    }
}
