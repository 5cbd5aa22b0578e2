//! A custom kind, answered from its CRD.

use hubside_testhub::{Crds, Kind, Scratch, With, eventually, tls::Authority};
use serde_json::{Value, json};

use crate::{
    commands::run,
    karmada::{CUSTOMIZATION, Karmada},
    statuses::{condition, pod_template},
    webhook::{Webhook, request},
};

const POOL: Kind = Kind::new("example.com/v1", "Pool");
const TWIN: Kind = Kind::new("example.com/v1", "Twin");

/// A CRD with a scale subresource, conditions, and a pod template under each of these names.
fn definition(kind: Kind<'_>, templates: &[&str]) -> Value {
    let open = |properties: Value| json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": properties});
    let list = json!({"type": "array", "items": open(json!({}))});
    let template = open(json!({"spec": open(json!({"containers": list}))}));
    let spec = open(templates.iter().map(|&name| (name, template.clone())).collect());
    let status = open(json!({"conditions": list, "observedGeneration": {"type": "integer"}}));
    let scale = json!({"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.pods.count"});
    let mut definition = Crds::definition(kind, "Namespaced", &["v1"]);
    definition["spec"]["versions"][0]["subresources"]["scale"] = scale;
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        open(json!({"spec": spec, "status": status}));
    definition
}

fn pool() -> Value {
    let template = pod_template("Always")
        .with(json!({"spec": {"serviceAccountName": "worker", "nodeSelector": {"disk": "ssd"}}}));
    POOL.named("shop/pool").with(json!({"spec": {"size": 4, "pod": template}}))
}

/// A member's copy of two replicas, in its fifth generation.
fn copy(template_generation: u8, observed: u8, conditions: &[(&str, &str)]) -> Value {
    let annotations = json!({"resourcetemplate.karmada.io/generation": template_generation.to_string()});
    let conditions: Value =
        conditions.iter().map(|(name, status)| json!({"type": name, "status": status})).collect();
    let status = json!({"observedGeneration": observed, "readyReplicas": 2, "maxReplicas": 9, "pods": {"count": 2}, "conditions": conditions});
    pool().with(json!({"metadata": {"generation": 5, "annotations": annotations}, "status": status}))
}

fn the_stored_scripts_answer_as_the_webhook_does(karmada: &Karmada, webhook: &Webhook) {
    let folder = Scratch::new().unwrap();
    let stored = eventually("the scripts are stored", || {
        karmada.hub.get(CUSTOMIZATION, "hubside-pool.v1.example.com")
    })
    .unwrap();
    folder.write("pool.json", stored.to_string()).unwrap();
    let lua = Webhook::start(&["--customizations", folder.path().to_str().unwrap()]);
    for (name, object, want) in [
        ("ready", copy(1, 5, &[("Ready", "True"), ("Available", "False")]), true),
        ("available", copy(1, 5, &[("Available", "True")]), true),
        ("neither", copy(1, 5, &[("Synced", "True")]), true),
        ("unready", copy(1, 5, &[("Ready", "False")]), false),
        ("stalled", copy(1, 5, &[("Ready", "True"), ("Stalled", "True")]), false),
        ("behind", copy(1, 4, &[("Ready", "True")]), false),
        (
            "behind, as text",
            copy(1, 5, &[("Ready", "True")]).with(json!({"status": {"observedGeneration": "4"}})),
            false,
        ),
        ("no status yet", pool(), false),
    ] {
        let [healths, statuses] =
            [("InterpretHealth", "healthy"), ("InterpretStatus", "rawStatus")].map(|(operation, field)| {
                [webhook, &lua].map(|server| server.ask(&request(operation, &object))[field].take())
            });
        assert_eq!(healths, [want, want], "{name}");
        assert_eq!(statuses[0], statuses[1], "{name}");
    }
}

fn the_hub_has_the_sums_and_the_worst_conditions(karmada: &Karmada, webhook: &Webhook) {
    let sync = |copies: &[Value]| {
        let item = |(copy, cluster): (&Value, &str)| json!({"clusterName": cluster, "applied": true, "status": webhook.ask(&request("InterpretStatus", copy))["rawStatus"]});
        let mut request = request("AggregateStatus", &karmada.hub.object(POOL, "shop/pool").unwrap());
        request["aggregatedStatus"] = copies.iter().zip(["east", "west"]).map(item).collect();
        request["object"] = karmada
            .hub
            .request("PUT", &format!("{}/status", POOL.path("shop/pool")), &webhook.patched(&request))
            .unwrap();
        assert_eq!(webhook.ask(&request).get("patch"), None, "it does not settle");
        request["object"].take()
    };
    let [ready, unready] = ["True", "False"].map(|status| copy(1, 5, &[("Ready", status)]));
    assert_eq!(sync(&[])["status"], json!({"observedGeneration": 0}));
    assert_eq!(
        sync(std::slice::from_ref(&ready))["status"],
        ready["status"].clone().with(json!({"observedGeneration": 1}))
    );
    let both = sync(&[ready.clone(), unready]);
    let status = &both["status"];
    assert_eq!([&status["pods"]["count"], &status["readyReplicas"], &status["maxReplicas"]], [4, 4, 9]);
    assert_eq!(*condition(&both, "Ready"), json!({"type": "Ready", "status": "False", "message": "west"}));

    karmada.hub.patch(POOL, "shop/pool", &json!({"spec": {"edited": true}})).unwrap();
    let current = copy(2, 5, &[("Ready", "True")]);
    assert_eq!(sync(&[current.clone(), ready])["status"]["observedGeneration"], 1);
    assert_eq!(sync(&[current.clone(), current])["status"]["observedGeneration"], 2);
}

