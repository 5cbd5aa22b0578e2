//! Deployment, `ReplicaSet`, `StatefulSet` and `DaemonSet`.

mod aggregate;
mod conditions;

use std::collections::BTreeSet;

use serde::Deserialize;
use smol_str::SmolStr;

use crate::{
    api::{answer::Answer, patch::Patch, request::Request},
    native::{
        Outcome,
        counters::Counters,
        object::{Fields, Metadata, Object, TEMPLATE_GENERATION, WithSpec, WithTemplate},
        path::{self, Source},
        references, reflection, requirements,
        rollout::Kind,
        status,
    },
};

/// A workload kind, given by what its status holds.
pub(crate) struct Workload {
    pub(in crate::native) counters: Counters,
    kind: Kind,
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
    kind: Kind::Deployment,
};
pub(crate) const REPLICA_SET: Workload = Workload {
    counters: Counters { always: &["replicas"], unless_zero: &["readyReplicas", "availableReplicas"] },
    kind: Kind::ReplicaSet,
};
pub(crate) const STATEFUL_SET: Workload = Workload {
    counters: Counters {
        always: &["replicas", "availableReplicas"],
        unless_zero: &["currentReplicas", "readyReplicas", "updatedReplicas"],
    },
    kind: Kind::StatefulSet,
};
pub(crate) const DAEMON_SET: Workload = Workload {
    counters: Counters {
        always: &["currentNumberScheduled", "desiredNumberScheduled", "numberMisscheduled", "numberReady"],
        unless_zero: &["numberAvailable", "numberUnavailable", "updatedNumberScheduled"],
    },
    kind: Kind::DaemonSet,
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
        let observed: i64 = own.read("observedGeneration", "object.status")?;
        // Karmada forgets it for a StatefulSet.
        if self.kind != Kind::StatefulSet {
            status.set_or_omit("observedGeneration", &observed)?;
        }
        status.set_or_omit("resourceTemplateGeneration", &template_generation)?;
        reflection::extend(&mut status, &object, request)?;
        status.report()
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
