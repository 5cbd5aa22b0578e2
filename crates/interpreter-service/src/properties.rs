//! What holds for any request to the webhook, and for any trip from JSON to Lua and back.

mod edits;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json, value::RawValue};

use crate::{
    api::{answer::Answer, fix::Fixes, operation::Operation, request::Request},
    lua::{Script, tests::sandbox},
    native::registry,
    webhook::protocol::{ParsedRequest, Reply},
};

fn recorded_requests() -> impl Iterator<Item = Value> {
    let cases = include_str!("../tests/data/native.jsonl").lines();
    cases.map(|case| serde_json::from_str::<Value>(case).unwrap()["request"].take())
}

/// The HTTP status and the body, as far as native handlers answer.
fn reply(body: &str, fixes: Fixes) -> (u16, String) {
    let Reply { status, json } = match ParsedRequest::read(body.as_bytes()) {
        Ok(parsed) => Reply::to(&parsed.uid, registry::native(&parsed.request(fixes))),
        Err(refusal) => refusal,
    };
    (status.as_u16(), String::from_utf8(json).unwrap())
}

/// Whatever the body, Karmada's client can use the reply.
#[test]
fn any_body_gets_a_usable_reply() {
    let bodies = recorded_requests().map(|mut request| {
        request["uid"] = "u".into();
        json!({"request": request})
    });
    let check = |body: &str, fixes| {
        let (status, reply) = reply(body, fixes);
        let is_json = serde_json::from_str::<&RawValue>;
        assert!(
            is_json(&reply).is_ok() && (status == 400 || (status == 200 && is_json(body).is_ok())),
            "{reply}"
        );
        // Some JSON has no `Value`, such as 1e999. Where we only copy it, so does the reply.
        let Ok(body) = serde_json::from_str::<Value>(body) else { return false };
        let reply: Value = serde_json::from_str(&reply).unwrap();
        let (request, response) = (&body["request"], &reply["response"]);
        if status == 400 {
            assert!(reply["message"].is_string(), "{reply}");
            return false;
        }
        assert_eq!(response["uid"], request["uid"].as_str().unwrap_or_default());
        if response["successful"] == false {
            assert_ne!(response["status"]["message"].as_str().unwrap(), "");
            return false;
        }
        match request["operation"].as_str().unwrap() {
            "InterpretReplica" => assert!(response["replicas"].is_i64()),
            "InterpretHealth" => assert!(response["healthy"].is_boolean()),
            "InterpretStatus" => assert!(!response["rawStatus"].is_null()),
            "InterpretDependency" => {
                let named = |entry: &Value| entry["name"].is_string() || entry["labelSelector"].is_object();
                assert!(response["dependencies"].as_array().unwrap().iter().all(named));
            }
            _ => {
                let patch =
                    response["patch"].as_str().map_or(Ok(b"[]".into()), |text| BASE64_STANDARD.decode(text));
                let patch: json_patch::Patch = serde_json::from_slice(&patch.unwrap()).unwrap();
                json_patch::patch(&mut request["object"].clone(), &patch).unwrap();
            }
        }
        true
    };
    edits::search(&bodies.collect::<Vec<_>>(), |body| {
        check(body, Fixes::ALL) | check(body, Fixes::default())
    });
}

#[test]
fn a_list_is_no_request() {
    for body in [r#"{"request":["u"]}"#, r#"[null,null,{"uid":"u"}]"#] {
        let (status, reply) = reply(body, Fixes::default());
        assert!(status == 400 && reply.contains("expected an object"), "{reply}");
    }
}

/// `value` as Lua has it: doubles, and no nulls.
fn as_in_lua(value: &Value) -> Value {
    match value {
        Value::Number(number) => (number.as_f64().unwrap() + 0.0).into(),
        Value::Array(items) => items.iter().filter(|item| !item.is_null()).map(as_in_lua).collect(),
        Value::Object(members) => {
            let present = members.iter().filter(|(_, member)| !member.is_null());
            present.map(|(name, member)| (name, as_in_lua(member))).collect()
        }
        other => other.clone(),
    }
}

/// Whether `value` has `empty` at `path`, where a list stands for each of its elements.
fn has(value: &Value, path: &[&str], empty: &Value) -> bool {
    match (value, path) {
        (_, []) if value == empty => true,
        (Value::Array(items), _) => items.iter().any(|item| has(item, path, empty)),
        (Value::Object(members), [name, rest @ ..]) => {
            members.get(*name).is_some_and(|at| has(at, rest, empty))
        }
        _ => false,
    }
}

/// What comes out of Lua for `value`, which is at `path`. `None` if it is removed.
fn settled(value: &Value, path: &[&str], references: &Value) -> Option<Value> {
    let empties = [json!({}), json!([])];
    Some(match value {
        _ if empties.contains(value) => empties.into_iter().find(|empty| has(references, path, empty))?,
        Value::Array(items) => items.iter().filter_map(|item| settled(item, path, references)).collect(),
        Value::Object(members) => members
            .iter()
            .filter_map(|(name, member)| {
                Some((name, settled(member, &[path, &[name]].concat(), references)?))
            })
            .collect(),
        other => other.clone(),
    })
}

/// A script returns the observed object, so the patch must lead there from any desired one.
#[test]
fn any_object_comes_back_from_lua() {
    let pairs = recorded_requests().filter(|request| request["operation"] == "Retain");
    let pairs: Vec<_> = pairs.map(|request| json!([request["object"], request["observedObject"]])).collect();
    let scripts = [Script::compile("swap", "function Retain(_, observed) return observed end").unwrap()];
    let mut sandbox = sandbox();
    let check = |text: &str| {
        let Ok([object, observed]) = serde_json::from_str::<[&RawValue; 2]>(text) else { return false };
        if !object.get().starts_with('{') || !observed.get().starts_with('{') {
            return false;
        }
        let (operation, observed) = (Operation::Retain, Some(observed));
        let request = Request {
            api_version: "",
            kind: "",
            operation,
            object,
            observed,
            replicas: 0,
            aggregated_status: None,
            fixes: Fixes::default(),
        };
        let answer = sandbox.answer(&scripts, &request);
        let Ok(both) = serde_json::from_str::<Value>(text) else { return false };
        let has_kind = both[1]["kind"].as_str().is_some_and(|kind| !kind.is_empty());
        assert_eq!(answer.is_ok(), has_kind, "{:?}", answer.as_ref().err());
        let Ok(Answer::Patch(patch)) = answer else { return false };
        assert_eq!(Some(as_in_lua(&patch.apply(object).unwrap())), settled(&as_in_lua(&both[1]), &[], &both));
        true
    };
    edits::search(&pairs, check);
}
