//! The `test` command: runs customizations on their test data, in the layout of Karmada's bundled ones.
//!
//! Each `testdata` folder holds the cases for the customizations that are beside it.

mod case;

use std::{
    collections::BTreeMap,
    fmt::Write,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use hubside_core::{
    cli::{escape, print, warn},
    manifest::{self, File},
};
use serde::Serialize;
use serde_json::Value;

use self::case::Outcome;
use super::evaluate::Evaluator;
use crate::{
    cli::{TestArgs, TestFormat},
    lua::{Print, customizations::Customizations},
};

/// The files of one folder.
#[derive(Default)]
struct Suite {
    customizations: Vec<File>,
    cases: Vec<File>,
}

#[derive(Serialize)]
struct Report {
    passed: usize,
    failed: usize,
    cases: Vec<Outcome>,
}

pub(crate) fn run(args: &TestArgs) -> Result<()> {
    let cases: Vec<_> = suites(&args.folder)?
        .into_iter()
        .flat_map(|(folder, suite)| run_suite(&folder, &suite, args))
        .collect();
    let passed = cases.iter().filter(|case| case.passed).count();
    let report = Report { passed, failed: cases.len() - passed, cases };
    print(&match args.output {
        TestFormat::Text => render(&report)?,
        TestFormat::Json => serde_json::to_string_pretty(&report)? + "\n",
    })?;
    let folder = args.folder.display();
    ensure!(
        !report.cases.is_empty(),
        "found no test case in {folder}: put them in a folder named testdata, beside the customizations"
    );
    ensure!(report.failed == 0, "{} of {} cases failed", report.failed, report.cases.len());
    Ok(())
}

fn suites(root: &Path) -> Result<BTreeMap<PathBuf, Suite>> {
    ensure!(!root.is_file(), "{} is a file: give the folder that holds it", root.display());
    let mut suites = BTreeMap::<_, Suite>::new();
    for file in manifest::load(&[root.into()], true)? {
        let path = PathBuf::from(&file.name);
        let below_root = path.ancestors().take_while(|folder| *folder != root);
        let testdata = below_root.filter(|folder| folder.ends_with("testdata")).last();
        let suite = suites.entry(testdata.unwrap_or(&path).parent().unwrap_or(root).to_owned()).or_default();
        if testdata.is_some() { &mut suite.cases } else { &mut suite.customizations }.push(file);
    }
    Ok(suites)
}

/// A file that cannot be read counts as one failed case, and the others still run.
fn run_suite(folder: &Path, suite: &Suite, args: &TestArgs) -> Vec<Outcome> {
    let customizations = match Customizations::from_files(&suite.customizations) {
        Ok(customizations) => customizations,
        Err(error) => return vec![Outcome::unreadable(folder.display().to_string(), &error)],
    };
    if !suite.cases.is_empty() {
        customizations.warnings.iter().for_each(|warning| warn(warning));
    } else if customizations.pairs().next().is_some() {
        warn(&format!("{} has scripts, but no testdata", folder.display()));
    }
    let mut evaluator = Evaluator::new(customizations, args.limits, Print::StandardError);
    let mut outcomes = Vec::new();
    for file in &suite.cases {
        match manifest::parse(&file.name, &file.text) {
            Ok(cases) => {
                outcomes.extend(cases.iter().map(|case| case::run(&mut evaluator, case, args.fixes.get())));
            }
            Err(error) => outcomes.push(Outcome::unreadable(file.name.clone(), &error)),
        }
    }
    outcomes
}

fn render(report: &Report) -> Result<String> {
    let shown = |value: &Value| if value.is_null() { "nothing".into() } else { value.to_string() };
    let mut lines = Vec::new();
    for case in report.cases.iter().filter(|case| !case.passed) {
        let title = [&*case.origin, &case.operation, &case.name].into_iter().filter(|part| !part.is_empty());
        lines.push(format!("FAIL {}", title.collect::<Vec<_>>().join(": ")));
        lines.extend(case.error.iter().map(|error| format!("  {error}")));
        for difference in &case.differences {
            lines.push(format!("  {}", difference.path));
            lines.push(format!("    - expected {}", shown(&difference.expected)));
            lines.push(format!("    + got      {}", shown(&difference.actual)));
        }
    }
    let mut text = String::new();
    lines.iter().try_for_each(|line| writeln!(text, "{}", escape(line)))?;
    writeln!(text, "{} passed, {} failed", report.passed, report.failed)?;
    Ok(text)
}
