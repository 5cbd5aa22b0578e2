//! Reads a placement's `rolloutStrategy`.

use std::{fmt, time::Duration};

use hubside_core::cli::duration;
use serde::Serialize;
use serde_json::Value;
use smol_str::SmolStr;

use crate::api::steering::Group;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Strategy {
    pub(super) r#type: Type,
    pub(super) deadline: Option<Duration>,
    pub(super) soak: Option<Duration>,
    pub(super) max_failures: Amount,
    /// `None` is all clusters.
    pub(super) window: Option<Amount>,
    mandatory: Vec<Mandatory>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub(super) enum Type {
    #[default]
    All,
    Progressive,
    ProgressivePerGroup,
}

/// A number of clusters, or a percentage of some.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Amount {
    number: usize,
    is_percent: bool,
}

#[derive(Clone, Debug, PartialEq)]
enum Mandatory {
    Name(SmolStr),
    Index(u64),
}

/// Clusters that must pass before the next such set starts. Stages sort in the order in which they go.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Stage {
    /// The failed clusters during an undo, and otherwise lost ones, which no later group may overtake.
    First,
    Mandatory(Group),
    /// Under `ProgressivePerGroup`.
    Group(Group),
    /// All other clusters, under `Progressive` and `All`.
    Rest,
}

impl Strategy {
    /// `group_size` is the Placement's `clustersPerDecisionGroup`. The error names the field.
    pub(super) fn parse(written: &Value, group_size: &Value) -> Result<Self, String> {
        let (r#type, name) = match (&written["type"], written["type"].as_str()) {
            (Value::Null, _) | (_, Some("" | "All")) => (Type::All, "all"),
            (_, Some("Progressive")) => (Type::Progressive, "progressive"),
            (_, Some("ProgressivePerGroup")) => (Type::ProgressivePerGroup, "progressivePerGroup"),
            (other, _) => {
                return Err(format!(
                    "rolloutStrategy.type: {other} is not All, Progressive or ProgressivePerGroup"
                ));
            }
        };
        let block = Block { name, fields: &written[name] };
        if !(written.is_object() || written.is_null())
            || !(block.fields.is_object() || block.fields.is_null())
        {
            return Err(format!("rolloutStrategy: {written} is not a strategy"));
        }
        let deadline = block.read("progressDeadline", |value| {
            if value == "None" { Ok(None) } else { parse_duration(value).map(Some) }
        })?;
        let mut strategy = Self { r#type, deadline: deadline.flatten(), ..Self::default() };
        if r#type != Type::All {
            strategy.soak = block.read("minSuccessTime", parse_duration)?.filter(|soak| !soak.is_zero());
            strategy.max_failures = block.read("maxFailures", Amount::parse)?.unwrap_or_default();
            strategy.mandatory = block.read("mandatoryDecisionGroups", parse_mandatory)?.unwrap_or_default();
        }
        if r#type == Type::Progressive {
            let is_set = |window: &Amount| window.number > 0;
            strategy.window = block.read("maxConcurrency", Amount::parse)?.filter(is_set);
            if strategy.window.is_none() {
                let size = unless_absent(group_size).map(Amount::parse).transpose();
                let size =
                    size.map_err(|cause| format!("the Placement's clustersPerDecisionGroup: {cause}"))?;
                strategy.window = size.filter(is_set);
            }
        }
        Ok(strategy)
    }

    /// A cluster whose group is not known may have been a canary.
    pub(super) fn stage_of(&self, group: Option<&Group>) -> Stage {
        let Some(group) = group else {
            let has_groups = self.r#type == Type::ProgressivePerGroup || !self.mandatory.is_empty();
            return if has_groups { Stage::First } else { Stage::Rest };
        };
        let is_mandatory = self.mandatory.iter().any(|mandatory| match mandatory {
            Mandatory::Name(name) => *name == group.name,
            Mandatory::Index(index) => *index == u64::from(group.index),
        });
        match self.r#type {
            _ if is_mandatory => Stage::Mandatory(group.clone()),
            Type::ProgressivePerGroup => Stage::Group(group.clone()),
            Type::All | Type::Progressive => Stage::Rest,
        }
    }
}

/// The part of a strategy that its type names.
struct Block<'a> {
    name: &'static str,
    fields: &'a Value,
}

impl Block<'_> {
    fn read<T>(&self, field: &str, parse: impl Fn(&Value) -> Result<T, String>) -> Result<Option<T>, String> {
        let parsed = unless_absent(&self.fields[field]).map(parse).transpose();
        parsed.map_err(|cause| format!("rolloutStrategy.{}.{field}: {cause}", self.name))
    }
}

