//! Bad requests: each is refused by its cause, and the next is served.

use std::io::Write;

use hubside_testhub::{Reply, With, eventually};
use serde_json::{Value, json};

use crate::webhook::{Webhook, begin, body, healthy_pod, read_reply, request};

fn nested(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}

/// A request with `json` in a field of the object that nothing reads.
fn carrying(json: &str) -> String {
    body(&healthy_pod().with(json!({"object": {"future": "?"}}))).replace(r#""?""#, json)
}

fn assert_status(reply: &Reply, code: u16, cause: &str) {
    let status = reply.json().unwrap();
    assert_eq!((reply.status, &status["code"]), (code, &json!(code)), "{status}");
    assert!(status["kind"] == "Status" && status["status"] == "Failure", "{status}");
    assert!(status["message"].as_str().unwrap().contains(cause), "{status}");
}

#[test]
fn a_readable_request_fails_with_its_uid_and_the_cause() {
    let webhook = Webhook::start(&[]);
    let cases = [
        (json!({"object": null}), 400, "request.object is missing"),
        (json!({"object": [1]}), 400, "request.object must be an object"),
        (json!({"kind": null}), 400, "request.kind is missing"),
        (json!({"kind": ["", "v1", "Pod"]}), 400, "request.kind: invalid type: sequence"),
        (json!({"operation": null}), 400, "request.operation is missing"),
        (json!({"operation": "Retain"}), 400, "Retain needs request.observedObject"),
        (json!({"aggregatedStatus": {}}), 400, "request.aggregatedStatus must be a list"),
        (json!({"replicas": "3"}), 400, r#"request.replicas: invalid type: string "3", expected i32"#),
        (
            json!({"object": {"status": {"conditions": [{"type": 7}]}}}),
            400,
            "object.status.conditions[0].type: invalid type",
        ),
        (json!({"operation": "Prune"}), 501, r#"unknown operation "Prune""#),
        (
            json!({"kind": {"kind": "Basket"}}),
            501,
            "no script or native handler answers InterpretHealth for v1 Basket",
        ),
        (
            json!({"kind": {"version": "v2"}}),
            501,
            "no script or native handler answers InterpretHealth for v2 Pod",
        ),
        (
            json!({"operation": "InterpretReplica", "object": {"spec": {"overhead": {"cpu": "1e999999999"}}}}),
            400,
            "object.spec.overhead.cpu: ",
        ),
    ];
    for (change, code, cause) in cases {
        let response = webhook.ask(&healthy_pod().with(change));
        assert!(response["successful"] == false && response["status"]["code"] == code, "{response}");
        assert!(response["status"]["message"].as_str().unwrap().starts_with(cause), "{response}");
    }
    let other = webhook.post(body(&healthy_pod()).replace("v1alpha1", "v2").as_bytes()).unwrap();
    assert!(other.body.contains("is not a ResourceInterpreterContext of config.karmada.io/v1alpha1"));
    let long = webhook.ask(&healthy_pod().with(json!({"operation": "é".repeat(100_000)})));
    assert!((2000..2100).contains(&long["status"]["message"].as_str().unwrap().len()));
    assert_eq!(webhook.ask(&healthy_pod())["healthy"], true);
}

#[test]
fn a_name_that_the_answer_would_repeat_is_bounded() {
    let webhook = Webhook::start(&[]);
    for (length, successful) in [(253, true), (254, false)] {
        let name = "n".repeat(length);
        for (operation, api_version, kind) in [
            ("InterpretDependency", "v1", "Pod"),
            ("InterpretDependency", "networking.k8s.io/v1", "Ingress"),
            ("AggregateStatus", "policy/v1", "PodDisruptionBudget"),
        ] {
            let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": name}});
            let request =
                request(operation, &object).with(json!({"aggregatedStatus": [{"clusterName": name}]}));
            assert_eq!(webhook.ask(&request)["successful"], successful, "{kind} {length}");
        }
    }
}

#[test]
fn a_small_request_cannot_ask_for_a_huge_answer() {
    let webhook = Webhook::start(&[]);
    let pod = |spec| json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "n".repeat(253)}, "spec": spec});
    let secrets: Value = (0..20_000).map(|index| json!({"name": index.to_string()})).collect();
    let overhead: Value = (0..1001).map(|index| (format!("a/b{index}"), "1e999")).collect();
    for (operation, spec, cause) in [
        (
            "InterpretDependency",
            json!({"imagePullSecrets": secrets}),
            "the answer would repeat the namespace",
        ),
        ("InterpretReplica", json!({"overhead": overhead}), "a pod names more than 1000 resources"),
    ] {
        let response = webhook.ask(&request(operation, &pod(spec)));
        assert!(
            response["status"]["message"].as_str().is_some_and(|text| text.starts_with(cause)),
            "{operation}"
        );
    }
}

