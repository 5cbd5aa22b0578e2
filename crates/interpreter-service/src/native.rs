//! The built-in handlers: `registry` lists them, `kinds` holds them, and the other modules are what kinds share.
//!
//! A handler declares just the fields that it reads. The rest of the object is skipped, and a
//! patch never touches it.

mod conditions;
mod counters;
pub(crate) mod custom;
mod kinds {
    pub(super) mod autoscaler;
    pub(super) mod cron_job;
    pub(super) mod disruption_budget;
    pub(super) mod job;
    pub(super) mod load_balancer;
    pub(super) mod pod;
    pub(super) mod secret;
    pub(super) mod service_account;
    pub(super) mod service_import;
    pub(super) mod volume;
    pub(super) mod workload;
}
mod object;
mod path;
mod references;
pub(crate) mod reflection;
pub(crate) mod registry;
mod requirements;
mod retain;
mod rollout;
mod status;
mod time;

use serde_json::value::RawValue;

use self::object::WithSpec;
pub(crate) use self::{kinds::job::RERUN_ON_FAILURE, path::RETAIN_REPLICAS};
use crate::api::{
    answer::{Answer, Requirements},
    dependency::Dependency,
    error::Error,
    fix::Fixes,
    go_json,
};

/// What a handler returns.
pub(crate) type Outcome = Result<Answer, Error>;

/// What one pod made from `template` needs from a node.
pub(crate) fn pod_requirements(template: &RawValue, fixes: Fixes) -> Result<Option<Requirements>, Error> {
    let template: WithSpec<requirements::PodSpec> = go_json::read_any_case(template, "template")?;
    template.spec.requirements(fixes)
}

/// The objects that a pod made from `template` refers to.
pub(crate) fn pod_dependencies(template: &RawValue, namespace: &str) -> Result<Vec<Dependency>, Error> {
    let template: WithSpec<references::PodSpec> = go_json::read_any_case(template, "template")?;
    template.spec.dependencies(namespace)
}
