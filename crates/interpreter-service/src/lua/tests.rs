mod conversion;
mod libraries;
mod limits;
mod native_handlers;
mod results;

use std::{num::NonZeroU16, time::Duration};

use serde_json::{
    Value, json,
    value::{RawValue, to_raw_value},
};

use super::*;
use crate::{
    api::{fix::Fixes, operation::Operation},
    cli::LuaLimits,
};

/// Generous, so that a loaded machine fails no test that is not about time.
const LIMITS: LuaLimits =
    LuaLimits { time: Duration::from_secs(30), mebibytes: NonZeroU16::new(64).unwrap() };

pub(crate) fn sandbox() -> Sandbox {
    Sandbox::new(LIMITS, Print::Nowhere).unwrap()
}

fn request(operation: Operation, object: &RawValue) -> Request<'_> {
    Request {
        api_version: "",
        kind: "",
        operation,
        object,
        observed: None,
        replicas: 7,
        aggregated_status: None,
        fixes: Fixes::default(),
    }
}

/// Runs `source` on `object`, with `other` as the observed object and as the status items.
/// A patch is applied, so the answer is the object that Karmada would end up with.
fn ask(
    sandbox: &mut Sandbox,
    operation: Operation,
    source: &str,
    object: &Value,
    other: &Value,
) -> Result<Value, String> {
    let (raw, other) = (to_raw_value(object).unwrap(), to_raw_value(other).unwrap());
    let request =
        Request { observed: Some(&other), aggregated_status: Some(&other), ..request(operation, &raw) };
    let answer = sandbox.answer(&[Script::compile("sample", source)?], &request);
    Ok(as_value(answer.map_err(|failure| failure.to_string())?, &raw))
}

fn as_value(answer: Answer, object: &RawValue) -> Value {
    match answer {
        Answer::Replicas { replicas, requirements } => json!([replicas, requirements]),
        Answer::Components(components) => json!(components),
        Answer::Dependencies(dependencies) => json!(dependencies),
        Answer::Status(status) => serde_json::from_str(status.get()).unwrap(),
        Answer::Healthy(healthy) => json!(healthy),
        Answer::Patch(patch) => patch.apply(object).unwrap(),
    }
}

/// What a `ReflectStatus` with this body gives.
fn status_in(sandbox: &mut Sandbox, body: &str) -> Result<Value, String> {
    let source = format!("local kube = require('kube') function ReflectStatus(obj) {body} end");
    ask(sandbox, Operation::InterpretStatus, &source, &json!({}), &Value::Null)
}

/// Each row is the body of a `ReflectStatus`, and the status that it gives.
fn assert_statuses(rows: &[(&str, Value)]) {
    let mut sandbox = sandbox();
    for (body, want) in rows {
        assert_eq!(status_in(&mut sandbox, body).as_ref(), Ok(want), "{body}");
    }
}

/// Each row is the body of a `ReflectStatus`, and a part of its failure.
fn assert_failures(sandbox: &mut Sandbox, rows: &[(&str, &str)]) {
    for (body, want) in rows {
        let failure = status_in(sandbox, body).expect_err(body);
        assert!(failure.contains(want), "{body}: {failure}");
    }
}
