//! A real API server takes the status that we aggregate for a Job that failed in a member cluster.

use hubside_testhub::{ApiError, Hub, Kind, With};
use serde_json::{Value, json};

use crate::webhook::{Webhook, request};

const JOB: Kind = Kind::new("batch/v1", "Job");
const START: &str = "2025-03-04T09:00:00Z";

fn conditions(job: &Value) -> Vec<&str> {
    let conditions = job["status"]["conditions"].as_array().into_iter().flatten();
    conditions.map(|condition| condition["type"].as_str().unwrap()).collect()
}

#[test]
fn a_job_that_failed_in_one_member_always_finishes() {
    let (hub, webhook) = (Hub::start().unwrap(), Webhook::start(&[]));
    let create = |name: &str| {
        let container = json!({"name": "main", "image": "example.com/report"});
        let mut job = JOB.named(&format!("default/{name}"));
        job["spec"] = json!({"template": {"spec": {"restartPolicy": "Never", "containers": [container]}}});
        hub.create(&job).unwrap()
    };
    let aggregate = |job: &Value, statuses: &[&Value]| {
        let mut request = request("AggregateStatus", job);
        request["aggregatedStatus"] =
            statuses.iter().map(|status| json!({"clusterName": "east", "status": status})).collect();
        webhook.patched(&request)
    };
    let write = |job: &Value| {
        let key = format!("default/{}", job["metadata"]["name"].as_str().unwrap());
        hub.request("PUT", &format!("{}/status", JOB.path(&key)), job)
    };
    let holds = |name| json!({"type": name, "status": "True"});
    let failed = json!({"startTime": START, "failed": 1, "conditions": [holds("Failed")]});
    let running = json!({"startTime": START, "active": 1});
    let done = [holds("SuccessCriteriaMet"), holds("Complete")];
    let complete = json!({"startTime": START, "completionTime": START, "succeeded": 1, "conditions": done});

    // Karmada's own answer has Failed alone, which shows that this server does check.
    let job = create("stays");
    let mut upstream = aggregate(&job, &[&failed, &complete]);
    upstream["status"]["conditions"].as_array_mut().unwrap().remove(0);
    assert_eq!(ApiError::status_of(&write(&upstream).unwrap_err()), Some(422));

    let job = write(&aggregate(&job, &[&failed, &running])).unwrap();
    assert_eq!(job["status"], json!({"startTime": START, "active": 1, "failed": 1}));
    let job = write(&aggregate(&job, &[&failed, &complete])).unwrap();
    assert_eq!(conditions(&job), ["FailureTarget", "Failed"]);
    assert_eq!(aggregate(&job, &[&running]), job);

    let job = write(&aggregate(&create("the-failed-member-leaves"), &[&failed, &running])).unwrap();
    let job = write(&aggregate(&job, &[&complete])).unwrap();
    assert_eq!(conditions(&job), ["Complete", "SuccessCriteriaMet"]);
    assert_eq!(job["status"]["failed"], 1);

    let job = write(&aggregate(&create("one-never-started"), &[&failed, &Value::Null])).unwrap();
    assert_eq!(conditions(&job), ["FailureTarget", "Failed"]);
    assert_eq!(job["status"]["startTime"], START);

    // The TTL would delete a share that is between two retries, or whose member refused an update.
    let retrying = json!({"startTime": START, "failed": 1});
    let job = write(&aggregate(&create("another-retries"), &[&failed, &retrying])).unwrap();
    let job = write(&aggregate(&job, &[&failed, &Value::Null])).unwrap();
    assert_eq!(conditions(&job), [""; 0]);

    // It would also delete one whose start the hub has yet to hear of. Only a suspended share is known not to run.
    let job = create("another-is-new");
    assert_eq!(conditions(&aggregate(&job, &[&failed, &json!({})])), [""; 0]);
    let waiting = json!({"conditions": [holds("Suspended")]});
    assert_eq!(
        conditions(&write(&aggregate(&job, &[&failed, &waiting])).unwrap()),
        ["FailureTarget", "Failed"]
    );

    let label = json!({"metadata": {"labels": {"hubside.io/rerun-on-failure": "true"}}});
    let job = write(&aggregate(&create("is-rerun").with(label.clone()), &[&failed])).unwrap();
    let job = write(&aggregate(&job.with(label.clone()), &[&failed, &complete])).unwrap().with(label);
    assert_eq!(conditions(&job), [""; 0]);
    let share_moves = job.clone().with(json!({"spec": {"completions": 2}}));
    assert_eq!(conditions(&aggregate(&share_moves, &[&complete])), [""; 0]);
    assert_eq!(conditions(&write(&aggregate(&job, &[&complete])).unwrap())[0], "Complete");

    let suspended = json!({"conditions": [holds("Suspended")]});
    let job = write(&aggregate(&create("is-suspended"), &[&suspended, &suspended])).unwrap();
    assert_eq!(conditions(&job), ["Suspended"]);
    assert_eq!(conditions(&write(&aggregate(&job, &[&suspended, &running])).unwrap()), [""; 0]);

    // Version 0.1.0 wrote FailureTarget while other members ran.
    let mut job = create("already-marked");
    job["status"] = json!({"startTime": START, "active": 1, "conditions": [holds("FailureTarget")]});
    let job = write(&aggregate(&write(&job).unwrap(), &[&running])).unwrap();
    assert_eq!(conditions(&job), ["FailureTarget"]);
    assert_eq!(conditions(&write(&aggregate(&job, &[&complete])).unwrap()), ["FailureTarget", "Failed"]);
}
