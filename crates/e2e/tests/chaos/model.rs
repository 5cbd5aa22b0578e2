//! The state that the hub must reach, computed from plain JSON with none of the services' code.
//!
//! It covers what the churn makes: no finalizers, no lifecycle annotations, and PickAll by one label.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use hubside_testhub::objects::key;
use hubside_testhub::{Api, Kind, kubefleet, ocm};
use serde_json::{Value, json};

pub(super) const FOREIGN: &str = "example.com";
pub(super) const PREFIX: &str = "addon.open-cluster-management.io";
pub(super) const UNREACHABLE: &str = "cluster.open-cluster-management.io/unreachable";
pub(super) const UNAVAILABLE: &str = "cluster.open-cluster-management.io/unavailable";
pub(super) const KINDS: [Kind; 8] = [
    ocm::CLUSTER,
    ocm::PLACEMENT,
    ocm::DECISION,
    ocm::ADDON,
    ocm::INSTALLATION,
    kubefleet::MEMBER_CLUSTER,
    kubefleet::CLUSTER_PLACEMENT,
    kubefleet::RESOURCE_PLACEMENT,
];

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub(super) fn available(cluster: &Value) -> Option<&Value> {
    items(&cluster["status"]["conditions"]).find(|condition| condition["type"] == ocm::AVAILABLE)
}

pub(super) fn is_foreign_taint(taint: &Value) -> bool {
    text(&taint["key"]).starts_with(FOREIGN)
}

/// Whether it is one that clusters pass on to their installations. `values` is the user's own.
pub(super) fn is_copied(annotation: &str) -> bool {
    annotation.starts_with(PREFIX) && !annotation.ends_with("/values")
}

pub(super) fn annotations(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object["metadata"]["annotations"].as_object().into_iter().flatten()
}

/// The member clusters that a KubeFleet placement should have selected, and has not.
pub(super) fn unselected<'a>(placement: &Value, members: impl Iterator<Item = &'a Value>) -> Vec<String> {
    let affinity = &placement["spec"]["policy"]["affinity"]["clusterAffinity"];
    let term = &affinity["requiredDuringSchedulingIgnoredDuringExecution"]["clusterSelectorTerms"][0];
    let zone = &term["labelSelector"]["matchLabels"]["zone"];
    let is_selected = |name: &String| {
        items(&placement["status"]["placementStatuses"]).any(|status| status["clusterName"] == *name)
    };
    members
        .filter(|member| member["metadata"]["labels"]["zone"] == *zone)
        .filter(|member| member["status"]["agentStatus"].is_array())
        .map(key)
        .filter(|name| !is_selected(name))
        .collect()
}

/// The hub's objects at one moment, by kind and key.
#[derive(Default)]
pub(super) struct Snapshot(BTreeMap<String, BTreeMap<String, Value>>);

impl Snapshot {
    pub(super) fn read(api: &Api) -> Result<Self> {
        let mut snapshot = Self::default();
        for kind in KINDS {
            api.list(kind)?.into_iter().for_each(|object| drop(snapshot.put(object)));
        }
        Ok(snapshot)
    }

    /// Gives the object that it replaces.
    pub(super) fn put(&mut self, object: Value) -> Option<Value> {
        self.0.entry(text(&object["kind"]).to_owned()).or_default().insert(key(&object), object)
    }

    pub(super) fn remove(&mut self, object: &Value) {
        self.0.entry(text(&object["kind"]).to_owned()).or_default().remove(&key(object));
    }

    pub(super) fn all(&self, kind: Kind) -> impl Iterator<Item = &Value> {
        self.0.get(kind.name).into_iter().flat_map(BTreeMap::values)
    }

    fn get(&self, kind: Kind, key: &str) -> Option<&Value> {
        self.0.get(kind.name)?.get(key)
    }

