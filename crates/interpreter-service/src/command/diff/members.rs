//! What would change in the members, of which Karmada records only a part.

use anyhow::Result;
use serde_json::{Value, json};

use super::compare::{Comparer, Subject};
use crate::{
    api::{
        fix::{Fix, Fixes},
        operation::Operation::{self, InterpretHealth, InterpretStatus, Retain, ReviseReplica},
        pair::Pair,
    },
    command::{
        difference::{Difference, differences},
        evaluate::{Input, StatusItem},
    },
    native::{RERUN_ON_FAILURE, RETAIN_REPLICAS, custom, reflection},
};

/// Labels that do nothing in Karmada, each with the operation and the fix that make it count.
const LABELS: [(&str, Operation, Fix); 2] =
    [(RETAIN_REPLICAS, Retain, Fix::RetainReplicas), (RERUN_ON_FAILURE, InterpretHealth, Fix::JobHealth)];

impl Comparer {
    /// The labels on the object that start to count once this operation is registered.
    pub(super) fn new_labels(
        &self,
        subject: &Subject<'_>,
        operation: Operation,
        fixes: Fixes,
    ) -> Vec<Difference> {
        let pair = subject.pair(operation);
        let starts_to_count = |&&(label, of, fix): &&(&str, Operation, Fix)| {
            of == operation
                && subject.template["metadata"]["labels"][label] == "true"
                && fixes.iter().any(|one| one.fix == fix && one.covers(&pair.api_version, &pair.kind, of))
                && !self.registration.in_force.contains(&pair)
        };
        let listed = |(label, ..): &(&str, _, _)| {
            differences(&format!("label {label}"), &json!("ignored"), &json!("counts"))
        };
        LABELS.iter().filter(starts_to_count).flat_map(listed).collect()
    }

    /// The members whose status was reflected before we were registered, and so lacks what our sum needs.
    pub(super) fn outdated_statuses(&self, subject: &Subject<'_>, fixes: Fixes) -> Vec<Difference> {
        let pair = subject.pair(InterpretStatus);
        let is_native = !self.is_scripted(&pair.api_version, &pair.kind, pair.operation);
        let is_custom = self.is_custom(&pair.api_version, &pair.kind, pair.operation);
        let mark = if is_custom { Some(custom::MARK) } else { reflection::mark(&pair.kind, fixes) };
        let mark = mark.filter(|_| is_native && self.registration.in_force.contains(&pair));
        let lacks_mark = |item: &&StatusItem| {
            let reported =
                item.status.as_ref().and_then(Value::as_object).filter(|status| !status.is_empty());
            reported.zip(mark).is_some_and(|(status, mark)| !status.contains_key(mark))
        };
        let outdated = subject.items.iter().filter(lacks_mark);
        outdated
            .flat_map(|item| {
                differences(&format!("status in {}", item.cluster_name), &json!("partial"), &json!("whole"))
            })
            .collect()
    }

    /// Health needs the member's object, which is put together from the template and what the member reported.
    pub(super) fn health(&mut self, subject: &Subject<'_>, input: &Input<'_>) -> Result<Vec<Difference>> {
        let Pair { api_version, kind, .. } = subject.pair(InterpretHealth);
        if !self.is_scripted(&api_version, &kind, InterpretHealth)
            && !self.is_custom(&api_version, &kind, InterpretHealth)
            && input.fixes.covering(&api_version, &kind, InterpretHealth).is_empty()
        {
            return Ok(Vec::new());
        }
        let mut found = Vec::new();
        for item in subject.items.iter().filter(|item| matches!(&*item.health, "Healthy" | "Unhealthy")) {
            let Some(status) = &item.status else { continue };
            let share = subject.binding.spec.clusters.iter().find(|share| share.name == item.cluster_name);
            let mut copy = subject.template.clone();
            if let Some(share) =
                share.filter(|share| share.replicas > 0 && self.answers(&api_version, &kind, ReviseReplica))
            {
                let revised = self.evaluator.run(&Input {
                    operation: ReviseReplica,
                    replicas: share.replicas,
                    ..*input
                })?;
                copy = revised.into_iter().next().map_or(copy, |(_, object)| object);
            }
            let observed = &status["observedGeneration"];
            let known =
                [&status[custom::MARK]["generation"], &status["generation"], observed].map(Value::as_i64);
            // A status that does not tell its object's generation is taken to be current.
            let generation = known.into_iter().flatten().next().or_else(|| observed.as_str()?.parse().ok());
            copy["metadata"]["generation"] = generation.unwrap_or(0).into();
            copy["status"] = status.clone();
            let results = self.evaluator.run(&Input { object: &copy, ..*input })?;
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
