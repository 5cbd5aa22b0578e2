use std::collections::BTreeSet;

use super::*;
use crate::native::registry;

fn script(operation: Operation, body: &str) -> String {
    let function = script::function_name(operation);
    format!(
        "local native = require('native') local same = native.{function} function {function}(a, b) {body} end"
    )
}

/// Karmada reads a null member as an absent one, and Lua has no null.
fn without_nulls(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(without_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(without_nulls),
        _ => {}
    }
}

#[test]
fn a_script_that_passes_the_native_answer_on_gives_that_answer() {
    let cases = include_str!("../../../tests/data/native.jsonl").lines();
    let cases = cases.map(|line| serde_json::from_str::<Value>(line).unwrap());
    let (mut sandbox, mut compared) = (sandbox(), BTreeSet::new());
    // These cases hold objects as an API server gives them. A Job's conditions carry the time of the call.
    for case in cases.filter(|case| case["name"].as_str().unwrap().contains("/served-")) {
        let (given, has_now) = (&case["request"], case["expect"].to_string().contains("<now>"));
        let operation = Operation::from_name(given["operation"].as_str().unwrap()).unwrap();
        let [object, observed, items] =
            ["object", "observedObject", "aggregatedStatus"].map(|part| to_raw_value(&given[part]).unwrap());
        let scripts = [Script::compile("sample", &script(operation, "return same(a, b)")).unwrap()];
        for fixes in [Fixes::default(), Fixes::ALL].into_iter().filter(|_| !has_now) {
            let request = Request {
                api_version: given["object"]["apiVersion"].as_str().unwrap(),
                kind: given["object"]["kind"].as_str().unwrap(),
                observed: Some(&observed),
                aggregated_status: Some(&items),
                fixes,
                ..request(operation, &object)
            };
            let answers = [sandbox.answer(&scripts, &request).unwrap(), registry::native(&request).unwrap()];
            let [mut scripted, mut native] = answers.map(|answer| as_value(answer, &object));
            without_nulls(&mut scripted);
            without_nulls(&mut native);
            assert_eq!(scripted, native, "{}", case["name"]);
            compared.insert(operation);
        }
    }
    assert_eq!(compared.len(), 7);
}

#[test]
fn how_a_script_names_the_library_does_not_change_its_answer() {
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "spec": {"volumes": [{"emptyDir": {}}]}});
    for name in ["('native')", "[[native]]", "('nat' .. 'ive')"] {
        let source = format!("function AggregateStatus(pod) return require{name}.AggregateStatus(pod) end");
        assert_eq!(
            ask(&mut sandbox(), Operation::AggregateStatus, &source, &pod, &Value::Null).as_ref(),
            Ok(&pod)
        );
    }
}

#[test]
fn a_script_adds_to_the_native_answer() {
    let service = |spec| json!({"apiVersion": "v1", "kind": "Service", "spec": spec});
    let observed = service(json!({"clusterIP": "10.0.0.7", "externalIPs": ["192.0.2.1"]}));
    let source = script(Operation::Retain, "a = same(a, b) a.spec.externalIPs = b.spec.externalIPs return a");
    assert_eq!(ask(&mut sandbox(), Operation::Retain, &source, &service(json!({})), &observed), Ok(observed));
}

#[test]
fn a_wrong_call_names_the_function_and_the_cause() {
    let pod = "{ apiVersion = 'v1', kind = 'Pod' }";
    let rows = [
        ("InterpretHealth()", "<string>:1: native.InterpretHealth: expected an object, got nil"),
        ("InterpretHealth({ 1 })", "expected an object"),
        ("InterpretHealth({ kind = 'Pod' })", "the object has no apiVersion"),
        ("InterpretHealth({ apiVersion = 'v1', kind = 'Basket' })", "answers InterpretHealth for v1 Basket"),
        (&format!("Retain({pod})"), "expected the observed object, got nil"),
        (&format!("AggregateStatus({pod}, {pod})"), "expected a list of items"),
        (&format!("ReviseReplica({pod}, 'two')"), "expected a number of replicas"),
    ];
    for (call, cause) in rows {
        assert_failures(&mut sandbox(), &[(&format!("require('native').{call}"), cause)]);
    }
}
