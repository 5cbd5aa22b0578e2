//! The outcome of a cycle, put into words for each cluster.

use std::collections::{BTreeSet, HashMap};

use hubside_core::{cli::Table, object::Object};
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use super::progress::{Progress, Progresses};
use crate::{
    api::{Cluster, Placement, Policy, Score, Step, names::Name},
    command::output::age,
    follow::Followed,
    schedule::{
        cycle::{self, Outcome},
        filter::refusals,
        rank::{Ranked, Ranking},
    },
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Row {
    cluster: Name,
    /// Whether it passes the filters. Count and spread play no part. `None` if the clusters were not read.
    fits: Option<bool>,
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
    #[serde(flatten)]
    pub(super) progress: Progress,
}

pub(super) struct Explained<'a> {
    placement: &'a Placement,
    outcome: &'a Outcome<'a>,
    ranking: &'a Ranking<'a>,
    before: BTreeSet<Name>,
    after: BTreeSet<Name>,
    bindings_known: bool,
    progresses: Progresses,
    /// For a PickN: the kept clusters come first, then those that it picks, then those that it passes over.
    ranks: HashMap<&'a Name, (usize, Option<Score>)>,
}

impl<'a> Explained<'a> {
    pub(super) fn new(
        followed: &Followed<'a>,
        outcome: &'a Outcome,
        ranking: &'a Ranking,
        progresses: Progresses,
    ) -> Self {
        let (before, after) = (cycle::names(&followed.bound), outcome.bound_after(&followed.bound));
        let (placement, bindings_known, ranks) =
            (followed.placement, followed.bindings.is_some(), HashMap::new());
        let mut explained =
            Self { placement, outcome, ranking, before, after, bindings_known, progresses, ranks };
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
        let parts: Vec<_> = match &object.view {
            Ok(cluster) => refusals(self.placement, cluster, now).iter().map(ToString::to_string).collect(),
            Err(why) => vec![format!("cannot read the cluster: {why}")],
        };
        self.row_of(name, Some(parts.is_empty()), parts)
    }

    /// For a cluster that only the bindings name, because it is gone or the clusters were not read.
    pub(super) fn row_without_cluster(&self, name: Name, is_gone: bool) -> Row {
        let parts = Vec::from_iter(is_gone.then(|| "there is no such cluster".to_owned()));
        self.row_of(name, is_gone.then_some(false), parts)
    }

    fn row_of(&self, name: Name, fits: Option<bool>, mut parts: Vec<String>) -> Row {
        let is_bound = self.before.contains(&name);
        parts.extend(match (is_bound, self.bindings_known, parts.is_empty()) {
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
            progress: self.progresses.of(&name, is_bound),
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

    pub(super) fn table(&self, rows: &[Row], now: Timestamp) -> Table {
        let mut rows: Vec<_> = rows.iter().collect();
        rows.sort_by_key(|row| (row.rank.is_none(), row.rank));
        let cells = rows.into_iter().map(|row| {
            let fits = row.fits.map_or("", |fits| if fits { "yes" } else { "no" }).to_owned();
            let [spread, affinity] = [row.spread_score, row.affinity_score]
                .map(|score| score.map(|score| score.to_string()).unwrap_or_default());
            let rank = row.rank.map(|rank| rank.to_string()).unwrap_or_default();
            let Progress { step, message, since, .. } = &row.progress;
            // A cluster that the scheduler passes over waits for nothing.
            let step = step.filter(|step| *step != Step::Scheduled || row.picked || since.is_some());
            let reason = [Some(&*row.reason), message.as_deref()]
                .into_iter()
                .flatten()
                .filter(|text| !text.is_empty());
            let reason = reason.collect::<Vec<_>>().join("; ");
            let step = step.map_or("", Step::name).to_owned();
            [row.cluster.to_string(), fits, rank, spread, affinity, step, age(*since, now), reason]
        });
        if self.is_pick_n() {
            return Table::new(
                ["CLUSTER", "FITS", "RANK", "SPREAD", "AFFINITY", "NEXT", "SINCE", "REASON"],
                cells,
            );
        }
        let cells =
            cells.map(|[cluster, fits, _, _, _, step, since, reason]| [cluster, fits, step, since, reason]);
        Table::new(["CLUSTER", "FITS", "NEXT", "SINCE", "REASON"], cells)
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
