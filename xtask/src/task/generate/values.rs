//! A chart's values, their schema and their page. `charts/library/README.md` describes the comments.

use std::fmt::Write;
use std::fs;

use anyhow::{Context, Result, bail, ensure};
use hubside_testhub::{With, workspace};
use serde_json::{Value, json};

use super::File;
use crate::chart::{CHARTS, Chart};

const SHARED_FROM_HERE: &str = "# The rest is copied from charts/library/values by `cargo xtask generate`.\n";
const RESOURCES: &str = "resources";
const DURATION: &str = r"^(0|([0-9]*[.]?[0-9]+(ns|us|ms|s|m|h))+)$";

/// A key that has a comment.
pub(crate) struct Setting {
    pub(crate) path: Vec<String>,
    about: String,
    default: Value,
    schema: Value,
}

/// The part of a chart's `values.yaml` that is edited there.
pub(crate) fn own_part(chart: Chart) -> Result<String> {
    let text = fs::read_to_string(chart.folder().join("values.yaml"))?;
    Ok(text.split(SHARED_FROM_HERE).next().unwrap_or_default().trim_end().to_owned() + "\n")
}

pub(crate) fn shared_part(name: &str) -> Result<String> {
    Ok(fs::read_to_string(workspace::root().join(format!("charts/library/values/{name}.yaml")))?)
}

/// Each shared part, with the charts that have it.
pub(crate) fn sharing() -> Vec<(&'static str, Vec<Chart>)> {
    let mut names = Vec::new();
    for name in CHARTS.iter().flat_map(|chart| chart.shared_values.iter().rev()) {
        if !names.contains(name) {
            names.push(*name);
        }
    }
    let users = |name| CHARTS.into_iter().filter(|chart| chart.shared_values.contains(&name)).collect();
    names.into_iter().map(|name| (name, users(name))).collect()
}

pub(super) fn files(chart: Chart) -> Result<[File; 2]> {
    let mut text = format!("{}\n{SHARED_FROM_HERE}", own_part(chart)?);
    for name in chart.shared_values {
        write!(text, "\n{}", shared_part(name)?.replace("SERVICE", chart.name))?;
    }
    let schema = schema(settings(&text).with_context(|| format!("in the values of {}", chart.name))?);
    let path = |file: &str| format!("charts/{}/{file}", chart.name);
    Ok([(path("values.yaml"), text), (path("values.schema.json"), format!("{schema:#}\n"))])
}

pub(crate) fn settings(text: &str) -> Result<Vec<Setting>> {
    let defaults: Value = serde_saphyr::from_str(text)?;
    let (mut found, mut groups, mut comment) = (Vec::new(), Vec::new(), Vec::new());
    for line in text.lines() {
        let content = line.trim_start();
        let depth = (line.len() - content.len()) / 2;
        if content.is_empty() {
            comment.clear();
        } else if let Some(remark) = content.strip_prefix("# ") {
            comment.push(remark);
        } else if depth <= groups.len() {
            let (key, rest) = content.split_once(':').with_context(|| format!("no key in {line:?}"))?;
            groups.truncate(depth);
            if comment.is_empty() {
                ensure!(rest.is_empty(), "{key} needs a comment");
                groups.push(key.to_owned());
            } else {
                let path = [groups.as_slice(), &[key.to_owned()]].concat();
                let default = path.iter().fold(&defaults, |group, key| &group[key]).clone();
                found.push(Setting::new(path, default, &std::mem::take(&mut comment))?);
            }
        }
    }
    Ok(found)
}

