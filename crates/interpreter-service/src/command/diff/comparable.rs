//! Makes a recorded value and an answer alike in all that no interpreter decides.

use hubside_core::object::Key;
use serde_json::{Value, json};

/// Reduces a value to what an interpreter decides, in a form whose differences read well.
pub(super) fn comparable(field: &str, mut value: Value) -> Value {
    match field {
        "replicaRequirements" => {
            // Karmada fills in the namespace itself.
            let mut requirements = without(value, &["namespace"]);
            if let Some(members) = requirements.as_object_mut() {
                members.entry("resourceRequest").or_insert_with(|| json!({}));
            }
            requirements
        }
        "components" => without(value, &[]),
        "dependencies" => {
            let name = |entry: &Value| {
                let text = |member| entry[member].as_str().unwrap_or_default();
                let selector = entry.get("labelSelector").map(Value::to_string).unwrap_or_default();
                (
                    format!("{}/{}{selector}", text("kind"), Key::new(text("namespace"), text("name"))),
                    json!(text("apiVersion")),
                )
            };
            value.as_array().into_iter().flatten().map(name).collect()
        }
        "status" => {
            let mut status = value["status"].take();
            // The times and messages of conditions differ from call to call.
            if status.is_object() || status.is_null() {
                let conditions = status["conditions"].as_array().cloned().unwrap_or_default();
                let brief = |condition: &Value| {
                    Some((condition["type"].as_str()?.to_owned(), condition["status"].clone()))
                };
                status["conditions"] = conditions.iter().filter_map(brief).collect();
            }
            // The API server keeps these, whatever status it is sent.
            let mut status = without(status, &["qosClass", "lastPhaseTransitionTime"]);
            if let Some(members) = status.as_object_mut() {
                members.entry("conditions").or_insert_with(|| json!({}));
            }
            status
        }
        _ => value,
    }
}

/// `value` without members of these names, and without those that Go leaves out as zero or empty.
/// Null becomes `{}`, so that a difference is shown member by member.
fn without(value: Value, names: &[&str]) -> Value {
    fn prune(value: &mut Value, names: &[&str]) -> bool {
        match value {
            Value::Object(members) => {
                members.retain(|name, member| !names.contains(&name.as_str()) && prune(member, names));
                !members.is_empty()
            }
            Value::Array(items) => {
                for item in items.iter_mut() {
                    prune(item, names);
                }
                !items.is_empty()
            }
            _ => !(value.is_null() || *value == 0 || *value == "" || *value == false),
        }
    }
    let mut value = if value.is_null() { json!({}) } else { value };
    prune(&mut value, names);
    value
}