#[test]
fn an_unreadable_request_gets_a_kubernetes_status() {
    let webhook = Webhook::start(&[]);
    let cases: [(&[u8], &str); 5] = [
        (b"", "EOF while parsing"),
        (b"{nope", "key must be a string at line 1 column 2"),
        (b"{}", "missing field `request`"),
        (b"7", "expected an object"),
        (b"{\"a\":\"\xff\"}", "invalid utf-8"),
    ];
    for (body, cause) in cases {
        assert_status(&webhook.post(body).unwrap(), 400, cause);
    }
    assert_status(&webhook.client.get("/interpret").unwrap(), 405, "only POST /interpret");
    assert_status(&webhook.client.post("/", &healthy_pod()).unwrap(), 404, "only POST /interpret");
    assert_eq!(webhook.count("controller_runtime_webhook_requests_total", &[("code", "400")]).unwrap(), 5);
}

#[test]
fn nesting_is_limited_but_brackets_in_strings_are_text() {
    let webhook = Webhook::start(&[]);
    let response =
        |json: &str| webhook.post(carrying(json).as_bytes()).unwrap().json().unwrap()["response"].take();
    assert_eq!(response(&nested(125))["healthy"], true);
    assert_eq!(response(&json!(format!("\\\"{}\\", "[".repeat(500))).to_string())["healthy"], true);
    assert_eq!(response(&json!(vec![json!({}); 500]).to_string())["healthy"], true);
    for depth in [126, 1_000_000] {
        assert_eq!(response(&nested(depth))["status"]["message"], "the request is nested more than 128 deep");
    }
}

#[test]
fn a_body_may_have_16_mib_and_no_more() {
    let webhook = Webhook::start(&[]);
    let of_size = |bytes: usize| carrying(&format!(r#""{}""#, "x".repeat(bytes - carrying(r#""""#).len())));
    assert!(webhook.post(of_size(16 << 20).as_bytes()).unwrap().body.contains(r#""healthy":true"#));
    assert_status(&webhook.post(of_size((16 << 20) + 1).as_bytes()).unwrap(), 413, "over 16777216 bytes");
}

#[test]
fn too_large_a_body_is_refused_before_its_end() {
    let webhook = Webhook::start(&["--max-body-bytes=1000"]);
    let mut announced = webhook.connect().unwrap();
    begin(&mut announced, 1 << 40, "");
    assert!(read_reply(&mut announced).starts_with("HTTP/1.1 413"));

    let mut chunked = webhook.connect().unwrap();
    let chunks = format!("200\r\n{}\r\n", " ".repeat(0x200)).repeat(2);
    write!(
        chunked,
        "POST /interpret HTTP/1.1\r\nhost: localhost\r\ntransfer-encoding: chunked\r\n\r\n{chunks}"
    )
    .unwrap();
    assert!(read_reply(&mut chunked).contains("the body is over 1000 bytes"));
}

#[test]
fn bodies_share_a_budget_and_karmada_is_told_to_retry() {
    let webhook = Webhook::start(&["--max-body-bytes=1000", "--read-timeout=5m"]);
    let small = body(&healthy_pod());
    let (refusal, unfinished) = eventually("the budget is spent", || {
        let mut unfinished: Vec<_> = (0..4).map(|_| webhook.connect().unwrap()).collect();
        for connection in &mut unfinished {
            begin(connection, 1000, &" ".repeat(999));
        }
        let reply = webhook.post(small.as_bytes())?;
        Ok((reply.status != 200).then_some((reply, unfinished)))
    })
    .unwrap();
    assert_status(&refusal, 503, "too many large requests");
    assert_eq!(refusal.header("retry-after"), Some("1"));
    drop(unfinished);
    eventually("the budget is back", || Ok(webhook.post(small.as_bytes())?.status == 200)).unwrap();
}

#[test]
fn a_caller_adds_no_series_and_no_object_reaches_the_log() {
    let webhook = Webhook::start(&["--log-level=trace"]);
    let series = || -> Vec<String> {
        let text = webhook.metrics().unwrap().0;
        text.lines().filter_map(|line| Some(line.rsplit_once(' ')?.0.to_owned())).collect()
    };
    let before = series();
    for operation in ["InterpretStatus", "InterpretHealth", "Retain", "Invented"] {
        for kind in ["Secret", "Invented"] {
            let object: Value = json!({"apiVersion": "v1", "kind": kind, "data": "hunter2", "type": "kubernetes.io/service-account-token"});
            webhook.ask(&request(operation, &object).with(json!({"observedObject": object})));
        }
    }
    assert_eq!(series(), before);
    for (labels, count) in [
        (["InterpretStatus", "Secret", "native", "success"], 1),
        (["InterpretStatus", "other", "native", "success"], 1),
        (["Retain", "Secret", "native", "error"], 1),
        (["InterpretHealth", "other", "none", "error"], 2),
        (["other", "other", "none", "error"], 2),
    ] {
        let labels: Vec<_> = ["operation", "kind", "source", "result"].into_iter().zip(labels).collect();
        for name in
            ["hubside_interpreter_requests_total", "hubside_interpreter_request_duration_seconds_count"]
        {
            assert_eq!(webhook.count(name, &labels).unwrap(), count, "{name} {labels:?}");
        }
    }
    assert!(!webhook.log().contains("hunter2"));
}