fn unless_absent(value: &Value) -> Option<&Value> {
    Some(value).filter(|value| !value.is_null() && *value != "")
}

/// A string as it is, and anything else as JSON, so that a number may be quoted or not.
fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn parse_duration(value: &Value) -> Result<Duration, String> {
    duration(&text(value))
}

fn parse_mandatory(value: &Value) -> Result<Vec<Mandatory>, String> {
    let one = |entry: &Value| {
        let index = unless_absent(&entry["groupIndex"]).map_or(Ok(0), |index| text(index).parse::<i64>());
        match (unless_absent(&entry["groupName"]), index) {
            (Some(name), _) => Ok(Mandatory::Name(text(name).into())),
            // A negative index matches no group.
            (None, Ok(index)) if entry.is_object() => Ok(Mandatory::Index(index.cast_unsigned())),
            _ => Err(format!("{entry} is not a groupName or a groupIndex")),
        }
    };
    value.as_array().ok_or_else(|| format!("{value} is not a list"))?.iter().map(one).collect()
}

impl Amount {
    fn parse(value: &Value) -> Result<Self, String> {
        let text = text(value);
        let digits = text.strip_suffix('%').unwrap_or(&text);
        let is_percent = digits.len() < text.len();
        let is_number = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        let number = digits.parse().unwrap_or(usize::MAX);
        if is_number && (number <= 100 || !is_percent) {
            Ok(Self { number, is_percent })
        } else {
            Err(format!("{text:?} is not a number such as 3 or a percentage such as 25%"))
        }
    }

    /// A percentage is rounded up.
    pub(super) fn of(self, clusters: usize) -> usize {
        if self.is_percent { (clusters * self.number).div_ceil(100) } else { self.number }
    }
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "group {}", self.index)?;
        if self.name.is_empty() { Ok(()) } else { write!(f, " ({})", self.name) }
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::First => f.write_str("the first wave"),
            Self::Mandatory(group) => write!(f, "mandatory {group}"),
            Self::Group(group) => group.fmt(f),
            Self::Rest => f.write_str("the placement"),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn progressive(fields: &Value, group_size: &Value) -> Result<Strategy, String> {
        Strategy::parse(&json!({ "type": "Progressive", "progressive": fields }), group_size)
    }

    #[test]
    fn the_window_is_a_number_a_share_the_group_size_or_everything() {
        let cases = [
            (json!(2), json!(7), Some(2)),
            (json!("2"), json!(null), Some(2)),
            (json!("26%"), json!(null), Some(3)),
            (json!(0), json!("50%"), Some(5)),
            (json!("0%"), json!(7), Some(7)),
            (json!(null), json!(0), None),
            (json!("9".repeat(30)), json!(null), Some(usize::MAX)),
        ];
        for (window, group_size, of_ten) in cases {
            let strategy = progressive(&json!({ "maxConcurrency": window }), &group_size).unwrap();
            assert_eq!(strategy.window.map(|window| window.of(10)), of_ten, "{window}");
        }
    }

    #[test]
    fn a_mistake_names_its_field_and_value() {
        let cases = [
            ("minSuccessTime", json!("1d"), r#""1d" is not a duration"#),
            ("progressDeadline", json!(90), r#""90" is not a duration"#),
            ("progressDeadline", json!("xNone"), r#""xNone" is not a duration"#),
            ("maxConcurrency", json!(-1), r#""-1" is not a number"#),
            ("maxFailures", json!("101%"), r#""101%" is not a number"#),
            ("maxFailures", json!("%"), r#""%" is not a number"#),
            ("mandatoryDecisionGroups", json!(["canary"]), r#""canary" is not a groupName"#),
        ];
        for (field, value, cause) in cases {
            let error = progressive(&json!({ field: value }), &Value::Null).unwrap_err();
            assert!(error.starts_with(&format!("rolloutStrategy.progressive.{field}: {cause}")), "{error}");
        }
        for written in [json!({ "type": "Canary" }), json!("Progressive"), json!({ "all": 1 })] {
            assert!(Strategy::parse(&written, &Value::Null).is_err(), "{written}");
        }
    }

    #[test]
    fn only_the_block_that_the_type_names_is_read() {
        let written =
            json!({ "all": { "minSuccessTime": "1d" }, "progressive": { "progressDeadline": "x" } });
        assert_eq!(Strategy::parse(&written, &json!("junk")), Ok(Strategy::default()));
    }
}
