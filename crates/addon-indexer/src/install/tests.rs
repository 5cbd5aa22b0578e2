//! Drives the stores, the mappings and the ledger together, with no server and a clock of our own.

mod planning;
mod properties;
mod timing;

use std::time::{Duration, Instant};

use hubside_core::cache::{Change, Store};
use hubside_core::object::{Key, Object, View};
use hubside_testhub::{Kind, With, objects, ocm};
use serde_json::{Value, json};

use crate::api::lifecycle::Lifecycle;
use crate::index::fleet::{Fleet, Stores};
use crate::install::affected::{self, Touched};
use crate::install::pending::{Ledger, Limits};
use crate::install::step::Step;

const GRACE: Duration = Duration::from_secs(5);
const LIFECYCLE: &str = "addon.open-cluster-management.io/lifecycle";
const TIER: &str = "addon.open-cluster-management.io/tier";

struct Model {
    stores: Stores,
    lifecycle: Lifecycle,
    ledger: Ledger,
    now: Instant,
    version: u64,
}

enum Event<'a> {
    Apply(Value),
    Delete(&'a str),
    Relist(&'a [Value]),
}

impl Model {
    fn new(max_removals: Option<usize>) -> Self {
        let ledger = Ledger::new(Limits { grace: GRACE, max_removals });
        Self {
            stores: Stores::default(),
            lifecycle: Lifecycle::default(),
            ledger,
            now: Instant::now(),
            version: 0,
        }
    }

    /// The add-on `mesh`, installed by the placement `ns/all` on these clusters.
    fn rolled_out(max_removals: Option<usize>, clusters: &[&str]) -> Self {
        let mut model = Self::new(max_removals);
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
        self.stores.fleet(&self.lifecycle)
    }

    /// Returns the pairs that were planned again.
    fn apply(&mut self, object: Value) -> Vec<String> {
        let object = self.stored(object);
        self.send(Kind::of(&object).unwrap(), Event::Apply(object.clone()))
    }

    /// Adds a new version, and the uid `KEY-uid` unless there is one.
    fn stored(&mut self, object: Value) -> Value {
        self.version += 1;
        let uid = format!("{}-uid", objects::key(&object));
        json!({ "metadata": { "uid": uid, "resourceVersion": self.version.to_string() } }).with(object)
    }

    fn send(&mut self, kind: Kind, event: Event) -> Vec<String> {
        match kind {
            ocm::ADDON => self.change(event, |stores| &mut stores.addons, affected::by_addon),
            ocm::INSTALLATION => {
                self.change(event, |stores| &mut stores.installations, affected::by_installation)
            }
            ocm::PLACEMENT => self.change(event, |stores| &mut stores.placements, affected::by_placement),
            ocm::DECISION => self.change(event, |stores| &mut stores.decisions, affected::by_decision),
            _ => self.change(event, |stores| &mut stores.clusters, affected::by_cluster),
        }
    }

    fn change<V: View + PartialEq>(
        &mut self,
        event: Event,
        store: fn(&mut Stores) -> &mut Store<V>,
        mapping: fn(&Fleet, &Change<V>) -> Touched,
    ) -> Vec<String> {
        let changes = match event {
            Event::Apply(object) => store(&mut self.stores).apply(Object::from_value(&object).unwrap()),
            Event::Delete(key) => Vec::from_iter(store(&mut self.stores).delete(&Key::parse(key))),
            Event::Relist(objects) => {
                store(&mut self.stores).begin_list();
                for object in objects {
                    self.change(Event::Apply(object.clone()), store, mapping);
                }
                store(&mut self.stores).end_list()
            }
        };
        let (fleet, mut planned) = (self.stores.fleet(&self.lifecycle), Vec::new());
        for change in changes.iter().filter(|change| affected::matters(change)) {
            let touched = mapping(&fleet, change);
            self.ledger.observe(&fleet, &touched, self.now);
            planned.extend(touched.pairs.iter().map(Key::to_string));
        }
        planned
    }

    fn step(&mut self, pair: &str) -> Step {
        self.ledger.next_step(&self.stores.fleet(&self.lifecycle), &Key::parse(pair), self.now)
    }

    /// The name of the write that is due.
    fn action(&mut self, pair: &str) -> Option<&'static str> {
        if let Step::Act(action, _) = self.step(pair) { Some(action.name()) } else { None }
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