impl Setting {
    fn new(path: Vec<String>, default: Value, comment: &[&str]) -> Result<Self> {
        let (marks, prose): (Vec<&str>, Vec<&str>) = comment.iter().partition(|line| line.starts_with('@'));
        let kind = match default {
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Number(_) => "integer",
            Value::String(_) => "string",
            Value::Array(_) => "array",
            Value::Object(_) => "object",
        };
        let about = prose.join(" ");
        let mut schema = json!({ "description": about, "type": kind });
        for mark in marks {
            schema = schema.with(match mark.strip_prefix("@schema ") {
                Some(keywords) => serde_saphyr::from_str(keywords)?,
                None if mark == "@duration" => json!({ "pattern": DURATION }),
                None => bail!("{mark:?} is neither @schema nor @duration"),
            });
        }
        Ok(Self { path, about, default, schema })
    }
}

fn schema(settings: Vec<Setting>) -> Value {
    let strict = json!({ "type": "object", "additionalProperties": false });
    // Helm adds these two: one under a parent chart, and one for the dependency.
    let open = json!({ "global": { "type": "object" }, "library": { "type": "object" } });
    let start = json!({ "$schema": "http://json-schema.org/draft-07/schema#", "properties": open });
    settings.into_iter().fold(start, |schema, setting| {
        let wrap = |inner, key: &String| strict.clone().with(json!({ "properties": { key: inner } }));
        schema.with(setting.path.iter().rev().fold(setting.schema, wrap))
    })
}

pub(super) fn page() -> Result<File> {
    let mut page = String::from(
        "# Chart values\n\n\
         `helm show values charts/SERVICE` prints every value with its whole description. A value that a chart \
         does not have fails the install.\n`cargo xtask generate` makes this page from the values files.\n",
    );
    for chart in CHARTS {
        write!(page, "\n## {}\n\n| Value | Default | Meaning |\n|---|---|---|\n", chart.name)?;
        let own = settings(&own_part(chart)?)?;
        own.iter()
            .filter(|setting| setting.path[0] != RESOURCES)
            .try_for_each(|setting| row(&mut page, setting))?;
    }
    write!(
        page,
        "\n## Shared values\n\nEach chart has its own default for `{RESOURCES}`.\n\n| Charts | Values |\n|---|---|\n"
    )?;
    for (name, charts) in sharing() {
        let users: Vec<_> = charts.iter().map(|chart| chart.name).collect();
        let users = if charts == CHARTS { "all".to_owned() } else { users.join(", ") };
        let mut keys: Vec<_> =
            settings(&shared_part(name)?)?.into_iter().map(|mut it| it.path.swap_remove(0)).collect();
        keys.dedup();
        writeln!(page, "| {users} | [`{}`](../charts/library/values/{name}.yaml) |", keys.join("`, `"))?;
    }
    Ok(("docs/chart-values.md".into(), page))
}

/// It has the first sentence of the value's comment.
fn row(page: &mut String, Setting { path, about, default, schema }: &Setting) -> Result<()> {
    let mut meaning = about.split_inclusive(". ").next().unwrap_or_default().trim_end().to_owned();
    if let Some(choices) = schema["enum"].as_array() {
        let choices: Vec<_> = choices.iter().filter_map(Value::as_str).collect();
        write!(meaning, " One of `{}`.", choices.join("`, `"))?;
    }
    Ok(writeln!(page, "| `{}` | `{default}` | {meaning} |", path.join("."))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_are_strict_and_what_is_under_a_value_is_free() -> Result<()> {
        let text = "log:\n  # Level.\n  # @schema {enum: [a]}\n  level: a\n# Probe.\nprobe:\n  path: /\n";
        let schema = schema(settings(text)?);
        let (log, probe) = (&schema["properties"]["log"], &schema["properties"]["probe"]);
        assert_eq!(log["additionalProperties"], false);
        assert_eq!(log["properties"]["level"]["enum"], json!(["a"]));
        assert_eq!(*probe, json!({ "description": "Probe.", "type": "object" }));
        Ok(())
    }

    #[test]
    fn a_value_without_a_comment_is_refused() {
        let refusal = settings("log:\n  level: a\n").err().map(|error| error.to_string());
        assert_eq!(refusal.as_deref(), Some("level needs a comment"));
    }
}
