//! Answers requests without a server, for `interpret`, `test` and `diff`.

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::to_raw_value};

use crate::{
    api::{answer::Answer, error::Error, fix::Fixes, operation::Operation, request::Request},
    cli::LuaLimits,
    lua::{Print, Sandbox, customizations::Customizations},
    native::{custom::CustomKinds, registry},
};

/// One member's entry in `aggregatedStatus`, as Karmada sends it: a script sees nil for what is false or empty.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct StatusItem {
    pub(super) cluster_name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) status: Option<Value>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) applied: bool,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) applied_message: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) health: String,
}

/// A request whose objects have been parsed. The object states its own API version and kind.
#[derive(Clone, Copy)]
pub(super) struct Input<'a> {
    pub(super) operation: Operation,
    pub(super) object: &'a Value,
    pub(super) observed: Option<&'a Value>,
    pub(super) items: Option<&'a [StatusItem]>,
    pub(super) replicas: i32,
    pub(super) fixes: Fixes,
}

/// Results under the labels that karmadactl gives them. A patch has been applied.
pub(super) type Results = Vec<(&'static str, Value)>;

pub(super) struct Evaluator {
    pub(super) customizations: Customizations,
    pub(super) custom: CustomKinds,
    limits: LuaLimits,
    print: Print,
    sandbox: Option<Sandbox>,
}

impl Evaluator {
    pub(super) fn new(customizations: Customizations, limits: LuaLimits, print: Print) -> Self {
        Self { customizations, custom: CustomKinds::default(), limits, print, sandbox: None }
    }

    pub(super) fn run(&mut self, input: &Input<'_>) -> Result<Results> {
        let text =
            |member| input.object[member].as_str().with_context(|| format!("the object has no {member}"));
        let object = to_raw_value(input.object)?;
        let observed = input.observed.map(to_raw_value).transpose()?;
        let items = input.items.map(to_raw_value).transpose()?;
        let request = Request {
            api_version: text("apiVersion")?,
            kind: text("kind")?,
            operation: input.operation,
            object: &object,
            observed: observed.as_deref(),
            replicas: input.replicas,
            aggregated_status: items.as_deref(),
            fixes: input.fixes,
        };
        label(self.answer(&request)?, &request)
    }

    fn answer(&mut self, request: &Request<'_>) -> Result<Answer> {
        let Some(scripts) = self.customizations.find(request.api_version, request.kind, request.operation)
        else {
            if let Some(custom) = self.custom.find(request.api_version, request.kind, request.operation) {
                return Ok(custom.answer(request)?);
            }
            return registry::native(request).map_err(|error| match error {
                Error::Unsupported(cause) => anyhow!("rule is not enabled: {cause}"),
                other => other.into(),
            });
        };
        let mut sandbox = self.sandbox.take().map_or_else(|| Sandbox::new(self.limits, self.print), Ok)?;
        let answer = sandbox.answer(scripts, request);
        self.sandbox = Some(sandbox).filter(Sandbox::is_worth_keeping);
        Ok(answer?)
    }
}

/// Finds an operation by its name, in any letter case.
pub(super) fn operation(name: &str) -> Result<Operation> {
    let found = Operation::ALL.into_iter().find(|operation| operation.name().eq_ignore_ascii_case(name));
    found.with_context(|| format!("operation {name} is not supported. Use one of: {}", operation_names()))
}

pub(super) fn operation_names() -> String {
    Operation::ALL.map(Operation::name).join(", ")
}

fn label(answer: Answer, request: &Request) -> Result<Results> {
    Ok(match answer {
        Answer::Replicas { replicas, requirements } => {
            vec![("replica", json!(replicas)), ("requires", json!(requirements))]
        }
        Answer::Components(components) => vec![("components", json!(components))],
        Answer::Dependencies(dependencies) => vec![("dependencies", json!(dependencies))],
        Answer::Status(status) => vec![("status", serde_json::from_str(status.get())?)],
        Answer::Healthy(healthy) => vec![("healthy", json!(healthy))],
        Answer::Patch(patch) => {
            let label = match request.operation {
                Operation::Retain => "retained",
                Operation::ReviseReplica => "revised",
                _ => "aggregatedStatus",
            };
            vec![(label, patch.apply(request.object)?)]
        }
    })
}
