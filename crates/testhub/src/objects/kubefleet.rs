//! KubeFleet's objects.

use serde_json::{Value, json};

use super::{With, condition, seconds_ago};
use crate::kind::Kind;

/// A cluster of the fleet.
pub const MEMBER_CLUSTER: Kind = Kind::new("cluster.kubernetes-fleet.io/v1beta1", "MemberCluster");
/// A cluster-scoped placement.
pub const CLUSTER_PLACEMENT: Kind =
    Kind::new("placement.kubernetes-fleet.io/v1beta1", "ClusterResourcePlacement");
/// A namespaced placement.
pub const RESOURCE_PLACEMENT: Kind = Kind::new(CLUSTER_PLACEMENT.api_version, "ResourcePlacement");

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
