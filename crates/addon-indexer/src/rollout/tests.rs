//! A rollout without a server: objects are JSON, and our patches are applied to them.

mod health;
mod pacing;
mod properties;
mod status;
mod steering;

use std::{collections::BTreeMap, time::Duration};

use hubside_core::object::{Key, Object};
use hubside_testhub::{With, objects::condition, ocm};
use serde_json::{Value, json};
use smol_str::SmolStr;

use crate::{
    grace::{Grace, Now},
    index::fleet::{Fleet, Stores},
    rollout::{
        addon::Rollout,
        addon_status,
        report::{self, RolloutReport},
    },
    settings::Settings,
};

const ADDON: SmolStr = SmolStr::new_static("mesh");
const GRACE: Duration = Duration::from_secs(5);
const SOAK: Duration = Duration::from_secs(30);
const HOUR: Duration = Duration::from_hours(1);

/// Clusters are single letters, and a string of letters is a list of them.
struct Hub {
    stores: Stores,
    addon: Value,
    /// The truth. The store lacks the changes that wait in `unseen`.
    installations: BTreeMap<SmolStr, Value>,
    unseen: Vec<Value>,
    lags: bool,
    rollout: Option<Rollout>,
    now: Now,
    revision: u64,
}

fn clusters(letters: &str) -> impl Iterator<Item = SmolStr> {
    letters.chars().map(|letter| letter.to_string().into())
}

