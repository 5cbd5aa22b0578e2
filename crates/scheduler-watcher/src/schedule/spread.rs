//! A PickN's topology spread: how one more cluster would change the skew between domains.

use std::collections::HashMap;

use crate::api::{Cluster, Spread, names::Name};

/// The score of a cluster that exceeds the skew of a `ScheduleAnyway` constraint.
const PENALTY: i32 = -1000;

/// One constraint, with the number of picked clusters in each value of its label.
pub(super) struct Domains<'a> {
    constraint: &'a Spread,
    counts: HashMap<&'a Name, i32>,
    least: i32,
    greatest: i32,
    /// Whether only one domain has the least count.
    least_is_alone: bool,
}

impl<'a> Domains<'a> {
    /// `clusters` are all member clusters, as a domain counts even if none of its clusters fits.
    pub(super) fn new(
        constraint: &'a Spread,
        clusters: &[&'a Cluster],
        is_picked: impl Fn(&Name) -> bool,
    ) -> Self {
        let mut counts = HashMap::new();
        for cluster in clusters {
            if let Some(domain) = cluster.label(&constraint.topology_key) {
                *counts.entry(domain).or_default() += i32::from(is_picked(&cluster.name));
            }
        }
        let least = counts.values().copied().min().unwrap_or(0);
        let greatest = counts.values().copied().max().unwrap_or(0);
        let least_is_alone = counts.values().filter(|count| **count == least).count() == 1;
        Self { constraint, counts, least, greatest, least_is_alone }
    }

    /// The cluster's score, or the constraint if it refuses the cluster.
    pub(super) fn score(&self, cluster: &Cluster) -> Result<i32, &'a Spread> {
        let domain = cluster.label(&self.constraint.topology_key);
        let change = match domain.and_then(|domain| self.counts.get(domain)) {
            None => return Ok(0),
            Some(count) if *count == self.greatest => 1,
            Some(count) if *count == self.least && self.least_is_alone => -1,
            Some(_) => 0,
        };
        match (self.greatest - self.least + change > self.constraint.max_skew, self.constraint.required) {
            (false, _) => Ok(-change),
            (true, false) => Ok(PENALTY),
            (true, true) => Err(self.constraint),
        }
    }
}
