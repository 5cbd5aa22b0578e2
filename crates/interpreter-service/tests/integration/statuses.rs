//! Aggregated statuses, judged by a real API server and by kubectl, over seeded histories of the members.

use std::collections::BTreeMap;

use fastrand::Rng;
use hubside_testhub::{Hub, Kind, With, objects::key, tools};
use serde_json::{Value, json};

use crate::webhook::{Webhook, request};

const JOB: Kind = Kind::new("batch/v1", "Job");
const DEPLOYMENT: Kind = Kind::new("apps/v1", "Deployment");
const CLUSTERS: [&str; 3] = ["east", "north", "west"];

/// Each member's status as the member's own API server has it. Null until it has applied the object.
type Members = BTreeMap<&'static str, Value>;

fn minute(minute: u8) -> String {
    format!("2025-03-04T09:{minute:02}:00Z")
}

pub(crate) fn condition<'a>(object: &'a Value, name: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
}

/// Does what Karmada does: reflects each member's status, aggregates them, and writes the result.
fn sync(hub: &Hub, webhook: &Webhook, object: &Value, members: &Members) -> Value {
    let item = |(cluster, status): (&&str, &Value)| {
        let generation = &status["observedGeneration"];
        let annotations = json!({"resourcetemplate.karmada.io/generation": generation.to_string()});
        let mut copy =
            object.clone().with(json!({"metadata": {"generation": generation, "annotations": annotations}}));
        (copy["spec"]["replicas"], copy["status"]) = (json!(1), status.clone());
        let reflected =
            (!status.is_null()).then(|| webhook.ask(&request("InterpretStatus", &copy))["rawStatus"].take());
        json!({"clusterName": cluster, "status": reflected})
    };
    let mut request = request("AggregateStatus", object);
    request["aggregatedStatus"] = members.iter().map(item).collect();
    let path = format!("{}/status", Kind::of(object).unwrap().path(&key(object)));
    let written = hub.request("PUT", &path, &webhook.patched(&request));
    let written =
        written.unwrap_or_else(|error| panic!("{error:#}\nafter {}\nwith {members:?}", object["status"]));
    request["object"] = written.clone();
    assert_eq!(webhook.ask(&request).get("patch"), None, "it does not settle: {written}");
    written
}

pub(crate) fn pod_template(restart_policy: &str) -> Value {
    let containers = json!([{"name": "app", "image": "example.com/app"}]);
    json!({"metadata": {"labels": {"app": "a"}}, "spec": {"restartPolicy": restart_policy, "containers": containers}})
}

/// Ends a member's Job. Its clock is its own, and it may run a Kubernetes from before the interim conditions.
fn finish(rng: &mut Rng, status: &mut Value, fails: bool) {
    let (interim, end) = if fails { ("FailureTarget", "Failed") } else { ("SuccessCriteriaMet", "Complete") };
    let is_old = rng.bool();
    let names = [interim, end].into_iter().skip(usize::from(is_old));
    status["conditions"] = names.map(|name| json!({"type": name, "status": "True"})).collect();
    status[if fails { "failed" } else { "succeeded" }] = json!(rng.u8(2..5));
    if !is_old {
        status["active"] = json!(0);
    }
    if !fails {
        status["completionTime"] = json!(minute(rng.u8(..60)));
    }
}

fn any_job_history_is_accepted_and_ends_right(hub: &Hub, webhook: &Webhook) {
    let has = |status: &Value, name| !condition(&json!({"status": status}), name).is_null();
    let is_finished = |status: &Value| has(status, "Complete") || has(status, "Failed");
    let mut endings = BTreeMap::new();
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let job = JOB
            .named(&format!("default/seed-{seed}"))
            .with(json!({"spec": {"template": pod_template("Never")}}));
        let mut job = hub.create(&job).unwrap();
        let mut members: Members =
            CLUSTERS.map(|cluster| (cluster, json!({"active": 1, "startTime": minute(rng.u8(..60))}))).into();
        members.insert("west", Value::Null);

        // After 8 steps of anything, every member that is left comes to an end.
        for step in 0..=8 + CLUSTERS.len() {
            let cluster = if step <= 8 { rng.choice(CLUSTERS).unwrap() } else { CLUSTERS[step - 9] };
            let status = members.entry(cluster).or_default();
            match if step <= 8 { rng.u8(..8) } else { 0 } {
                1 | 2 => drop(members.remove(cluster)),
                _ if is_finished(status) => {}
                0 => finish(rng, status, false),
                3 => finish(rng, status, true),
                4 => {}
                _ => *status = json!({"active": rng.u8(..3), "failed": 1, "startTime": minute(rng.u8(..60))}),
            }
            let had_started = !job["status"]["startTime"].is_null();
            job = sync(hub, webhook, &job, &members);

            // A member without a status may have started, if the hub once saw that all of its members had.
            let is_running = members
                .values()
                .any(|status| if status.is_null() { had_started } else { !is_finished(status) });
            let has_failed = !is_running && members.values().any(|status| has(status, "Failed"));
            let is_complete = !members.is_empty() && members.values().all(|status| has(status, "Complete"));
            let got = (has(&job["status"], "Failed"), has(&job["status"], "Complete"));
            assert_eq!(got, (has_failed, is_complete), "seed {seed}: {members:?}");
            if is_finished(&job["status"]) {
                *endings.entry(got).or_insert(0) += 1;
                break;
            }
        }
    }
    assert_eq!((endings.len(), endings.values().sum::<u32>()), (2, 40), "every Job ends, and in both ways");
}

