//! Drives the stores, the mappings and the pending pairs together, with no server and a clock of our own.

mod limit;
mod planning;
mod properties;
mod timing;

use std::{
    borrow::Cow,
    slice,
    time::{Duration, Instant},
};

use hubside_core::{
    cache::{Change, Store},
    object::{Key, Object, View},
};
use hubside_testhub::{Kind, With, objects, ocm};
use serde_json::{Value, json};

use crate::{
    api::STOCK,
    grace::Grace,
    index::fleet::{Event, Fleet, Selections, Stores},
    install::{affected, pending::Pending, removals::Limits, step::Step},
    settings::{MaxRemovals, Settings},
};

const GRACE: Duration = Duration::from_secs(5);
const LIFECYCLE: &str = "addon.open-cluster-management.io/lifecycle";
const UNREACHABLE: &str = "cluster.open-cluster-management.io/unreachable";
const TIER: &str = "addon.open-cluster-management.io/tier";

struct Model {
    stores: Stores,
    selections: Selections,
    settings: Settings,
    pending: Pending,
    now: Instant,
    version: u64,
}

enum Input<'a> {
    Apply(Value),
    Delete(&'a str),
    Relist(&'a [Value]),
}

impl Model {
    fn new() -> Self {
        let pending =
            Pending::new(Limits { max_removals: MaxRemovals::None, window: GRACE }, Grace::new(GRACE).into());
        Self {
            stores: Stores::default(),
            selections: Selections::default(),
            settings: Settings { lifecycle: STOCK.into(), ..Settings::default() },
            pending,
            now: Instant::now(),
            version: 0,
        }
    }

    /// The add-on `mesh`, installed by the placement `ns/all` on these clusters.
    fn rolled_out(clusters: &[&str]) -> Self {
        let mut model = Self::new();
        model.apply(ocm::addon("mesh", &["ns/all"]));
        model.apply(ocm::placement("ns/all"));
        model.apply(ocm::decision("ns/all", 1, clusters));
        for cluster in clusters {
            model.apply(ocm::cluster(cluster, "True"));
            model.apply(owned(cluster, "mesh"));
        }
        model
    }

    fn fleet(&self) -> Fleet<'_> {
        Fleet {
            selections: Cow::Borrowed(&self.selections),
            ..self.stores.fleet(slice::from_ref(&self.settings))
        }
    }

    /// Returns the pairs that were planned again.
    fn apply(&mut self, object: Value) -> Vec<String> {
        let object = self.stored(object);
        self.send(Kind::of(&object).unwrap(), Input::Apply(object.clone()))
    }

    /// Adds a new version, and the uid `KEY-uid` unless there is one.
    fn stored(&mut self, object: Value) -> Value {
        self.version += 1;
        let uid = format!("{}-uid", objects::key(&object));
        json!({ "metadata": { "uid": uid, "resourceVersion": self.version.to_string() } }).with(object)
    }

    fn send(&mut self, kind: Kind, input: Input) -> Vec<String> {
        match kind {
            ocm::ADDON => self.change(input, |stores| &mut stores.addons, |change| Event::Addon(change)),
            ocm::INSTALLATION => {
                self.change(input, |stores| &mut stores.installations, |change| Event::Installation(change))
            }
            ocm::PLACEMENT => {
                self.change(input, |stores| &mut stores.placements, |change| Event::Placement(change))
            }
            ocm::DECISION => {
                self.change(input, |stores| &mut stores.decisions, |change| Event::Decision(change))
            }
            _ => self.change(input, |stores| &mut stores.clusters, |change| Event::Cluster(change)),
        }
    }

    fn change<V: View + PartialEq>(
        &mut self,
        input: Input,
        store: fn(&mut Stores) -> &mut Store<V>,
        mapping: fn(&Change<V>) -> Event,
    ) -> Vec<String> {
        let changes = match input {
            Input::Apply(object) => store(&mut self.stores).apply(Object::from_value(&object).unwrap()),
            Input::Delete(key) => Vec::from_iter(store(&mut self.stores).delete(&Key::parse(key))),
            Input::Relist(objects) => {
                store(&mut self.stores).begin_list();
                for object in objects {
                    self.change(Input::Apply(object.clone()), store, mapping);
                }
                store(&mut self.stores).end_list()
            }
        };
        let mut planned = Vec::new();
        for change in &changes {
            self.selections.update(mapping(change), &self.stores.addons, &self.stores.decisions);
            self.stores.hub.update(mapping(change), &self.stores.installations);
            let fleet = self.stores.fleet(slice::from_ref(&self.settings));
            let affected = affected::by(&fleet, mapping(change));
            self.pending.observe(&fleet, &affected, self.now);
            planned.extend(affected.pairs.iter().map(Key::to_string));
        }
        planned
    }

    fn step(&self, pair: &str) -> Step {
        self.pending.next_step(&self.fleet(), &Key::parse(pair), self.now)
    }

    /// The name of the write that is due.
    fn action(&self, pair: &str) -> Option<&'static str> {
        if let Step::Act { action, .. } = self.step(pair) { Some(action.name()) } else { None }
    }
}

/// An installation with the right owner.
fn owned(cluster: &str, addon: &str) -> Value {
    ocm::installation(cluster, addon).with(json!({ "metadata": { "ownerReferences": [{
        "apiVersion": ocm::ADDON.api_version, "kind": ocm::ADDON.name, "name": addon,
        "uid": format!("{addon}-uid"), "controller": true, "blockOwnerDeletion": true,
    }]}}))
}

fn deleting(object: Value) -> Value {
    object.with(json!({ "metadata": { "deletionTimestamp": "2026-01-01T00:00:00Z" } }))
}

fn offline(cluster: &str) -> Value {
    let taints =
        json!([{ "key": UNREACHABLE, "effect": "NoSelect" }, { "key": "new", "effect": "NoSelectIfNew" }]);
    ocm::cluster(cluster, "Unknown").with(json!({ "spec": { "taints": taints } }))
}
