//! Open Cluster Management's objects.

use serde_json::{Value, json};

use super::{With, condition, micro_now};
use crate::kind::{Kind, split_key};

/// A cluster of the fleet.
pub const CLUSTER: Kind = Kind::new("cluster.open-cluster-management.io/v1", "ManagedCluster");
/// A choice of clusters.
pub const PLACEMENT: Kind = Kind::new("cluster.open-cluster-management.io/v1beta1", "Placement");
/// Some of the clusters that a placement chose.
pub const DECISION: Kind = Kind::new(PLACEMENT.api_version, "PlacementDecision");
/// An add-on, at the version that every hub serves.
pub const ADDON: Kind = Kind::new("addon.open-cluster-management.io/v1alpha1", "ClusterManagementAddOn");
/// An add-on on one cluster, at the version that every hub serves. Its key is `cluster/addon`.
pub const INSTALLATION: Kind = Kind::new(ADDON.api_version, "ManagedClusterAddOn");
/// What an add-on's own manager renders for one cluster.
pub const WORK: Kind = Kind::new("work.open-cluster-management.io/v1", "ManifestWork");

/// The condition that says whether a cluster is up.
pub const AVAILABLE: &str = "ManagedClusterConditionAvailable";

/// An accepted cluster whose `Available` condition is `True`, `False` or `Unknown`.
pub fn cluster(name: &str, available: &str) -> Value {
    let spec = json!({ "hubAcceptsClient": true, "leaseDurationSeconds": 60 });
    CLUSTER.named(name).with(json!({ "spec": spec, "status": cluster_status(available) }))
}

/// The status of [`cluster`], for `patch_status`.
pub fn cluster_status(available: &str) -> Value {
    json!({ "conditions": [condition("HubAcceptedManagedCluster", "True"), condition(AVAILABLE, available)] })
}

/// The keys of a cluster's taints.
pub fn taint_keys(cluster: &Value) -> Vec<String> {
    let taints = cluster["spec"]["taints"].as_array().into_iter().flatten();
    taints.filter_map(|taint| Some(taint["key"].as_str()?.to_owned())).collect()
}

/// The key of a cluster's Lease.
pub fn lease_key(cluster: &str) -> String {
    format!("{cluster}/managed-cluster-lease")
}

/// A cluster's Lease, renewed just now.
pub fn lease(cluster: &str) -> Value {
    Kind::LEASE
        .named(&lease_key(cluster))
        .with_label("open-cluster-management.io/cluster-name", cluster)
        .with(json!({ "spec": { "holderIdentity": "managed-cluster-lease" } }))
        .with(renewal())
}

/// The patch that renews a Lease.
pub fn renewal() -> Value {
    json!({ "spec": { "renewTime": micro_now() } })
}

/// The placement `namespace/name`.
pub fn placement(key: &str) -> Value {
    PLACEMENT.named(key).with(json!({ "spec": {} }))
}

/// The key of one of a placement's decisions.
pub fn decision_key(placement: &str, number: usize) -> String {
    format!("{placement}-decision-{number}")
}

/// One of the decisions of the placement `namespace/name`.
pub fn decision(placement: &str, number: usize, clusters: &[impl AsRef<str>]) -> Value {
    DECISION
        .named(&decision_key(placement, number))
        .with_label("cluster.open-cluster-management.io/placement", split_key(placement).1)
        .with(json!({ "status": decision_status(clusters) }))
}

/// The status of [`decision`], for `patch_status`.
pub fn decision_status(clusters: &[impl AsRef<str>]) -> Value {
    let decisions = clusters.iter().map(|name| json!({ "clusterName": name.as_ref(), "reason": "" }));
    json!({ "decisions": decisions.collect::<Vec<_>>() })
}

/// An add-on that is installed by these placements, each `namespace/name`.
pub fn addon(name: &str, placements: &[&str]) -> Value {
    let references = placements.iter().map(|key| split_key(key));
    let references: Vec<_> =
        references.map(|(namespace, name)| json!({ "namespace": namespace, "name": name })).collect();
    let strategy = json!({ "type": "Placements", "placements": references });
    ADDON.named(name).with(json!({ "spec": { "installStrategy": strategy } }))
}

/// An installation, without an owner.
pub fn installation(cluster: &str, addon: &str) -> Value {
    INSTALLATION.named(&format!("{cluster}/{addon}")).with(json!({ "spec": {} }))
}

/// The patch that gives an add-on one default config, and rolls it out to one placement by `strategy`.
pub fn rollout(config: &str, placement: &str, strategy: &Value) -> Value {
    let (namespace, name) = split_key(placement);
    let listed = json!({ "namespace": namespace, "name": name, "rolloutStrategy": strategy });
    let default = json!({ "namespace": "default", "name": config });
    json!({ "spec": {
        "supportedConfigs": [{ "group": "", "resource": "configmaps", "defaultConfig": default }],
        "installStrategy": { "type": "Placements", "placements": [listed] },
    }})
}

/// A `Progressive` strategy that tolerates no timeout.
pub fn progressive(window: usize, deadline: &str) -> Value {
    json!({ "type": "Progressive", "progressive": { "maxConcurrency": window, "progressDeadline": deadline } })
}

/// The hash of an installation's first `desiredConfig` or `lastAppliedConfig`. Empty if it has none.
pub fn config_hash<'a>(installation: &'a Value, field: &str) -> &'a str {
    installation["status"]["configReferences"][0][field]["specHash"].as_str().unwrap_or_default()
}

/// The work for the configs that an installation has now, without a status.
pub fn work(installation: &Value) -> Value {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let entries = installation["status"]["configReferences"].as_array().into_iter().flatten();
    let hashes = entries.map(|entry| {
        let (kind, config) =
            (format!("{}.{}", text(&entry["resource"]), text(&entry["group"])), &entry["desiredConfig"]);
        let key = [kind.trim_end_matches('.'), &text(&config["namespace"]), &text(&config["name"])].join("/");
        (key, config["specHash"].clone())
    });
    let hashes = hashes.collect::<Value>().to_string();
    let [cluster, addon] = ["namespace", "name"].map(|field| text(&installation["metadata"][field]));
    WORK.named(&format!("{cluster}/addon-{addon}-deploy-0"))
        .with_label("open-cluster-management.io/addon-name", &addon)
        .with_annotation("open-cluster-management.io/config-spec-hash", &hashes)
        .with(json!({ "spec": { "renderedFrom": hashes } }))
}

/// The status in which a cluster's agent says whether this generation of a work is ready.
pub fn work_status(work: &Value, is_ready: bool) -> Value {
    let generation = json!({ "observedGeneration": work["metadata"]["generation"] });
    let status = if is_ready { "True" } else { "False" };
    json!({ "conditions": (["Applied", "Available"].map(|kind| condition(kind, status).with(generation.clone()))) })
}
