//! Compares one object's binding with our answers, and finds the fix behind each difference.

use anyhow::Result;
use hubside_core::object::{Key, Object};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Template, binding::Binding};
use crate::{
    api::{
        fix::{Fix, Fixes},
        go_json,
        operation::Operation::{
            self, AggregateStatus, InterpretComponent, InterpretDependency, InterpretHealth,
            InterpretReplica, Retain,
        },
    },
    command::{
        difference::{Difference, canonical, differences},
        evaluate::{Evaluator, Input, Results, StatusItem},
    },
    native::registry,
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
pub(super) struct Finding {
    api_version: String,
    pub(super) kind: String,
    pub(super) object: Key,
    operation: Operation,
    pub(super) field: String,
    pub(super) recorded: Value,
    pub(super) answer: Value,
    /// The names of the fixes behind the difference, or `script`. Empty if nothing explains it.
    pub(super) fixes: Vec<&'static str>,
}

pub(super) struct Comparer {
    pub(super) evaluator: Evaluator,
    pub(super) fixes: Fixes,
}

/// One propagated object.
struct Subject<'a> {
    binding: &'a Binding,
    template: Value,
    items: Vec<StatusItem>,
}

impl Comparer {
    /// Whether objects of this kind are read at all.
    pub(super) fn compares(&self, api_version: &str, kind: &str) -> bool {
        kind != "Secret" && RECORDED.into_iter().any(|operation| self.answers(api_version, kind, operation))
    }

    fn answers(&self, api_version: &str, kind: &str, operation: Operation) -> bool {
        self.evaluator.customizations.find(api_version, kind, operation).is_some()
            || registry::listed(api_version, kind, operation, self.fixes).is_some()
    }

    pub(super) fn compare(&mut self, binding: &Binding, template: Object<Template>) -> Result<Vec<Finding>> {
        let (api_version, kind) = (&binding.spec.resource.api_version, &binding.spec.resource.kind);
        let Template(mut object) = template.view.map_err(anyhow::Error::msg)?;
        // The items of a list have no type of their own.
        (object["apiVersion"], object["kind"]) = (json!(api_version), json!(kind));
        let items =
            binding.status.aggregated_status.as_deref().map(|items| go_json::read(items, "aggregatedStatus"));
        let subject = Subject { binding, template: object, items: items.transpose()?.unwrap_or_default() };

        let mut findings = Vec::new();
        for operation in RECORDED.into_iter().chain([InterpretHealth, Retain]) {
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
            }));
        }
        Ok(findings)
    }

    /// An optional fix is a cause if the differences are not the same without it.
    fn causes(
        &mut self,
        subject: &Subject<'_>,
        operation: Operation,
        found: &[Difference],
    ) -> Vec<&'static str> {
        let resource = &subject.binding.spec.resource;
        let is_scripted =
            self.evaluator.customizations.find(&resource.api_version, &resource.kind, operation).is_some();
        let mut causes = Vec::new();
        for description in self.fixes.iter() {
            let is_cause = if description.fix.is_always_on() {
                !is_scripted
                    && description.covers(&resource.api_version, &resource.kind, operation)
                    && subject.has_symptom(description.fix, found)
            } else {
                self.differences(subject, operation, self.fixes.without(description.fix)) != found
            };
            causes.extend(is_cause.then_some(description.name));
        }
        if causes.is_empty() && is_scripted { vec!["script"] } else { causes }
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
            InterpretHealth => self.job_health(subject, &input),
            _ => self.evaluator.run(&input).and_then(|results| subject.compare(results)),
        };
        found.unwrap_or_else(|error| {
            vec![Difference {
                path: "error".into(),
                expected: Value::Null,
                actual: format!("{error:#}").into(),
            }]
        })
    }

    /// Health needs the member's object. Only for a Job does the reported status hold all that is read of it.
    fn job_health(&mut self, subject: &Subject<'_>, input: &Input<'_>) -> Result<Vec<Difference>> {
        let resource = &subject.binding.spec.resource;
        if (&*resource.api_version, &*resource.kind) != ("batch/v1", "Job")
            || !input.fixes.has(Fix::JobHealth)
        {
            return Ok(Vec::new());
        }
        let (mut job, mut found) = (subject.template.clone(), Vec::new());
        for item in subject.items.iter().filter(|item| item.status.is_some() && !item.health.is_empty()) {
            job["status"] = json!(item.status);
            let results = self.evaluator.run(&Input { object: &job, ..*input })?;
            let health =
                if results.iter().all(|(_, healthy)| healthy == true) { "Healthy" } else { "Unhealthy" };
            found.extend(differences(
                &format!("health in {}", item.cluster_name),
                &json!(item.health),
                &json!(health),
            ));
        }
        Ok(found)
    }
}

