//! Compares one object's binding with our answers, and finds the fix behind each difference.

use anyhow::Result;
use hubside_core::object::{Key, Object};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Place, comparable::comparable, registration::Registration};
use crate::{
    api::{
        fix::{Fix, Fixes},
        go_json,
        operation::Operation::{
            self, AggregateStatus, InterpretComponent, InterpretDependency, InterpretHealth,
            InterpretReplica, InterpretStatus, Retain,
        },
        pair::Pair,
    },
    command::{
        difference::{Difference, canonical, differences},
        evaluate::{Evaluator, Input, Results, StatusItem},
    },
    native::registry,
    registration::{binding::Binding, definitions::Whole},
};

/// The operations whose answers Karmada records on the control plane.
const RECORDED: [Operation; 4] = [InterpretReplica, InterpretComponent, InterpretDependency, AggregateStatus];
const RETAIN_FIXES: [Fix; 4] = [Fix::PodRetain, Fix::ClaimRetain, Fix::ServiceRetain, Fix::JobRetain];
/// How an API server words its refusal to change a field that cannot be updated.
const IMMUTABLE: [&str; 6] = [
    "may not change",
    "immutable",
    "may not add or remove containers",
    "toleration can not be modified",
    "only deletion is allowed",
    "to release the secondary",
];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Finding {
    api_version: String,
    pub(crate) kind: String,
    pub(crate) object: Key,
    pub(crate) operation: Operation,
    pub(crate) field: String,
    pub(crate) recorded: Value,
    pub(crate) answer: Value,
    /// The names of the fixes behind the difference, `script` or `crd`. Empty if nothing explains it.
    pub(crate) fixes: Vec<&'static str>,
    #[serde(skip)]
    pub(crate) placed_replicas: f64,
    #[serde(skip)]
    pub(in crate::command) place: Place,
}

impl Finding {
    pub(crate) fn pair(&self) -> Pair {
        Pair::new(&self.api_version, &self.kind, self.operation)
    }
}

pub(super) struct Comparer {
    pub(super) evaluator: Evaluator,
    pub(super) fixes: Fixes,
    pub(super) registration: Registration,
}

/// One propagated object.
pub(super) struct Subject<'a> {
    pub(super) binding: &'a Binding,
    pub(super) template: Value,
    pub(super) items: Vec<StatusItem>,
}

impl Comparer {
    /// Whether objects of this kind are read at all.
    pub(super) fn compares(&self, api_version: &str, kind: &str) -> bool {
        let mut operations = RECORDED.into_iter().chain([InterpretHealth]);
        kind != "Secret" && operations.any(|operation| self.answers(api_version, kind, operation))
    }

    /// A script of ours counts even where a stored one answers, so that the two can be compared before a move.
    pub(super) fn answers(&self, api_version: &str, kind: &str, operation: Operation) -> bool {
        self.is_scripted(api_version, kind, operation)
            || ((registry::listed(api_version, kind, operation, self.fixes).is_some()
                || self.is_custom(api_version, kind, operation))
                && !self.registration.taken.contains_key(&Pair::new(api_version, kind, operation)))
    }

    pub(super) fn is_custom(&self, api_version: &str, kind: &str, operation: Operation) -> bool {
        self.evaluator.custom.find(api_version, kind, operation).is_some()
    }

    pub(super) fn is_scripted(&self, api_version: &str, kind: &str, operation: Operation) -> bool {
        self.evaluator.customizations.find(api_version, kind, operation).is_some()
    }

    pub(super) fn compare(
        &mut self,
        binding: &Binding,
        template: Object<Whole>,
        place: &Place,
    ) -> Result<Vec<Finding>> {
        let (api_version, kind) = (&binding.spec.resource.api_version, &binding.spec.resource.kind);
        let Whole(mut object) = template.view.map_err(anyhow::Error::msg)?;
        // The items of a list have no type of their own.
        (object["apiVersion"], object["kind"]) = (json!(api_version), json!(kind));
        let items =
            binding.status.aggregated_status.as_deref().map(|items| go_json::read(items, "aggregatedStatus"));
        let subject = Subject { binding, template: object, items: items.transpose()?.unwrap_or_default() };

        let placed_replicas = binding.spec.clusters.iter().map(|share| f64::from(share.replicas)).sum();
        let mut findings = Vec::new();
        for operation in RECORDED.into_iter().chain([InterpretStatus, InterpretHealth, Retain]) {
            if !self.answers(api_version, kind, operation) {
                continue;
            }
            let found = self.differences(&subject, operation, self.fixes);
            let fixes = if found.is_empty() { Vec::new() } else { self.causes(&subject, operation, &found) };
            findings.extend(found.into_iter().map(|Difference { path, expected, actual }| Finding {
                api_version: api_version.clone(),
                kind: kind.clone(),
                object: template.key.clone(),
                operation,
                field: path,
                recorded: expected,
                answer: actual,
                fixes: fixes.clone(),
                placed_replicas,
                place: place.clone(),
            }));
        }
        Ok(findings)
    }

