//! Job.

mod aggregate;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

pub(crate) use self::aggregate::aggregate;
use crate::{
    api::{answer::Answer, error::Error, fix::Fix, request::Request},
    native::{
        Outcome,
        counters::Counters,
        object::{Fields, Object, Unread, WithSpec},
        path::{self, Edit, RETAIN_REPLICAS, Source},
        requirements, retain, status,
        time::Time,
    },
};

/// The label that lets a failed Job fail over. Karmada then runs it again, for as long as it fails.
pub(crate) const RERUN_ON_FAILURE: &str = "hubside.io/rerun-on-failure";

const COUNTERS: Counters = Counters { always: &[], unless_zero: &["active", "succeeded", "failed"] };
const COMPLETE: &str = "Complete";
const FAILED: &str = "Failed";
const FAILURE_TARGET: &str = "FailureTarget";

#[derive(Clone, Default, Deserialize, Serialize)]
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

fn is_rerun(request: &Request<'_>) -> Result<bool, Error> {
    Ok(request.fixes.has(Fix::JobHealth) && path::has_label(request, RERUN_ON_FAILURE)?)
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
    let keeps_parallelism =
        request.fixes.has(Fix::RetainReplicas) && path::has_label(request, RETAIN_REPLICAS)?;
    let fixed = |copies: &_| retain::job::retain(copies, keeps_parallelism);
    match retain::with_fix(request, retain_selector(request)?, Fix::JobRetain, fixed)? {
        Answer::Patch(patch) if keeps_parallelism => {
            path::retain_replicas(request, "spec.parallelism", patch)
        }
        answer => Ok(answer),
    }
}

/// `job-health`: a Job that asks for reruns is healthy until it is sure to fail. Any other always is.
pub(crate) fn health(request: &Request<'_>) -> Outcome {
    let Object::<Unread, Fields<'_>> { status, .. } = Object::of(request)?;
    let conditions: Vec<Condition> = status.read("conditions", "object.status")?;
    let has_failed = true_conditions(&conditions).any(|name| matches!(name, FAILED | FAILURE_TARGET));
    Ok(Answer::Healthy(!(has_failed && is_rerun(request)?)))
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