impl Subject<'_> {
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

    /// Whether the object is in the state that a fix which is always on deals with.
    fn has_symptom(&self, fix: Fix, found: &[Difference]) -> bool {
        let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
        let (own, members) =
            (&self.template["status"], self.items.iter().filter_map(|item| item.status.as_ref()));
        match fix {
            Fix::JobFailure => {
                let has_failed = |status: &Value| {
                    list(&status["conditions"]).iter().any(|condition| {
                        matches!(condition["type"].as_str(), Some("Failed" | "FailureTarget"))
                            && condition["status"] == "True"
                    })
                };
                let went_down = |count: &str| {
                    own[count].as_i64()
                        > Some(
                            members
                                .clone()
                                .filter_map(|status| status[count].as_i64())
                                .fold(0, i64::saturating_add),
                        )
                };
                members.clone().chain([own]).any(has_failed) || went_down("failed") || went_down("succeeded")
            }
            Fix::StatefulSetGeneration => found.iter().any(|found| found.path == "status.observedGeneration"),
            _ => list(&self.template["spec"]["tls"])
                .iter()
                .any(|tls| tls["secretName"].as_str().is_none_or(str::is_empty)),
        }
    }
}

/// Reduces a value to what an interpreter decides, in a form whose differences read well.
fn comparable(field: &str, mut value: Value) -> Value {
    match field {
        // Karmada adds these under a feature gate.
        "replicaRequirements" => without(value, &["namespace", "priorityClassName"]),
        "components" => without(value, &["priorityClassName"]),
        "dependencies" => {
            let name = |entry: &Value| {
                let text = |member| entry[member].as_str().unwrap_or_default();
                let selector = entry.get("labelSelector").map(Value::to_string).unwrap_or_default();
                (
                    format!("{}/{}{selector}", text("kind"), Key::new(text("namespace"), text("name"))),
                    json!(text("apiVersion")),
                )
            };
            value.as_array().into_iter().flatten().map(name).collect()
        }
        "status" => {
            let mut status = value["status"].take();
            // The times and messages of conditions differ from call to call.
            if status.is_object() || status.is_null() {
                let conditions = status["conditions"].as_array().cloned().unwrap_or_default();
                let brief = |condition: &Value| {
                    Some((condition["type"].as_str()?.to_owned(), condition["status"].clone()))
                };
                status["conditions"] = conditions.iter().filter_map(brief).collect();
            }
            // The API server keeps these, whatever status it is sent.
            let mut status = without(status, &["qosClass", "lastPhaseTransitionTime"]);
            if let Some(members) = status.as_object_mut() {
                members.entry("conditions").or_insert_with(|| json!({}));
            }
            status
        }
        _ => value,
    }
}

/// `value` without members of these names, and without those that Go leaves out as zero or empty.
/// Null becomes `{}`, so that a difference is shown member by member.
fn without(value: Value, names: &[&str]) -> Value {
    fn prune(value: &mut Value, names: &[&str]) -> bool {
        match value {
            Value::Object(members) => {
                members.retain(|name, member| !names.contains(&name.as_str()) && prune(member, names));
                !members.is_empty()
            }
            Value::Array(items) => {
                for item in items.iter_mut() {
                    prune(item, names);
                }
                !items.is_empty()
            }
            _ => !(value.is_null() || *value == 0 || *value == "" || *value == false),
        }
    }
    let mut value = if value.is_null() { json!({}) } else { value };
    prune(&mut value, names);
    value
}