    /// A fix is a cause if the differences are not the same without it.
    fn causes(
        &mut self,
        subject: &Subject<'_>,
        operation: Operation,
        found: &[Difference],
    ) -> Vec<&'static str> {
        let resource = &subject.binding.spec.resource;
        let is_scripted = self.is_scripted(&resource.api_version, &resource.kind, operation);
        let (fixes, mut causes) = (self.fixes, Vec::new());
        // A script may call any native handler, so any fix can be behind its answer.
        for fix in fixes
            .iter()
            .filter(|fix| is_scripted || fix.covers(&resource.api_version, &resource.kind, operation))
        {
            causes.extend(
                (self.differences(subject, operation, fixes.without(fix.fix)) != found).then_some(fix.name),
            );
        }
        if causes.is_empty() && is_scripted {
            causes.push("script");
        } else if !is_scripted && self.is_custom(&resource.api_version, &resource.kind, operation) {
            causes.push("crd");
        }
        causes
    }

    /// An answer that fails is a difference too: once registered, it would hold up the object.
    fn differences(&mut self, subject: &Subject<'_>, operation: Operation, fixes: Fixes) -> Vec<Difference> {
        let Subject { binding: Binding { spec, .. }, template, items } = subject;
        let input =
            Input { operation, object: template, observed: None, items: Some(items), replicas: 0, fixes };
        let is_recorded = match operation {
            InterpretReplica => !spec.is_attached() && spec.components.is_null(),
            InterpretComponent => !spec.components.is_null(),
            InterpretDependency => spec.propagate_deps,
            _ => !items.is_empty(),
        };
        let found = match operation {
            _ if !is_recorded => Ok(Vec::new()),
            Retain => Ok(subject.refused_updates(fixes)),
            InterpretStatus => Ok(self.outdated_statuses(subject, fixes)),
            InterpretHealth => self.health(subject, &input),
            _ => self.evaluator.run(&input).and_then(|results| subject.compare(results)),
        };
        let mut found = found.unwrap_or_else(|error| {
            vec![Difference {
                path: "error".into(),
                expected: Value::Null,
                actual: format!("{error:#}").into(),
            }]
        });
        found.extend(self.new_labels(subject, operation, fixes));
        found
    }
}

impl Subject<'_> {
    pub(super) fn pair(&self, operation: Operation) -> Pair {
        let resource = &self.binding.spec.resource;
        Pair::new(&resource.api_version, &resource.kind, operation)
    }

    fn compare(&self, results: Results) -> Result<Vec<Difference>> {
        let Binding { metadata, spec, .. } = self.binding;
        let mut found = Vec::new();
        for (label, answer) in results {
            let (field, recorded) = match label {
                "replica" => ("replicas", json!(spec.replicas)),
                "requires" => ("replicaRequirements", spec.replica_requirements.clone()),
                "components" => ("components", spec.components.clone()),
                "dependencies" => (
                    "dependencies",
                    serde_json::from_str(metadata.annotations.dependencies.as_deref().unwrap_or("[]"))?,
                ),
                _ => ("status", json!({"status": self.template["status"]})),
            };
            let [recorded, answer] = [canonical(label, &recorded)?, canonical(label, &answer)?]
                .map(|value| comparable(field, value));
            found.extend(differences(field, &recorded, &answer));
        }
        Ok(found)
    }

    /// The members that refused an update which a Retain fix would make acceptable. The refusal itself is not
    /// shown, because it quotes the spec, and so the values of environment variables.
    fn refused_updates(&self, fixes: Fixes) -> Vec<Difference> {
        let resource = &self.binding.spec.resource;
        let is_fixed = fixes.iter().any(|description| {
            RETAIN_FIXES.contains(&description.fix)
                && description.covers(&resource.api_version, &resource.kind, Retain)
        });
        let is_mended = |message: &str| {
            IMMUTABLE.iter().any(|words| message.contains(words)) && !message.contains("spec.completions")
        };
        let refused =
            self.items.iter().filter(|item| is_fixed && !item.applied && is_mended(&item.applied_message));
        refused
            .flat_map(|item| {
                differences(&format!("applied in {}", item.cluster_name), &json!(false), &json!(true))
            })
            .collect()
    }
}
