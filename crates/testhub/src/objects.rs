//! Builders of API objects. Each gives the least that is valid; add the rest with [`With::with`].

pub mod kubefleet;
pub mod ocm;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

/// Adds to an object.
pub trait With {
    /// Applies a JSON merge patch: maps are merged, lists replaced, and `null` removes.
    #[must_use]
    fn with(self, patch: Value) -> Self;

    /// Adds a label. On `json!({})`, that makes the patch which sets it.
    #[must_use]
    fn with_label(self, name: &str, value: &str) -> Self;

    /// Adds an annotation.
    #[must_use]
    fn with_annotation(self, name: &str, value: &str) -> Self;
}

impl With for Value {
    fn with(mut self, patch: Value) -> Self {
        json_patch::merge(&mut self, &patch);
        self
    }

    fn with_label(self, name: &str, value: &str) -> Self {
        self.with(json!({ "metadata": { "labels": { name: value } } }))
    }

    fn with_annotation(self, name: &str, value: &str) -> Self {
        self.with(json!({ "metadata": { "annotations": { name: value } } }))
    }
}

/// An object's `name` or `namespace/name`.
pub fn key(object: &Value) -> String {
    let name = object["metadata"]["name"].as_str().unwrap_or_default();
    match object["metadata"]["namespace"].as_str() {
        Some(namespace) => format!("{namespace}/{name}"),
        None => name.to_owned(),
    }
}

/// The time so many seconds ago, to the second, as most fields hold it.
pub fn seconds_ago(seconds: i64) -> String {
    format!("{:.0}", Timestamp::now() - SignedDuration::from_secs(seconds))
}

/// The time now, to the microsecond, as a Lease holds it.
pub fn micro_now() -> String {
    format!("{:.6}", Timestamp::now())
}

/// A status condition that has not changed for a long time.
pub fn condition(kind: &str, status: &str) -> Value {
    let since = "2024-01-01T00:00:00Z";
    json!({ "type": kind, "status": status, "reason": "Reported", "message": "", "lastTransitionTime": since })
}
