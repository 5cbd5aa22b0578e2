//! Reads a cluster's properties and resources as quantities, and compares them.

use std::{
    cmp::Ordering,
    fmt,
    hash::{Hash, Hasher},
};

use hubside_core::{
    object::or_default,
    quantity::{self, Quantity},
};
use serde::Deserialize;

use crate::api::{
    cluster::{Amount, Cluster, Number},
    names::Name,
};

const RESOURCE_PREFIX: &str = "resources.kubernetes-fleet.io/";

/// Why the scheduler cannot evaluate an expression.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("it must end in total-, allocatable- or available- and a resource that has no hyphen")]
    ResourceName,
    #[error("on the cluster, {0}")]
    Actual(quantity::Error),
    #[error("in the selector, {0}")]
    Wanted(quantity::Error),
    #[error("the selector needs exactly one value, and has {0}")]
    ValueCount(usize),
    #[error("the operator {0:?} is not Gt, Ge, Lt, Le, Eq or Ne")]
    Operator(Name),
}

impl Error {
    /// Whether the quantity is valid but past our limit. KubeFleet takes quantities of any size.
    pub(crate) fn is_our_limit(&self) -> bool {
        matches!(self, Self::Actual(error) | Self::Wanted(error) if !matches!(error, quantity::Error::Malformed(_)))
    }
}

/// The name of a property, and where on a cluster it is found.
#[derive(Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "Name")]
pub(crate) struct PropertyName {
    pub(crate) name: Name,
    location: Location,
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum Location {
    Properties,
    Capacity(Name),
    Allocatable(Name),
    Available(Name),
    Invalid,
}

impl From<Name> for PropertyName {
    fn from(name: Name) -> Self {
        let Some(rest) = name.strip_prefix(RESOURCE_PREFIX) else {
            return Self { name, location: Location::Properties };
        };
        // As in KubeFleet, a resource with a hyphen, such as `ephemeral-storage`, cannot be named.
        let location = match rest.split_once('-').filter(|(_, name)| !name.is_empty() && !name.contains('-'))
        {
            Some(("total", resource)) => Location::Capacity(resource.into()),
            Some(("allocatable", resource)) => Location::Allocatable(resource.into()),
            Some(("available", resource)) => Location::Available(resource.into()),
            _ => Location::Invalid,
        };
        Self { name, location }
    }
}

impl PropertyName {
    /// The value as written and as a quantity, if the cluster has one.
    pub(crate) fn read<'a>(&self, cluster: &'a Cluster) -> Result<Option<(&'a Amount, &'a Number)>, Error> {
        let amount = match &self.location {
            Location::Properties => cluster.properties.get(&self.name).map(|property| &property.value),
            Location::Capacity(name) => cluster.usage.capacity.get(name),
            Location::Allocatable(name) => cluster.usage.allocatable.get(name),
            Location::Available(name) => cluster.usage.available.get(name),
            Location::Invalid => return Err(Error::ResourceName),
        };
        let Some(amount) = amount else { return Ok(None) };
        Ok(Some((amount, amount.number().map_err(|error| Error::Actual(error.clone()))?)))
    }
}

#[derive(Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PropertySelector {
    #[serde(deserialize_with = "or_default")]
    match_expressions: Box<[Expression]>,
}

#[derive(Debug, Deserialize)]
#[serde(from = "WireExpression")]
struct Expression {
    property: PropertyName,
    operator: Name,
    values: Box<[Name]>,
    /// `None` if the operator or the values are invalid, which matters only once a cluster has the property.
    test: Option<(Comparison, Quantity)>,
}

impl Expression {
    /// The fields that the others follow from.
    fn as_written(&self) -> (&PropertyName, &Name, &[Name]) {
        (&self.property, &self.operator, &self.values)
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.as_written() == other.as_written()
    }
}

impl Eq for Expression {}

impl Hash for Expression {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_written().hash(state);
    }
}

type Comparison = fn(Ordering) -> bool;

#[derive(Deserialize)]
struct WireExpression {
    name: PropertyName,
    operator: Name,
    values: Option<Box<[Name]>>,
}

impl From<WireExpression> for Expression {
    fn from(WireExpression { name, operator, values }: WireExpression) -> Self {
        let values = values.unwrap_or_default();
        Self { test: parse_test(&operator, &values).ok(), property: name, operator, values }
    }
}

fn parse_test(operator: &Name, values: &[Name]) -> Result<(Comparison, Quantity), Error> {
    let [value] = values else { return Err(Error::ValueCount(values.len())) };
    let wanted = value.parse().map_err(Error::Wanted)?;
    let comparison = match &**operator {
        "Gt" => Ordering::is_gt,
        "Ge" => Ordering::is_ge,
        "Lt" => Ordering::is_lt,
        "Le" => Ordering::is_le,
        "Eq" => Ordering::is_eq,
        "Ne" => Ordering::is_ne,
        _ => return Err(Error::Operator(operator.clone())),
    };
    Ok((comparison, wanted))
}

/// An expression that is false for a cluster, or that cannot be evaluated.
#[derive(Debug)]
pub(crate) struct Unmet<'a> {
    wanted: &'a Expression,
    actual: Result<Option<&'a str>, Error>,
}

impl Unmet<'_> {
    pub(crate) fn error(&self) -> Option<&Error> {
        self.actual.as_ref().err()
    }
}

impl PropertySelector {
    /// The first expression that is not true.
    pub(crate) fn unmet<'a>(&'a self, cluster: &'a Cluster) -> Option<Unmet<'a>> {
        self.match_expressions.iter().find_map(|wanted| {
            let actual = match (wanted.property.read(cluster), &wanted.test) {
                (Ok(Some((_, value))), Some((holds, limit))) if holds(value.exact.cmp(limit)) => return None,
                (Ok(Some((amount, _))), Some(_)) => Ok(Some(&*amount.text)),
                (Ok(Some(_)), None) => parse_test(&wanted.operator, &wanted.values).map(|_| None),
                (absent_or_bad, _) => absent_or_bad.map(|_| None),
            };
            Some(Unmet { wanted, actual })
        })
    }
}

impl fmt::Display for Unmet<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Expression { property: PropertyName { name, .. }, operator, values, .. } = self.wanted;
        match &self.actual {
            Ok(actual) => {
                write!(f, "property {name} is {}, wanted {operator}", actual.unwrap_or("absent"))?;
                values.iter().try_for_each(|value| write!(f, " {value}"))
            }
            Err(error) => write!(f, "property {name}: {error}"),
        }
    }
}
