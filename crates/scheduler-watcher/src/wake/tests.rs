//! The decisions against cases recorded from KubeFleet.

use std::{collections::BTreeMap, sync::Arc};

use hubside_core::object::Object;
use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    api::{Cluster, Placement, names::Name},
    cli::{Leaving, Wake},
    schedule::filter::{Refusal, Verdict, refusals, verdict},
    wake::{
        decide::{Scope, Update},
        index::Placements,
    },
};

#[derive(Deserialize)]
struct Change {
    id: String,
    now: Timestamp,
    old: Cluster,
    new: Cluster,
    placements: Vec<Value>,
    fires: BTreeMap<String, bool>,
    reasons: Vec<String>,
    upstream: Vec<Name>,
    must_wake: Vec<Name>,
    why: BTreeMap<Name, Vec<String>>,
}

#[derive(Deserialize)]
struct Filters {
    id: String,
    now: Timestamp,
    placement: Value,
    clusters: Vec<Cluster>,
    verdicts: Vec<Value>,
}

fn cases<T: DeserializeOwned>(lines: &str) -> Vec<T> {
    let cases: Vec<_> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(cases.len() > 20);
    cases
}

fn changes() -> Vec<Change> {
    cases(include_str!("../../tests/data/changes.jsonl"))
}

fn filters() -> Vec<Filters> {
    cases(include_str!("../../tests/data/filters.jsonl"))
}

fn parse(placement: &Value) -> Arc<Object<Placement>> {
    Arc::new(Object::from_value(placement).unwrap())
}

impl Change {
    fn update(&self, leaving: Leaving) -> Option<Update<'_>> {
        Update::between((&self.old).into(), (&self.new).into(), leaving, self.now)
    }
}

#[test]
fn updates_have_the_recorded_reasons_and_wake_the_recorded_placements() {
    for case in changes() {
        let id = &case.id;
        assert_eq!(case.update(Leaving::Start).is_some(), !case.reasons.is_empty(), "{id}");
        assert_eq!(case.update(Leaving::Gone).is_some(), case.fires["e160c1cd"], "{id}");
        let Some(Update { reasons, scope }) = case.update(Leaving::Start) else { continue };
        assert_eq!(json!(reasons), json!(case.reasons), "{id}");

        let mut placements = Placements::default();
        for placement in case.placements.iter().map(parse) {
            placements.set(&(&placement.key).into(), placement);
        }
        assert_eq!(json!(placements.woken(scope, Wake::Upstream)), json!(case.upstream), "{id}");
        let upstream_count = if case.fires["e160c1cd"] { case.upstream.len() } else { 0 };
        assert_eq!(placements.upstream_count(scope), upstream_count, "{id}");
        assert_eq!(json!(placements.woken(scope, Wake::Affected)), json!(case.must_wake), "{id}");
        for (name, why) in &case.why {
            // Once `deleting` holds, we look no further.
            let why = if case.new.is_leaving() { &why[..1] } else { why };
            assert_eq!(json!(placements.clauses(name, scope)), json!(why), "{id}: {name}");
        }
    }
}

#[test]
fn clusters_are_refused_by_the_recorded_filter() {
    for case in filters() {
        let placement = Placement::deserialize(&case.placement).unwrap();
        for wanted in &case.verdicts {
            let cluster = case.clusters.iter().find(|one| wanted["cluster"] == *one.name).unwrap();
            let filter = refusals(&placement, cluster, case.now).first().map(|refusal| match refusal {
                Refusal::NotNamed => "PickFixed",
                Refusal::Affinity(_) => "ClusterAffinity",
                Refusal::Ineligible(_) => "ClusterEligibility",
                Refusal::Namespace(_) => "NamespaceAffinity",
                Refusal::Taint(..) => "TaintToleration",
            });
            let verdict = verdict(&placement, cluster, case.now);
            assert_eq!(verdict == Verdict::Fits, wanted["fits"], "{}", case.id);
            let errs = verdict == Verdict::Error;
            assert_eq!((filter, errs), (wanted["filter"].as_str(), wanted["error"] == true), "{}", case.id);
        }
    }
}

#[test]
fn the_index_skips_no_placement_that_a_full_scan_wakes() {
    let (changes, mut rng) = (changes(), fastrand::Rng::with_seed(1));
    let recorded: Vec<_> = changes.iter().flat_map(|case| &case.placements).map(parse).collect();
    let mut placements = Placements::default();
    let mut woken = 0;
    for _ in 0..2000 {
        let name = Name::from(&*rng.u8(..100).to_string());
        match rng.u8(..10) {
            0 => placements.remove(&name),
            1 => drop(placements.set(&name, parse(&json!({"metadata": {"name": "unreadable"}})))),
            _ => drop(placements.set(&name, rng.choice(&recorded).unwrap().clone())),
        }
        let (one, other) = (rng.choice(&changes).unwrap(), rng.choice(&changes).unwrap());
        let scope = Scope::Between { old: &one.old, new: &other.new, now: other.now };
        let names = placements.iter().map(|(name, _)| name);
        let scanned: Vec<_> = names.filter(|name| !placements.clauses(name, scope).is_empty()).collect();
        assert_eq!(placements.woken(scope, Wake::Affected), scanned);
        assert_eq!(placements.upstream_count(scope), placements.woken(scope, Wake::Upstream).len());
        let unfulfilled = placements.iter().filter(|(_, one)| one.is_none_or(|one| !one.fully_scheduled));
        assert_eq!(placements.unfulfilled_count(), unfulfilled.count());
        woken += scanned.len();
    }
    assert!(woken > 2000);
}
