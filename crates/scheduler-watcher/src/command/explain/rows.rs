//! The outcome of a cycle, put into words for each cluster.

use std::collections::{BTreeSet, HashMap};

use hubside_core::{cli::Table, object::Object};
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use crate::{
    api::{Cluster, Placement, Policy, Score, names::Name},
    schedule::{
        cycle::{self, Bound, Outcome},
        filter::refusals,
        rank::{Ranked, Ranking},
    },
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Row {
    cluster: Name,
    /// Whether it passes the filters. Count and spread play no part.
    fits: bool,
    reason: String,
    /// Whether it has a live binding. `None` if bindings were not read.
    bound: Option<bool>,
    /// Whether it is bound after the scheduler's next cycles.
    picked: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    rank: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    spread_score: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    affinity_score: Option<i32>,
}

pub(super) struct Explained<'a> {
    placement: &'a Placement,
    outcome: &'a Outcome<'a>,
    ranking: &'a Ranking<'a>,
    before: BTreeSet<Name>,
    after: BTreeSet<Name>,
    bindings_known: bool,
    /// For a PickN: the kept clusters come first, then those that it picks, then those that it passes over.
    ranks: HashMap<&'a Name, (usize, Option<Score>)>,
}

impl<'a> Explained<'a> {
    pub(super) fn new(
        placement: &'a Placement,
        bound: &[Bound],
        bindings_known: bool,
        outcome: &'a Outcome,
        ranking: &'a Ranking,
    ) -> Self {
        let (before, after) = (cycle::names(bound), outcome.bound_after(bound));
        let mut explained =
            Self { placement, outcome, ranking, before, after, bindings_known, ranks: HashMap::new() };
        if explained.is_pick_n() {
            let kept = outcome.kept.iter().map(|one| (&one.cluster, one.score));
            let scored =
                ranking.picked.iter().chain(&ranking.passed_over).map(|one| (&one.cluster, Some(one.score)));
            explained.ranks =
                (1..).zip(kept.chain(scored)).map(|(rank, (name, score))| (name, (rank, score))).collect();
        }
        explained
    }

    fn is_pick_n(&self) -> bool {
        matches!(*self.placement.policy, Policy::N { .. })
    }

    pub(super) fn row(&self, object: &Object<Cluster>, now: Timestamp) -> Row {
        let name = Name::from(object.key.name.clone());
        let mut parts = match &object.view {
            Ok(cluster) => refusals(self.placement, cluster, now).iter().map(ToString::to_string).collect(),
            Err(why) => vec![format!("cannot read the cluster: {why}")],
        };
        let (fits, is_bound) = (parts.is_empty(), self.before.contains(&name));
        parts.extend(match (is_bound, self.bindings_known, fits) {
            (true, true, true) => Some("selected".to_owned()),
            (true, true, false) => Some("selected earlier".to_owned()),
            (true, false, _) => Some("listed in the status".to_owned()),
            (false, _, true) => Some("not selected".to_owned()),
            (false, _, false) => None,
        });
        if !is_bound && self.placement.selected.contains(&name) {
            parts.push("the status lists it, but it has no live binding".to_owned());
        }
        if let Some((_, why)) = self.outcome.unbound.iter().find(|(cluster, _)| *cluster == name) {
            parts.push(format!("a cycle would unbind it, as {why}"));
        }
        parts.extend(self.pick_n_verdict(&name, is_bound));
        let problems = self.ranking.problems.iter().filter(|problem| problem.cluster == name);
        parts.extend(problems.map(|problem| problem.message.clone()));

        let (rank, score) = self.ranks.get(&name).map_or((None, None), |&(rank, score)| (Some(rank), score));
        Row {
            fits,
            reason: parts.join("; "),
            bound: self.bindings_known.then_some(is_bound),
            picked: self.after.contains(&name),
            rank,
            spread_score: score.map(|score| score.spread),
            affinity_score: score.map(|score| score.affinity),
            cluster: name,
        }
    }

    fn pick_n_verdict(&self, name: &Name, is_bound: bool) -> Option<String> {
        let Ranking { picked, passed_over, refused, .. } = self.ranking;
        if let Some((_, spread)) = refused.iter().find(|(cluster, _)| cluster == name) {
            return Some(format!(
                "the spread over {} would exceed maxSkew {}",
                spread.topology_key, spread.max_skew
            ));
        }
        if let Some(loser) = passed_over.iter().find(|one| one.cluster == *name) {
            return match (picked.last(), self.placement.number_of_clusters) {
                (Some(winner), _) => Some(why_it_lost(loser, winner)),
                (None, _) if is_bound => None,
                (None, Some(_)) => {
                    Some("the placement has enough clusters, and is not ranked again".to_owned())
                }
                (None, None) => Some("the policy has no numberOfClusters".to_owned()),
            };
        }
        let unless = if self.outcome.problem.is_some() { " but for the error" } else { "" };
        (!is_bound && picked.iter().any(|one| one.cluster == *name))
            .then(|| format!("a cycle would pick it{unless}"))
    }

    pub(super) fn table(&self, rows: &[Row]) -> Table {
        let fits = |row: &Row| if row.fits { "yes" } else { "no" }.to_owned();
        if !self.is_pick_n() {
            let cells = rows.iter().map(|row| [row.cluster.to_string(), fits(row), row.reason.clone()]);
            return Table::new(["CLUSTER", "FITS", "REASON"], cells);
        }
        let mut rows: Vec<_> = rows.iter().collect();
        rows.sort_by_key(|row| (row.rank.is_none(), row.rank));
        let cells = rows.into_iter().map(|row| {
            let [spread, affinity] = [row.spread_score, row.affinity_score]
                .map(|score| score.map(|score| score.to_string()).unwrap_or_default());
            let rank = row.rank.map(|rank| rank.to_string()).unwrap_or_default();
            [row.cluster.to_string(), fits(row), rank, spread, affinity, row.reason.clone()]
        });
        Table::new(["CLUSTER", "FITS", "RANK", "SPREAD", "AFFINITY", "REASON"], cells)
    }
}

/// `winner` is the last cluster picked, so both were scored in the same round.
fn why_it_lost(loser: &Ranked, winner: &Ranked) -> String {
    let name = &winner.cluster;
    if loser.score.spread != winner.score.spread {
        format!("{name} has a higher spread score")
    } else if loser.score.affinity != winner.score.affinity {
        format!("{name} has a higher affinity score")
    } else if loser.obsolete != winner.obsolete {
        format!("{name} ties, and is bound under the older policy")
    } else {
        format!("{name} ties, and has the greater name")
    }
}
