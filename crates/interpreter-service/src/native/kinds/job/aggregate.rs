//! A Job's status on the hub. Its end cannot be taken back, and the TTL then deletes every member's share.

use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;

use super::{COMPLETE, COUNTERS, Condition, FAILED, FAILURE_TARGET, is_rerun, true_conditions};
use crate::{
    api::{answer::Answer, error::Error, fix::Fix, patch::Patch, request::Request},
    native::{
        Outcome, counters,
        object::{self, Fields, Member, Object, Unread},
        status::Status,
        time::Time,
    },
};

const SUCCESS_CRITERIA_MET: &str = "SuccessCriteriaMet";
const SUSPENDED: &str = "Suspended";

/// What one member cluster says of its Job.
struct Report<'a> {
    cluster: &'a str,
    active: i32,
    start: Option<Time>,
    completion: Option<Time>,
    /// `Complete` or `Failed`, once it has finished. The conditions of all members would take too much memory.
    end: Option<&'static str>,
    suspended: Option<Condition>,
    has_met_success_criteria: bool,
    /// Whether it has started, or may have, and has not ended.
    is_running: bool,
}

impl<'a> Report<'a> {
    /// `have_all_started` tells that the hub has seen each of its members start.
    fn of(member: &'a Member<Fields<'_>>, have_all_started: bool) -> Result<Self, Error> {
        let conditions: Vec<Condition> = member.read("conditions")?;
        let (active, start, end) = (member.read("active")?, member.read("startTime")?, end(&conditions));
        let suspended = conditions.iter().find(|condition| condition.r#type == SUSPENDED).cloned();
        let has_started = if member.status.is_some() {
            // A share starts as soon as it exists, and its first status may be from just before.
            !suspended.as_ref().is_some_and(Condition::is_true)
                || Option::is_some(&start)
                || active > 0
                || member.read::<i32>("succeeded")? > 0
                || member.read::<i32>("failed")? > 0
        } else {
            // A member that refuses an update reports nothing, and its share runs on.
            member.applied
                || have_all_started
                || member.refusal().is_some_and(|cause| cause.contains("immutable"))
        };
        Ok(Self {
            cluster: &member.cluster_name,
            active,
            start,
            completion: member.read("completionTime")?,
            end,
            suspended,
            has_met_success_criteria: true_conditions(&conditions).any(|name| name == SUCCESS_CRITERIA_MET),
            is_running: has_started && end.is_none(),
        })
    }
}

/// `Complete` or `Failed`, whichever holds first.
fn end(conditions: &[Condition]) -> Option<&'static str> {
    true_conditions(conditions).find_map(|name| [COMPLETE, FAILED].into_iter().find(|end| *end == name))
}

/// The fixes in force for one Job, and the time of the call.
struct Rules {
    fixes_status: bool,
    fixes_failure: bool,
    /// Whether Karmada may run it again elsewhere, so that a failure is not its end.
    is_rerun: bool,
    now: Time,
}

pub(crate) fn aggregate(request: &Request<'_>) -> Outcome {
    let Object::<Unread, Fields<'_>> { status: own, .. } = Object::of(request)?;
    COUNTERS.copy(&own)?;
    let own_start: Option<Time> = own.read("startTime", "object.status")?;
    let mut conditions: Vec<Condition> = own.read("conditions", "object.status")?;
    // The API server lets nothing change a finished Job's status.
    if end(&conditions).is_some() {
        return Ok(Answer::Patch(Patch::default()));
    }
    let is_rerun = is_rerun(request)?;
    let rules = Rules {
        fixes_status: request.fixes.has(Fix::JobStatus),
        fixes_failure: request.fixes.has(Fix::JobFailure) || is_rerun,
        is_rerun,
        now: Time(Timestamp::now()),
    };
    let members = object::members(request)?;
    let reports = members.iter().map(|member| Report::of(member, own_start.is_some()));
    let mut reports: Vec<_> = reports.collect::<Result<_, _>>()?;
    let mut status = COUNTERS.sum(Status::default(), &members)?;
    if rules.fixes_status {
        // An older Kubernetes leaves `active` as it was when the Job finished.
        reports.iter_mut().filter(|report| report.end.is_some()).for_each(|report| report.active = 0);
        status.set_or_omit("active", &reports.iter().map(|report| i64::from(report.active)).sum::<i64>())?;
    }
    if rules.fixes_failure {
        // The API server refuses a lower count, which is what a member that leaves would cause.
        for name in ["succeeded", "failed"] {
            status
                .set_or_omit(name, &counters::sum(name, &members)?.max(own.read(name, "object.status")?))?;
        }
    }
    // Nor can FailureTarget be taken back, so a Job that has it can only fail.
    conditions
        .retain(|condition| rules.fixes_failure && condition.is_true() && condition.r#type == FAILURE_TARGET);
    let lacks_share = is_rerun && lacks_completions(request, counters::sum("succeeded", &members)?)?;
    rules.add_end(&mut conditions, &reports, lacks_share);

    let (start, completion) = rules.times(end(&conditions), own_start, &reports);
    if rules.fixes_status && conditions.is_empty() {
        conditions.extend(suspended(&reports));
    }
    status.set_or_omit("startTime", &start)?;
    status.set_or_omit("completionTime", &completion)?;
    status.set_or_omit("conditions", &conditions)?;
    status.replace(&own)
}

/// Whether the members that are left did less than the whole Job, as while a failed share moves.
fn lacks_completions(request: &Request<'_>, succeeded: i32) -> Result<bool, Error> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Spec {
        completions: i32,
        success_policy: Option<Unread>,
    }
    let Object::<Spec> { spec, .. } = Object::of(request)?;
    Ok(spec.success_policy.is_none() && succeeded < spec.completions)
}

