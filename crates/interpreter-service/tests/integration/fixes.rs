//! `--fixes`, and the answers that the property tests on an API server do not pin.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::{
    commands::run,
    recorded::cases,
    webhook::{Webhook, apply, request},
};

/// The spec that Retain gives, for an object of this API version and kind that has the retain-replicas label.
fn retained(webhook: &Webhook, kind: &str, desired: &Value, observed: &Value) -> Value {
    let (api_version, kind) = kind.rsplit_once('/').unwrap();
    let labels = json!({"resourcetemplate.karmada.io/retain-replicas": "true"});
    let object =
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"labels": labels}, "spec": desired});
    let mut request = request("Retain", &object);
    request["observedObject"] = observed.clone();
    webhook.patched(&request)["spec"].take()
}

#[test]
fn an_unknown_name_is_an_error_that_lists_the_known_ones() {
    let error = run(&["kinds", "--fixes=job-health,jobhealth"]).unwrap_err();
    assert!(error.contains("'jobhealth'") && error.contains("pod-retain, claim-retain"), "{error}");
    assert_eq!(run(&["kinds", "--fixes="]), run(&["kinds"]));
}

/// Each fix alone changes only the pairs that it lists, and all together change nothing more.
#[test]
fn every_recorded_answer_that_changes_is_explained_by_a_named_fix() {
    let cases = cases();
    let answers = |fixes: &str| -> Vec<Value> {
        let webhook = Webhook::start(&["--fixes", fixes]);
        let answer = |case: &Value| {
            let response = webhook.ask(&case["request"]);
            let mut answer = match &response["successful"] {
                Value::Bool(false) => json!("fails"),
                _ if response.get("patch").is_some() => apply(&case["request"]["object"], &response),
                _ if case["expect"].get("object").is_some() => case["request"]["object"].clone(),
                _ => response,
            };
            if case["request"]["kind"]["kind"] == "Job" {
                let conditions = answer.pointer_mut("/status/conditions").and_then(Value::as_array_mut);
                conditions.into_iter().flatten().for_each(|condition| *condition = condition["type"].take());
            }
            answer
        };
        cases.iter().map(answer).collect()
    };
    let released = answers("none");
    let changed = |fixes: &str| -> BTreeSet<usize> {
        answers(fixes)
            .iter()
            .enumerate()
            .filter(|(index, answer)| **answer != released[*index])
            .map(|(index, _)| index)
            .collect()
    };
    let mut explained = BTreeSet::new();
    for fix in serde_json::from_str::<Vec<Value>>(&run(&["fixes", "-ojson"]).unwrap()).unwrap() {
        for index in
            if fix["alwaysOn"] == true { BTreeSet::new() } else { changed(fix["name"].as_str().unwrap()) }
        {
            let request = &cases[index]["request"];
            let lists = |list: &str, value| fix[list].as_array().unwrap().contains(value);
            assert!(
                lists("kinds", &request["kind"]["kind"]) && lists("operations", &request["operation"]),
                "{fix} {request}"
            );
            explained.insert(index);
        }
    }
    assert!(!explained.is_empty());
    assert_eq!(changed("all"), explained);
}

#[test]
fn requirements_are_counted_as_kube_scheduler_counts_them() {
    let webhook = Webhook::start(&[
        "--fixes=pod-requirements",
        "--customizations",
        concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/customizations"),
    ]);
    let needs = |cpu| json!({"resources": {"requests": {"cpu": cpu}}});
    let sidecar = |cpu| json!({"resources": {"limits": {"cpu": cpu}}, "restartPolicy": "Always"});
    let rows = [
        (json!({"initContainers": [sidecar(2)]}), json!({"cpu": "3"})),
        (json!({"initContainers": [sidecar(2), needs(5), sidecar(1)]}), json!({"cpu": "7"})),
        (json!({"initContainers": [needs(5), sidecar(2), sidecar(1)]}), json!({"cpu": "5"})),
        (json!({"initContainers": [sidecar(2)], "overhead": {"cpu": "250m"}}), json!({"cpu": "3250m"})),
        (
            json!({"resources": {"requests": {"cpu": 4, "example.com/gpu": 1}}, "overhead": {"cpu": 1}}),
            json!({"cpu": "5"}),
        ),
        (json!({"resources": {"limits": {"cpu": 4, "memory": "1Gi"}}}), json!({"cpu": "1", "memory": "1Gi"})),
        (
            json!({"resources": {"limits": {"hugepages-2Mi": "8Mi"}}}),
            json!({"cpu": "1", "hugepages-2Mi": "8Mi"}),
        ),
    ];
    for (mut pod, want) in rows {
        pod["containers"] = json!([needs(1)]);
        let of_template = json!({"template": {"spec": pod}});
        for (api_version, kind, spec) in [
            ("v1", "Pod", &pod),
            ("apps/v1", "StatefulSet", &of_template),
            ("batch/v1", "Job", &of_template),
            ("example.com/v1", "WorkerPool", &of_template),
        ] {
            let object = json!({"apiVersion": api_version, "kind": kind, "spec": spec});
            let response = webhook.ask(&request("InterpretReplica", &object));
            assert_eq!(response["replicaRequirements"]["resourceRequest"], want, "{object}");
        }
    }
}

