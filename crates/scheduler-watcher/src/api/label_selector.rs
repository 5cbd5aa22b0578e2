//! Kubernetes label selectors, validated once and able to say what refused a cluster.

use std::fmt;

use serde::Deserialize;

use crate::api::{
    Cluster,
    names::{Name, NameMap},
};

/// The requirements, or what is wrong with them. An invalid selector is an error only for the
/// clusters that reach its term.
#[derive(Debug, Deserialize)]
#[serde(from = "Wire")]
pub(crate) struct LabelSelector(Result<Box<[Requirement]>, Box<str>>);

#[derive(Debug)]
pub(crate) struct Requirement {
    pub(crate) key: Name,
    operator: Operator,
    pub(crate) values: Box<[Name]>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

/// A requirement that a cluster does not meet.
#[derive(Debug)]
pub(crate) struct Unmet<'a> {
    wanted: &'a Requirement,
    actual: Option<&'a Name>,
}

impl LabelSelector {
    /// The first requirement that the cluster does not meet.
    pub(crate) fn unmet<'a>(&'a self, cluster: &'a Cluster) -> Result<Option<Unmet<'a>>, &'a str> {
        Ok(self.0.as_deref().map_err(|why| &**why)?.iter().find_map(|wanted| {
            let actual = cluster.label(&wanted.key);
            let listed = || actual.is_some_and(|value| wanted.values.contains(value));
            let met = match wanted.operator {
                Operator::In => listed(),
                Operator::NotIn => !listed(),
                Operator::Exists => actual.is_some(),
                Operator::DoesNotExist => actual.is_none(),
            };
            (!met).then_some(Unmet { wanted, actual })
        }))
    }

    /// The requirements that only a cluster with one of their values can meet.
    pub(crate) fn required_values(&self) -> impl Iterator<Item = &Requirement> {
        self.0.iter().flatten().filter(|requirement| requirement.operator == Operator::In)
    }
}

impl Default for LabelSelector {
    fn default() -> Self {
        Self(Ok(Box::default()))
    }
}

impl fmt::Display for Unmet<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "label {} is ", self.wanted.key)?;
        match self.actual {
            Some(value) => write!(f, "{value:?}, wanted ")?,
            None => f.write_str("absent, wanted ")?,
        }
        match (self.wanted.operator, &*self.wanted.values) {
            (Operator::In, [only]) => write!(f, "{only:?}"),
            (Operator::In, values) => write!(f, "one of {values:?}"),
            (Operator::NotIn, values) => write!(f, "none of {values:?}"),
            (Operator::Exists, _) => f.write_str("any value"),
            (Operator::DoesNotExist, _) => f.write_str("it absent"),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Wire {
    match_labels: Option<NameMap<Name>>,
    match_expressions: Option<Vec<Expression>>,
}

/// An entry of `matchExpressions`.
#[derive(Deserialize)]
struct Expression {
    key: Name,
    operator: Name,
    values: Option<Box<[Name]>>,
}

impl From<Wire> for LabelSelector {
    fn from(wire: Wire) -> Self {
        let labels = wire.match_labels.iter().flat_map(NameMap::entries);
        let labels = labels.map(|(key, value)| validate(key.clone(), "In", [value.clone()].into()));
        let expressions = (wire.match_expressions.into_iter().flatten())
            .map(|one| validate(one.key, &one.operator, one.values.unwrap_or_default()));
        Self(labels.chain(expressions).collect::<Result<_, _>>().map_err(String::into_boxed_str))
    }
}

fn validate(key: Name, operator: &str, values: Box<[Name]>) -> Result<Requirement, String> {
    if !is_key(&key) {
        return Err(format!("{key:?} is not a valid label key"));
    }
    if let Some(value) = values.iter().find(|value| !value.is_empty() && !is_word(value)) {
        return Err(format!("{value:?} is not a valid value for label {key}"));
    }
    let operator = match (operator, values.is_empty()) {
        ("In", false) => Operator::In,
        ("NotIn", false) => Operator::NotIn,
        ("Exists", true) => Operator::Exists,
        ("DoesNotExist", true) => Operator::DoesNotExist,
        ("In" | "NotIn", true) => return Err(format!("{operator} needs values for label {key}")),
        ("Exists" | "DoesNotExist", false) => {
            return Err(format!("{operator} takes no values for label {key}"));
        }
        _ => {
            return Err(format!(
                "the operator {operator:?} for label {key} is not In, NotIn, Exists or DoesNotExist"
            ));
        }
    };
    Ok(Requirement { key, operator, values })
}

fn is_key(key: &str) -> bool {
    let is_dns_label = |part| is_made_of(part, |c| c.is_ascii_lowercase() || c.is_ascii_digit(), "-");
    match key.split_once('/') {
        Some((prefix, name)) => prefix.len() <= 253 && prefix.split('.').all(is_dns_label) && is_word(name),
        None => is_word(key),
    }
}

fn is_word(text: &str) -> bool {
    text.len() <= 63 && is_made_of(text, |c| c.is_ascii_alphanumeric(), "-_.")
}

/// Whether `text` starts and ends with a letter, and has only letters and `punctuation` between.
fn is_made_of(text: &str, letter: fn(char) -> bool, punctuation: &str) -> bool {
    text.starts_with(letter)
        && text.ends_with(letter)
        && text.chars().all(|c| letter(c) || punctuation.contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_follow_the_rules_of_kubernetes() {
        let long_prefix = format!("{}/a", "b".repeat(253));
        for key in ["a", "A_b.c-9", "example.com/Tier", &"a".repeat(63), &long_prefix] {
            assert!(is_key(key), "{key}");
        }
        let (long_name, too_long_prefix) = ("a".repeat(64), format!("b{long_prefix}"));
        for key in
            ["", "-a", "a.", "a b", "é", "a\n", "/a", "a/", "a/b/c", "Example.com/a", "a..b/c", "a_b/c"]
                .into_iter()
                .chain([&*long_name, &too_long_prefix])
        {
            assert!(!is_key(key), "{key}");
        }
    }
}
