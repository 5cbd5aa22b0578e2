//! Deployment, `ReplicaSet`, `StatefulSet` and `DaemonSet`.

use std::collections::BTreeSet;

use serde::Deserialize;
use smol_str::SmolStr;

use crate::{
    api::{answer::Answer, fix::Fix, patch::Patch, request::Request},
    native::{
        Outcome,
        conditions::{self, Condition, Report},
        counters::Counters,
        object::{self, Fields, Metadata, Object, TEMPLATE_GENERATION, Unread, WithSpec, WithTemplate},
        path::{self, Source},
        references, requirements,
        status::{self, Status},
    },
};

/// A workload kind, given by what its status holds.
pub(crate) struct Workload {
    counters: Counters,
    /// Whether `deployment-conditions` applies.
    has_conditions: bool,
}

pub(crate) const DEPLOYMENT: Workload = Workload {
    counters: Counters {
        always: &[],
        unless_zero: &[
            "replicas",
            "updatedReplicas",
            "readyReplicas",
            "availableReplicas",
            "unavailableReplicas",
        ],
    },
    has_conditions: true,
};
pub(crate) const REPLICA_SET: Workload = Workload {
    counters: Counters { always: &["replicas"], unless_zero: &["readyReplicas", "availableReplicas"] },
    has_conditions: false,
};
pub(crate) const STATEFUL_SET: Workload = Workload {
    counters: Counters {
        always: &["replicas", "availableReplicas"],
        unless_zero: &["currentReplicas", "readyReplicas", "updatedReplicas"],
    },
    has_conditions: false,
};
pub(crate) const DAEMON_SET: Workload = Workload {
    counters: Counters {
        always: &["currentNumberScheduled", "desiredNumberScheduled", "numberMisscheduled", "numberReady"],
        unless_zero: &["numberAvailable", "numberUnavailable", "updatedNumberScheduled"],
    },
    has_conditions: false,
};

impl Workload {
    /// Besides the counts, a member says which generation of the hub's template it runs.
    pub(crate) fn status(&self, request: &Request<'_>) -> Outcome {
        let object = Source::desired(request)?;
        let Some(own) = object.get::<Fields<'_>>("status")? else { return status::none() };
        let metadata: Generations<'_> = object.get("metadata")?.unwrap_or_default();
        let annotation: SmolStr =
            metadata.annotations.read(TEMPLATE_GENERATION, "object.metadata.annotations")?;
        let template_generation: i64 = annotation.parse().map_err(|_| {
            let cause = format!("{TEMPLATE_GENERATION} must be an integer, but is {annotation:?}");
            object.error("metadata.annotations", &cause)
        })?;

        let mut status = self.counters.copy(&own)?;
        status.set_or_omit("generation", &metadata.generation)?;
        status.set_or_omit("observedGeneration", &own.read::<i64>("observedGeneration", "object.status")?)?;
        status.set_or_omit("resourceTemplateGeneration", &template_generation)?;
        if self.writes_conditions(request) {
            status.set_or_omit("conditions", &own.read::<Vec<Condition>>("conditions", "object.status")?)?;
        }
        status.report()
    }

    /// The template counts as observed once every member has observed its copy of it.
    pub(crate) fn aggregate(&self, request: &Request<'_>) -> Outcome {
        let object: Object<Unread, Fields<'_>> = Object::of(request)?;
        let members = object::members(request)?;
        // What is overwritten must be of the right type too.
        self.counters.copy(&object.status)?;
        let mut observed: i64 = object.status.read("observedGeneration", "object.status")?;

        let (mut all_current, mut reports) = (true, Vec::new());
        for member in &members {
            let settled = member.read::<i64>("observedGeneration")? >= member.read("generation")?;
            let latest = member.read::<i64>("resourceTemplateGeneration")? >= object.metadata.generation;
            let is_current = member.status.is_some() && settled && latest;
            all_current &= is_current;
            if self.writes_conditions(request) {
                reports.push(Report::of(member, is_current)?);
            }
        }
        if all_current {
            observed = object.metadata.generation;
        }
        let mut status = self.counters.sum(Status::copy_of(&object.status), &members)?;
        status.set_or_omit("observedGeneration", &observed)?;
        if self.writes_conditions(request) {
            let own: Vec<Condition> = object.status.read("conditions", "object.status")?;
            status.set_or_omit("conditions", &conditions::aggregate(&own, &reports))?;
        }
        status.replace(&object.status)
    }

