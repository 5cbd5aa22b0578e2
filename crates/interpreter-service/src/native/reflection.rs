//! The fields that the fixes need from a member's object, beyond those that Karmada reflects.
//!
//! Karmada skips health when `InterpretStatus` fails, and a health that froze can evict a workload. So this
//! one list also becomes a Lua script that runs inside Karmada, whether the webhook is up or not.

use super::{
    kinds::{autoscaler, disruption_budget, workload},
    object::TEMPLATE_GENERATION,
    path::Source,
    status::Status,
};
use crate::api::{
    error::Error,
    fix::{Fix, Fixes},
    request::Request,
};

/// The member's own `spec.replicas`.
pub(super) const SPEC_REPLICAS: &str = "specReplicas";
pub(super) const PARTITION: &str = "partition";

const CONDITIONS: (&str, &str) = ("conditions", "status.conditions");
const GENERATION: (&str, &str) = ("generation", "metadata.generation");
const OBSERVED_GENERATION: (&str, &str) = ("observedGeneration", "status.observedGeneration");
const REPLICAS: (&str, &str) = (SPEC_REPLICAS, "spec.replicas");

/// A kind, a fix, and its fields: each a name in the reflected status, and a path in the object.
type Row = (&'static str, Fix, &'static [(&'static str, &'static str)]);

#[rustfmt::skip]
const ADDED: [Row; 6] = [
    ("Deployment", Fix::WorkloadCounts, &[REPLICAS]),
    ("Deployment", Fix::DeploymentConditions, &[CONDITIONS]),
    ("ReplicaSet", Fix::WorkloadCounts, &[REPLICAS, ("fullyLabeledReplicas", "status.fullyLabeledReplicas")]),
    ("StatefulSet", Fix::StatefulSetGeneration, &[
        REPLICAS,
        OBSERVED_GENERATION,
        ("currentRevision", "status.currentRevision"),
        ("updateRevision", "status.updateRevision"),
        (PARTITION, "spec.updateStrategy.rollingUpdate.partition"),
    ]),
    ("HorizontalPodAutoscaler", Fix::AutoscalerConditions, &[CONDITIONS]),
    ("PodDisruptionBudget", Fix::BudgetConditions, &[CONDITIONS, GENERATION, OBSERVED_GENERATION]),
];

fn added(kind: &str, fixes: Fixes) -> impl Iterator<Item = (&'static str, &'static str)> {
    ADDED.iter().filter(move |row| row.0 == kind && fixes.has(row.1)).flat_map(|row| row.2).copied()
}

/// Whether a fix needs more of this built-in kind than Karmada reflects.
pub(crate) fn is_extended(kind: &str, fixes: Fixes) -> bool {
    added(kind, fixes).next().is_some()
}

/// A field that shows that a status was reflected with the fixes.
pub(crate) fn mark(kind: &str, fixes: Fixes) -> Option<&'static str> {
    added(kind, fixes).map(|(name, _)| name).min_by_key(|&name| name == CONDITIONS.0)
}

/// Adds those fields to what Karmada would reflect.
pub(super) fn extend(status: &mut Status, object: &Source<'_>, request: &Request<'_>) -> Result<(), Error> {
    for (name, path) in added(request.kind, request.fixes) {
        if let Some(value) = object.any(path)?.filter(|value| value.get() != "null") {
            status.set(name, &value)?;
        }
    }
    Ok(())
}

/// A `ReflectStatus` that picks the same fields as the native handler. `None` if Karmada's own will do.
pub(crate) fn script(kind: &str, fixes: Fixes) -> Option<String> {
    let (counters, more): (_, &[_]) = match kind {
        _ if !is_extended(kind, fixes) => return None,
        "Deployment" => (&workload::DEPLOYMENT.counters, &[GENERATION, OBSERVED_GENERATION]),
        "ReplicaSet" => (&workload::REPLICA_SET.counters, &[GENERATION, OBSERVED_GENERATION]),
        "StatefulSet" => (&workload::STATEFUL_SET.counters, &[GENERATION]),
        "HorizontalPodAutoscaler" => (&autoscaler::COUNTERS, &[]),
        _ => (&disruption_budget::COUNTERS, &[("disruptedPods", "status.disruptedPods")]),
    };
    let mut lines = vec![
        "function ReflectStatus(object)".to_owned(),
        "  local metadata, spec, status = object.metadata or {}, object.spec or {}, object.status".into(),
        "  if status == nil then return {} end".into(),
        "  return {".into(),
    ];
    lines.extend(counters.always.iter().map(|name| format!("    {name} = status.{name} or 0,")));
    lines.extend(counters.unless_zero.iter().map(|name| format!("    {name} = status.{name},")));
    for (name, path) in more.iter().copied().chain(added(kind, fixes)) {
        // Any parent below the first may be absent.
        let parents = path.match_indices('.').skip(1).map(|(end, _)| &path[..end]);
        lines.push(format!("    {name} = {},", parents.chain([path]).collect::<Vec<_>>().join(" and ")));
    }
    if kind != "HorizontalPodAutoscaler" {
        let annotation = format!("(metadata.annotations or {{}})[\"{TEMPLATE_GENERATION}\"]");
        lines.push(format!("    resourceTemplateGeneration = tonumber({annotation} or \"\"),"));
    }
    Some(lines.join("\n") + "\n  }\nend\n")
}
