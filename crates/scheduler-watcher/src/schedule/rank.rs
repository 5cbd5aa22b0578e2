//! Which of the clusters that fit a PickN picks.

use std::collections::{BTreeSet, HashSet};

use crate::{
    api::{Cluster, Preference, Score, Spread, names::Name},
    schedule::{
        affinity::{Affinity, Problem},
        spread::Domains,
    },
};

/// The greater one wins, so the order of the fields is the scheduler's order of preference.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ranked {
    pub(crate) score: Score,
    /// Whether it has a live binding from an older policy snapshot.
    pub(crate) obsolete: bool,
    pub(crate) cluster: Name,
}

#[derive(Debug, Default)]
pub(crate) struct Ranking<'a> {
    /// In the order of picking, each with its score at that time.
    pub(crate) picked: Vec<Ranked>,
    /// Best first, as scored in the last round.
    pub(crate) passed_over: Vec<Ranked>,
    /// The clusters that a `DoNotSchedule` constraint refused in the last round.
    pub(crate) refused: Vec<(Name, &'a Spread)>,
    pub(crate) problems: BTreeSet<Problem>,
}

/// A cluster that fits, with its affinity score and what scoring it would run into.
type Candidate<'a> = (&'a Cluster, (i32, Vec<Problem>));

/// What a PickN knows when it starts to pick.
pub(super) struct Picker<'a, 'b> {
    pub(super) spread: &'a [Spread],
    pub(super) preferences: &'a [Preference],
    /// All member clusters.
    pub(super) clusters: &'b [&'a Cluster],
    /// The clusters that are bound under the latest policy snapshot.
    pub(super) bound: HashSet<Name>,
    pub(super) obsolete: HashSet<Name>,
}

impl<'a> Picker<'a, '_> {
    /// Picks up to `count` of the `candidates`. With 0, it only ranks them.
    pub(super) fn pick(mut self, candidates: &[&'a Cluster], count: usize) -> Ranking<'a> {
        let affinity = Affinity::new(self.preferences, self.clusters);
        let candidates: Vec<_> = candidates.iter().map(|&one| (one, affinity.score(one))).collect();
        let mut ranking =
            Ranking { problems: affinity.unreadable.into_iter().collect(), ..Ranking::default() };
        loop {
            self.rank(&candidates, &mut ranking);
            // With spread, the scheduler picks one cluster a cycle and then works the skew out again.
            let batch = if self.spread.is_empty() { count } else { count.min(1) };
            let batch = batch.min(ranking.passed_over.len());
            for picked in ranking.passed_over.drain(..batch) {
                self.bound.insert(picked.cluster.clone());
                ranking.picked.push(picked);
            }
            if self.spread.is_empty() || batch == 0 || ranking.picked.len() == count {
                return ranking;
            }
            // The first cycle unbinds every obsolete binding that it does not pick.
            self.obsolete.clear();
        }
    }

    fn rank(&self, candidates: &[Candidate<'a>], ranking: &mut Ranking<'a>) {
        let domains = |constraint| Domains::new(constraint, self.clusters, |name| self.bound.contains(name));
        let domains: Vec<_> = self.spread.iter().map(domains).collect();
        ranking.passed_over.clear();
        ranking.refused.clear();
        for (cluster, (affinity, problems)) in
            candidates.iter().filter(|(one, _)| !self.bound.contains(&one.name))
        {
            let name = cluster.name.clone();
            match domains.iter().map(|domains| domains.score(cluster)).sum() {
                Ok(spread) => {
                    ranking.problems.extend(problems.iter().cloned());
                    let (score, obsolete) =
                        (Score { spread, affinity: *affinity }, self.obsolete.contains(&name));
                    ranking.passed_over.push(Ranked { score, obsolete, cluster: name });
                }
                Err(constraint) => ranking.refused.push((name, constraint)),
            }
        }
        ranking.passed_over.sort_unstable_by(|one, other| other.cmp(one));
    }
}
