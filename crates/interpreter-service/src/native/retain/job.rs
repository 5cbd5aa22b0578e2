//! `job-retain`. A Job's pod template is fixed, but for the scheduling of a Job that was never resumed.

use serde_json::value::RawValue;
use smol_str::SmolStr;

use super::{Pair, scheduling, unless_empty};
use crate::api::{answer::Answer, error::Error, request::Request};

/// `completions` is not among these. Karmada changes it when it divides a Job anew, and a member that
/// kept the old number would finish without doing its share.
const IMMUTABLE: [&str; 8] = [
    "backoffLimitPerIndex",
    "completionMode",
    "managedBy",
    "manualSelector",
    "podFailurePolicy",
    "selector",
    "successPolicy",
    "template",
];

/// `None` if the observed object has no pod spec, and so is no Job that a member stores.
pub(in crate::native) fn retain(request: &Request<'_>) -> Result<Option<Answer>, Error> {
    let object = Pair::of(request)?;
    let pair = object.child("spec")?;
    let template = pair.child("template")?;
    if template.observed.get("spec").is_none() {
        return Ok(None);
    }
    let mut spec = pair.desired.clone();
    for name in IMMUTABLE {
        spec.set(name, pair.observed.get(name));
    }
    if pair.desired.get("completions").is_none() {
        spec.set("completions", pair.observed.get("completions"));
    }
    // With a failure policy, only one replacement policy is valid.
    if pair.observed.get("podFailurePolicy").is_some() {
        spec.set("podReplacementPolicy", pair.observed.get("podReplacementPolicy"));
    }

    let (_, is_suspended) = pair.read::<bool>("suspend")?;
    let (_, start) = object.child("status")?.read::<Option<SmolStr>>("startTime")?;
    if !is_suspended || start.is_some() {
        return pair.patch_to(&spec).map(Some);
    }
    let rescheduled = with_desired_scheduling(&pair, &template, scheduling::is_same_generation(&object)?)?;
    pair.patch_to(&spec.with(&[("template", rescheduled)])).map(Some)
}

/// The member's pod template, with the labels, annotations and scheduling fields of the desired one added.
fn with_desired_scheduling(
    spec: &Pair<'_>,
    template: &Pair<'_>,
    is_same_generation: bool,
) -> Result<Option<Box<RawValue>>, Error> {
    let (metadata, pod) = (template.child("metadata")?, template.child("spec")?);
    let united = |map: Pair<'_>| scheduling::united(&map.observed, &map.desired);

    // The member generates the labels that tie its pods to its Job.
    let (mut labels, selected) = (metadata.child("labels")?, spec.child("selector")?.child("matchLabels")?);
    let selected = selected.observed.iter().map(|(key, _)| key.as_str());
    for key in selected.chain(["controller-uid", "batch.kubernetes.io/controller-uid"]) {
        labels.desired.set(key, None);
    }
    let maps = [("labels", united(labels)?), ("annotations", united(metadata.child("annotations")?)?)];
    let fields = [
        ("nodeSelector", united(pod.child("nodeSelector")?)?),
        ("tolerations", scheduling::tolerations(&pod)?),
        ("schedulingGates", scheduling::gates(&pod, is_same_generation, true)?),
        ("affinity", scheduling::affinity(&pod, false)?),
    ];
    let parts = [
        ("metadata", unless_empty(&metadata.observed.with(&maps))?),
        ("spec", unless_empty(&pod.observed.with(&fields))?),
    ];
    unless_empty(&template.observed.with(&parts))
}
