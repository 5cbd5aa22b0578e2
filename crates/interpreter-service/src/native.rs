//! The built-in handlers: a module for each kind, and first those that kinds share.
//!
//! A handler declares just the fields that it reads. The rest of the object is skipped, and a
//! patch never touches it.

mod api;
mod counters;
mod path;
mod references;
mod requirements;
pub(crate) mod status;
mod time;

pub(crate) mod autoscaler;
pub(crate) mod cron_job;
pub(crate) mod disruption_budget;
pub(crate) mod job;
pub(crate) mod load_balancer;
pub(crate) mod pod;
pub(crate) mod secret;
pub(crate) mod service_account;
pub(crate) mod service_import;
pub(crate) mod volume;
pub(crate) mod workload;

use serde_json::value::RawValue;

use self::api::WithSpec;
use crate::{
    answer::{Answer, Requirements},
    dependency::Dependency,
    error::Error,
    typed,
};

/// What a handler returns.
pub(crate) type Outcome = Result<Answer, Error>;

/// What one pod made from `template` needs from a node.
pub(crate) fn pod_requirements(template: &RawValue) -> Result<Option<Requirements>, Error> {
    let template: WithSpec<requirements::PodSpec> = typed::read_any_case(template, "template")?;
    template.spec.requirements()
}

/// The objects that a pod made from `template` refers to.
pub(crate) fn pod_dependencies(template: &RawValue, namespace: &str) -> Result<Vec<Dependency>, Error> {
    let template: WithSpec<references::PodSpec> = typed::read_any_case(template, "template")?;
    template.spec.dependencies(namespace)
}
