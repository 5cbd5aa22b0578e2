//! Every cell of the native matrix, against answers recorded from Karmada.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    commands::cells,
    webhook::{Webhook, apply, request},
};

pub(crate) fn cases() -> Vec<Value> {
    include_str!("../data/native.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn every_case_gets_karmadas_answer() {
    let webhook = Webhook::start(&["--fixes=none"]);
    let mut wrong = Vec::new();
    for case in cases() {
        let (request, mut want) = (&case["request"], case["expect"].clone());
        let response = webhook.ask(request);
        let also = want.as_object_mut().unwrap().remove("alsoAccept").unwrap_or(json!([]));
        let mut got = if response["successful"] == false {
            json!({"fails": response["status"]["message"] != ""})
        } else if want.get("object").is_some() {
            json!({"object": apply(&request["object"], &response)})
        } else {
            response
        };
        for answer in [&mut want, &mut got] {
            normalise(answer);
        }
        let paths = differences(&want, &got, "", also.as_array().unwrap());
        wrong.extend(paths.into_iter().map(|path| format!("{}: {path}", case["name"])));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_cell_has_a_case_that_succeeds() {
    let succeeding = cases().into_iter().filter(|case| case["expect"].get("fails").is_none());
    let name = |value: &Value| value.as_str().unwrap().to_owned();
    let covered: BTreeSet<_> = succeeding
        .map(|case| (name(&case["request"]["kind"]["kind"]), name(&case["request"]["operation"])))
        .collect();
    let cells = cells(&["--fixes=none"]);
    assert_eq!(cells.len(), 64);
    let pairs = cells.into_iter().map(|(_, kind, operation)| (kind, operation));
    let unrecorded: Vec<_> = pairs.filter(|pair| !covered.contains(pair)).collect();
    assert_eq!(unrecorded, [("ServiceAccount".into(), "InterpretStatus".into())]);

    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "status": {"future": [1]}});
    assert_eq!(
        Webhook::start(&["--fixes=none"]).ask(&request("InterpretStatus", &account))["rawStatus"],
        account["status"]
    );
}

#[test]
fn a_sum_that_karmada_would_wrap_around_fails() {
    let mut request = request("AggregateStatus", &json!({"apiVersion": "apps/v1", "kind": "Deployment"}));
    request["aggregatedStatus"] = json!([{"status": {"replicas": i32::MAX}}, {"status": {"replicas": 1}}]);
    let response = Webhook::start(&["--fixes=none"]).ask(&request);
    assert_eq!(response["status"]["message"], "the sum of replicas, 2147483648, exceeds 32 bits");
}

#[test]
fn what_is_up_to_date_gets_no_patch() {
    let webhook = Webhook::start(&["--fixes=none"]);
    let patching = cases().into_iter().filter(|case| case["expect"].get("object").is_some());
    // A Job's conditions carry the time of the call.
    for mut case in patching.filter(|case| !case["expect"].to_string().contains("<now>")) {
        case["request"]["object"] = webhook.patched(&case["request"]);
        assert_eq!(webhook.ask(&case["request"]).get("patch"), None, "{}", case["name"]);
    }
}

/// Removes what Karmada cannot tell apart once it has decoded the answer.
fn normalise(answer: &mut Value) {
    let answer = answer.as_object_mut().unwrap();
    answer.retain(|name, value| !matches!(&**name, "uid" | "successful") && *value != json!([]));
    if let Some(Value::Array(dependencies)) = answer.get_mut("dependencies") {
        dependencies.sort_by_key(Value::to_string);
    }
}

/// A null member equals an absent one. At a path in `also`, its value passes too.
fn differences(want: &Value, got: &Value, path: &str, also: &[Value]) -> Vec<String> {
    let original = also.iter().find(|place| place["path"].as_str() == path.strip_prefix("/object"));
    if original.is_some_and(|place| differences(&place["value"], got, path, &[]).is_empty()) {
        return Vec::new();
    }
    let step = |key: &str| format!("{path}/{}", key.replace('~', "~0").replace('/', "~1"));
    match (want, got) {
        (Value::Object(left), Value::Object(right)) => {
            let keys: BTreeSet<_> = left.keys().chain(right.keys()).collect();
            keys.into_iter().flat_map(|key| differences(&want[key], &got[key], &step(key), also)).collect()
        }
        (Value::Array(left), Value::Array(right)) if left.len() == right.len() => (0..left.len())
            .flat_map(|at| differences(&want[at], &got[at], &step(&at.to_string()), also))
            .collect(),
        (Value::Null, Value::Array(right))
            if right.is_empty() && path.starts_with("/replicaRequirements") =>
        {
            Vec::new()
        }
        _ if want == got || (want == "<now>" && is_now(got)) => Vec::new(),
        _ => vec![format!("{path}: wanted {want}, got {got}")],
    }
}

fn is_now(value: &Value) -> bool {
    let time = value.as_str().and_then(|text| text.parse::<Timestamp>().ok());
    time.is_some_and(|time| {
        time.subsec_nanosecond() == 0 && Timestamp::now().duration_since(time).as_secs().abs() < 120
    })
}
