//! The `diff` command, on an API server that holds what Karmada would have recorded.

use hubside_testhub::{Crds, Hub, Kind, With, objects::key, rule};
use serde_json::{Value, json};

use crate::BINARY;

const BINDING: Kind = Kind::new("work.karmada.io/v1alpha2", "ResourceBinding");
const CLUSTER_BINDING: Kind = Kind::new("work.karmada.io/v1alpha2", "ClusterResourceBinding");
const QUOTA: Kind = Kind::new("policy.karmada.io/v1alpha1", "FederatedResourceQuota");
const CUSTOMIZATION: Kind = Kind::new("config.karmada.io/v1alpha1", "ResourceInterpreterCustomization");
const START: &str = "2025-03-04T09:00:00Z";

/// Creates a template, and its binding with these recorded answers and one member's item.
fn propagate(hub: &Hub, template: &Value, recorded: Value, item: Value) {
    hub.create(template).unwrap();
    let Value::Object(mut resource) = template["metadata"].clone() else { panic!("no metadata") };
    resource.extend(["apiVersion", "kind"].map(|member| (member.into(), template[member].clone())));
    let items = [json!({"clusterName": "east", "applied": true}).with(item)];
    let binding = json!({"spec": {"resource": resource}, "status": {"aggregatedStatus": items}});
    let kind = if key(template).contains('/') { BINDING } else { CLUSTER_BINDING };
    hub.create(&kind.named(&key(template)).with(binding).with(recorded)).unwrap();
}

fn pod_template(more: Value) -> Value {
    let container =
        json!({"name": "app", "image": "example.com/app", "resources": {"requests": {"cpu": "1"}}});
    json!({"metadata": {"labels": {"app": "a"}}, "spec": json!({"containers": [container]}).with(more)})
}

fn deployment(key: &str, pod: Value) -> Value {
    let spec =
        json!({"replicas": 2, "selector": {"matchLabels": {"app": "a"}}, "template": pod_template(pod)});
    Kind::new("apps/v1", "Deployment")
        .named(key)
        .with(json!({"spec": spec, "status": {"observedGeneration": 1, "replicas": 2}}))
}

