//! A client that holds every exchange against `openapi.yaml`.

use std::{collections::BTreeSet, sync::LazyLock};

use anyhow::{Result, ensure};
use hubside_core::manifest;
use hubside_testhub::{Http, Reply};
use parking_lot::Mutex;
use serde_json::Value;

pub(crate) static SPEC: LazyLock<Value> = LazyLock::new(|| {
    manifest::parse("openapi.yaml", include_str!("../../openapi.yaml")).unwrap().remove(0).value
});

/// The method, path and description of each operation.
pub(crate) fn operations() -> impl Iterator<Item = (String, &'static str, &'static Value)> {
    SPEC["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        methods
            .as_object()
            .unwrap()
            .iter()
            .map(|(method, operation)| (method.to_uppercase(), &**path, operation))
    })
}

pub(crate) fn resolve(node: &'static Value) -> &'static Value {
    node["$ref"].as_str().map_or(node, |pointer| SPEC.pointer(&pointer[1..]).unwrap())
}

/// Stricter than JSON Schema in one way: every member must be described.
pub(crate) fn validate(schema: &'static Value, value: &Value) {
    let schema = resolve(schema);
    let types: &[&str] = match value {
        Value::Number(number) if number.is_f64() => &["number"],
        Value::Number(_) => &["number", "integer"],
        Value::String(_) => &["string"],
        Value::Bool(_) => &["boolean"],
        Value::Array(_) => &["array"],
        Value::Object(_) => &["object"],
        Value::Null => &[],
    };
    let allowed = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    assert!(types.iter().any(|name| allowed.iter().any(|one| one == name)), "{value} is no {schema}");
    assert!(schema["enum"].as_array().is_none_or(|all| all.contains(value)), "{value} is not in {schema}");
    for name in schema["required"].as_array().into_iter().flatten() {
        assert!(value.get(name.as_str().unwrap()).is_some(), "{value} lacks {name}");
    }
    for (name, member) in value.as_object().into_iter().flatten() {
        validate(&schema["properties"][name], member);
    }
    for item in value.as_array().into_iter().flatten() {
        validate(&schema["items"], item);
    }
}

/// Remembers which of the described responses it has seen.
#[derive(Default)]
pub(crate) struct Checked(Mutex<BTreeSet<String>>);

impl Checked {
    pub(crate) fn call(&self, http: &Http, method: &str, path: &str, body: &Value) -> Result<Reply> {
        let matches = |template: &str| {
            let parts = (template.split('/'), path.split('/'));
            parts.0.clone().count() == parts.1.clone().count()
                && parts.0.zip(parts.1).all(|(wanted, part)| wanted == part || wanted == "{id}")
        };
        let (_, template, operation) = operations().find(|one| one.0 == method && matches(one.1)).unwrap();
        let reply = if method == "GET" { http.get(path) } else { http.post(path, body) }?;
        if reply.status < 300 && body.as_object().is_some_and(|members| !members.is_empty()) {
            validate(&operation["requestBody"]["content"]["application/json"]["schema"], body);
        }

        let status =
            if matches!(reply.status, 401 | 403 | 413) { "default".into() } else { reply.status.to_string() };
        let response = resolve(&operation["responses"][&status]);
        ensure!(response.is_object(), "{method} {path} is not described to give {reply:?}");
        match reply.header("content-type") {
            Some(kind) => validate(&response["content"][kind]["schema"], &reply.json()?),
            None => ensure!(response["content"].is_null() && reply.body.is_empty(), "{reply:?}"),
        }
        for (name, _) in response["headers"].as_object().into_iter().flatten() {
            ensure!(reply.header(name).is_some(), "{reply:?} lacks {name}");
        }
        self.saw(&format!("{method} {template} {status}"));
        Ok(reply)
    }

    pub(crate) fn saw(&self, response: &str) {
        self.0.lock().insert(response.to_owned());
    }

    pub(crate) fn assert_saw_all(&self) {
        let described = operations().flat_map(|(method, path, operation)| {
            let statuses = operation["responses"].as_object().unwrap().keys();
            statuses.map(move |status| format!("{method} {path} {status}"))
        });
        assert_eq!(*self.0.lock(), described.collect());
    }
}
