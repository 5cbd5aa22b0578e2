//! After any sequence of applies, deletes and relists, what is kept up to date change by change equals what
//! is worked out from scratch.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use fastrand::Rng;
use hubside_core::{
    cache::Store,
    object::{Key, Object},
    ocm::PLACEMENT_LABEL,
};
use hubside_testhub::{Kind, With, objects, ocm};
use serde_json::{Value, json};

use super::{Input, LIFECYCLE, Model, TIER, deleting, owned};
use crate::{index::fleet::Fleet, install::plan::PairState};

const KINDS: [Kind; 5] = [ocm::ADDON, ocm::INSTALLATION, ocm::PLACEMENT, ocm::DECISION, ocm::CLUSTER];
const ADDONS: [&str; 3] = ["logs", "mesh", "scan"];
const CLUSTERS: [&str; 3] = ["a", "b", "c"];
const PLACEMENTS: [&str; 3] = ["x/p", "x/q", "y/p"];

fn some<'a>(rng: &mut Rng, names: &[&'a str]) -> Vec<&'a str> {
    (0..rng.usize(..4)).map(|_| rng.choice(names).copied().unwrap()).collect()
}

fn random_object(rng: &mut Rng, kind: Kind) -> Value {
    let [addon, cluster, placement] = [ADDONS, CLUSTERS, PLACEMENTS].map(|names| rng.choice(names).unwrap());
    let (object, oddities) = match kind {
        ocm::ADDON => (
            ocm::addon(addon, &some(rng, &PLACEMENTS)),
            [
                json!({ "spec": { "installStrategy": { "type": "Manual" } } }),
                json!({ "spec": { "installStrategy": { "placements": 7 } } }),
                json!({}).with_annotation(LIFECYCLE, "self"),
            ],
        ),
        ocm::DECISION => (
            ocm::decision(placement, rng.usize(..2), &some(rng, &CLUSTERS)),
            [
                json!({ "status": { "decisions": 7 } }),
                json!({ "metadata": { "labels": null } }),
                json!({}).with_label(PLACEMENT_LABEL, "q"),
            ],
        ),
        _ => (
            match kind {
                ocm::INSTALLATION => owned(cluster, addon),
                ocm::PLACEMENT => ocm::placement(placement),
                _ => ocm::cluster(cluster, "True"),
            },
            [
                json!({ "metadata": { "ownerReferences": null } }),
                json!({ "metadata": { "annotations": 7 } }),
                json!({}).with_annotation(TIER, "gold"),
            ],
        ),
    };
    match rng.usize(..10) {
        odd @ ..3 => object.with(oddities[odd].clone()),
        3 => deleting(object),
        4 => object.with(json!({ "metadata": { "uid": "recreated" } })),
        _ => object,
    }
}

/// The hub changes once and we see it, or several times and we list again.
fn churn(rng: &mut Rng, model: &mut Model, kind: Kind, hub: &mut BTreeMap<String, Value>) {
    let watching = rng.u8(..5) > 0;
    for _ in 0..if watching { 1 } else { rng.u8(..5) } {
        let object = model.stored(random_object(rng, kind));
        let key = objects::key(&object);
        let event = if rng.u8(..4) == 0 {
            hub.remove(&key);
            Input::Delete(&key)
        } else {
            hub.insert(key.clone(), object.clone());
            Input::Apply(object)
        };
        if watching {
            model.send(kind, event);
        }
    }
    if !watching {
        model.send(kind, Input::Relist(&hub.values().cloned().collect::<Vec<_>>()));
    }
}

fn keys<'a, V: 'a>(objects: impl Iterator<Item = &'a Object<V>>) -> Vec<String> {
    objects.map(|object| object.key.to_string()).collect()
}

fn all<V>(store: &Store<V>) -> Vec<String> {
    keys(store.objects().map(Arc::as_ref))
}

/// Reads the JSON itself, so that it shares nothing with the views or the indexes.
fn scan(hub: &BTreeMap<String, Value>, matches: impl Fn(&Value) -> bool) -> Vec<String> {
    hub.iter().filter(|(_, object)| matches(object)).map(|(key, _)| key.clone()).collect()
}

fn has(list: &Value, item: &Value) -> bool {
    list.as_array().is_some_and(|list| list.contains(item))
}

fn lists(addon: &Value, placement: &Value) -> bool {
    let strategy = &addon["spec"]["installStrategy"];
    strategy["type"] != "Manual" && has(&strategy["placements"], placement)
}

