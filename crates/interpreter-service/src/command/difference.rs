//! Compares a result with what was expected or recorded, as Karmada's types would.

use std::collections::BTreeSet;

use anyhow::Result;
use hubside_core::quantity::Quantity;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::to_raw_value};

use crate::api::{
    answer::{Component, Requirements},
    dependency::Dependency,
    go_json,
};

/// In Karmada's test data, this stands for any value.
const ANY_VALUE: &str = "{{EXCLUDE}}";

/// One place where two values differ. An absent member is null.
#[derive(Debug, PartialEq, Serialize)]
pub(super) struct Difference {
    pub(super) path: String,
    pub(super) expected: Value,
    pub(super) actual: Value,
}

/// Passes the result of this `label` through Karmada's type for it, which drops what is empty or unknown.
/// Lists whose order means nothing are sorted.
pub(super) fn canonical(label: &str, value: &Value) -> Result<Value> {
    let json = to_raw_value(value)?;
    Ok(match label {
        "requires" => json!(go_json::read::<Option<Requirements>>(&json, label)?),
        "components" => {
            let mut components: Vec<Component> = go_json::read(&json, label)?;
            components.sort_by(|a, b| a.name.cmp(&b.name));
            json!(components)
        }
        "dependencies" => {
            let mut dependencies: Vec<Dependency> = go_json::read(&json, label)?;
            dependencies.sort();
            json!(dependencies)
        }
        _ => value.clone(),
    })
}

/// The innermost places under `path` where the values differ.
pub(super) fn differences(path: &str, expected: &Value, actual: &Value) -> Vec<Difference> {
    match (expected, actual) {
        _ if expected == actual || expected == ANY_VALUE => Vec::new(),
        (Value::Object(left), Value::Object(right)) => {
            let names: BTreeSet<_> = left.keys().chain(right.keys()).collect();
            let differs = |name: &&String| {
                !path.ends_with(".resourceRequest") || !is_same_amount(&expected[name], &actual[name])
            };
            let names = names.into_iter().filter(differs);
            names
                .flat_map(|name| differences(&format!("{path}.{name}"), &expected[name], &actual[name]))
                .collect()
        }
        (Value::Array(left), Value::Array(right)) => (0..left.len().max(right.len()))
            .flat_map(|index| differences(&format!("{path}[{index}]"), &expected[index], &actual[index]))
            .collect(),
        _ => vec![Difference { path: path.into(), expected: expected.clone(), actual: actual.clone() }],
    }
}

fn is_same_amount(left: &Value, right: &Value) -> bool {
    let amount = |value: &Value| Quantity::deserialize(value).ok().filter(|_| !value.is_null());
    amount(left).is_some_and(|left| Some(left) == amount(right))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_karmada_could_tell_apart_differs() {
        let rows = [
            (json!({"a": null, "b": ANY_VALUE}), json!({"b": [1]}), ""),
            (json!({"resourceRequest": {"cpu": "1000m"}}), json!({"resourceRequest": {"cpu": "1"}}), ""),
            (
                json!({"resourceRequest": {"cpu": "0"}}),
                json!({"resourceRequest": {}}),
                "it.resourceRequest.cpu",
            ),
            (json!({"limits": {"cpu": "1000m"}}), json!({"limits": {"cpu": "1"}}), "it.limits.cpu"),
            (json!({"a": [1, 2], "b": {}}), json!({"a": [1, 3, 4]}), "it.a[1] it.a[2] it.b"),
            (json!("1"), json!(1), "it"),
        ];
        for (expected, actual, want) in rows {
            let paths: Vec<_> =
                differences("it", &expected, &actual).into_iter().map(|found| found.path).collect();
            assert_eq!(paths.join(" "), want, "{expected}");
        }
    }
}