#[test]
fn a_job_is_healthy_until_it_is_sure_to_fail() {
    let webhook = Webhook::start(&["--fixes=job-health"]);
    for (name, status, healthy) in [
        ("Suspended", "True", true),
        ("Complete", "True", true),
        ("Failed", "False", true),
        ("FailureTarget", "True", false),
        ("Failed", "True", false),
    ] {
        let status = json!({"failed": 3, "conditions": [{"type": name, "status": status}]});
        let job = json!({"apiVersion": "batch/v1", "kind": "Job", "status": status});
        assert_eq!(webhook.ask(&request("InterpretHealth", &job))["healthy"], healthy, "{job}");
    }
}

#[test]
fn retain_takes_each_field_from_the_side_that_owns_it() {
    let webhook = Webhook::start(&["--fixes=all"]);
    let dual = json!({"clusterIP": "fd00::1", "clusterIPs": ["fd00::1", "10.0.0.1"], "ipFamilies": ["IPv6", "IPv4"], "ipFamilyPolicy": "PreferDualStack"});
    let single = |policy, families| json!({"clusterIP": "fd00::1", "clusterIPs": ["fd00::1"], "ipFamilies": families, "ipFamilyPolicy": policy});
    let (one, two) = (json!(["IPv6"]), json!(["IPv6", "IPv4"]));
    let size = |storage| json!({"resources": {"requests": {"storage": storage}}});
    let claim = |storage, phase, capacity| json!({"spec": size(storage), "status": {"phase": phase, "capacity": {"storage": capacity}}});
    let rows = [
        (
            "apps/v1/StatefulSet",
            json!({"replicas": 2}),
            json!({"spec": {"replicas": 7}}),
            json!({"replicas": 7}),
        ),
        (
            "apps/v1/ReplicaSet",
            json!({"replicas": 2}),
            json!({"spec": {"replicas": 0}}),
            json!({"replicas": 0}),
        ),
        (
            "batch/v1/Job",
            json!({"parallelism": 2, "completions": 10}),
            json!({"spec": {"parallelism": 7, "completions": 5, "template": {"spec": {}}}}),
            json!({"parallelism": 7, "completions": 10, "template": {"spec": {}}}),
        ),
        ("v1/Service", json!({"ipFamilies": ["IPv4"]}), json!({"spec": dual}), dual.clone()),
        (
            "v1/Service",
            json!({"ipFamilyPolicy": "SingleStack"}),
            json!({"spec": dual}),
            single("SingleStack", &one),
        ),
        (
            "v1/Service",
            json!({"ipFamilyPolicy": "RequireDualStack", "ipFamilies": two}),
            json!({"spec": single("SingleStack", &one)}),
            single("RequireDualStack", &two),
        ),
        (
            "v1/Service",
            json!({"type": "ExternalName"}),
            json!({"spec": dual}),
            json!({"type": "ExternalName"}),
        ),
        ("v1/PersistentVolumeClaim", size("1Gi"), claim("8Gi", "Bound", "8Gi"), size("8Gi")),
        ("v1/PersistentVolumeClaim", size("9Gi"), claim("99Gi", "Bound", "8Gi"), size("9Gi")),
        ("v1/PersistentVolumeClaim", size("9Gi"), claim("8Gi", "Pending", "0"), size("8Gi")),
        (
            "v1/Pod",
            json!({"containers": [{"name": "new"}], "activeDeadlineSeconds": 90}),
            json!({"spec": {"containers": [{"name": "a"}], "activeDeadlineSeconds": 60, "ephemeralContainers": [{}]}}),
            json!({"containers": [{"name": "a"}], "activeDeadlineSeconds": 60, "ephemeralContainers": [{}]}),
        ),
    ];
    for (kind, desired, observed, want) in rows {
        assert_eq!(retained(&webhook, kind, &desired, &observed), want, "{kind} {desired}");
    }
}

#[test]
fn a_members_own_gate_stays_until_the_template_changes() {
    let webhook = Webhook::start(&["--fixes=pod-retain"]);
    let pod = |generation: &str, gates: &Value| {
        let metadata = json!({"annotations": {"resourcetemplate.karmada.io/generation": generation}});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [{}], "schedulingGates": gates}})
    };
    let gates = json!([{"name": "example.com/quota"}]);
    for (generation, want) in [("1", &gates), ("2", &Value::Null)] {
        let mut request = request("Retain", &pod(generation, &Value::Null));
        request["observedObject"] = pod("1", &gates);
        assert_eq!(&webhook.patched(&request)["spec"]["schedulingGates"], want);
    }
}