/// True while every member's is. It is left out until each member has the condition.
fn suspended(reports: &[Report<'_>]) -> Option<Condition> {
    let all: Option<Vec<_>> = reports.iter().map(|report| report.suspended.as_ref()).collect();
    all?.into_iter().min_by_key(|condition| condition.is_true()).cloned()
}

impl Rules {
    /// Adds the conditions of a Job that has finished. Until then it adds none: they are final, and a
    /// member that has failed may yet leave the Job.
    fn add_end(&self, conditions: &mut Vec<Condition>, reports: &[Report<'_>], lacks_share: bool) {
        let has_failure_target = !conditions.is_empty();
        let mut add = |name: &str, reason: &str, message: &str| {
            conditions.push(Condition {
                last_probe_time: Some(self.now),
                last_transition_time: Some(self.now),
                message: message.into(),
                reason: reason.into(),
                status: "True".into(),
                r#type: name.into(),
            });
        };
        let ended = |end| reports.iter().filter(move |report| report.end == Some(end));
        let failed: Vec<&str> = ended(FAILED).map(|report| report.cluster).collect();
        if has_failure_target || (!failed.is_empty() && !self.is_rerun) {
            // The API server also refuses Failed while pods are active, and without FailureTarget.
            if self.fixes_failure && reports.iter().any(|report| report.is_running || report.active > 0) {
                return;
            }
            let clusters = if failed.is_empty() { "that have left".into() } else { failed.join(",") };
            let message = format!("Job executed failed in member clusters {clusters}");
            if self.fixes_failure && !has_failure_target {
                add(FAILURE_TARGET, "JobFailed", &message);
            }
            add(FAILED, "JobFailed", &message);
        } else if !reports.is_empty() && ended(COMPLETE).count() == reports.len() && !lacks_share {
            add(COMPLETE, "Completed", "Job completed");
            // The API server refuses Complete without this, but a member before Kubernetes 1.31 never reports it.
            if self.fixes_status || reports.iter().all(|report| report.has_met_success_criteria) {
                add(
                    SUCCESS_CRITERIA_MET,
                    "CompletionsReached",
                    "All member clusters have met success criteria",
                );
            }
        }
    }

    /// The start and the completion time of a Job whose terminal condition is `end`.
    fn times(
        &self,
        end: Option<&str>,
        own_start: Option<Time>,
        reports: &[Report<'_>],
    ) -> (Option<Time>, Option<Time>) {
        let earliest = reports.iter().filter_map(|report| report.start).min();
        let latest = reports.iter().filter_map(|report| report.completion).max();
        let now = Some(self.now);
        match end {
            // A finished Job needs a start time, even if a member never started it.
            Some(FAILED) if self.fixes_failure => (own_start.or(earliest).or(now), None),
            // A complete Job needs both, in order, whatever the members' clocks say.
            Some(COMPLETE) if self.fixes_status => {
                let start = own_start.or(earliest).or(latest).or(now);
                (start, latest.or(now).max(start))
            }
            _ => {
                let may_complete = end.is_some() || !(self.fixes_status || self.is_rerun);
                (
                    own_start.or(earliest.filter(|_| reports.iter().all(|report| report.start.is_some()))),
                    latest
                        .filter(|_| may_complete && reports.iter().all(|report| report.completion.is_some())),
                )
            }
        }
    }
}