fn populate(hub: &Hub) {
    let needs = |replicas| json!({"spec": {"replicas": replicas, "replicaRequirements": {"resourceRequest": {"cpu": "1000m"}, "namespace": "any"}}});
    let running = json!({"status": {"replicas": 2, "generation": 1, "observedGeneration": 1, "resourceTemplateGeneration": 1}});
    let dependencies =
        json!([{"apiVersion": "v1", "kind": "Secret", "namespace": "healthy", "name": "pull"}]);
    let annotations = json!({"resourcebinding.karmada.io/dependencies": dependencies.to_string()});
    let recorded =
        needs(2).with(json!({"metadata": {"annotations": annotations}, "spec": {"propagateDeps": true}}));
    propagate(
        hub,
        &deployment("healthy/web", json!({"imagePullSecrets": [{"name": "pull"}]})),
        recorded,
        running.clone(),
    );
    let secret =
        Kind::new("v1", "Secret").named("healthy/pull").with(json!({"stringData": {"token": "hunter2"}}));
    propagate(hub, &secret, json!({}), json!({}));
    let volume = json!({"spec": {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/data"}}});
    propagate(
        hub,
        &Kind::new("v1", "PersistentVolume").named("disk").with(volume),
        json!({}),
        json!({"status": {"phase": "Pending"}}),
    );

    let sidecar = json!({"name": "proxy", "image": "example.com/proxy", "restartPolicy": "Always", "resources": {"requests": {"cpu": "500m"}}});
    propagate(
        hub,
        &deployment("shop/meshed", json!({"initContainers": [sidecar]})),
        needs(2).with(json!({"spec": {"clusters": [{"name": "east", "replicas": 2}]}})),
        running.clone(),
    );
    propagate(hub, &deployment("shop/stale", json!({})), needs(5), running);
    let job = |key| {
        let spec = json!({"template": pod_template(json!({"restartPolicy": "Never"}))});
        Kind::new("batch/v1", "Job").named(key).with(json!({"spec": spec, "status": {"startTime": START}}))
    };
    let ended = |name| json!({"health": "Healthy", "status": {"startTime": START, "conditions": [{"type": name, "status": "True"}]}});
    propagate(hub, &job("shop/failed"), needs(1), ended("Failed"));
    let labels =
        json!({"hubside.io/rerun-on-failure": "true", "resourcetemplate.karmada.io/retain-replicas": "true"});
    propagate(
        hub,
        &job("shop/labelled").with(json!({"metadata": {"labels": labels}})),
        needs(1),
        ended("Failed"),
    );
    propagate(
        hub,
        &job("shop/old"),
        needs(1),
        ended("Complete").with(json!({"status": {"completionTime": START}})),
    );
    let claim = json!({"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}, "status": {"phase": "Bound"}});
    let refusal =
        json!({"applied": false, "appliedMessage": "spec is immutable after creation: PASSWORD=hunter2"});
    propagate(
        hub,
        &Kind::new("v1", "PersistentVolumeClaim").named("shop/data").with(claim),
        json!({}),
        refusal,
    );
    let full = json!({"spec": {"overall": {"cpu": "2500m"}}, "status": {"overallUsed": {"cpu": "2"}}});
    hub.create(&QUOTA.named("shop/team").with(full)).unwrap();
    let script = json!({"luaScript": "function Retain(pod) return pod end"});
    let spec =
        json!({"target": {"apiVersion": "v1", "kind": "Pod"}, "customizations": {"retention": script}});
    hub.create(&CUSTOMIZATION.named("theirs").with(json!({"spec": spec}))).unwrap();
    let ingress = json!({"spec": {"rules": [{"host": "example.com"}], "tls": [{"secretName": "tls"}, {}]}});
    let ingress = Kind::new("networking.k8s.io/v1", "Ingress").named("shop/front").with(ingress);
    propagate(hub, &ingress, json!({"spec": {"propagateDeps": true}}), json!({}));
}

#[test]
fn diff_names_the_fix_behind_each_difference_and_only_reads() {
    let hub = Hub::start().unwrap();
    let groups = [
        "work.karmada.io",
        "policy.karmada.io",
        "config.karmada.io",
        "apiextensions.k8s.io",
        "apps",
        "batch",
        "networking.k8s.io",
    ]
    .map(|group| rule(group, &["*"], &["get", "list"]));
    let core = rule("", &["persistentvolumeclaims", "persistentvolumes"], &["get", "list"]);
    let reader = hub.account("reader", &[&groups[..], &[core]].concat()).unwrap();
    let diff = |arguments: &[&str]| {
        let output = reader.command(BINARY).arg("diff").args(arguments).output().unwrap();
        let [out, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!out.contains("hunter2") && !errors.contains("hunter2"));
        (output.status.success(), out, errors)
    };
    let (succeeded, _, errors) = diff(&[]);
    assert!(!succeeded && errors.contains("what should be Karmada's API server"), "{errors}");

    let definition =
        |kind: Kind<'_>, scope| Crds::definition(kind, scope, &[kind.api_version.split_once('/').unwrap().1]);
    let kinds = [
        (BINDING, "Namespaced"),
        (CLUSTER_BINDING, "Cluster"),
        (QUOTA, "Namespaced"),
        (CUSTOMIZATION, "Cluster"),
    ];
    hub.install_crds(&kinds.map(|(kind, scope)| definition(kind, scope))).unwrap();
    populate(&hub);
    let (succeeded, out, errors) = diff(&["--namespace=healthy", "--exit-code"]);
    assert!(
        succeeded && out.is_empty() && errors.ends_with("0 of 1 objects would change\n"),
        "{out}{errors}"
    );

    let (succeeded, table, errors) = diff(&[]);
    assert!(succeeded && errors.ends_with("7 of 9 objects would change\n"), "{table}{errors}");
    for warning in
        ["shop/team would overflow: cpu 3 of 2500m", "theirs answers v1/Pod/Retain, and so hides pod-retain"]
    {
        assert!(errors.contains(warning), "{errors}");
    }
    let rows: Vec<_> =
        table.lines().skip(1).map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    let want = [
        "Deployment shop/meshed replicaRequirements.resourceRequest.cpu 1 1500m pod-requirements",
        "Deployment shop/stale replicas 5 2 -",
        "Job shop/failed status.conditions.Failed - True job-failure",
        "Job shop/failed status.conditions.FailureTarget - True job-failure",
        "Job shop/labelled health in east Healthy Unhealthy job-health",
        "Job shop/labelled label hubside.io/rerun-on-failure ignored counts job-health",
        "Job shop/labelled label resourcetemplate.karmada.io/retain-replicas ignored counts retain-replicas",
        "Job shop/old status.completionTime - 2025-03-04T09:00:00Z job-status",
        "Job shop/old status.conditions.Complete - True job-status",
        "Job shop/old status.conditions.SuccessCriteriaMet - True job-status",
        "Ingress shop/front dependencies.Secret/shop/tls - v1 ingress-tls",
        "PersistentVolumeClaim shop/data status.phase Bound Pending claim-status",
        "PersistentVolumeClaim shop/data applied in east false true claim-retain",
    ];
    assert_eq!(rows, want);

    let (succeeded, json, _) = diff(&["--fixes=none", "--exit-code", "-ojson"]);
    let report: Value = serde_json::from_str(&json).unwrap();
    assert_eq!(
        (succeeded, &report["differing"], &report["differences"][0]["object"]),
        (false, &json!(5), &json!("shop/stale"))
    );

    // A kind that may not be read does not stop the others.
    hub.set_rules("reader", &groups).unwrap();
    let (_, table, errors) = hubside_testhub::eventually("the role is narrower", || {
        Ok(Some(diff(&[])).filter(|outcome| !outcome.0))
    })
    .unwrap();
    assert!(
        table.contains("shop/meshed") && errors.contains("PersistentVolumeClaim was not compared"),
        "{errors}"
    );
}
