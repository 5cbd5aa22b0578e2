//! Reads the commented values of a chart. `charts/library/README.md` describes the comments.

use std::fs;

use anyhow::{Context, Result, bail, ensure};
use hubside_testhub::{With, workspace};
use serde_json::{Value, json};

use crate::chart::{CHARTS, Chart};

/// The line after which a `values.yaml` is generated.
pub const SHARED_FROM_HERE: &str =
    "# The rest is copied from charts/library/values by `cargo xtask generate`.\n";
const DURATION: &str = r"^(0|([0-9]*[.]?[0-9]+(ns|us|ms|s|m|h))+)$";

/// A key that has a comment.
pub struct Setting {
    /// Its groups, and then its own name.
    pub path: Vec<String>,
    /// Its comment.
    pub about: String,
    /// Its value in the file.
    pub default: Value,
    /// The JSON schema of its value.
    pub schema: Value,
}

/// The part of a chart's `values.yaml` that is edited there.
pub fn own_part(chart: Chart) -> Result<String> {
    let text = fs::read_to_string(chart.folder().join("values.yaml"))?;
    Ok(text.split(SHARED_FROM_HERE).next().unwrap_or_default().trim_end().to_owned() + "\n")
}

/// A file of `charts/library/values`.
pub fn shared_part(name: &str) -> Result<String> {
    Ok(fs::read_to_string(workspace::root().join(format!("charts/library/values/{name}.yaml")))?)
}

/// Each shared part, with the charts that have it.
pub fn sharing() -> Vec<(&'static str, Vec<Chart>)> {
    let mut names = Vec::new();
    for name in CHARTS.iter().flat_map(|chart| chart.shared_values.iter().rev()) {
        if !names.contains(name) {
            names.push(*name);
        }
    }
    let users = |name| CHARTS.into_iter().filter(|chart| chart.shared_values.contains(&name)).collect();
    names.into_iter().map(|name| (name, users(name))).collect()
}

/// The settings in the text of a values file.
pub fn settings(text: &str) -> Result<Vec<Setting>> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_without_a_comment_is_refused() {
        let refusal = settings("log:\n  level: a\n").err().map(|error| error.to_string());
        assert_eq!(refusal.as_deref(), Some("level needs a comment"));
    }
}
