//! The `interpret` command: tries scripts and native handlers on files, as `karmadactl interpret` does.

mod check;
mod inputs;

use std::fmt::Write;

use anyhow::{Context, Result, anyhow};
use hubside_core::{
    cli::{one_stdin, print, warn},
    manifest,
};
use serde_json::{Map, Value, json};

use self::inputs::Inputs;
use crate::{
    api::{answer::Answer, error::Error, operation::Operation, request::Request},
    cli::{Format, InterpretArgs},
    lua::{Print, Sandbox, customizations::Customizations},
    native::registry,
};

pub(crate) fn run(args: &InterpretArgs) -> Result<()> {
    one_stdin(args.filename.iter().chain(args.inputs.paths()))?;
    let files = manifest::load(&args.filename, args.recursive)?;
    if args.check {
        return check::run(&files, args.output);
    }

    let operation = operation(args.operation.as_deref())?;
    let customizations = Customizations::from_files(&files)?;
    warn_of_unused(&customizations);
    // Otherwise a wrong path would pass off the native answer as the script's.
    let has_scripts = customizations.pairs().next().is_some();
    if !args.filename.is_empty() && !has_scripts {
        warn("--filename holds no script (subfolders need --recursive)");
    }
    let results =
        execute(operation, &customizations, args).with_context(|| format!("Execute {operation} error"))?;
    print(&render(results, args.output)?)
}

fn warn_of_unused(customizations: &Customizations) {
    for warning in &customizations.warnings {
        warn(warning);
    }
}

fn operation(name: Option<&str>) -> Result<Operation> {
    let names = Operation::ALL.map(Operation::name).join(", ");
    let name = name.with_context(|| format!("give --check, or --operation with one of: {names}"))?;
    let found = Operation::ALL.into_iter().find(|operation| operation.name().eq_ignore_ascii_case(name));
    found.with_context(|| format!("operation {name} is not supported. Use one of: {names}"))
}

/// The results, under the labels that karmadactl gives them.
fn execute(
    operation: Operation,
    customizations: &Customizations,
    args: &InterpretArgs,
) -> Result<Vec<(&'static str, Value)>> {
    let inputs = Inputs::read(&args.inputs, operation)?;
    let request = inputs.request();
    let answer = match customizations.find(&request) {
        Some(scripts) => Sandbox::new(args.limits, Print::StandardError)?.answer(scripts, &request)?,
        None => registry::native(&request).map_err(|error| match error {
            Error::Unsupported(cause) => anyhow!("rule is not enabled: {cause}"),
            other => other.into(),
        })?,
    };
    label(answer, &request)
}

fn label(answer: Answer, request: &Request) -> Result<Vec<(&'static str, Value)>> {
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

fn render(results: Vec<(&str, Value)>, format: Format) -> Result<String> {
    if format == Format::Json {
        let members: Map<_, _> =
            results.into_iter().map(|(label, value)| (label.to_owned(), value)).collect();
        return Ok(format!("{:#}\n", Value::from(members)));
    }
    let mut text = String::new();
    for (index, (label, value)) in results.iter().enumerate() {
        write!(
            text,
            "---\n# [{}/{}] {label}:\n{}",
            index + 1,
            results.len(),
            serde_saphyr::to_string(value)?
        )?;
    }
    Ok(text)
}
