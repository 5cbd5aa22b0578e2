//! A real API server takes the status that we aggregate for a Job that failed in a member cluster.

use hubside_testhub::{ApiError, Hub, Kind};
use serde_json::{Value, json};

use crate::webhook::{Webhook, request};

const JOB: Kind = Kind::new("batch/v1", "Job");

#[test]
fn the_job_fails_once_its_last_pod_has_stopped() {
    let (hub, webhook) = (Hub::start().unwrap(), Webhook::start(&[]));
    let pod =
        json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "example.com/report"}]});
    let mut job = JOB.named("default/report");
    job["spec"] = json!({"parallelism": 2, "template": {"spec": pod}});
    let job = hub.create(&job).unwrap();

    let aggregate = |job: &Value, west: Value| {
        let mut request = request("AggregateStatus", job);
        let start = "2025-03-04T09:00:00Z";
        let east =
            json!({"startTime": start, "failed": 1, "conditions": [{"type": "Failed", "status": "True"}]});
        request["aggregatedStatus"] =
            json!([{"clusterName": "east", "status": east}, {"clusterName": "west", "status": west}]);
        request["aggregatedStatus"][1]["status"]["startTime"] = start.into();
        webhook.patched(&request)
    };
    let write = |job: &Value| hub.request("PUT", &format!("{}/status", JOB.path("default/report")), job);
    let conditions = |job: &Value| -> Vec<Value> {
        job["status"]["conditions"]
            .as_array()
            .unwrap()
            .iter()
            .map(|condition| condition["type"].clone())
            .collect()
    };

    // Karmada's own answer has Failed alone, which shows that this server does check.
    let mut upstream = aggregate(&job, json!({"succeeded": 1}));
    upstream["status"]["conditions"].as_array_mut().unwrap().remove(0);
    assert_eq!(ApiError::status_of(&write(&upstream).unwrap_err()), Some(422));

    let failing = write(&aggregate(&job, json!({"active": 1}))).unwrap();
    assert_eq!(conditions(&failing), ["FailureTarget"]);
    let failed = write(&aggregate(&failing, json!({"succeeded": 1}))).unwrap();
    assert_eq!(conditions(&failed), ["FailureTarget", "Failed"]);
    assert_eq!(aggregate(&failed, json!({"active": 5})), failed);
}
