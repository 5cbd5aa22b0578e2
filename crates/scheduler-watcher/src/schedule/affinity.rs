//! A PickN's affinity score: the sum over its preferred terms.

use std::fmt;

use crate::{
    api::{Cluster, Preference, names::Name},
    schedule::filter::ABORTS,
};

/// Something that the scheduler cannot evaluate, so that its cycle aborts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Problem {
    pub(crate) cluster: Name,
    pub(crate) message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.cluster, self.message)
    }
}

pub(super) struct Affinity<'a> {
    terms: Vec<Term<'a>>,
    /// The values that are not quantities. Each aborts a cycle, whichever cluster has it.
    pub(super) unreadable: Vec<Problem>,
}

/// A preferred term, with what all member clusters have for the property that it sorts by. A value that
/// cannot be used counts as absent here, so it spoils only its own cluster's score.
struct Term<'a> {
    preference: &'a Preference,
    /// The least and the greatest value.
    range: Option<(f64, f64)>,
    /// The values that overflow a float. They abort a cycle once it sorts any cluster by this term.
    overflows: Vec<Problem>,
}

impl<'a> Affinity<'a> {
    /// `clusters` are all member clusters, as those that do not fit also count towards a property's range.
    pub(super) fn new(preferences: &'a [Preference], clusters: &[&Cluster]) -> Self {
        let (mut terms, mut unreadable) = (Vec::new(), Vec::new());
        for (number, preference) in (1..).zip(preferences) {
            let mut term = Term { preference, range: None, overflows: Vec::new() };
            for (sorter, cluster) in
                preference.sorter.iter().flat_map(|sorter| clusters.iter().map(move |one| (sorter, one)))
            {
                let problem =
                    |why: String| problem(cluster, number, &format!("property {}: {why}", sorter.name.name));
                match sorter.name.read(cluster) {
                    Ok(None) => {}
                    Ok(Some((_, value))) if value.float.is_finite() => {
                        let (min, max) = term.range.unwrap_or((value.float, value.float));
                        term.range = Some((min.min(value.float), max.max(value.float)));
                    }
                    Ok(Some((amount, _))) => {
                        term.overflows.push(problem(format!("{} is too large to sort by", amount.text)));
                    }
                    Err(error) => unreadable.push(problem(error.to_string())),
                }
            }
            terms.push(term);
        }
        Self { terms, unreadable }
    }

    /// The cluster's score, and what would abort a cycle that scores it.
    pub(super) fn score(&self, cluster: &Cluster) -> (i32, Vec<Problem>) {
        let (mut sum, mut problems) = (0_i32, Vec::new());
        for (number, term) in (1..).zip(&self.terms).filter(|(_, term)| term.preference.weight != 0) {
            match term.score(cluster, &mut problems) {
                Ok(score) => sum = sum.saturating_add(score),
                Err(why) => problems.push(problem(cluster, number, &why)),
            }
        }
        (sum, problems)
    }
}

fn problem(cluster: &Cluster, term: usize, why: &str) -> Problem {
    Problem { cluster: cluster.name.clone(), message: format!("preferred term {term}: {why} {ABORTS}") }
}

impl Term<'_> {
    #[expect(clippy::cast_possible_truncation, reason = "the product lies between 0 and the weight")]
    fn score(&self, cluster: &Cluster, problems: &mut Vec<Problem>) -> Result<i32, String> {
        let Preference { weight, labels, sorter } = self.preference;
        if labels.unmet(cluster).map_err(|why| format!("invalid labelSelector: {why}"))?.is_some() {
            return Ok(0);
        }
        let Some(sorter) = sorter else { return Ok(*weight) };
        let Ok(Some((_, value))) = sorter.name.read(cluster) else { return Ok(0) };
        problems.extend_from_slice(&self.overflows);
        let Some((min, max)) = self.range.filter(|(min, max)| min < max && value.float.is_finite()) else {
            return Ok(0);
        };
        let fraction = (value.float - min) / (max - min);
        let share = match &*sorter.sort_order {
            "Descending" => fraction,
            "Ascending" => 1.0 - fraction,
            other => return Err(format!("the sortOrder {other:?} is not Ascending or Descending")),
        };
        Ok((share * f64::from(*weight)).round() as i32)
    }
}
