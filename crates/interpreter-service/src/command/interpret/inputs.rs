//! Reads the object and status files.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use hubside_core::{
    cli::warn,
    manifest::{self, Document},
};
use serde_json::{Value, value::to_raw_value};

use crate::{
    api::{go_json, operation::Operation},
    cli::InputArgs,
    command::evaluate::StatusItem,
};

pub(super) struct Inputs {
    pub(super) object: Value,
    pub(super) observed: Option<Value>,
    pub(super) items: Option<Vec<StatusItem>>,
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
            object: read_object(object)?,
            observed: observed.map(read_object).transpose()?,
            items: args.status_file.as_ref().map(read_items).transpose()?,
        })
    }
}

fn read_object(path: &PathBuf) -> Result<Value> {
    let documents = manifest::read(std::slice::from_ref(path))?;
    let [Document { value, origin }] = documents.as_slice() else {
        bail!("{} holds {} objects, and exactly one is needed", path.display(), documents.len());
    };
    for member in ["apiVersion", "kind"] {
        ensure!(value[member].is_string(), "{origin}: the object has no {member}");
    }
    Ok(value.clone())
}

fn read_items(path: &PathBuf) -> Result<Vec<StatusItem>> {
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
    Ok(items)
}
