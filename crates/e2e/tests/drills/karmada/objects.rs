//! Workloads, and the parts of Karmada's policies.

use hubside_e2e::chart::{items, text};
use hubside_testhub::{Kind, With};
use serde_json::{Value, json};

pub(crate) const DEPLOYMENT: Kind = Kind::new("apps/v1", "Deployment");
pub(crate) const STATEFUL_SET: Kind = Kind::new("apps/v1", "StatefulSet");
pub(crate) const JOB: Kind = Kind::new("batch/v1", "Job");
pub(crate) const POD: Kind = Kind::new("v1", "Pod");
pub(crate) const CLAIM: Kind = Kind::new("v1", "PersistentVolumeClaim");
/// A custom kind that is only labelled.
pub(crate) const CACHE: Kind = Kind::new("example.com/v1", "Cache");
/// Two custom kinds that get a script.
pub(crate) const WORKER_POOL: Kind = Kind::new("example.com/v1", "WorkerPool");
pub(crate) const CRAWLER: Kind = Kind::new("example.com/v1", "Crawler");

/// A Deployment or a `StatefulSet`.
pub(crate) fn workload(kind: Kind, key: &str, replicas: u32) -> Value {
    let labels = json!({ "app": "app" });
    let template =
        json!({ "metadata": { "labels": labels }, "spec": { "containers": [container("app:1")] } });
    let spec = json!({ "replicas": replicas, "selector": { "matchLabels": labels }, "template": template });
    kind.named(key).with(json!({ "spec": spec }))
}

/// A Job that does not retry. `spec` is added to its own.
pub(crate) fn job(key: &str, spec: Value) -> Value {
    let template = json!({ "spec": { "restartPolicy": "Never", "containers": [container("app:1")] } });
    JOB.named(key).with(json!({ "spec": json!({ "backoffLimit": 0, "template": template }).with(spec) }))
}

pub(crate) fn pod(key: &str) -> Value {
    POD.named(key).with(json!({ "spec": { "containers": [container("app:1")] } }))
}

pub(crate) fn claim(key: &str) -> Value {
    let spec = json!({ "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "1Gi" } } });
    CLAIM.named(key).with(json!({ "spec": spec }))
}

/// An object of a custom kind, with 4 replicas.
pub(crate) fn custom(kind: Kind, key: &str) -> Value {
    kind.named(key).with(json!({ "spec": { "replicas": 4 } }))
}

pub(crate) fn container(image: &str) -> Value {
    json!({ "name": "app", "image": image, "resources": { "requests": { "cpu": "1" } } })
}

/// The patch that gives a workload or a Job this image.
pub(crate) fn new_image(image: &str) -> Value {
    json!({ "spec": { "template": { "spec": { "containers": [container(image)] } } } })
}

/// The image of the first container of a Pod, or of a pod template.
pub(crate) fn image(object: &Value) -> &str {
    text(&object["spec"].get("template").unwrap_or(object)["spec"]["containers"][0]["image"])
}

pub(crate) fn condition_is(object: &Value, kind: &str, status: &str) -> bool {
    items(&object["status"]["conditions"]).any(|found| found["type"] == kind && found["status"] == status)
}

/// The spec of a policy for one cluster.
pub(crate) fn only(cluster: &str) -> Value {
    json!({ "placement": { "clusterAffinity": { "clusterNames": [cluster] } } })
}

/// The spec of a policy that gives each member all replicas, as Karmada does by default.
pub(crate) fn duplicated() -> Value {
    json!({ "placement": { "clusterAffinity": { "clusterNames": ["east", "west"] } } })
}

/// The spec of a policy that gives each member half of the replicas.
pub(crate) fn divided() -> Value {
    let weight = |cluster| json!({ "targetCluster": { "clusterNames": [cluster] }, "weight": 1 });
    duplicated().with(json!({ "placement": { "replicaScheduling": {
        "replicaSchedulingType": "Divided",
        "replicaDivisionPreference": "Weighted",
        "weightPreference": { "staticWeightList": [weight("east"), weight("west")] },
    }}}))
}

/// The spec of a policy for either member, which moves a workload that stays unhealthy this long.
pub(crate) fn failing_over(seconds: u64) -> Value {
    duplicated().with(json!({
        "placement": { "spreadConstraints": [{ "spreadByField": "cluster", "minGroups": 1, "maxGroups": 1 }] },
        "propagateDeps": true,
        "failover": { "application": { "decisionConditions": { "tolerationSeconds": seconds }, "purgeMode": "Directly" } },
    }))
}

/// A propagation or override policy that selects `object`.
pub(crate) fn policy(kind: &str, object: &Value, spec: Value) -> Value {
    let metadata = &object["metadata"];
    let selector =
        json!({ "apiVersion": object["apiVersion"], "kind": object["kind"], "name": metadata["name"] });
    json!({
        "apiVersion": "policy.karmada.io/v1alpha1",
        "kind": kind,
        "metadata": { "namespace": metadata["namespace"], "name": metadata["name"] },
        "spec": spec.with(json!({ "resourceSelectors": [selector] })),
    })
}

/// A script that lets Karmada divide the replicas of a custom kind.
pub(crate) fn script(kind: Kind) -> Value {
    let customization = Kind::new("config.karmada.io/v1alpha1", "ResourceInterpreterCustomization");
    customization.named(&kind.plural()).with(json!({ "spec": {
        "target": { "apiVersion": kind.api_version, "kind": kind.name },
        "customizations": {
            "replicaResource": { "luaScript": "function GetReplicas(object) return object.spec.replicas, nil end" },
            "replicaRevision": {
                "luaScript": "function ReviseReplica(object, share) object.spec.replicas = share return object end",
            },
        },
    }}))
}

/// The CRDs of the custom kinds. Each has a scale subresource and conditions.
pub(crate) fn custom_kinds() -> Vec<Value> {
    let object = |properties| json!({ "type": "object", "properties": properties });
    let (integer, string) = (json!({ "type": "integer" }), json!({ "type": "string" }));
    let fields = ["type", "status", "reason", "message", "lastTransitionTime"];
    let conditions = json!({ "type": "array", "items": object(fields.map(|name| (name, string.clone())).into_iter().collect()) });
    let schema = object(json!({
        "spec": object(json!({ "replicas": integer })),
        "status": object(json!({ "replicas": integer, "observedGeneration": integer, "conditions": conditions })),
    }));
    let scale = json!({ "specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas" });
    let definition = |kind: Kind| {
        Kind::CRD.named(&format!("{}.{}", kind.plural(), kind.group())).with(json!({ "spec": {
            "group": kind.group(),
            "scope": "Namespaced",
            "names": { "kind": kind.name, "plural": kind.plural() },
            "versions": [{
                "name": "v1",
                "served": true,
                "storage": true,
                "schema": { "openAPIV3Schema": schema },
                "subresources": { "status": {}, "scale": scale },
            }],
        }}))
    };
    [CACHE, WORKER_POOL, CRAWLER].map(definition).into()
}
