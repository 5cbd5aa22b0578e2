//! Which of the clusters that fit a PickN picks.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    mem,
};

use crate::{
    api::{Cluster, Preference, Score, Spread, names::Name},
    schedule::{
        affinity::{Affinity, Problem},
        spread::{Domain, Domains},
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

/// The candidates that lie in the same domains. They always share a spread score, so a pick need only compare
/// the best of each group.
#[derive(Default)]
struct Group {
    /// The best is last. Their spread score is left at 0.
    members: Vec<Ranked>,
    /// What scoring them runs into, once the spread allows them.
    problems: Vec<Problem>,
}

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
    /// Picks up to `count` of the `candidates`, none of which is bound. With 0, it only ranks them.
    pub(super) fn pick(self, candidates: &[&'a Cluster], count: usize) -> Ranking<'a> {
        let affinity = Affinity::new(self.preferences, self.clusters);
        let domains = |constraint| Domains::new(constraint, self.clusters, |name| self.bound.contains(name));
        let mut spread: Vec<_> = self.spread.iter().map(domains).collect();
        let mut groups = self.group(candidates, &affinity, &spread);
        let mut ranking =
            Ranking { problems: affinity.unreadable.into_iter().collect(), ..Ranking::default() };

        // With spread, the scheduler picks one cluster a cycle and then works the skew out again.
        while !spread.is_empty() && ranking.picked.len() + 1 < count {
            let allowed = groups.iter_mut().filter_map(|(domains, group)| {
                let score = score(&spread, domains).ok()?;
                ranking.problems.extend(mem::take(&mut group.problems));
                Some((score, &mut group.members, domains))
            });
            let best = allowed.filter(|(_, members, _)| !members.is_empty());
            let best = best.max_by(|a, b| (a.0, a.1.last()).cmp(&(b.0, b.1.last())));
            let Some((score, members, domains)) = best else { break };
            ranking.picked.extend(members.pop().map(|one| one.with_spread(score)));
            spread.iter_mut().zip(domains).for_each(|(counts, domain)| counts.add(*domain));
            // The first cycle unbinds every obsolete binding that it does not pick.
            if ranking.picked.len() == 1 {
                for Group { members, .. } in groups.values_mut() {
                    for one in &mut *members {
                        one.obsolete = false;
                    }
                    members.sort_unstable();
                }
            }
        }

        for (domains, Group { members, problems }) in groups {
            match score(&spread, &domains) {
                Ok(score) => {
                    ranking.problems.extend(problems);
                    ranking.passed_over.extend(members.into_iter().map(|one| one.with_spread(score)));
                }
                Err(by) => ranking.refused.extend(members.into_iter().map(|one| (one.cluster, by))),
            }
        }
        ranking.passed_over.sort_unstable_by(|one, other| other.cmp(one));
        let last_batch = (count - ranking.picked.len()).min(ranking.passed_over.len());
        ranking.picked.extend(ranking.passed_over.drain(..last_batch));
        ranking
    }

    fn group(
        &self,
        candidates: &[&Cluster],
        affinity: &Affinity,
        spread: &[Domains],
    ) -> BTreeMap<Vec<Domain>, Group> {
        let mut groups = BTreeMap::<_, Group>::new();
        for cluster in candidates {
            let group = groups.entry(spread.iter().map(|domains| domains.of(cluster)).collect()).or_default();
            let (affinity, problems) = affinity.score(cluster);
            group.problems.extend(problems);
            group.members.push(Ranked {
                score: Score { spread: 0, affinity },
                obsolete: self.obsolete.contains(&cluster.name),
                cluster: cluster.name.clone(),
            });
        }
        for group in groups.values_mut() {
            group.members.sort_unstable();
        }
        groups
    }
}

/// The sum over all constraints, or the first that refuses.
fn score<'a>(spread: &[Domains<'a>], domains: &[Domain]) -> Result<i32, &'a Spread> {
    spread.iter().zip(domains).map(|(counts, domain)| counts.score(*domain)).sum()
}

impl Ranked {
    fn with_spread(mut self, spread: i32) -> Self {
        self.score.spread = spread;
        self
    }
}
