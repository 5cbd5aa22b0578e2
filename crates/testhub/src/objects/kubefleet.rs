//! KubeFleet's objects.

use serde_json::{Value, json};

use super::{With, condition, seconds_ago};
use crate::{
    Crds,
    kind::{Kind, split_key},
};

/// A cluster of the fleet.
pub const MEMBER_CLUSTER: Kind = Kind::new("cluster.kubernetes-fleet.io/v1beta1", "MemberCluster");
/// A cluster-scoped placement.
pub const CLUSTER_PLACEMENT: Kind =
    Kind::new("placement.kubernetes-fleet.io/v1beta1", "ClusterResourcePlacement");
/// A namespaced placement.
pub const RESOURCE_PLACEMENT: Kind = Kind::new(CLUSTER_PLACEMENT.api_version, "ResourcePlacement");

/// A binding of a cluster-scoped placement.
pub const CLUSTER_BINDING: Kind = Kind::new(CLUSTER_PLACEMENT.api_version, "ClusterResourceBinding");
/// A binding of a namespaced placement.
pub const RESOURCE_BINDING: Kind = Kind::new(CLUSTER_PLACEMENT.api_version, "ResourceBinding");
/// A policy snapshot of a cluster-scoped placement.
pub const CLUSTER_SNAPSHOT: Kind =
    Kind::new(CLUSTER_PLACEMENT.api_version, "ClusterSchedulingPolicySnapshot");
/// A policy snapshot of a namespaced placement.
pub const RESOURCE_SNAPSHOT: Kind = Kind::new(CLUSTER_PLACEMENT.api_version, "SchedulingPolicySnapshot");

const PLACEMENT_LABEL: &str = "kubernetes-fleet.io/parent-CRP";

/// The CRDs of bindings and policy snapshots, which [`Crds::KubeFleet`] leaves out.
pub fn binding_crds() -> Vec<Value> {
    let scopes = [
        (CLUSTER_BINDING, "Cluster"),
        (RESOURCE_BINDING, "Namespaced"),
        (CLUSTER_SNAPSHOT, "Cluster"),
        (RESOURCE_SNAPSHOT, "Namespaced"),
    ];
    scopes.map(|(kind, scope)| Crds::definition(kind, scope, &["v1beta1"])).into()
}

/// A joined and healthy cluster with 4 CPUs available, whose agent has just reported.
pub fn member_cluster(name: &str) -> Value {
    let identity = json!({ "kind": "ServiceAccount", "name": "agent", "namespace": "fleet-system" });
    let status = heartbeat(0).with(json!({
        "conditions": [condition("Joined", "True")],
        "properties": { "kubernetes-fleet.io/node-count": { "value": "3", "observationTime": seconds_ago(0) } },
        "resourceUsage": {
            "capacity": { "cpu": "16", "memory": "64Gi" },
            "allocatable": { "cpu": "12", "memory": "48Gi" },
            "available": { "cpu": "4", "memory": "16Gi" },
        },
    }));
    MEMBER_CLUSTER.named(name).with(json!({ "spec": { "identity": identity }, "status": status }))
}

/// For `patch_status`: the agent last reported so many seconds ago.
pub fn heartbeat(age_in_seconds: i64) -> Value {
    json!({ "agentStatus": [{
        "type": "MemberAgent",
        "conditions": [condition("Joined", "True"), condition("Healthy", "True")],
        "lastReceivedHeartbeat": seconds_ago(age_in_seconds),
    }]})
}

/// A `ResourcePlacement` if `key` is `namespace/name`, else a `ClusterResourcePlacement`.
pub fn placement(key: &str, policy: &Value) -> Value {
    let kind = if key.contains('/') { RESOURCE_PLACEMENT } else { CLUSTER_PLACEMENT };
    let selector = json!({ "group": "", "version": "v1", "kind": "ConfigMap", "name": "settings" });
    kind.named(key).with(json!({ "spec": { "resourceSelectors": [selector], "policy": policy } }))
}

/// The policy that picks every cluster with these labels.
pub fn pick_all(labels: &[(&str, &str)]) -> Value {
    let labels: Value = labels.iter().copied().collect();
    pick_all_where(&json!({ "labelSelector": { "matchLabels": labels } }))
}

/// The policy that picks every cluster that matches one selector term.
pub fn pick_all_where(term: &Value) -> Value {
    let required =
        json!({ "requiredDuringSchedulingIgnoredDuringExecution": { "clusterSelectorTerms": [term] } });
    json!({ "placementType": "PickAll", "affinity": { "clusterAffinity": required } })
}

/// The policy that picks `count` of the clusters with these labels.
pub fn pick_n(count: u32, labels: &[(&str, &str)]) -> Value {
    pick_all(labels).with(json!({ "placementType": "PickN", "numberOfClusters": count }))
}

/// The policy that picks these clusters.
pub fn pick_fixed(clusters: &[&str]) -> Value {
    json!({ "placementType": "PickFixed", "clusterNames": clusters })
}

/// A new [`placement`], with the status of one that the scheduler has fulfilled with these clusters.
pub fn scheduled(placement: Value, clusters: &[impl AsRef<str>]) -> Value {
    let scheduled =
        condition(&format!("{}Scheduled", placement["kind"].as_str().unwrap_or_default()), "True")
            .with(json!({ "reason": "SchedulingPolicyFulfilled", "observedGeneration": 1 }));
    let stages = ["Scheduled", "RolloutStarted", "Overridden", "WorkSynchronized", "Applied", "Available"];
    let stages = stages.map(|stage| condition(stage, "True"));
    let statuses = clusters.iter().map(|name| json!({ "clusterName": name.as_ref(), "conditions": stages }));
    let statuses: Vec<_> = statuses.collect();
    placement.with(json!({ "status": { "conditions": [scheduled], "placementStatuses": statuses } }))
}

/// The binding `PLACEMENT-CLUSTER`, made under the placement's first policy snapshot, rolled out and available.
pub fn binding(placement: &str, cluster: &str) -> Value {
    let (namespace, name) = split_key(placement);
    let kind = if namespace.is_empty() { CLUSTER_BINDING } else { RESOURCE_BINDING };
    let steps = ["RolloutStarted", "Overridden", "WorkSynchronized", "Applied", "Available"];
    let status = json!({ "status": { "conditions": steps.map(|step| condition(step, "True")) } });
    kind.named(&format!("{placement}-{cluster}")).with_label(PLACEMENT_LABEL, name).with(status).with(
        json!({ "spec": {
            "state": "Bound",
            "targetCluster": cluster,
            "schedulingPolicySnapshotName": format!("{name}-0"),
            "resourceSnapshotName": format!("{name}-0-snapshot"),
            "clusterDecision": { "clusterName": cluster, "selected": true, "reason": "picked" },
        }}),
    )
}

/// The metadata of the placement's latest policy snapshot, `PLACEMENT-INDEX`.
pub fn policy_snapshot(placement: &str, index: u32) -> Value {
    let (namespace, name) = split_key(placement);
    let kind = if namespace.is_empty() { CLUSTER_SNAPSHOT } else { RESOURCE_SNAPSHOT };
    kind.named(&format!("{placement}-{index}"))
        .with_label(PLACEMENT_LABEL, name)
        .with_label("kubernetes-fleet.io/is-latest-snapshot", "true")
        .with_annotation("kubernetes-fleet.io/CRP-generation", "1")
}
