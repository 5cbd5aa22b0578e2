//! A KubeFleet hub as its users see it. Each story keeps to clusters of its own, which share a label.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use hubside_e2e::Node;
use hubside_e2e::chart::{items, text};
use hubside_e2e::drill::{Hub, Mirror, Side, Upstream, wait};
use hubside_testhub::kubefleet::{CLUSTER_PLACEMENT, MEMBER_CLUSTER, member_cluster, placement};
use hubside_testhub::objects::key;
use hubside_testhub::{Api, ApiError, Kind, With};
use serde_json::{Value, json};

use crate::agent::HubAgent;
use crate::members::{INTERNAL_CLUSTER, Members};

/// The label of a story's clusters.
pub(crate) const FLEET: &str = "fleet";
const SETTINGS: Kind = Kind::new("v1", "ConfigMap");

/// It derefs to an administrator's client.
pub(crate) struct KubeFleet {
    pub(crate) side: Side,
    pub(crate) members: Members,
    pub(crate) agent: HubAgent,
    pub(crate) clusters: Mirror,
    placements: Mirror,
    node: Node,
}

impl Hub for KubeFleet {
    const NAME: &str = "kubefleet";
    const FILES: &[&str] = &["bin/hubagent", "bin/hubagent-bridged", "hub-agent/Chart.yaml"];

    fn start(upstream: &Upstream, side: Side) -> Result<Self> {
        let node = Node::start()?;
        let agent = HubAgent::start(&node, upstream)?;
        let (clusters, placements) =
            (Mirror::of(&node, MEMBER_CLUSTER), Mirror::of(&node, CLUSTER_PLACEMENT));
        let hub = Self { side, members: Members::start(&node), agent, clusters, placements, node };
        hub.install()?;
        Ok(hub)
    }

    fn node(&self) -> &Node {
        &self.node
    }

    fn logs(&self) -> String {
        let placements: String = self.placements.items().iter().map(|it| it.to_string() + "\n").collect();
        [self.agent.logs(), self.service_logs(), placements].join("\n")
    }
}

impl KubeFleet {
    /// Joins the clusters `FLEET-1` and so on, and gives their names.
    pub(crate) fn join<const N: usize>(&self, fleet: &str) -> Result<[String; N]> {
        let names = std::array::from_fn(|index| format!("{fleet}-{}", index + 1));
        for name in &names {
            self.submit(&member_cluster(name).with(json!({ "status": null })).with_label(FLEET, fleet))?;
        }
        let has_joined = |name: &String| self.clusters.get(name).is_some_and(|it| is_true(&it, "Joined"));
        wait("the clusters have joined", || Ok(names.iter().all(has_joined)))?;
        Ok(names)
    }

    /// A cluster's agent reports that this many CPUs are free.
    pub(crate) fn reports(&self, cluster: &str, cpus: u64) -> Result<()> {
        let usage = json!({ "resourceUsage": { "available": { "cpu": cpus.to_string() } } });
        self.patch_status(INTERNAL_CLUSTER, &format!("fleet-member-{cluster}/{cluster}"), &usage).map(drop)
    }

    /// Places the namespace `name`, with its settings at version 1. `spec` is added to the placement's own.
    pub(crate) fn place_with(&self, name: &str, policy: &Value, spec: &Value) -> Result<()> {
        self.release_version(name, 1)?;
        self.submit(&of_namespace(name, policy).with(json!({ "spec": spec })))
    }

    /// Places the namespace `name`, waits until it is available, and gives its clusters.
    pub(crate) fn place(&self, name: &str, policy: &Value) -> Result<Vec<String>> {
        self.place_with(name, policy, &json!({}))?;
        wait(&format!("{name} is available"), || Ok(self.is_available(name)))?;
        Ok(self.versions(name).into_iter().map(|(cluster, _)| cluster).collect())
    }

    /// Changes the settings in the namespace `name`.
    pub(crate) fn release_version(&self, name: &str, version: u32) -> Result<()> {
        let settings = SETTINGS.named(&format!("{name}/settings"));
        self.apply(&settings.with(json!({ "data": { "version": version.to_string() } }))).map(drop)
    }

    /// Creates `object`, and tries again if a webhook was too slow for its few seconds.
    pub(crate) fn submit(&self, object: &Value) -> Result<()> {
        let mut created = Ok(());
        wait("the webhooks answer", || {
            created = self.create(object).map(drop);
            Ok(created.as_ref().err().and_then(ApiError::status_of) != Some(500))
        })?;
        created
    }

    pub(crate) fn is_available(&self, placement: &str) -> bool {
        self.placements.get(placement).is_some_and(|it| is_true(&it, "ClusterResourcePlacementAvailable"))
    }

    /// The clusters that have a Work of the placement, with the version of the settings in it.
    pub(crate) fn versions(&self, placement: &str) -> Vec<(String, u32)> {
        let version = |work: &Value| {
            let settings =
                items(&work["spec"]["workload"]["manifests"]).find(|it| it["kind"] == SETTINGS.name)?;
            text(&settings["data"]["version"]).parse().ok()
        };
        let works = self.works(placement).into_iter();
        works.filter_map(|work| Some((cluster_of(&work).to_owned(), version(&work)?))).collect()
    }

    pub(crate) fn works(&self, placement: &str) -> Vec<Arc<Value>> {
        let mut works = self.members.works.items();
        let name = placement.rsplit('/').next();
        works.retain(|work| work["metadata"]["labels"]["kubernetes-fleet.io/parent-CRP"].as_str() == name);
        works
    }

    /// How many Works the hub has deleted from a cluster since `start`.
    pub(crate) fn deleted_works(&self, cluster: &str, start: Instant) -> usize {
        let mut changes = self.members.works.since(start);
        changes.retain(|change| change.deleted || change.object["metadata"]["deletionTimestamp"].is_string());
        changes.retain(|change| cluster_of(&change.object) == cluster);
        changes.iter().map(|change| key(&change.object)).collect::<BTreeSet<_>>().len()
    }
}

impl Deref for KubeFleet {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.node
    }
}

/// The placement of the namespace of its own name.
pub(crate) fn of_namespace(name: &str, policy: &Value) -> Value {
    let selector = json!({ "group": "", "version": "v1", "kind": "Namespace", "name": name });
    placement(name, policy).with(json!({ "spec": { "resourceSelectors": [selector] } }))
}

fn cluster_of(work: &Value) -> &str {
    text(&work["metadata"]["namespace"]).trim_start_matches("fleet-member-")
}

/// Whether a condition holds for the object's current spec.
pub(crate) fn is_true(object: &Value, condition: &str) -> bool {
    items(&object["status"]["conditions"]).any(|found| {
        found["type"] == condition
            && found["status"] == "True"
            && found["observedGeneration"] == object["metadata"]["generation"]
    })
}
