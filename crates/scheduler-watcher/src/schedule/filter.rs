//! Whether a cluster passes the scheduler's filters for a placement, and if not, why.

use std::fmt;

use k8s_openapi::jiff::Timestamp;

use crate::{
    api::{
        Cluster, Filters, NamespaceReport, Placement, Policy, Taint, Term, Toleration, label_selector,
        names::Name, property_selector,
    },
    schedule::eligibility::{Ineligible, eligibility},
};

/// What follows the text of an error.
pub(crate) const ABORTS: &str = "(this error aborts the placement's whole scheduling cycle)";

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

impl Verdict {
    /// Adds the namespace filter to a [`policy_verdict`].
    pub(crate) fn in_namespace(self, namespace: Option<&Name>, cluster: &Cluster) -> Self {
        if self == Self::Fits && namespace.is_some_and(|name| lacks_namespace(cluster, name)) {
            Self::Refused
        } else {
            self
        }
    }
}

pub(crate) fn verdict(placement: &Placement, cluster: &Cluster, now: Timestamp) -> Verdict {
    policy_verdict(&placement.policy, cluster, now).in_namespace(placement.required_namespace(), cluster)
}

/// The verdict of every filter but that of the namespace, so placements with one policy can share it.
pub(crate) fn policy_verdict(policy: &Policy, cluster: &Cluster, now: Timestamp) -> Verdict {
    let passes = match policy {
        Policy::Fixed(names) => names.contains(&cluster.name),
        Policy::All(filters) | Policy::N { filters, .. } => {
            if let Some(mismatch) = affinity(&filters.terms, cluster, drop) {
                return mismatch;
            }
            untolerated(filters, cluster).is_none()
        }
    };
    if passes && eligibility(cluster, now).is_ok() { Verdict::Fits } else { Verdict::Refused }
}

/// Each filter that refuses the cluster, in the scheduler's order.
pub(crate) fn refusals<'a>(
    placement: &'a Placement,
    cluster: &'a Cluster,
    now: Timestamp,
) -> Vec<Refusal<'a>> {
    let ineligible = eligibility(cluster, now).err().map(Refusal::Ineligible);
    let refusals = match &*placement.policy {
        Policy::Fixed(names) => {
            [(!names.contains(&cluster.name)).then_some(Refusal::NotNamed), ineligible, None, None]
        }
        Policy::All(filters) | Policy::N { filters, .. } => {
            let mut mismatches = Vec::new();
            let refused = affinity(&filters.terms, cluster, |mismatch| mismatches.push(mismatch));
            let lacking = placement.required_namespace().filter(|name| lacks_namespace(cluster, name));
            [
                refused.map(|_| Refusal::Affinity(mismatches)),
                ineligible,
                lacking.map(|name| Refusal::Namespace(name)),
                untolerated(filters, cluster).map(|taint| Refusal::Taint(taint, &filters.tolerations)),
            ]
        }
    };
    refusals.into_iter().flatten().collect()
}

/// Tries the terms in order, up to the first match or error, and reports each mismatch. `None` is a match.
fn affinity<'a>(
    terms: &'a [Term],
    cluster: &'a Cluster,
    mut report: impl FnMut(TermMismatch<'a>),
) -> Option<Verdict> {
    let mut verdict = None;
    for term in terms {
        let mismatch = match term.labels.unmet(cluster) {
            Err(why) => TermMismatch::InvalidLabelSelector(why),
            Ok(Some(unmet)) => TermMismatch::Label(unmet),
            Ok(None) => TermMismatch::Property(term.properties.unmet(cluster)?),
        };
        verdict = Some(mismatch.verdict());
        report(mismatch);
        if verdict != Some(Verdict::Refused) {
            break;
        }
    }
    verdict
}

fn lacks_namespace(cluster: &Cluster, namespace: &Name) -> bool {
    cluster.namespace_report == NamespaceReport::Present && cluster.namespaces.get(namespace).is_none()
}

fn untolerated<'a>(filters: &Filters, cluster: &'a Cluster) -> Option<&'a Taint> {
    cluster.taints.iter().find(|taint| !filters.tolerations.iter().any(|toleration| toleration.covers(taint)))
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
        let matches = match &*self.operator {
            "Equal" => self.key == taint.key && self.value == taint.value,
            "Exists" => self.key.is_empty() || self.key == taint.key,
            _ => false,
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
                    Some(near) if &*near.operator != "Exists" => {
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
            Verdict::Error => write!(f, " {ABORTS}"),
            Verdict::Unknown => f.write_str(" (the scheduler may judge otherwise)"),
            Verdict::Fits | Verdict::Refused => Ok(()),
        }
    }
}
