//! Any custom kind, answered from what its CRD declares.

mod definition;
mod status;

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;

pub(crate) use self::status::MARK;
use super::{
    Outcome,
    object::Object,
    object::Unread,
    path::{self, Source},
    pod_dependencies, pod_requirements,
};
use crate::api::{
    answer::Answer,
    error::Error,
    operation::Operation::{
        self, AggregateStatus, InterpretDependency, InterpretHealth, InterpretReplica, InterpretStatus,
        ReviseReplica,
    },
    pair::Pair,
    request::Request,
};

/// The label that opts a CRD in.
pub(crate) const INTERPRET: &str = "hubside.io/interpret";

/// What one version of a CRD declares. A path is dotted, as `spec.replicas`.
#[derive(Debug)]
pub(crate) struct CustomKind {
    scale: Option<Scale>,
    template: Option<String>,
    /// `None` without a status subresource.
    status: Option<StatusSchema>,
}

#[derive(Debug)]
struct Scale {
    spec: String,
    status: String,
}

#[derive(Debug)]
struct StatusSchema {
    conditions: Declared,
    /// The type of `observedGeneration`, if it is declared.
    generation: Option<String>,
    has_required_fields: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Declared {
    Yes,
    No,
    /// The schema takes any field.
    Perhaps,
}

/// By kind, then by API version.
#[derive(Clone, Debug, Default)]
pub(crate) struct CustomKinds(BTreeMap<String, BTreeMap<String, Arc<CustomKind>>>);

impl CustomKinds {
    /// The served versions of a CRD that Karmada bundles no script for. The error says what is not understood.
    pub(crate) fn of(crd: &Value) -> Result<Self, String> {
        let (kind, versions) = definition::read(crd)?;
        Ok(Self([(kind, versions)].into()))
    }

    pub(crate) fn extend(&mut self, other: &Self) {
        for (kind, versions) in &other.0 {
            self.0.entry(kind.clone()).or_default().extend(versions.clone());
        }
    }

    /// The kind, if its CRD gives grounds for this operation.
    pub(crate) fn find(
        &self,
        api_version: &str,
        kind: &str,
        operation: Operation,
    ) -> Option<&Arc<CustomKind>> {
        self.0.get(kind)?.get(api_version).filter(|custom| custom.answers(operation))
    }

    /// Every pair that has an answer, with the Lua that gives it inside Karmada, if there is any.
    pub(crate) fn pairs(&self) -> impl Iterator<Item = (Pair, Option<String>)> {
        self.0.iter().flat_map(|(kind, versions)| {
            versions.iter().flat_map(move |(api_version, custom)| {
                let operations = Operation::ALL.into_iter().filter(|&operation| custom.answers(operation));
                operations
                    .map(move |operation| (Pair::new(api_version, kind, operation), custom.script(operation)))
            })
        })
    }
}

impl CustomKind {
    fn answers(&self, operation: Operation) -> bool {
        match operation {
            InterpretReplica | ReviseReplica => self.scale.is_some(),
            InterpretDependency => self.template.is_some(),
            InterpretStatus | AggregateStatus => self.status.is_some(),
            InterpretHealth => self.status.as_ref().is_some_and(|status| status.conditions != Declared::No),
            _ => false,
        }
    }

    /// Status and health run inside Karmada, so that an outage of the webhook cannot freeze a health.
    fn script(&self, operation: Operation) -> Option<String> {
        match operation {
            InterpretStatus => Some(status::reflect_script()),
            InterpretHealth => Some(status::health_script(self.status.as_ref()?)),
            _ => None,
        }
    }

    pub(crate) fn answer(&self, request: &Request<'_>) -> Outcome {
        let object = Source::desired(request)?;
        let template = self.template.as_deref().map(|path| object.any(path)).transpose()?.flatten();
        match (request.operation, &self.scale, &self.status) {
            (InterpretReplica, Some(scale), _) => {
                // Without a count, Karmada must not take it for a workload: it would place none of it.
                let Some(replicas) = object.get(&scale.spec)? else {
                    return Ok(Answer::Replicas { replicas: 0, requirements: None });
                };
                let requirements =
                    template.map(|template| pod_requirements(template, request.fixes)).transpose()?;
                Ok(Answer::Replicas { replicas, requirements: requirements.flatten() })
            }
            (ReviseReplica, Some(scale), _) => path::revise(request, &scale.spec),
            (InterpretDependency, ..) => {
                let Object::<Unread> { metadata, .. } = Object::of(request)?;
                // A pod of a cluster-scoped kind runs in a namespace that the object does not name.
                let template = template.filter(|_| !metadata.namespace.is_empty());
                let found =
                    template.map(|template| pod_dependencies(template, &metadata.namespace)).transpose()?;
                Ok(Answer::Dependencies(found.unwrap_or_default()))
            }
            (InterpretStatus, ..) => status::reflect(&object),
            (AggregateStatus, scale, Some(schema)) => status::aggregate(request, schema, scale.as_ref()),
            (InterpretHealth, _, Some(schema)) => status::health(request, schema),
            (operation, ..) => Err(Error::Unsupported(format!("its CRD gives no grounds for {operation}"))),
        }
    }
}
