//! The `interpret` command: tries scripts and native handlers on files, as `karmadactl interpret` does.

mod check;
mod inputs;

use std::fmt::Write;

use anyhow::{Context, Result, anyhow};
use hubside_core::{
    cli::{one_stdin, print, warn},
    manifest::{self, Document},
};
use serde_json::{Map, Value};

use self::inputs::Inputs;
use super::evaluate::{self, Evaluator, Input, Results};
use crate::{
    api::operation::Operation,
    cli::{Format, InterpretArgs},
    lua::{Print, customizations::Customizations},
    native::custom::CustomKinds,
    registration::definitions::CRD,
};

pub(crate) fn run(args: &InterpretArgs) -> Result<()> {
    one_stdin(args.filename.iter().chain(&args.crd_file).chain(args.inputs.paths()))?;
    let files = manifest::load(&args.filename, args.recursive)?;
    if args.check {
        return check::run(&files, args.output);
    }

    let missing = || format!("give --check, or --operation with one of: {}", evaluate::operation_names());
    let operation = evaluate::operation(args.operation.as_deref().with_context(missing)?)?;
    let customizations = Customizations::from_files(&files)?;
    warn_of_unused(&customizations);
    // Otherwise a wrong path would pass off the native answer as the script's.
    let has_scripts = customizations.pairs().next().is_some();
    if !args.filename.is_empty() && !has_scripts {
        warn("--filename holds no script (subfolders need --recursive)");
    }
    let results =
        execute(operation, customizations, args).with_context(|| format!("Execute {operation} error"))?;
    print(&render(results, args.output)?)
}

fn warn_of_unused(customizations: &Customizations) {
    for warning in &customizations.warnings {
        warn(warning);
    }
}

fn execute(operation: Operation, customizations: Customizations, args: &InterpretArgs) -> Result<Results> {
    let Inputs { object, observed, items } = Inputs::read(&args.inputs, operation)?;
    let mut evaluator = Evaluator::new(customizations, args.limits, Print::StandardError);
    for Document { value, origin } in manifest::read(&args.crd_file)? {
        if value["kind"] == CRD.name {
            evaluator.custom.extend(&CustomKinds::of(&value).map_err(|cause| anyhow!("{origin}: {cause}"))?);
        } else {
            warn(&format!("{origin}: skipped: not a {}", CRD.name));
        }
    }
    let [api_version, kind] =
        ["apiVersion", "kind"].map(|member| object[member].as_str().unwrap_or_default());
    let is_defined =
        evaluator.custom.pairs().any(|(pair, _)| pair.api_version == api_version && pair.kind == kind);
    if !args.crd_file.is_empty() && !is_defined {
        warn(&format!("--crd-file holds no CRD of {api_version} {kind}"));
    }
    evaluator.run(&Input {
        operation,
        object: &object,
        observed: observed.as_ref(),
        items: items.as_deref(),
        replicas: args.inputs.desired_replica,
        fixes: args.fixes.get(),
    })
}

fn render(results: Results, format: Format) -> Result<String> {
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
