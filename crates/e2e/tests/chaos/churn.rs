//! A small fleet, and the edits that its users and other controllers make to it.
//!
//! Any edit may fail under a fault, at any of its steps. Nothing that judges the run depends on which did.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use anyhow::{Context, Result};
use fastrand::Rng;
use hubside_testhub::objects::key;
use hubside_testhub::{Hub, Kind, With, kubefleet, ocm};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::counts::Counts;
use super::faults::Fault;
use super::model::{FOREIGN, PREFIX, items, text};

pub(super) const CLUSTERS: [&str; 5] = ["c0", "c1", "c2", "c3", "c4"];
/// This one is wanted on every cluster all along, though by ever new placements.
const STEADY: &str = "steady";
const ADDONS: [&str; 3] = ["logs", "mesh", STEADY];
const PLACEMENTS: [&str; 2] = ["fleet/east", "fleet/west"];
const MEMBERS: [&str; 4] = ["m0", "m1", "m2", "m3"];
const WORKLOADS: [&str; 5] = ["api", "cache", "web", "team/batch", "team/jobs"];
const ZONES: [&str; 4] = ["a", "b", "c", "d"];
/// Counts our edits of an object, which tells them from a controller's.
pub(super) const EDITS: &str = "example.com/edits";

pub(super) struct Churn<'a> {
    hub: &'a Hub,
    counts: &'a Counts,
    serial: AtomicU64,
    /// The uids of what we asked to delete.
    pub(super) deleted: Mutex<BTreeSet<String>>,
}

impl<'a> Churn<'a> {
    pub(super) fn new(hub: &'a Hub, counts: &'a Counts) -> Self {
        Self { hub, counts, serial: AtomicU64::new(1), deleted: Mutex::default() }
    }

    /// Creates whatever is missing of the fleet.
    pub(super) fn populate(&self, rng: &mut Rng) {
        let steady = format!("fleet/{STEADY}-0");
        let mut objects = vec![ocm::placement(&steady), ocm::decision(&steady, 0, &CLUSTERS)];
        objects.extend(CLUSTERS.map(cluster));
        objects.extend(PLACEMENTS.map(ocm::placement));
        objects.extend(PLACEMENTS.map(|placement| decision(placement, rng)));
        objects.extend([ocm::addon(STEADY, &[&steady]), addon("logs", rng), addon("mesh", rng)]);
        objects.extend(MEMBERS.map(|name| member(name, rng)));
        objects.extend(WORKLOADS.map(|key| workload(key, rng)));
        // Side by side, as the API server delays each creation for 2 s while a CRD is new.
        thread::scope(|scope| {
            for object in &objects {
                scope.spawn(|| self.hub.create(object).is_ok());
            }
        });
    }

    pub(super) fn step(&self, rng: &mut Rng) -> Result<()> {
        let (name, placement) = (pick(&CLUSTERS, rng), pick(&PLACEMENTS, rng));
        let installation = format!("{name}/{}", pick(&ADDONS, rng));
        match rng.u32(..100) {
            0..22 => {
                let status = ocm::cluster_status(pick(&["True", "True", "False", "Unknown"], rng));
                self.hub.patch_status(ocm::CLUSTER, name, &status).map(drop)
            }
            22..28 => self.add_foreign_fields(ocm::CLUSTER, name),
            28..35 => self.edit(ocm::CLUSTER, name, |_| {
                let value = rng.bool().then(|| rng.u8(..).to_string());
                json!({ "metadata": { "annotations": { format!("{PREFIX}/{}", pick(&ZONES, rng)): value } } })
            }),
            35..40 => self.add_foreign_fields(ocm::INSTALLATION, &installation),
            40..46 => self.edit(ocm::INSTALLATION, &installation, |old| {
                let owners = items(&old["metadata"]["ownerReferences"]);
                let foreign: Vec<_> = owners.filter(|owner| owner["kind"] != ocm::ADDON.name).collect();
                json!({ "metadata": { "ownerReferences": foreign } })
            }),
            46..56 => self.hub.apply(&decision(placement, rng)).map(drop),
            56..58 => self.hub.delete(ocm::DECISION, &ocm::decision_key(placement, rng.usize(..2))),
            58..61 => self.hub.apply(&addon(pick(&ADDONS[..2], rng), rng)).map(drop),
            61..67 => self.move_to_new_placement(),
            67..84 => {
                // The serial gives every update a reason, even if a new list hides the states in between.
                let labels = json!({ "zone": pick(&ZONES, rng), "serial": self.next_serial().to_string() });
                let patch = json!({ "metadata": { "labels": labels } });
                self.hub.patch(kubefleet::MEMBER_CLUSTER, pick(&MEMBERS, rng), &patch).map(drop)
            }
            84..92 => self.recreate(&workload(pick(&WORKLOADS, rng), rng)),
            92..94 => self.recreate(&member(pick(&MEMBERS, rng), rng)),
            94..96 => self.recreate(&cluster(name)),
            96 => self.recreate(&ocm::placement(placement)),
            97 => self.recreate(&addon(pick(&ADDONS[..2], rng), rng)),
            _ => self.recreate(&ocm::INSTALLATION.named(&installation).with(json!({ "spec": {} }))),
        }
    }