#[test]
fn a_labelled_crd_is_registered_and_answered() {
    let karmada = Karmada::start();
    let label = |name: &str, value: Value| {
        karmada
            .hub
            .patch(Kind::CRD, name, &json!({"metadata": {"labels": {"hubside.io/interpret": value}}}))
            .unwrap();
    };
    karmada.hub.install_crds(&[definition(POOL, &["pod"]), definition(TWIN, &["leader", "worker"])]).unwrap();
    karmada.propagate(&pool(), json!({}));
    assert!(karmada.run(&["diff"]).unwrap().contains("0 of 0 objects"));
    let preview = karmada.run(&["diff", "--crd=pools.example.com"]).unwrap();
    assert!(
        preview.lines().any(|row| row.split_whitespace().eq([
            "Pool",
            "shop/pool",
            "replicas",
            "0",
            "4",
            "crd"
        ])),
        "{preview}"
    );

    let replica = karmada.replica(&Authority::new().unwrap(), "", "all");
    let webhook = &replica.webhook;
    for name in ["pools.example.com", "twins.example.com"] {
        label(name, json!("true"));
    }
    karmada.wait_for_claim("Pool/ReviseReplica", true);
    let events =
        || Ok(karmada.hub.list_where(Kind::new("v1", "Event"), "fieldSelector=reason=NotInterpreted")?.pop());
    let event = eventually("the other CRD gets an Event", events).unwrap();
    assert!(
        event["message"].as_str().unwrap().contains("several pod templates (.spec.leader, .spec.worker)"),
        "{event}"
    );
    assert!(!karmada.claims().unwrap().contains("Twin/ReviseReplica"));

    let counted = webhook.ask(&request("InterpretReplica", &pool()));
    assert_eq!(
        (&counted["replicas"], &counted["replicaRequirements"]["nodeClaim"]["nodeSelector"]["disk"]),
        (&json!(4), &json!("ssd"))
    );
    assert_eq!(
        webhook.patched(&request("ReviseReplica", &pool()).with(json!({"replicas": 2})))["spec"]["size"],
        2
    );
    assert_eq!(webhook.ask(&request("InterpretDependency", &pool()))["dependencies"][0]["name"], "worker");
    the_stored_scripts_answer_as_the_webhook_does(&karmada, webhook);
    the_hub_has_the_sums_and_the_worst_conditions(&karmada, webhook);

    // A CRD that stops being understood keeps its claims, as their loss would double its workloads.
    karmada.hub.install_crds(&[definition(POOL, &["pod", "second"])]).unwrap();
    webhook.wait_for_log("(.spec.pod, .spec.second)").unwrap();
    let named = json!({"metadata": {"annotations": {"hubside.io/pod-template": ".spec.worker"}}});
    karmada.hub.patch(Kind::CRD, "twins.example.com", &named).unwrap();
    karmada.wait_for_claim("Twin/InterpretDependency", true);
    assert!(karmada.claims().unwrap().contains("Pool/ReviseReplica"));
    assert_eq!(webhook.ask(&request("InterpretReplica", &pool()))["replicas"], 4);

    label("pools.example.com", Value::Null);
    karmada.wait_for_claim("Pool/ReviseReplica", false);
    let conditions = || Ok(karmada.hub.object(POOL, "shop/pool")?["status"]["conditions"].is_null());
    eventually("no condition is left to go stale", conditions).unwrap();
}

#[test]
fn interpret_answers_only_what_a_crd_gives_grounds_for() {
    let files = Scratch::new().unwrap();
    let answer = |definition: &Value, operation: &str| {
        let [crd, object] = [("crd.json", definition), ("pool.json", &pool())]
            .map(|(name, value)| files.write(name, value.to_string()).unwrap());
        run(&[
            "interpret",
            "-ojson",
            "--operation",
            operation,
            "--crd-file",
            crd.to_str().unwrap(),
            "--desired-file",
            object.to_str().unwrap(),
        ])
    };
    assert!(answer(&definition(POOL, &["pod"]), "InterpretReplica").unwrap().contains(r#""replica": 4"#));
    let mut bare = Crds::definition(POOL, "Namespaced", &["v1"]);
    bare["spec"]["versions"][0]["subresources"] = Value::Null;
    let misnamed = json!({"metadata": {"annotations": {"hubside.io/pod-template": "spec[0]"}}});
    for (definition, operation, cause) in [
        (definition(POOL, &[]), "InterpretDependency", "rule is not enabled"),
        (Crds::definition(POOL, "Namespaced", &["v1"]), "InterpretReplica", "rule is not enabled"),
        (bare, "InterpretStatus", "no served version has"),
        (definition(POOL, &["pod"]).with(misnamed), "InterpretReplica", "is not a path"),
        (
            definition(Kind::new("ray.io/v1", "RayJob"), &[]),
            "InterpretReplica",
            "Karmada bundles scripts for it",
        ),
    ] {
        let error = answer(&definition, operation).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
