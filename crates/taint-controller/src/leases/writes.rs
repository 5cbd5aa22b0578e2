//! The bodies of the lease monitor's writes.

use hubside_core::{
    client::Patch,
    object::{Kind, Object},
    ocm::AVAILABLE,
    ocm::lease,
};
use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{MicroTime, Time},
    jiff::Timestamp,
};
use serde_json::{Value, json};

use crate::api::cluster::Cluster;

pub(super) const MARK_REASON: &str = "ManagedClusterLeaseUpdateStopped";

pub(super) fn lease(cluster: &str, now: Timestamp) -> Value {
    json!({
        "apiVersion": Kind::LEASE.api_version(),
        "kind": Kind::LEASE.name,
        "metadata": {"name": lease::NAME, "labels": {"open-cluster-management.io/cluster-name": cluster}},
        "spec": {"holderIdentity": lease::NAME, "renewTime": MicroTime(now)},
    })
}

/// A JSON Patch of the one condition, so that the others need not be cached.
pub(super) fn mark(cluster: &Object<Cluster>, now: Timestamp) -> Patch {
    let (op, index) = match cluster.view.as_ref().ok().and_then(|view| view.available) {
        Some(available) => ("replace", available.index.to_string()),
        None => ("add", "-".to_owned()),
    };
    let step = json!(
        {"op": op, "path": format!("/status/conditions/{index}"), "value": {
            "type": AVAILABLE,
            "status": "Unknown",
            "lastTransitionTime": Time(now),
            "reason": MARK_REASON,
            "message": "Registration agent stopped updating its lease.",
        }}
    );
    Patch::json(cluster, vec![step]).status()
}