    /// Whether the add-on is wanted on the cluster. `None` unless it exists and is installed by placement.
    pub(super) fn wants(&self, addon: &str, cluster: &str) -> Option<bool> {
        let strategy = &self.get(ocm::ADDON, addon)?["spec"]["installStrategy"];
        let selects = |reference: &Value| {
            let (namespace, name) = (text(&reference["namespace"]), text(&reference["name"]));
            let mut decisions = self.all(ocm::DECISION).filter(|decision| {
                decision["metadata"]["namespace"] == namespace
                    && decision["metadata"]["labels"]["cluster.open-cluster-management.io/placement"] == name
            });
            self.get(ocm::PLACEMENT, &format!("{namespace}/{name}")).is_some()
                && decisions.any(|decision| {
                    items(&decision["status"]["decisions"]).any(|chosen| chosen["clusterName"] == cluster)
                })
        };
        (strategy["type"] == "Placements").then(|| items(&strategy["placements"]).any(selects))
    }

    /// Fails with the first thing that a controller has left undone. `silent` clusters no longer renew.
    pub(super) fn check(&self, silent: &BTreeSet<String>) -> Result<()> {
        for cluster in self.all(ocm::CLUSTER) {
            check_cluster(cluster, silent.contains(&key(cluster)))?;
            for addon in self.all(ocm::ADDON) {
                self.check_installation(addon, cluster)?;
            }
        }
        for placement in self.all(kubefleet::CLUSTER_PLACEMENT).chain(self.all(kubefleet::RESOURCE_PLACEMENT))
        {
            let missed = unselected(placement, self.all(kubefleet::MEMBER_CLUSTER));
            let name = key(placement);
            ensure!(placement["status"].is_object(), "the new placement {name} was not handed out");
            ensure!(missed.is_empty(), "the placement {name} was not handed out when {missed:?} came to fit");
        }
        Ok(())
    }

    fn check_installation(&self, addon: &Value, cluster: &Value) -> Result<()> {
        let name = format!("{}/{}", key(cluster), key(addon));
        let wanted = self.wants(&key(addon), &key(cluster));
        let Some(installation) = self.get(ocm::INSTALLATION, &name) else {
            ensure!(wanted != Some(true), "the installation {name} is missing");
            return Ok(());
        };
        ensure!(wanted != Some(false), "the installation {name} is there, and is not wanted");

        let owner = json!({
            "apiVersion": format!("{PREFIX}/v1beta1"),
            "kind": ocm::ADDON.name,
            "name": key(addon),
            "uid": addon["metadata"]["uid"],
            "controller": true,
            "blockOwnerDeletion": true,
        });
        let owners = items(&installation["metadata"]["ownerReferences"]);
        let ours: Vec<_> = owners.filter(|found| found["kind"] == ocm::ADDON.name).collect();
        ensure!(ours == [&owner], "the installation {name} is owned by {}, not by {owner}", json!(ours));

        let [found, source] = [installation, cluster]
            .map(|object| annotations(object).filter(|(key, _)| is_copied(key)).collect::<BTreeMap<_, _>>());
        ensure!(wanted.is_none() || found == source, "the installation {name} has {found:?}, not {source:?}");
        Ok(())
    }
}

fn check_cluster(cluster: &Value, is_silent: bool) -> Result<()> {
    let name = key(cluster);
    let status = available(cluster).map_or("Unknown", |condition| text(&condition["status"]));
    ensure!(!is_silent || status == "Unknown", "the cluster {name} no longer renews, and is not marked");
    let wanted = Vec::from_iter(match status {
        "True" => None,
        "False" => Some(UNAVAILABLE),
        _ => Some(UNREACHABLE),
    });
    let ours = items(&cluster["spec"]["taints"]).filter(|taint| !is_foreign_taint(taint));
    let found: Vec<_> = ours.map(|taint| text(&taint["key"])).collect();
    ensure!(found == wanted, "the cluster {name} has the taints {found:?}, not {wanted:?}");
    Ok(())
}
