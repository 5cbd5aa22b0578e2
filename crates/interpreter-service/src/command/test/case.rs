//! One case of Karmada's test data: an operation, its input, and the output to expect.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use hubside_core::{cli::warn, manifest::Document};
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::to_raw_value};

use crate::{
    api::{fix::Fixes, go_json, operation::Operation},
    command::{
        difference::{Difference, canonical, differences},
        evaluate::{self, Evaluator, Input, StatusItem},
    },
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Case {
    name: String,
    operation: String,
    desired_obj: Option<Value>,
    observed_obj: Option<Value>,
    status_items: Option<Vec<StatusItem>>,
    input_replicas: i32,
    /// By the labels of `interpret`. A result that is not here is not checked.
    output: BTreeMap<String, Value>,
}

#[derive(Default, Serialize)]
pub(super) struct Outcome {
    pub(super) origin: String,
    pub(super) name: String,
    pub(super) operation: String,
    pub(super) passed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) error: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) differences: Vec<Difference>,
}

impl Outcome {
    pub(super) fn unreadable(origin: String, error: &anyhow::Error) -> Self {
        Self { origin, error: Some(format!("{error:#}")), ..Self::default() }
    }
}

pub(super) fn run(evaluator: &mut Evaluator, Document { value, origin }: &Document, fixes: Fixes) -> Outcome {
    let read = || -> Result<Case> { Ok(go_json::read_any_case(&to_raw_value(value)?, "case")?) };
    let case = match read() {
        Ok(case) => case,
        Err(error) => return Outcome::unreadable(origin.to_string(), &error),
    };
    let (differences, error) = match check(evaluator, &case, fixes) {
        Ok(differences) => (differences, None),
        Err(error) => (Vec::new(), Some(format!("{error:#}"))),
    };
    let passed = error.is_none() && differences.is_empty();
    if passed && case.output.is_empty() {
        warn(&format!("{origin}: the case has no output, so it shows only that the script does not fail"));
    }
    Outcome {
        origin: origin.to_string(),
        name: case.name,
        operation: case.operation,
        passed,
        error,
        differences,
    }
}

fn check(evaluator: &mut Evaluator, case: &Case, fixes: Fixes) -> Result<Vec<Difference>> {
    ensure!(!case.operation.is_empty(), "the case has no operation");
    let operation = evaluate::operation(&case.operation)?;
    let (object, observed) = match (operation, &case.desired_obj, &case.observed_obj) {
        (Operation::Retain, Some(desired), Some(observed)) => (desired, Some(observed)),
        (Operation::Retain, ..) => bail!("give both desiredObj and observedObj"),
        (_, Some(only), None) | (_, None, Some(only)) => (only, None),
        _ => bail!("give exactly one of desiredObj and observedObj"),
    };
    // Otherwise a native handler could pass the case of a script that is missing.
    let [api_version, kind] =
        ["apiVersion", "kind"].map(|member| object[member].as_str().unwrap_or_default());
    let has_script = evaluator.customizations.find(api_version, kind, operation).is_some();
    ensure!(has_script, "no script beside this testdata answers {operation} for {api_version:?} {kind:?}");

    let items = case.status_items.as_deref();
    let results =
        evaluator.run(&Input { operation, object, observed, items, replicas: case.input_replicas, fixes })?;
    let mut found = Vec::new();
    for (label, expected) in &case.output {
        let Some((_, actual)) = results.iter().find(|(name, _)| name == label) else {
            let labels: Vec<_> = results.iter().map(|&(name, _)| name).collect();
            bail!("output has {label:?}, but {operation} gives {}", labels.join(" and "));
        };
        found.extend(differences(label, &canonical(label, expected)?, &canonical(label, actual)?));
    }
    if kind == "Secret" {
        let values =
            found.iter_mut().flat_map(|difference| [&mut difference.expected, &mut difference.actual]);
        values.filter(|value| !value.is_null()).for_each(|value| *value = "<hidden>".into());
    }
    Ok(found)
}
