//! The one way in which `spec.taints` is written.

use hubside_core::{
    object::Object,
    ocm::{Taint, UNHEALTHY},
};
use serde_json::{Value, json};

use crate::api::cluster::Cluster;

/// A merge patch that keeps the taints that pass `keep`, and appends `add`. It replaces the whole list, so
/// only its precondition protects another writer's taints.
pub(crate) fn taints(object: &Object<Cluster>, keep: impl Fn(&Taint) -> bool, add: Option<Taint>) -> Value {
    let current = object.view.iter().flat_map(|cluster| &cluster.taints);
    let kept = current.filter(|taint| keep(&taint.fields)).map(|taint| json!(taint.json));
    let taints: Vec<_> = kept.chain(add.map(|taint| json!(taint))).collect();
    json!({"spec": {"taints": (!taints.is_empty()).then_some(taints)}})
}

/// The patch that removes the taint of a held cluster.
pub(crate) fn without_hold(object: &Object<Cluster>) -> Value {
    taints(object, |taint| taint.key != UNHEALTHY, None)
}
