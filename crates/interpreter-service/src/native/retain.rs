//! The Retain fixes: an update that keeps what a member cluster added to its copy.
//!
//! A value that the template sets otherwise is passed on, so the member applies it or refuses it aloud.
//! Where the request cannot show whose a value is, a fix gives up, and Karmada's own answer stands.

pub(super) mod ca_bundle;
pub(super) mod claim;
pub(super) mod cluster_role;
pub(super) mod job;
mod merge;
mod owners;
pub(super) mod pod;
pub(super) mod service;

use serde_json::Value;

use super::{Outcome, object::TEMPLATE_GENERATION};
use crate::api::{answer::Answer, error::Error, fix::Fix, patch::Patch, request::Request};

/// More than etcd stores. A larger object is not worth reading into a tree.
const MAX_OBJECT_BYTES: usize = 2 << 20;
const TEMPLATE_UID: &str = "resourcetemplate.karmada.io/uid";

/// The template's copy and the member's.
pub(super) struct Copies {
    desired: Value,
    observed: Value,
}

/// The spec that `fixed` gives if `fix` is on, or else Karmada's answer. That is worked out either way, so
/// that a request which Karmada refuses is refused with the fix too.
pub(super) fn with_fix(
    request: &Request<'_>,
    karmadas: Answer,
    fix: Fix,
    fixed: impl FnOnce(&Copies) -> Option<Value>,
) -> Outcome {
    let (desired, observed) = (request.object.get(), request.require_observed()?.get());
    if !request.fixes.has(fix) || desired.len().max(observed.len()) > MAX_OBJECT_BYTES {
        return Ok(karmadas);
    }
    let read = |text| serde_json::from_str(text).map_err(Error::invalid);
    let copies = Copies { desired: read(desired)?, observed: read(observed)? };
    let Some(current) = copies.desired["spec"].as_object() else { return Ok(karmadas) };
    let Some(Value::Object(spec)) = fixed(&copies) else { return Ok(karmadas) };

    let mut patch = Patch::default();
    let pointer = |name: &str| format!("/spec/{}", name.replace('~', "~0").replace('/', "~1"));
    for (name, value) in spec.iter().filter(|(name, value)| current.get(*name) != Some(value)) {
        patch.add(&pointer(name), value)?;
    }
    for (name, _) in current.iter().filter(|(name, value)| !value.is_null() && !spec.contains_key(*name)) {
        patch.remove(&pointer(name))?;
    }
    Ok(Answer::Patch(patch))
}

impl Copies {
    /// Whether the template's spec was edited since the member's copy was written. An override does not
    /// count. `None` for a kind without a generation, such as a Pod before Kubernetes 1.33.
    fn is_template_edited(&self) -> Option<bool> {
        let [desired, observed] = self.annotation(TEMPLATE_GENERATION).map(|text| text.filter(|n| *n != "0"));
        Some(desired? != observed?)
    }

    /// Whether the member's copy was made by someone else, or from an earlier template of the same name.
    fn is_adoption(&self) -> bool {
        let [desired, observed] = self.annotation(TEMPLATE_UID);
        desired != observed
    }

    fn annotation(&self, name: &str) -> [Option<&str>; 2] {
        [&self.desired, &self.observed].map(|object| object["metadata"]["annotations"][name].as_str())
    }

    /// The desired spec, with the member's value for each of `names` that the member has.
    fn spec_with_observed(&self, names: &[&str]) -> Value {
        let mut spec = self.desired["spec"].clone();
        for &name in names {
            if let Some(value) = self.observed["spec"].get(name).filter(|value| !is_blank(value)) {
                spec[name] = value.clone();
            }
        }
        spec
    }
}

/// Whether a value says no more than its absence does.
fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.values().all(Value::is_null),
        _ => false,
    }
}

/// The items of a list, or none for anything else.
fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
