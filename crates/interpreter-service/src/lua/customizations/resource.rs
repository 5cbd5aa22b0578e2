//! One `ResourceInterpreterCustomization`, as a file holds it.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::to_raw_value};

use crate::api::{go_json, operation::Operation, request::API_VERSION};

const KIND: &str = "ResourceInterpreterCustomization";

/// The member of `spec.customizations` that holds an operation's script.
pub(crate) fn key(operation: Operation) -> &'static str {
    match operation {
        Operation::Retain => "retention",
        Operation::InterpretReplica => "replicaResource",
        Operation::InterpretComponent => "componentResource",
        Operation::ReviseReplica => "replicaRevision",
        Operation::InterpretStatus => "statusReflection",
        Operation::AggregateStatus => "statusAggregation",
        Operation::InterpretHealth => "healthInterpretation",
        Operation::InterpretDependency => "dependencyInterpretation",
    }
}

pub(crate) struct Customization {
    pub(crate) name: String,
    /// At least one.
    pub(crate) targets: Vec<Target>,
    /// The script for each operation. An empty script is left out.
    pub(crate) sources: BTreeMap<Operation, String>,
}

// A misspelt member would otherwise turn a script off without a word.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Spec {
    target: Option<Target>,
    /// Our addition to Karmada's format, for scripts that serve several kinds.
    targets: Vec<Target>,
    customizations: BTreeMap<String, Rule>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Target {
    pub(crate) api_version: String,
    pub(crate) kind: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Rule {
    lua_script: String,
}

impl Target {
    fn validate(&self, at: &str) -> Result<()> {
        ensure!(!self.kind.is_empty(), "{at}.kind is not set");
        ensure!(!self.api_version.is_empty(), "{at}.apiVersion is not set");
        Ok(())
    }
}

/// Refuses a target that no request could match, or that would register other kinds than its own.
pub(super) fn check_target(api_version: &str, kind: &str) -> Result<()> {
    let parts = || api_version.splitn(2, '/').chain([kind]);
    ensure!(
        !parts().any(|part| part.contains('*')),
        "the target is {api_version} {kind}, but takes no wildcard"
    );
    let is_name =
        |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    ensure!(parts().all(is_name), "the target is {api_version:?} {kind:?}, which is no API version and kind");
    Ok(())
}

impl Customization {
    /// Why `object` is not meant to be a customization, if it is not.
    pub(crate) fn skip_reason(object: &Value) -> Option<String> {
        let text = |member| object[member].as_str().unwrap_or_default();
        (text("kind") != KIND)
            .then(|| format!("not a {KIND}, got {}, Kind={}", text("apiVersion"), text("kind")))
    }

    pub(crate) fn read(object: &Value) -> Result<Self> {
        ensure!(object["apiVersion"] == API_VERSION, "apiVersion must be {API_VERSION}");
        let name = object["metadata"]["name"].as_str().filter(|name| !name.is_empty());
        let name = name.context("metadata.name is not set")?.to_owned();
        let spec: Spec = go_json::read(&to_raw_value(&object["spec"])?, "spec")?;
        for (index, target) in spec.targets.iter().enumerate() {
            target.validate(&format!("spec.targets[{index}]"))?;
        }
        let target = spec.target.or_else(|| spec.targets.is_empty().then(Target::default));
        target.iter().try_for_each(|target| target.validate("spec.target"))?;

        let mut sources = BTreeMap::new();
        for (member, rule) in spec.customizations {
            let Some(operation) = Operation::ALL.into_iter().find(|&operation| key(operation) == member)
            else {
                bail!(
                    "spec.customizations has {member:?}, which is none of {}",
                    Operation::ALL.map(key).join(", ")
                );
            };
            if !rule.lua_script.is_empty() {
                sources.insert(operation, rule.lua_script);
            }
        }
        Ok(Self { name, targets: target.into_iter().chain(spec.targets).collect(), sources })
    }
}