    /// Adds what a controller must keep: an annotation, and a taint or an owner.
    pub(super) fn add_foreign_fields(&self, kind: Kind, key: &str) -> Result<()> {
        let name = format!("n{}", self.next_serial());
        let appended = |list: &Value, item| items(list).cloned().chain([item]).collect::<Value>();
        self.edit(kind, key, |old| {
            if kind == ocm::CLUSTER {
                let taint = json!({ "key": format!("{FOREIGN}/{name}"), "value": "x", "effect": "NoSelect" });
                json!({ "spec": { "taints": appended(&old["spec"]["taints"], taint) } })
            } else if kind == ocm::INSTALLATION {
                let owner = json!({ "apiVersion": "v1", "kind": "ConfigMap", "name": name, "uid": name });
                let owners = appended(&old["metadata"]["ownerReferences"], owner);
                json!({ "metadata": { "ownerReferences": owners } })
                    .with_annotation(&format!("{PREFIX}/values"), &name)
            } else {
                json!({})
            }
        })
    }

    fn edit(&self, kind: Kind, key: &str, change: impl FnOnce(&Value) -> Value) -> Result<()> {
        let old = self.hub.object(kind, key)?;
        let patch = change(&old)
            .with(json!({ "metadata": { "resourceVersion": old["metadata"]["resourceVersion"] } }))
            .with_annotation(EDITS, &(edits(&old) + 1).to_string());
        self.hub.patch(kind, key, &patch).map(drop)
    }

    /// Moves the steady add-on to a new placement of the same clusters. Only a stale view shows a gap.
    pub(super) fn move_to_new_placement(&self) -> Result<()> {
        let old = self.hub.object(ocm::ADDON, STEADY)?;
        let old = old["spec"]["installStrategy"]["placements"][0]["name"].as_str().context("no placement")?;
        let (old, new) = (format!("fleet/{old}"), format!("fleet/{STEADY}-{}", self.next_serial()));
        self.hub.create(&ocm::placement(&new))?;
        self.hub.create(&ocm::decision(&new, 0, &CLUSTERS))?;
        self.hub.patch(ocm::ADDON, STEADY, &ocm::addon(STEADY, &[&new]))?;
        self.hub.delete(ocm::PLACEMENT, &old)?;
        self.hub.delete(ocm::DECISION, &ocm::decision_key(&old, 0))
    }

    fn recreate(&self, object: &Value) -> Result<()> {
        let (kind, key) = (Kind::of(object)?, key(object));
        let old = self.hub.get(kind, &key)?;
        if let Some(uid) = old.as_ref().map(|old| text(&old["metadata"]["uid"])) {
            self.deleted.lock().insert(uid.to_owned());
            let options =
                json!({ "apiVersion": "v1", "kind": "DeleteOptions", "preconditions": { "uid": uid } });
            self.hub.request("DELETE", &kind.path(&key), &options)?;
        }
        self.hub.create(object)?;
        old.inspect(|_| self.counts.occurred(Fault::RecreatedObject));
        Ok(())
    }

    fn next_serial(&self) -> u64 {
        self.serial.fetch_add(1, Ordering::Relaxed)
    }
}

pub(super) fn edits(object: &Value) -> u64 {
    text(&object["metadata"]["annotations"][EDITS]).parse().unwrap_or_default()
}

pub(super) fn pick<T: Copy>(choices: &[T], rng: &mut Rng) -> T {
    choices[rng.usize(..choices.len())]
}

fn some<'a>(choices: &[&'a str], rng: &mut Rng) -> Vec<&'a str> {
    choices.iter().copied().filter(|_| rng.bool()).collect()
}

fn cluster(name: &str) -> Value {
    ocm::cluster(name, "True").with(json!({ "spec": { "leaseDurationSeconds": 1 } }))
}

fn decision(placement: &str, rng: &mut Rng) -> Value {
    ocm::decision(placement, rng.usize(..2), &some(&CLUSTERS, rng))
}

fn addon(name: &str, rng: &mut Rng) -> Value {
    let strategy = if rng.u8(..6) == 0 { "Manual" } else { "Placements" };
    ocm::addon(name, &some(&PLACEMENTS, rng))
        .with(json!({ "spec": { "installStrategy": { "type": strategy } } }))
}

fn member(name: &str, rng: &mut Rng) -> Value {
    // A heartbeat in the future keeps it eligible however long the run takes.
    let status = kubefleet::heartbeat(-3600);
    kubefleet::member_cluster(name).with_label("zone", pick(&ZONES, rng)).with(json!({ "status": status }))
}

fn workload(key: &str, rng: &mut Rng) -> Value {
    kubefleet::placement(key, &kubefleet::pick_all(&[("zone", pick(&ZONES, rng))]))
}
