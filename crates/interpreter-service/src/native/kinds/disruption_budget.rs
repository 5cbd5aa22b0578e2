//! `PodDisruptionBudget`.

use std::collections::BTreeMap;

use serde::Deserialize;
use smol_str::SmolStr;

use crate::{
    api::{answer::Answer, fix::Fix, request::Request},
    native::{
        Outcome, conditions,
        counters::Counters,
        object::{self, Fields, Object, Unread},
        path::Source,
        reflection,
        status::{self, Status},
        time::Time,
    },
};

pub(in crate::native) const COUNTERS: Counters = Counters {
    always: &["currentHealthy", "desiredHealthy", "disruptionsAllowed", "expectedPods"],
    unless_zero: &[],
};

type DisruptedPods = BTreeMap<SmolStr, Option<Time>>;

pub(crate) fn status(request: &Request<'_>) -> Outcome {
    let object = Source::desired(request)?;
    let Some(own) = object.get("status")? else { return status::none() };
    let mut status = COUNTERS.copy(&own)?;
    status.set_or_omit("disruptedPods", &own.read::<DisruptedPods>("disruptedPods", "object.status")?)?;
    reflection::extend(&mut status, &object, request)?;
    if request.fixes.has(Fix::BudgetConditions) {
        status.set_or_omit("resourceTemplateGeneration", &object.template_generation()?)?;
    }
    status.report()
}

pub(crate) fn aggregate(request: &Request<'_>) -> Outcome {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Reported {
        disrupted_pods: DisruptedPods,
    }
    let object: Object<Unread, Fields<'_>> = Object::of(request)?;
    let members = object::members(request)?;
    let mut status = COUNTERS.sum(Status::default(), &members)?;
    if request.fixes.has(Fix::BudgetConditions) {
        let observed = object.observed_generation(&members)?;
        status.set_or_omit("observedGeneration", &observed)?;
        status.set_or_omit("conditions", &conditions::worst(&members, observed)?)?;
    }
    let mut disrupted = BTreeMap::new();
    for member in object::members::<Reported>(request)? {
        let (cluster, pods) = (member.cluster_name, member.status.unwrap_or_default().disrupted_pods);
        object::check_repeated(&cluster, disrupted.len() + pods.len(), "a clusterName")?;
        for (pod, time) in pods {
            disrupted.insert(format!("{cluster}/{pod}"), time);
        }
    }
    status.set_or_omit("disruptedPods", &disrupted)?;
    status.replace(&object.status)
}

pub(crate) fn health(request: &Request<'_>) -> Outcome {
    let object: Object<Unread, Fields<'_>> = Object::of(request)?;
    let count = |name| object.status.read::<i32>(name, "object.status");
    Ok(Answer::Healthy(count("currentHealthy")? >= count("desiredHealthy")?))
}