/// A member's Deployment of one replica, whose `Progressing` has this reason.
fn rollout(generation: u64, is_available: bool, reason: &str, at: u8) -> Value {
    let condition = |name, holds: bool, reason| {
        let status = if holds { "True" } else { "False" };
        json!({"type": name, "status": status, "reason": reason, "lastUpdateTime": minute(at), "lastTransitionTime": minute(at)})
    };
    let ready = u8::from(is_available);
    let conditions = [
        condition("Available", is_available, "Any"),
        condition("Progressing", reason != "ProgressDeadlineExceeded", reason),
    ];
    json!({"observedGeneration": generation, "replicas": 1, "updatedReplicas": 1, "readyReplicas": ready, "availableReplicas": ready, "conditions": conditions})
}

fn deployment(hub: &Hub, name: &str) -> Value {
    let spec =
        json!({"replicas": 2, "selector": {"matchLabels": {"app": "a"}}, "template": pod_template("Always")});
    hub.create(&DEPLOYMENT.named(&format!("default/{name}")).with(json!({"spec": spec}))).unwrap()
}

fn a_deployments_conditions_follow_its_members_and_times_move_only_with_them(hub: &Hub, webhook: &Webhook) {
    let reasons = ["ReplicaSetUpdated", "NewReplicaSetAvailable", "ProgressDeadlineExceeded"];
    for seed in 0..5 {
        let rng = &mut Rng::with_seed(seed);
        let mut members = Members::from([("east", rollout(1, true, reasons[1], 0))]);
        let mut before = sync(hub, webhook, &deployment(hub, &format!("seed-{seed}")), &members);
        for step in 1..12 {
            let cluster = rng.choice(CLUSTERS).unwrap();
            match rng.u8(..6) {
                0 => members.remove(cluster),
                1 => members.insert(cluster, Value::Null),
                _ => members.insert(cluster, rollout(1, rng.u8(..4) > 0, rng.choice(reasons).unwrap(), step)),
            };
            let after = sync(hub, webhook, &before, &members);
            let all_available =
                !members.is_empty() && members.values().all(|status| status["availableReplicas"] == 1);
            let any_failed = members.values().any(|status| status["conditions"][1]["status"] == "False");
            assert_eq!(condition(&after, "Available")["status"] == "True", all_available, "seed {seed}");
            assert_eq!(condition(&after, "Progressing")["reason"] == reasons[2], any_failed, "seed {seed}");
            for name in ["Available", "Progressing"] {
                let same = |field: &str| condition(&before, name)[field] == condition(&after, name)[field];
                assert!(!same("status") || same("lastTransitionTime"), "seed {seed}: {after}");
                assert!(
                    !(same("reason") && same("message")) || same("lastUpdateTime"),
                    "seed {seed}: {after}"
                );
            }
            before = after;
        }
    }
}

fn kubectl_ends_and_fails_with_the_members(hub: &Hub, webhook: &Webhook) {
    let kubectl = |arguments: &str| {
        let mut command = hub.command(tools::KUBECTL.path().unwrap());
        let cache = hub.scratch().path().join("kubectl");
        let output = command
            .args(arguments.split(' '))
            .args(["deployment/shop", "--timeout=60s", "--cache-dir"])
            .arg(cache)
            .output()
            .unwrap();
        (output.status.success(), String::from_utf8(output.stderr).unwrap())
    };
    let done = |generation| rollout(generation, true, "NewReplicaSetAvailable", 1);
    let failed = rollout(1, false, "ProgressDeadlineExceeded", 2);
    sync(hub, webhook, &deployment(hub, "shop"), &[("east", done(1)), ("west", failed.clone())].into());
    let (succeeded, errors) = kubectl("rollout status");
    assert!(!succeeded && errors.contains("exceeded its progress deadline"), "{errors}");

    // The failure was with the first template, so it does not fail the rollout of the second.
    let shop = hub.patch(DEPLOYMENT, "default/shop", &json!({"spec": {"minReadySeconds": 1}})).unwrap();
    let shop = sync(hub, webhook, &shop, &[("east", done(2)), ("west", failed)].into());
    assert_eq!(condition(&shop, "Progressing")["message"], "Deployment is progressing in west.");
    sync(hub, webhook, &shop, &[("east", done(2)), ("west", done(2))].into());
    for arguments in ["rollout status", "wait --for=condition=Available"] {
        assert_eq!(kubectl(arguments), (true, String::new()), "{arguments}");
    }
}

#[test]
fn every_status_is_accepted_after_the_one_before() {
    let (hub, webhook) = (Hub::start().unwrap(), Webhook::start(&["--fixes=all"]));
    any_job_history_is_accepted_and_ends_right(&hub, &webhook);
    a_deployments_conditions_follow_its_members_and_times_move_only_with_them(&hub, &webhook);
    kubectl_ends_and_fails_with_the_members(&hub, &webhook);
}
