//! `--fixes`, and the answers that the property tests on an API server do not pin.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::{
    commands::{cells, run},
    recorded::cases,
    webhook::{Webhook, apply, request},
};

#[test]
fn an_unknown_name_is_an_error_that_lists_the_known_ones() {
    let error = run(&["kinds", "--fixes=job-health,jobhealth"]).unwrap_err();
    assert!(error.contains("'jobhealth'") && error.contains("pod-retain, claim-retain"), "{error}");
    assert_eq!(run(&["kinds", "--fixes="]), run(&["kinds"]));
}

#[test]
fn all_fixes_are_on_unless_some_are_named_or_left_out() {
    let has = |flags: &[&str], kind: &str| cells(flags).iter().any(|cell| cell.1 == kind);
    for (flags, want) in [
        (&[][..], (true, true)),
        (&["--fixes=none"], (false, false)),
        (&["--fixes=role-retain"], (true, false)),
        (&["--fixes=all,-role-retain"], (false, true)),
        (&["--fixes", "-role-retain"], (false, true)),
        (&["--fixes=all", "--fixes=none"], (false, false)),
    ] {
        assert_eq!((has(flags, "ClusterRole"), has(flags, "APIService")), want, "{flags:?}");
    }
}

#[test]
fn every_recorded_answer_that_changes_is_explained_by_a_fix_that_lists_its_pair() {
    let answer = |webhook: &Webhook, case: &Value| {
        let response = webhook.ask(&case["request"]);
        let mut answer = match &response["successful"] {
            Value::Bool(false) => json!("fails"),
            _ if case["expect"].get("object").is_some() => apply(&case["request"]["object"], &response),
            _ => response,
        };
        // A Job's conditions carry the time of the call.
        if case["request"]["kind"]["kind"] == "Job" {
            let conditions = answer.pointer_mut("/status/conditions").and_then(Value::as_array_mut);
            conditions.into_iter().flatten().for_each(|condition| *condition = condition["type"].take());
        }
        answer
    };
    let (stock, all) = (Webhook::start(&["--fixes=none"]), Webhook::start(&[]));
    let cases = cases().into_iter().map(|case| (answer(&stock, &case), case));
    let changed: Vec<_> = cases.filter(|(karmadas, case)| answer(&all, case) != *karmadas).collect();
    let mut explained = BTreeSet::new();
    for fix in serde_json::from_str::<Vec<Value>>(&run(&["fixes", "-ojson"]).unwrap()).unwrap() {
        let alone = Webhook::start(&["--fixes", fix["name"].as_str().unwrap()]);
        for (index, (karmadas, case)) in changed.iter().enumerate() {
            if answer(&alone, case) != *karmadas {
                let lists = |list: &str, value| fix[list].as_array().unwrap().contains(value);
                let request = &case["request"];
                assert!(
                    lists("kinds", &request["kind"]["kind"]) && lists("operations", &request["operation"]),
                    "{fix} {request}"
                );
                explained.insert(index);
            }
        }
    }
    assert!(!changed.is_empty());
    assert_eq!(explained.len(), changed.len());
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
        (pod["containers"], pod["priorityClassName"]) = (json!([needs(1)]), json!("batch"));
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
            assert_eq!(response["replicaRequirements"]["priorityClassName"], "batch", "{object}");
        }
    }
}

#[test]
fn only_a_job_that_asks_for_reruns_turns_unhealthy_once_it_is_sure_to_fail() {
    let webhook = Webhook::start(&["--fixes=job-health"]);
    for (name, status, healthy) in [
        ("Suspended", "True", true),
        ("Complete", "True", true),
        ("Failed", "False", true),
        ("FailureTarget", "True", false),
        ("Failed", "True", false),
    ] {
        let status = json!({"failed": 3, "conditions": [{"type": name, "status": status}]});
        let mut job = json!({"apiVersion": "batch/v1", "kind": "Job", "status": status});
        assert_eq!(webhook.ask(&request("InterpretHealth", &job))["healthy"], true, "{job}");
        job["metadata"] = json!({"labels": {"hubside.io/rerun-on-failure": "true"}});
        assert_eq!(webhook.ask(&request("InterpretHealth", &job))["healthy"], healthy, "{job}");
    }
}
