//! A chart's values, their schema and their page. `charts/library/README.md` describes the comments.

use std::fmt::Write;

use anyhow::{Context, Result};
use hubside_e2e::chart::values::{SHARED_FROM_HERE, Setting, own_part, settings, shared_part, sharing};
use hubside_e2e::chart::{CHARTS, Chart};
use hubside_testhub::With;
use serde_json::{Value, json};

use super::File;

const RESOURCES: &str = "resources";

pub(super) fn files(chart: Chart) -> Result<[File; 2]> {
    let mut text = format!("{}\n{SHARED_FROM_HERE}", own_part(chart)?);
    for name in chart.shared_values {
        write!(text, "\n{}", shared_part(name)?.replace("SERVICE", chart.name))?;
    }
    let schema = schema(settings(&text).with_context(|| format!("in the values of {}", chart.name))?);
    let path = |file: &str| format!("charts/{}/{file}", chart.name);
    Ok([(path("values.yaml"), text), (path("values.schema.json"), format!("{schema:#}\n"))])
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
}
