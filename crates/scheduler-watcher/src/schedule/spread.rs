//! A PickN's topology spread: how one more cluster would change the skew between domains.

use std::collections::HashMap;

use crate::api::{Cluster, Spread, names::Name};

/// The score of a cluster that exceeds the skew of a `ScheduleAnyway` constraint.
const PENALTY: i32 = -1000;

/// A value of a constraint's label, by number. `None` is a cluster without the label.
pub(super) type Domain = Option<usize>;

/// One constraint, with the number of picked clusters in each value of its label.
pub(super) struct Domains<'a> {
    constraint: &'a Spread,
    numbers: HashMap<&'a Name, usize>,
    counts: Vec<i32>,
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
        let (mut numbers, mut counts) = (HashMap::new(), Vec::new());
        for cluster in clusters {
            if let Some(value) = cluster.label(&constraint.topology_key) {
                let number = *numbers.entry(value).or_insert(counts.len());
                counts.resize(numbers.len(), 0);
                counts[number] += i32::from(is_picked(&cluster.name));
            }
        }
        let mut domains = Self { constraint, numbers, counts, least: 0, greatest: 0, least_is_alone: false };
        domains.measure();
        domains
    }

    fn measure(&mut self) {
        self.least = self.counts.iter().copied().min().unwrap_or(0);
        self.greatest = self.counts.iter().copied().max().unwrap_or(0);
        self.least_is_alone = self.counts.iter().filter(|count| **count == self.least).count() == 1;
    }

    pub(super) fn of(&self, cluster: &Cluster) -> Domain {
        self.numbers.get(cluster.label(&self.constraint.topology_key)?).copied()
    }

    /// Counts one more picked cluster.
    pub(super) fn add(&mut self, domain: Domain) {
        if let Some(number) = domain {
            self.counts[number] += 1;
            self.measure();
        }
    }

    /// The score of a cluster in `domain`, or the constraint if it refuses the cluster.
    pub(super) fn score(&self, domain: Domain) -> Result<i32, &'a Spread> {
        let change = match domain.map(|number| self.counts[number]) {
            None => return Ok(0),
            Some(count) if count == self.greatest => 1,
            Some(count) if count == self.least && self.least_is_alone => -1,
            Some(_) => 0,
        };
        match (self.greatest - self.least + change > self.constraint.max_skew, self.constraint.required) {
            (false, _) => Ok(-change),
            (true, false) => Ok(PENALTY),
            (true, true) => Err(self.constraint),
        }
    }
}
