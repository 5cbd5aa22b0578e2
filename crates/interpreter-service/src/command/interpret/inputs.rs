//! The request that the object and status files stand for.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use hubside_core::{
    cli::warn,
    manifest::{self, Document},
};
use serde::{Deserialize, Serialize};
use serde_json::{
    Value,
    value::{RawValue, to_raw_value},
};

use crate::{
    api::{go_json, operation::Operation, request::Request},
    cli::InputArgs,
};

/// As Karmada sends it: a script sees nil for what is false or empty.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct StatusItem {
    cluster_name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Value>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    applied: bool,
    #[serde(skip_serializing_if = "String::is_empty")]
    applied_message: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    health: String,
}

struct Object {
    api_version: String,
    kind: String,
    json: Box<RawValue>,
}

pub(super) struct Inputs {
    operation: Operation,
    object: Object,
    observed: Option<Object>,
    items: Option<Box<RawValue>>,
    replicas: i32,
}

impl Inputs {
    pub(super) fn read(args: &InputArgs, operation: Operation) -> Result<Self> {
        let (object, observed) = match (operation, &args.desired_file, &args.observed_file) {
            (Operation::Retain, Some(desired), Some(observed)) => (desired, Some(observed)),
            (Operation::Retain, ..) => bail!("give both --desired-file and --observed-file"),
            (_, Some(only), None) | (_, None, Some(only)) => (only, None),
            _ => bail!("give exactly one of --desired-file and --observed-file"),
        };
        Ok(Self {
            operation,
            object: read_object(object)?,
            observed: observed.map(read_object).transpose()?,
            items: args.status_file.as_ref().map(read_items).transpose()?,
            replicas: args.desired_replica,
        })
    }

    pub(super) fn request(&self) -> Request<'_> {
        Request {
            api_version: &self.object.api_version,
            kind: &self.object.kind,
            operation: self.operation,
            object: &self.object.json,
            observed: self.observed.as_ref().map(|observed| &*observed.json),
            replicas: self.replicas,
            aggregated_status: self.items.as_deref(),
        }
    }
}

fn read_object(path: &PathBuf) -> Result<Object> {
    let documents = manifest::read(std::slice::from_ref(path))?;
    let [Document { value, origin }] = documents.as_slice() else {
        bail!("{} holds {} objects, and exactly one is needed", path.display(), documents.len());
    };
    let text =
        |member| value[member].as_str().with_context(|| format!("{origin}: the object has no {member}"));
    Ok(Object {
        api_version: text("apiVersion")?.into(),
        kind: text("kind")?.into(),
        json: to_raw_value(value)?,
    })
}

fn read_items(path: &PathBuf) -> Result<Box<RawValue>> {
    let mut items = Vec::new();
    for Document { value, origin } in manifest::read(std::slice::from_ref(path))? {
        let item: StatusItem =
            go_json::read(&to_raw_value(&value)?, "item").with_context(|| origin.to_string())?;
        let is_item = !item.cluster_name.is_empty() || item.status.is_some() || item.applied;
        ensure!(is_item, "{origin}: expected a member cluster's item, with clusterName and status");
        items.push(item);
    }
    if items.is_empty() {
        // A failed export looks the same as an object that no member has.
        warn("--status-file holds no items");
    }
    Ok(to_raw_value(&items)?)
}
