//! Whether a cluster passes the scheduler's filters for a placement, and if not, why.

use std::fmt;

use k8s_openapi::jiff::Timestamp;

use crate::{
    api::{Cluster, Placement, Policy, Taint, Term, Toleration, label_selector, property_selector},
    schedule::eligibility::{Ineligible, eligibility},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Fits,
    Refused,
    /// The scheduler's cycle would abort on this cluster.
    Error,
    /// A quantity is past our limit, so we cannot tell what the scheduler makes of it.
    Unknown,
}

#[derive(Debug)]
pub(crate) enum Refusal<'a> {
    NotNamed,
    /// Why each term that was tried does not match.
    Affinity(Vec<TermMismatch<'a>>),
    Ineligible(Ineligible),
    Namespace(&'a str),
    Taint(&'a Taint, &'a [Toleration]),
}

#[derive(Debug)]
pub(crate) enum TermMismatch<'a> {
    InvalidLabelSelector(&'a str),
    Label(label_selector::Unmet<'a>),
    Property(property_selector::Unmet<'a>),
}

pub(crate) fn verdict(placement: &Placement, cluster: &Cluster, now: Timestamp) -> Verdict {
    match refusals(placement, cluster, now).next() {
        None => Verdict::Fits,
        Some(Refusal::Affinity(mismatches)) => {
            mismatches.last().map_or(Verdict::Refused, TermMismatch::verdict)
        }
        Some(_) => Verdict::Refused,
    }
}

/// Each filter that refuses the cluster, in the scheduler's order.
pub(crate) fn refusals<'a>(
    placement: &'a Placement,
    cluster: &'a Cluster,
    now: Timestamp,
) -> impl Iterator<Item = Refusal<'a>> {
    let ineligible = eligibility(cluster, now).err().map(Refusal::Ineligible);
    let refusals = match &placement.policy {
        Policy::Fixed(names) => {
            [(!names.contains(&cluster.name)).then_some(Refusal::NotNamed), ineligible, None, None]
        }
        Policy::All(filters) | Policy::N { filters, .. } => [
            affinity(&filters.terms, cluster),
            ineligible,
            (placement.namespace.as_deref())
                .filter(|name| cluster.collects_namespaces && cluster.namespaces.get(name).is_none())
                .map(Refusal::Namespace),
            (cluster.taints.iter())
                .find(|taint| !filters.tolerations.iter().any(|toleration| toleration.covers(taint)))
                .map(|taint| Refusal::Taint(taint, &filters.tolerations)),
        ],
    };
    refusals.into_iter().flatten()
}

/// Tries the terms in order, up to the first match or error.
fn affinity<'a>(terms: &'a [Term], cluster: &'a Cluster) -> Option<Refusal<'a>> {
    let mut mismatches = Vec::new();
    for term in terms {
        let mismatch = match term.labels.unmet(cluster) {
            Err(why) => TermMismatch::InvalidLabelSelector(why),
            Ok(Some(unmet)) => TermMismatch::Label(unmet),
            Ok(None) => TermMismatch::Property(term.properties.unmet(cluster)?),
        };
        let aborts = mismatch.verdict() != Verdict::Refused;
        mismatches.push(mismatch);
        if aborts {
            break;
        }
    }
    (!mismatches.is_empty()).then_some(Refusal::Affinity(mismatches))
}

impl TermMismatch<'_> {
    fn verdict(&self) -> Verdict {
        match self {
            Self::InvalidLabelSelector(_) => Verdict::Error,
            Self::Label(_) => Verdict::Refused,
            Self::Property(unmet) => match unmet.error() {
                None => Verdict::Refused,
                Some(error) if error.is_our_limit() => Verdict::Unknown,
                Some(_) => Verdict::Error,
            },
        }
    }
}

impl Toleration {
    fn covers(&self, taint: &Taint) -> bool {
        let matches = match self.operator.as_deref() {
            None | Some("Equal") => self.key == taint.key && self.value == taint.value,
            Some("Exists") => self.key.is_empty() || self.key == taint.key,
            Some(_) => false,
        };
        matches && (self.effect.is_empty() || self.effect == taint.effect)
    }
}

impl fmt::Display for Refusal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotNamed => f.write_str("not in clusterNames"),
            Self::Ineligible(why) => why.fmt(f),
            Self::Namespace(name) => write!(f, "namespace {name} is not on the cluster"),
            Self::Affinity(mismatches) => (1..).zip(mismatches).try_for_each(|(number, mismatch)| {
                write!(f, "{}affinity term {number}: {mismatch}", if number > 1 { "; " } else { "" })
            }),
            Self::Taint(Taint { key, value, effect }, tolerations) => {
                write!(f, "taint {key}={value}:{effect} is not tolerated")?;
                match tolerations.iter().find(|near| near.key == *key && near.value != *value) {
                    Some(near) if near.operator.as_deref() != Some("Exists") => {
                        write!(f, ", only {key}={}", near.value)
                    }
                    _ => Ok(()),
                }
            }
        }
    }
}

impl fmt::Display for TermMismatch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::InvalidLabelSelector(why) => write!(f, "invalid labelSelector: {why}"),
            Self::Label(unmet) => unmet.fmt(f),
            Self::Property(unmet) => unmet.fmt(f),
        }?;
        match self.verdict() {
            Verdict::Error => f.write_str(" (this error aborts the placement's whole scheduling cycle)"),
            Verdict::Unknown => f.write_str(" (the scheduler may judge otherwise)"),
            Verdict::Fits | Verdict::Refused => Ok(()),
        }
    }
}
