//! Kubernetes label selectors, validated once and able to say what refused a cluster.

use std::fmt;

use hubside_core::label::{self, Operator};
use serde::Deserialize;

use crate::api::{
    cluster::Cluster,
    names::{Name, NameMap},
};

/// The requirements, or what is wrong with them. An invalid selector is an error only for the
/// clusters that reach its term.
#[derive(Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "Wire")]
pub(crate) struct LabelSelector(Result<Box<[Requirement]>, Box<str>>);

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Requirement {
    pub(crate) key: Name,
    operator: Operator,
    pub(crate) values: Box<[Name]>,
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
    let operator = label::check(&key, operator, values.iter().map(|value| &**value))?;
    Ok(Requirement { key, operator, values })
}
