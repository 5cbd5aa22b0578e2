//! What the lease monitor sends.

use hubside_core::object::{Kind, Object};
use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{MicroTime, Time},
    jiff::Timestamp,
};
use serde_json::{Value, json};

use crate::{
    PROGRAM,
    api::{AVAILABLE, CLUSTER, Cluster, LEASE_NAME},
};

pub(super) const EVENT: Kind =
    Kind { group: "events.k8s.io", version: "v1", name: "Event", plural: "events", namespaced: true };
pub(super) const MARK_REASON: &str = "ManagedClusterLeaseUpdateStopped";

pub(super) fn lease(cluster: &str, now: Timestamp) -> Value {
    json!({
        "apiVersion": Kind::LEASE.api_version(),
        "kind": Kind::LEASE.name,
        "metadata": {"name": LEASE_NAME, "labels": {"open-cluster-management.io/cluster-name": cluster}},
        "spec": {"holderIdentity": LEASE_NAME, "renewTime": MicroTime(now)},
    })
}

/// A JSON Patch of the one condition, so that the others need not be cached.
pub(super) fn mark(cluster: &Object<Cluster>, now: Timestamp) -> Value {
    let (op, place) = match cluster.view.as_ref().ok().and_then(|view| view.available) {
        Some((_, place)) => ("replace", place.to_string()),
        None => ("add", "-".to_owned()),
    };
    json!([
        {"op": "replace", "path": "/metadata/uid", "value": cluster.uid},
        {"op": "replace", "path": "/metadata/resourceVersion", "value": cluster.resource_version},
        {"op": op, "path": format!("/status/conditions/{place}"), "value": {
            "type": AVAILABLE,
            "status": "Unknown",
            "lastTransitionTime": Time(now),
            "reason": MARK_REASON,
            "message": "Registration agent stopped updating its lease.",
        }},
    ])
}

/// A mark that has not been recorded as an Event yet.
#[derive(Debug)]
pub(super) struct Marked {
    pub(super) cluster: smol_str::SmolStr,
    pub(super) uid: smol_str::SmolStr,
    pub(super) why: &'static str,
    pub(super) at: Timestamp,
}

pub(super) fn event(Marked { cluster, uid, why, at }: &Marked) -> Value {
    json!({
        "apiVersion": EVENT.api_version(),
        "kind": EVENT.name,
        "metadata": {"name": format!("{cluster}.{:x}", at.as_nanosecond())},
        "eventTime": MicroTime(*at),
        "type": "Warning",
        "reason": "AvailableUnknown",
        "action": "AvailableUnknown",
        "note": format!("Available is now Unknown: {why}."),
        // The API server wants this namespace to be the Event's, although a cluster has none.
        "regarding": {
            "apiVersion": CLUSTER.api_version(), "kind": CLUSTER.name, "namespace": cluster, "name": cluster, "uid": uid,
        },
        "reportingController": PROGRAM.field_manager(),
        "reportingInstance": PROGRAM.field_manager(),
    })
}