fn strategy(r#type: &str, fields: Value) -> Value {
    let block = r#type[..1].to_lowercase() + &r#type[1..];
    Value::from_iter([("type".to_owned(), json!(r#type)), (block, fields)])
}

impl Hub {
    /// An add-on whose hash `1` all clusters applied long ago. A group is `abc` or `name:abc`.
    fn steady(groups: &[&str], strategy: &Value) -> Self {
        let mut hub = Self {
            stores: Stores::default(),
            addon: ocm::ADDON.named(&ADDON),
            installations: BTreeMap::new(),
            unseen: Vec::new(),
            lags: false,
            rollout: None,
            now: Now::read(),
            revision: 0,
        };
        hub.edit_addon(&ocm::rollout("main", "ns/p", &Value::Null));
        let all: String = groups.iter().filter_map(|group| group.rsplit(':').next()).collect();
        hub.install(&all);
        for (index, group) in groups.iter().enumerate() {
            hub.decide("ns/p", index, group);
        }
        hub.publish("1");
        hub.finish(&all);
        hub.pass(24 * HOUR);
        hub.edit_addon(&ocm::rollout("main", "ns/p", strategy));
        hub.settle();
        hub
    }

    fn stamp(&mut self, object: Value) -> Value {
        self.revision += 1;
        object.with(json!({ "metadata": { "resourceVersion": self.revision.to_string() } }))
    }

    fn read<T>(&self, read: impl FnOnce(&Fleet) -> T) -> T {
        read(&self.stores.fleet(&[Settings { lifecycle: crate::api::STOCK.into(), ..Settings::default() }]))
    }

    fn with<T>(&mut self, visit: impl FnOnce(&mut Rollout, &Fleet, Now) -> T) -> T {
        let (mut rollout, now) = (self.rollout.take().unwrap_or_else(|| self.restarted()), self.now);
        let result = self.read(|fleet| visit(&mut rollout, fleet, now));
        self.rollout = Some(rollout);
        result
    }

    fn restarted(&self) -> Rollout {
        self.read(|fleet| {
            Rollout::new(&ADDON, fleet.addon(&ADDON).unwrap().view.as_ref().unwrap(), fleet, self.now)
        })
    }

    fn edit_addon(&mut self, patch: &Value) {
        self.addon = self.stamp(self.addon.clone().with(patch.clone()));
        let addon = Object::from_value(&self.addon).unwrap();
        self.stores.addons.apply(addon.clone());
        self.with(|rollout, fleet, now| rollout.configure(addon.view.as_ref().unwrap(), fleet, now));
    }

    fn decide(&mut self, placement: &str, index: usize, group: &str) {
        let (name, letters) = group.split_once(':').unwrap_or(("", group));
        let decision = ocm::decision(placement, index, &clusters(letters).collect::<Vec<_>>())
            .with_label("cluster.open-cluster-management.io/decision-group-index", &index.to_string())
            .with_label("cluster.open-cluster-management.io/decision-group-name", name);
        self.stores.placements.apply(Object::from_value(&ocm::placement(placement)).unwrap());
        self.stores.decisions.apply(Object::from_value(&decision).unwrap());
        self.with(|rollout, fleet, now| rollout.reselect(&Key::parse(placement), fleet, now));
    }

    fn put(&mut self, cluster: &SmolStr, installation: Value) {
        let installation = self.stamp(installation);
        self.installations.insert(cluster.clone(), installation.clone());
        self.unseen.push(installation);
        if !self.lags {
            self.catch_up();
        }
    }

    fn catch_up(&mut self) {
        for installation in std::mem::take(&mut self.unseen) {
            let installation = Object::from_value(&installation).unwrap();
            let cluster = installation.key.namespace.clone();
            self.stores.installations.apply(installation);
            self.with(|rollout, fleet, now| rollout.refresh_each([cluster], fleet, now));
        }
    }

    fn install(&mut self, letters: &str) {
        let status = json!({ "status": { "conditions": [condition("ManifestApplied", "True")] } });
        for cluster in clusters(letters) {
            self.connect(&cluster, "True");
            self.put(&cluster, ocm::installation(&cluster, &ADDON).with(status.clone()));
        }
    }

    /// Sets a cluster's Available.
    fn connect(&mut self, cluster: &str, available: &str) {
        let object = self.stamp(ocm::cluster(cluster, available));
        self.stores.clusters.apply(Object::from_value(&object).unwrap());
        self.refresh(cluster);
    }

    /// Renews a cluster's Lease, by a clock that is `behind` ours.
    fn renew(&mut self, cluster: &str, behind: Duration) {
        let renewal = json!({ "spec": { "renewTime": format!("{:.6}", self.now.time - behind) } });
        let lease = self.stamp(ocm::lease(cluster).with(renewal));
        self.stores.leases.apply(Object::from_value(&lease).unwrap());
        self.refresh(cluster);
        self.settle();
    }

    fn refresh(&mut self, cluster: &str) {
        self.with(|rollout, fleet, now| rollout.refresh_each([cluster.into()], fleet, now));
    }

    /// Sets a condition of these installations, as their agents would.
    fn report_health(&mut self, letters: &str, r#type: &str, status: &str) {
        let since = json!({ "lastTransitionTime": format!("{:.0}", self.now.time) });
        for cluster in clusters(letters) {
            let mut conditions =
                self.installations[&cluster]["status"]["conditions"].as_array().unwrap().clone();
            conditions.retain(|found| found["type"] != r#type);
            conditions.push(condition(r#type, status).with(since.clone()));
            self.edit(&cluster, json!({ "status": { "conditions": conditions } }));
        }
    }

    /// Like `steady`, with agents that have long been healthy.
    fn healthy(groups: &[&str], strategy: &Value) -> Self {
        let mut hub = Self::steady(groups, strategy);
        let all: String = hub.installations.keys().map(SmolStr::as_str).collect();
        hub.report_health(&all, "Available", "True");
        hub.pass(HOUR);
        hub
    }

    /// A new leader knows only the objects.
    fn fail_over(&mut self) {
        self.rollout = None;
        self.settle();
    }

    fn annotate(&mut self, key: &str, value: &str) {
        self.edit_addon(&json!({}).with_annotation(key, value));
        self.settle();
    }

    fn known_good(&self) -> &Value {
        &self.progression(0)["configReferences"][0]["lastKnownGoodConfig"]["specHash"]
    }

    fn edit(&mut self, cluster: &str, patch: Value) {
        self.put(&cluster.into(), self.installations[cluster].clone().with(patch));
    }

    /// Gives every config in the add-on's status this hash.
    fn publish(&mut self, hash: &str) {
        fn fill(value: &mut Value, hash: &str) {
            match value {
                Value::Object(entry) if entry.contains_key("desiredConfig") => {
                    entry["desiredConfig"]["specHash"] = json!(hash);
                }
                Value::Object(fields) => fields.values_mut().for_each(|field| fill(field, hash)),
                Value::Array(items) => items.iter_mut().for_each(|item| fill(item, hash)),
                _ => {}
            }
        }
        self.write_addon();
        let mut status = self.addon["status"].clone();
        fill(&mut status, hash);
        self.edit_addon(&json!({ "status": status }));
        self.settle();
    }

    fn deploy(&mut self, cluster: &str, is_ready: bool) {
        let work = ocm::work(&self.installations[cluster]);
        let status = json!({ "status": ocm::work_status(&work, is_ready) });
        self.stores.works.apply(Object::from_value(&work.with(status)).unwrap());
    }

    fn finish(&mut self, letters: &str) {
        clusters(letters).for_each(|cluster| self.deploy(&cluster, true));
        self.settle();
    }

    fn pass(&mut self, time: Duration) {
        self.now = Now { instant: self.now.instant + time, time: self.now.time + time };
        self.with(|rollout, fleet, now| {
            rollout.tick(fleet, now);
            rollout.release_departed(&Grace::new(GRACE), now.instant, fleet, now);
        });
        self.settle();
    }

    /// Makes the write that the installation needs, as the reconciler would. Returns whether there was one.
    fn write(&mut self, cluster: &SmolStr) -> bool {
        let patch = self.with(|rollout, fleet, now| {
            let update = rollout.update(cluster, fleet)?;
            rollout.sent_on(&update.of).is_none().then(|| {
                rollout.sending(&update, fleet, now);
                (update.of.resource_version.clone(), update.patch(true, now.time))
            })
        });
        let Some((version, patch)) = patch else { return false };
        let mut installation = self.installations[cluster].clone();
        if installation["metadata"]["resourceVersion"] == version.as_str() {
            let patch: json_patch::Patch = serde_json::from_value(patch.into()).unwrap();
            json_patch::patch(&mut installation, &patch).unwrap();
            self.put(cluster, installation);
        }
        true
    }

    fn write_addon(&mut self) -> bool {
        let update = self.with(|rollout, fleet, now| {
            let undoes = fleet.addon_view(&ADDON)?.steering.undoes_on_halt;
            report::of_rollout(rollout, fleet, now.time, |found| addon_status::decide(found, undoes)).unwrap()
        });
        update.map(|update| self.edit_addon(&update.body(true))).is_some()
    }

    /// Writes until nothing is left to write, and returns how many writes that took.
    fn settle(&mut self) -> usize {
        let mut writes = 0;
        loop {
            let clusters: Vec<_> = self.installations.keys().cloned().collect();
            let round = clusters.iter().filter(|cluster| self.write(cluster)).count()
                + usize::from(self.write_addon());
            if round == 0 {
                return writes;
            }
            writes += round;
            assert!(writes < 10 + 10 * clusters.len(), "the writes never end");
        }
    }

    /// The clusters whose first config has this hash.
    fn given(&self, hash: &str) -> String {
        let given =
            self.installations.iter().filter(|(_, found)| ocm::config_hash(found, "desiredConfig") == hash);
        given.map(|(cluster, _)| cluster.as_str()).collect()
    }

    fn condition(&self, cluster: &str, r#type: &str) -> &Value {
        let mut conditions =
            self.installations[cluster]["status"]["conditions"].as_array().into_iter().flatten();
        conditions.find(|condition| condition["type"] == r#type).unwrap_or(&Value::Null)
    }

    fn progression(&self, index: usize) -> &Value {
        &self.addon["status"]["installProgressions"][index]
    }

    fn message(&self, index: usize) -> &str {
        self.progression(index)["conditions"][0]["message"].as_str().unwrap()
    }

    fn report(&self) -> RolloutReport {
        self.read(|fleet| report::of_objects(fleet, &ADDON, self.now.time, report::whole).unwrap())
    }

    fn verdict(&self) -> String {
        let report = self.report();
        format!("{}: {}", report.state.name(), report.placements[0].reason)
    }
}
