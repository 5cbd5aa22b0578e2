//! The `interpret` command: tries scripts and native handlers on files, as `karmadactl interpret` does.

mod check;
mod inputs;

use std::{fmt::Write, path::PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use hubside_core::{
    cli::{escape, print},
    manifest,
};
use serde_json::{Map, Value, json};

use self::inputs::Inputs;
use crate::{
    answer::Answer,
    customizations::Customizations,
    error::Error,
    lua::{Limits, Print, Sandbox},
    operation::Operation,
    registry,
    request::Request,
};

#[derive(clap::Args)]
#[group(id = "interpret")]
pub(crate) struct Args {
    /// Customizations: a file, a folder, or - for standard input
    #[arg(short, long, value_name = "PATH", value_delimiter = ',', required_if_eq("check", "true"))]
    filename: Vec<PathBuf>,
    /// Also read the subfolders of each folder
    #[arg(short = 'R', long)]
    recursive: bool,
    /// Compile each script without running it
    #[arg(long)]
    check: bool,
    /// The operation to run, in any letter case
    #[arg(long, value_name = "NAME")]
    operation: Option<String>,
    #[command(flatten)]
    inputs: inputs::Args,
    /// How to print the result
    #[arg(short, long, value_enum, default_value_t = Format::Yaml)]
    output: Format,
    #[command(flatten)]
    limits: Limits,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Yaml,
    Json,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let from_stdin = args.filename.iter().chain(args.inputs.paths()).filter(|path| path.as_os_str() == "-");
    ensure!(from_stdin.count() <= 1, "only one flag can read standard input");
    let files = manifest::load(&args.filename, args.recursive)?;
    if args.check {
        return check::run(&files, args.output);
    }

    let operation = operation(args.operation.as_deref())?;
    let customizations = Customizations::from_files(&files)?;
    warn(&customizations);
    // Otherwise a wrong path would pass off the native answer as the script's.
    let has_scripts = customizations.pairs().next().is_some();
    if !args.filename.is_empty() && !has_scripts {
        eprintln!("warning: --filename holds no script (subfolders need --recursive)");
    }
    let results =
        execute(operation, &customizations, args).with_context(|| format!("Execute {operation} error"))?;
    print(&render(results, args.output)?)
}

fn warn(customizations: &Customizations) {
    for warning in &customizations.warnings {
        eprintln!("warning: {}", escape(warning));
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
    args: &Args,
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
