//! `interpret --check`: compiles every script, and reports on each.

use std::fmt::{self, Write};

use anyhow::{Result, ensure};
use hubside_core::{
    cli::{escape, print},
    manifest::{self, Document, File},
};
use serde::Serialize;

use crate::{
    api::operation::Operation,
    cli::Format,
    lua::{
        Script,
        customizations::{Customization, Customizations, Target},
        flaw,
    },
};

#[derive(Default, Serialize)]
struct Report {
    source: String,
    origin: String,
    /// Why an object of another kind was passed over.
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<Target>,
    /// Every target. `target` is the first of them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    targets: Vec<Target>,
    rules: Vec<Rule>,
}

#[derive(Serialize)]
struct Rule {
    operation: Operation,
    result: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

pub(super) fn run(files: &[File], format: Format) -> Result<()> {
    let mut reports = Vec::new();
    for file in files {
        reports.extend(manifest::parse(&file.name, &file.text)?.iter().map(Report::new));
    }
    let mut text = String::new();
    match format {
        Format::Json => writeln!(text, "{}", serde_json::to_string_pretty(&reports)?)?,
        Format::Yaml => reports.iter().try_for_each(|report| write!(text, "{report}"))?,
    }
    print(&text)?;

    // The verdict is that of `serve`, which also sees how the customizations clash.
    let set = Customizations::from_files(files)?;
    ensure!(reports.iter().any(|report| report.target.is_some()), "found no customization");
    super::warn_of_unused(&set);
    let flawed = reports.iter().flat_map(|report| &report.rules).filter(|rule| rule.error.is_some()).count();
    ensure!(flawed == 0, "{flawed} of the scripts would fail at every call");
    Ok(())
}

impl Report {
    fn new(Document { value, origin }: &Document) -> Self {
        let origin = origin.to_string();
        let source = value["metadata"]["name"].as_str().unwrap_or(&origin).to_owned();
        let report = Self { source, origin, skipped: Customization::skip_reason(value), ..Self::default() };
        match Customization::read(value) {
            _ if report.skipped.is_some() => report,
            Err(error) => Self { error: Some(format!("{error:#}")), ..report },
            Ok(Customization { name, targets, sources }) => {
                let check = |operation, source: &String| {
                    Script::compile(&name, source).err().or_else(|| flaw(source, operation))
                };
                let rule = |operation| match sources.get(&operation).map(|source| check(operation, source)) {
                    None => Rule { operation, result: "UNSET", error: None },
                    Some(None) => Rule { operation, result: "PASS", error: None },
                    Some(error) => Rule { operation, result: "ERROR", error },
                };
                Self {
                    target: targets.first().cloned(),
                    targets,
                    rules: Operation::ALL.map(rule).into(),
                    ..report
                }
            }
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\nSOURCE: {}", "-".repeat(35), escape(&self.source))?;
        if let Some(reason) = self.skipped.as_ref().or(self.error.as_ref()) {
            writeln!(f, "{}", escape(reason))?;
        }
        for Target { api_version, kind } in &self.targets {
            writeln!(f, "TARGET: {} {}", escape(api_version), escape(kind))?;
        }
        if !self.rules.is_empty() {
            writeln!(f, "RULERS:")?;
        }
        for Rule { operation, result, error } in &self.rules {
            let cause = error.as_ref().map(|error| format!(": {}", escape(error))).unwrap_or_default();
            writeln!(f, "    {:25}{result}{cause}", format!("{operation}:"))?;
        }
        Ok(())
    }
}
