//! The alerts are valid, fire when they should and only then, and have a section in the manual.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use hubside_e2e::chart::{CHARTS, Chart, items, text};
use hubside_e2e::program::{self, output};
use hubside_testhub::{Scratch, docs, workspace};
use serde::Deserialize;
use serde_json::{Value, json};

const CASES: &str = "alert-cases.yaml";
const MANUAL: &str = "docs/operations.md";

/// The values of each series.
type Case = BTreeMap<String, String>;

#[derive(Default, Deserialize)]
struct Cases {
    fires: Vec<Case>,
    quiet: Vec<Case>,
}

#[test]
fn each_alert_fires_stays_quiet_and_has_a_section() -> Result<()> {
    let cases = read_cases()?;
    let (promtool, folder) = (program::promtool()?, Scratch::new()?);
    let promtool = |args: &[&str]| output(Command::new(&promtool).args(args).current_dir(folder.path()));
    let (mut names, mut count) = (BTreeSet::new(), 0);
    for chart in CHARTS {
        let (groups, mut tests) = (chart.alerts()?, Vec::new());
        for alert in groups.iter().flat_map(|group| items(&group["rules"])).map(|rule| text(&rule["alert"])) {
            let Cases { fires, quiet } =
                cases.get(alert).with_context(|| format!("no {CASES} has {alert}"))?;
            ensure!(!fires.is_empty() && !quiet.is_empty(), "{alert} needs a firing and a quiet case");
            let firing = format!(r#"ALERTS{{alertname="{alert}",alertstate="firing"}}"#);
            tests.extend(fires.iter().map(|case| test(chart, case, &format!("group({firing})"))));
            tests.extend(
                quiet.iter().map(|case| test(chart, case, &format!("group(absent_over_time({firing}[1h]))"))),
            );
            names.insert(alert.to_owned());
        }
        count += tests.len();
        folder.write("rules.json", json!({ "groups": groups }).to_string())?;
        folder.write("tests.json", json!({ "rule_files": ["rules.json"], "tests": tests }).to_string())?;
        promtool(&["check", "rules", "--lint-fatal", "rules.json"])?;
        promtool(&["test", "rules", "tests.json"])
            .with_context(|| format!("in the alerts of {}", chart.name))?;
    }
    docs::compare(CASES, &cases.into_keys().collect(), &names)?;
    let manual = fs::read_to_string(workspace::root().join(MANUAL))?;
    let sections = manual
        .lines()
        .filter_map(|line| line.strip_prefix("### "))
        .filter(|title| title.starts_with("Hubside"));
    println!("{} alerts, {count} cases", names.len());
    docs::compare(MANUAL, &sections.map(str::to_owned).collect(), &names)
}

/// The library has the cases of the shared alerts, and a chart may have those of its own.
fn read_cases() -> Result<BTreeMap<String, Cases>> {
    let library = workspace::root().join("charts/library");
    let files = CHARTS.map(Chart::folder).into_iter().chain([library]).map(|folder| folder.join(CASES));
    let mut all = BTreeMap::new();
    for file in files.filter(|file| file.exists()) {
        let cases = serde_saphyr::from_str::<BTreeMap<String, Cases>>(&fs::read_to_string(&file)?);
        for (alert, cases) in cases.with_context(|| file.display().to_string())? {
            let known: &mut Cases = all.entry(alert).or_default();
            known.fires.extend(cases.fires);
            known.quiet.extend(cases.quiet);
        }
    }
    Ok(all)
}

/// The test that `claim` is 1 after an hour of `case`.
fn test(chart: Chart, case: &Case, claim: &str) -> Value {
    let ours = format!(r#"job="{}",namespace="{}""#, chart.name, chart.namespace);
    let input = case.iter().map(|(series, values)| {
        json!({ "series": series.replace("OURS", &ours).replace("PREFIX", chart.metric_prefix), "values": values })
    });
    json!({
        "interval": "1m",
        "input_series": input.collect::<Vec<_>>(),
        "promql_expr_test": [{ "expr": claim, "eval_time": "1h", "exp_samples": [{ "labels": "{}", "value": 1 }] }],
    })
}
