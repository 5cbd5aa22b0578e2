//! Reads what a CRD declares: its subresources, its pod template and the shape of its status.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;

use super::{CustomKind, Declared, Scale, StatusSchema};
use crate::api::{bundled, operation::Operation};

/// The annotation that names the pod template of a kind that has several.
const POD_TEMPLATE: &str = "hubside.io/pod-template";

/// The kind's name, and what each of its API versions declares.
pub(super) fn read(crd: &Value) -> Result<(String, BTreeMap<String, Arc<CustomKind>>), String> {
    let spec = &crd["spec"];
    let (Some(group), Some(kind), Some(versions)) =
        (spec["group"].as_str(), spec["names"]["kind"].as_str(), spec["versions"].as_array())
    else {
        return Err("it lacks spec.group, spec.names.kind or spec.versions".into());
    };
    let named = crd["metadata"]["annotations"][POD_TEMPLATE].as_str();
    let (mut found, mut is_bundled) = (BTreeMap::new(), false);
    for version in versions.iter().filter(|version| version["served"] == true) {
        let name = version["name"].as_str().ok_or("a version has no name")?;
        let api_version = format!("{group}/{name}");
        if bundled::has(&api_version, kind) {
            is_bundled = true;
            continue;
        }
        let custom = read_version(version, named).map_err(|cause| format!("{name}: {cause}"))?;
        if Operation::ALL.into_iter().any(|operation| custom.answers(operation)) {
            found.insert(api_version, Arc::new(custom));
        }
    }
    match (found.is_empty(), is_bundled) {
        (false, _) => Ok((kind.into(), found)),
        (true, true) => Err("Karmada bundles scripts for it, so it is left alone".into()),
        (true, false) => {
            Err("no served version has a scale subresource, a status subresource or a pod template".into())
        }
    }
}

fn read_version(version: &Value, named: Option<&str>) -> Result<CustomKind, String> {
    let (schema, subresources) = (&version["schema"]["openAPIV3Schema"], &version["subresources"]);
    let scale = subresources.get("scale").filter(|scale| !scale.is_null()).map(|scale| {
        let read = |name: &str| {
            path(scale[name].as_str().unwrap_or_default()).map_err(|cause| format!("{name}: {cause}"))
        };
        Ok::<_, String>(Scale { spec: read("specReplicasPath")?, status: read("statusReplicasPath")? })
    });
    let status = subresources["status"].is_object().then(|| {
        let status = &schema["properties"]["status"];
        StatusSchema {
            conditions: declares(schema, "status.conditions"),
            generation: status["properties"]["observedGeneration"]["type"].as_str().map(str::to_owned),
            has_required_fields: status["required"].as_array().is_some_and(|names| !names.is_empty()),
        }
    });
    Ok(CustomKind { scale: scale.transpose()?, template: template(schema, named)?, status })
}

/// Turns `.spec.replicas` into `spec.replicas`.
fn path(text: &str) -> Result<String, String> {
    let path = text.trim().trim_start_matches('.');
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if path.split('.').all(is_name) {
        Ok(path.into())
    } else {
        Err(format!("{text:?} is not a path such as .spec.template"))
    }
}

fn schema_at<'a>(schema: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').try_fold(schema, |parent, name| parent["properties"].get(name))
}

fn is_open(schema: &Value) -> bool {
    schema["x-kubernetes-preserve-unknown-fields"] == true
}

fn declares(mut schema: &Value, path: &str) -> Declared {
    for name in path.split('.') {
        match schema["properties"].get(name) {
            Some(field) => schema = field,
            None if is_open(schema) => return Declared::Perhaps,
            None => return Declared::No,
        }
    }
    Declared::Yes
}

fn template(schema: &Value, named: Option<&str>) -> Result<Option<String>, String> {
    if let Some(named) = named {
        let path = path(named).map_err(|cause| format!("{POD_TEMPLATE}: {cause}"))?;
        if declares(schema, &format!("{path}.spec.containers")) == Declared::No {
            return Err(format!("{POD_TEMPLATE} names .{path}, where the schema has no pod template"));
        }
        return Ok(Some(path));
    }
    let mut found = Vec::new();
    find_templates(&schema["properties"]["spec"], "spec", &mut found);
    match &found[..] {
        // One in a list stands for any number of them.
        [only] => Ok(Some(only.clone()).filter(|only| path(only).is_ok())),
        _ if found.iter().all(|one| path(one).is_err()) => Ok(None),
        _ => Err(format!(
            "it has several pod templates (.{}): name one in the annotation {POD_TEMPLATE}",
            found.join(", .")
        )),
    }
}

fn find_templates(schema: &Value, path: &str, found: &mut Vec<String>) {
    if schema_at(schema, "spec.containers").is_some_and(|containers| containers["type"] == "array") {
        found.push(path.into());
        return;
    }
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        find_templates(field, &format!("{path}.{name}"), found);
    }
    for each in ["items", "additionalProperties"].into_iter().filter_map(|name| schema.get(name)) {
        find_templates(each, &format!("{path}[]"), found);
    }
}
