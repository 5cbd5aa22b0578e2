//! Open Cluster Management clusters with the weight of real ones: most of it is fields that no service reads.

use anyhow::Result;
use hubside_testhub::{Hub, Kind, With, ocm};
use serde_json::{Value, json};

/// Longer than any run, so that no lease expires.
const LEASE_SECONDS: u32 = 86_400;

pub(super) fn cluster_name(number: usize) -> String {
    format!("cluster-{number:06}")
}

/// Creates so many available clusters, and their namespaces.
pub(super) fn create_clusters(hub: &Hub, count: usize) -> Result<()> {
    let names = || (0..count).map(cluster_name);
    hub.create_many(names().map(|name| Kind::NAMESPACE.named(&name)))?;
    hub.create_many(names().map(|name| cluster(&name)))
}

fn cluster(name: &str) -> Value {
    let labels: Value = (0..20).map(|n| (format!("feature.example.com/label-{n}"), "available")).collect();
    let claim = |n| json!({ "name": format!("claim-{n}.example.com"), "value": format!("{name}-value-{n}") });
    let resources = json!({ "cpu": "96", "memory": "384Gi", "ephemeral-storage": "1400Gi", "pods": "750" });
    let (url, authority) = (format!("https://api.{name}.example.com:6443"), "QUJD".repeat(384));
    ocm::cluster(name, "True").with(json!({
        "metadata": { "labels": labels },
        "spec": {
            "leaseDurationSeconds": LEASE_SECONDS,
            "managedClusterClientConfigs": [{ "url": url, "caBundle": authority }],
        },
        "status": {
            "allocatable": resources,
            "capacity": resources,
            "clusterClaims": (0..20).map(claim).collect::<Vec<_>>(),
            "version": { "kubernetes": "v1.34.1" },
        },
    }))
}