    fn writes_conditions(&self, request: &Request<'_>) -> bool {
        self.has_conditions && request.fixes.has(Fix::DeploymentConditions)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Generations<'a> {
    generation: i64,
    #[serde(borrow)]
    annotations: Fields<'a>,
}

pub(crate) fn replicas(request: &Request<'_>) -> Outcome {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Spec {
        replicas: i32,
        template: WithSpec<requirements::PodSpec>,
    }
    let Object::<Spec> { spec, .. } = Object::of(request)?;
    spec.template.spec.replicas_answer(spec.replicas, request.fixes)
}

pub(crate) fn revise(request: &Request<'_>) -> Outcome {
    path::revise(request, "spec.replicas")
}

/// A label leaves the replica count to an autoscaler in the member cluster.
pub(crate) fn retain_replicas(request: &Request<'_>) -> Outcome {
    path::retain_replicas(request, "spec.replicas", Patch::default())
}

/// For any kind with a pod template at `spec.template`.
pub(crate) fn dependencies(request: &Request<'_>) -> Outcome {
    let object: Object<WithTemplate<references::PodSpec>> = Object::of(request)?;
    Ok(Answer::Dependencies(object.spec.template.spec.dependencies(&object.metadata.namespace)?))
}

/// The member cluster makes the claims that have a template, so they are not propagated.
pub(crate) fn stateful_dependencies(request: &Request<'_>) -> Outcome {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Spec {
        template: WithSpec<references::PodSpec>,
        volume_claim_templates: Vec<ClaimTemplate>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct ClaimTemplate {
        metadata: Metadata,
    }
    let Object::<Spec> { metadata, spec, .. } = Object::of(request)?;
    let made: BTreeSet<&str> =
        spec.volume_claim_templates.iter().map(|claim| &*claim.metadata.name).collect();
    let mut dependencies = spec.template.spec.dependencies(&metadata.namespace)?;
    dependencies
        .retain(|dependency| dependency.kind != references::CLAIM || !made.contains(&*dependency.name));
    Ok(Answer::Dependencies(dependencies))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ReplicaSpec {
    replicas: Option<i32>,
}

/// Healthy when the status is of this generation, and each count in `descending` is at least the next.
/// With `has_replicas`, the last must also reach `spec.replicas`.
fn health(request: &Request<'_>, descending: &[&str], has_replicas: bool) -> Outcome {
    let Object::<ReplicaSpec, Fields<'_>> { metadata, spec, status } = Object::of(request)?;
    let counts = descending.iter().map(|name| status.read(name, "object.status"));
    let mut counts: Vec<i32> = counts.collect::<Result<_, _>>()?;
    counts.extend(spec.replicas.filter(|_| has_replicas));
    let current = status.read::<i64>("observedGeneration", "object.status")? == metadata.generation;
    Ok(Answer::Healthy(current && counts.is_sorted_by(|earlier, later| earlier >= later)))
}

pub(crate) fn rollout_health(request: &Request<'_>) -> Outcome {
    health(request, &["availableReplicas", "updatedReplicas"], true)
}

pub(crate) fn replica_set_health(request: &Request<'_>) -> Outcome {
    health(request, &["availableReplicas"], true)
}

pub(crate) fn daemon_set_health(request: &Request<'_>) -> Outcome {
    health(request, &["numberAvailable", "updatedNumberScheduled", "desiredNumberScheduled"], false)
}