fn assert_indexes(fleet: &Fleet, hub: &[BTreeMap<String, Value>; 5], at: &str) {
    let [addons, installations, _, decisions, _] = hub;
    let stores = [
        all(fleet.addons),
        all(fleet.installations),
        all(fleet.placements),
        all(fleet.decisions),
        all(fleet.clusters),
    ];
    assert_eq!(stores, hub.each_ref().map(|objects| scan(objects, |_| true)), "{at}");
    for placement in PLACEMENTS.map(Key::parse) {
        let listed = json!({ "namespace": placement.namespace, "name": placement.name });
        assert_eq!(
            keys(fleet.addons_listing(&placement)),
            scan(addons, |addon| lists(addon, &listed)),
            "{at}"
        );
        let belongs = |decision: &Value| {
            decision["status"]["decisions"].is_array()
                && decision["metadata"]["namespace"] == listed["namespace"]
                && decision["metadata"]["labels"][PLACEMENT_LABEL] == listed["name"]
        };
        assert_eq!(keys(fleet.decisions_of(&placement)), scan(decisions, belongs), "{at}");
    }
    for addon in ADDONS {
        let named = |installation: &Value| installation["metadata"]["name"] == addon;
        assert_eq!(keys(fleet.installations_of(addon)), scan(installations, named), "{at}");
    }
    for cluster in CLUSTERS {
        let entry = json!({ "clusterName": cluster, "reason": "" });
        let names = |decision: &Value| {
            let metadata = &decision["metadata"];
            let placement =
                json!({ "namespace": metadata["namespace"], "name": metadata["labels"][PLACEMENT_LABEL] });
            has(&decision["status"]["decisions"], &entry)
                && addons.values().any(|addon| lists(addon, &placement))
        };
        assert_eq!(keys(fleet.decisions_naming(cluster)), scan(decisions, names), "{at}");
    }
}

/// The manual's rules, applied to the JSON. `None` is a pair that needs nothing.
fn allowed_states(hub: &[BTreeMap<String, Value>; 5], addon: &str, cluster: &str) -> Vec<Option<PairState>> {
    let [addons, installations, placements, decisions, clusters] = hub;
    let is_deleting = |object: &Value| !object["metadata"]["deletionTimestamp"].is_null();
    let is_readable = |object: &&Value| !object["metadata"]["annotations"].is_number();
    let is_managed = |addon: &&Value| {
        !is_deleting(addon)
            && addon["metadata"]["annotations"][LIFECYCLE].is_null()
            && addon["spec"]["installStrategy"]["placements"].is_array()
    };
    let installation = installations.get(&format!("{cluster}/{addon}"));
    let Some(addon) = addons.get(addon).filter(is_managed) else { return vec![None] };
    let placed = addon["spec"]["installStrategy"]["type"] == "Placements";
    let wanted = decisions.values().any(|decision| {
        let (namespace, name) =
            (&decision["metadata"]["namespace"], &decision["metadata"]["labels"][PLACEMENT_LABEL]);
        lists(addon, &json!({ "namespace": namespace, "name": name }))
            && placements.values().any(|found| {
                (&found["metadata"]["namespace"], &found["metadata"]["name"]) == (namespace, name)
            })
            && has(&decision["status"]["decisions"], &json!({ "clusterName": cluster, "reason": "" }))
    });
    let Some(installation) = installation else { return vec![wanted.then_some(PairState::Missing)] };
    let [source, copy] = [clusters.get(cluster), Some(installation)].map(|object| {
        object.filter(is_readable).map(|object| !object["metadata"]["annotations"][TIER].is_null())
    });
    let is_owned = installation["metadata"]["ownerReferences"][0]["uid"] == addon["metadata"]["uid"];
    match (source.filter(|_| placed), copy) {
        _ if is_deleting(installation) => vec![Some(PairState::Deleting)],
        (_, None) => vec![None],
        _ if placed && !wanted => vec![Some(PairState::Unwanted)],
        _ if !is_owned => vec![Some(PairState::Outdated)],
        (Some(true), Some(false)) => vec![Some(PairState::Outdated)],
        // That depends on whether the annotation was seen to leave the cluster.
        (Some(false), Some(true)) => vec![Some(PairState::Outdated), None],
        _ => vec![None],
    }
}

#[test]
fn indexes_and_states_equal_those_worked_out_from_the_objects() {
    let mut seen = BTreeSet::new();
    for seed in 0..40 {
        let (mut rng, mut model) = (Rng::with_seed(seed), Model::new());
        let mut hub = [const { BTreeMap::new() }; 5];
        for step in 0..120 {
            let (kind, at) = (rng.usize(..KINDS.len()), format!("seed {seed}, step {step}"));
            churn(&mut rng, &mut model, KINDS[kind], &mut hub[kind]);
            let fleet = model.fleet();
            assert_indexes(&fleet, &hub, &at);

            let pending: BTreeMap<_, _> =
                model.pending.states().map(|(pair, state)| (pair.to_string(), state)).collect();
            let pairs = ADDONS.iter().flat_map(|addon| CLUSTERS.map(|cluster| (*addon, cluster)));
            for (addon, cluster) in pairs {
                let state = pending.get(&format!("{cluster}/{addon}")).copied();
                let allowed = allowed_states(&hub, addon, cluster);
                assert!(
                    allowed.contains(&state),
                    "{at}: {cluster}/{addon} is {state:?}, not one of {allowed:?}"
                );
                seen.extend(state);
            }
        }
    }
    assert_eq!(
        Vec::from_iter(seen),
        [PairState::Outdated, PairState::Missing, PairState::Unwanted, PairState::Deleting]
    );
}
