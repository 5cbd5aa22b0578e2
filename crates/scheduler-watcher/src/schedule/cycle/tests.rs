//! Cycles against cases recorded from KubeFleet's scheduling framework.

use std::{collections::BTreeMap, env, fs};

use serde::Deserialize;
use serde_json::Value;

use super::*;
use crate::schedule::rank::Ranked;

/// The spread score and the affinity score of each cluster.
type Scores = BTreeMap<Name, (i32, i32)>;

#[derive(Deserialize)]
struct Case {
    id: String,
    now: Timestamp,
    placement: Placement,
    clusters: Vec<Value>,
    bindings: Vec<Binding>,
    latest: Name,
    aborts: bool,
    bound: Scores,
    passed_over: Scores,
    refused_by_spread: BTreeSet<Name>,
}

fn scores(ranked: &[Ranked]) -> Scores {
    ranked.iter().map(|one| (one.cluster.clone(), (one.score.spread, one.score.affinity))).collect()
}

#[test]
fn cycles_give_the_recorded_picks_and_scores() {
    // A fresh recording can be held against the code in place of the selection.
    let selection = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/picks.jsonl");
    let lines =
        fs::read_to_string(env::var_os("RECORDED_PICKS").unwrap_or_else(|| selection.into())).unwrap();
    assert!(lines.lines().count() > 20);
    for line in lines.lines() {
        let case: Case = serde_json::from_str(line).unwrap();
        let objects: Vec<_> = case.clusters.iter().map(|one| Object::from_value(one).unwrap()).collect();
        let live = case.bindings.iter().filter(|binding| binding.live);
        let before: Vec<_> = live.map(|binding| Bound::new(binding, Some(&case.latest))).collect();
        let outcome = run(&case.placement, &Clusters::new(&objects, true), &before, case.now);

        let id = &case.id;
        assert_eq!(outcome.problem.is_some(), case.aborts, "{id}: {:?}", outcome.problem);
        assert_eq!(outcome.bound_after(&before), case.bound.keys().cloned().collect(), "{id}");
        if case.aborts {
            continue;
        }
        let ranking = outcome.ranking.unwrap_or_default();
        let kept = outcome
            .kept
            .iter()
            .map(|one| (one.cluster.clone(), one.score.map(|score| (score.spread, score.affinity)).unwrap()));
        assert_eq!(kept.chain(scores(&ranking.picked)).collect::<Scores>(), case.bound, "{id}");
        assert_eq!(scores(&ranking.passed_over), case.passed_over, "{id}");
        assert_eq!(
            ranking.refused.into_iter().map(|(name, _)| name).collect::<BTreeSet<_>>(),
            case.refused_by_spread,
            "{id}"
        );
    }
}
