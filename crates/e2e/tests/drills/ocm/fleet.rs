//! Clusters and placements: how a story makes them, and what the hub says of them.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use hubside_e2e::chart::{items, text};
use hubside_e2e::drill::{PATIENCE, time_until, wait};
use hubside_testhub::objects::key;
use hubside_testhub::{With, ocm};
use serde_json::{Value, json};

use crate::agents::{LEASE, is_true};
use crate::hub::Ocm;

/// How long a cluster is silent before it is marked Unknown.
pub(crate) const SILENCE: Duration = LEASE.saturating_mul(5);
/// taint-controller's default `--taint-after`.
pub(crate) const TAINT_AFTER: Duration = Duration::from_secs(30);
/// Time for the controllers to act on something that is due.
pub(crate) const SLACK: Duration = Duration::from_secs(20);

const UNREACHABLE: &str = "cluster.open-cluster-management.io/unreachable";
const HELD: &str = "hubside.io/unhealthy";

/// A cluster whose agent is yet to report. It has its name as a label, by which placements select it.
pub(crate) fn cluster(name: &str) -> Value {
    ocm::CLUSTER.named(name).with_label("name", name).with(json!({ "spec": { "hubAcceptsClient": true } }))
}

/// A placement of those of these clusters that lack the label `retired`. It tolerates no taint.
pub(crate) fn placement(name: &str, clusters: &[String]) -> Value {
    ocm::placement(&format!("default/{name}")).with(selecting(&json!([
        { "key": "name", "operator": "In", "values": clusters },
        { "key": "retired", "operator": "DoesNotExist" },
    ])))
}

/// The patch that makes a placement select by these expressions.
pub(crate) fn selecting(expressions: &Value) -> Value {
    let selector = json!({ "labelSelector": { "matchExpressions": expressions } });
    json!({ "spec": { "predicates": [{ "requiredClusterSelector": selector }] } })
}

pub(crate) fn names(prefix: &str, size: usize) -> Vec<String> {
    (1..=size).map(|number| format!("{prefix}-{number:02}")).collect()
}

impl Ocm {
    /// Healthy clusters whose names start with `prefix`. Those that exist already are used again.
    pub(crate) fn fleet(&self, prefix: &str, size: usize) -> Result<Vec<String>> {
        self.join(names(prefix, size), &json!({}))
    }

    /// A [`Self::fleet`] with short Leases, for a story that cuts clusters off.
    pub(crate) fn fragile_fleet(&self, prefix: &str, size: usize) -> Result<Vec<String>> {
        self.join(names(prefix, size), &json!({ "spec": { "leaseDurationSeconds": LEASE.as_secs() } }))
    }

    fn join(&self, fleet: Vec<String>, settings: &Value) -> Result<Vec<String>> {
        self.agents.connect(&fleet);
        for name in fleet.iter().filter(|name| self.clusters.get(name).is_none()) {
            wait("the cluster is made", || self.apply(&cluster(name).with(settings.clone())).map(|_| true))?;
        }
        wait("the fleet is healthy", || Ok(self.are_healthy(&fleet)))?;
        Ok(fleet)
    }

    /// A [`Self::fragile_fleet`] that is all the hub has, for a story about a share of it.
    pub(crate) fn whole_fleet(&self, size: usize) -> Result<Vec<String>> {
        let fleet = self.fragile_fleet("cluster", size)?;
        ensure!(self.clusters.items().len() == size, "an earlier drill left more than {size} clusters");
        Ok(fleet)
    }

    /// Makes a [`placement`], and waits for its decision.
    pub(crate) fn place(&self, name: &str, clusters: &[String]) -> Result<()> {
        self.apply(&placement(name, clusters))?;
        wait("the placement is decided", || Ok(self.chosen(name) == clusters.iter().cloned().collect()))
    }

    /// Cuts clusters off, and waits until the hub has marked them and any taint is overdue.
    pub(crate) fn lose(&self, clusters: &[String]) -> Result<()> {
        self.agents.cut_off(clusters);
        wait("the clusters are marked", || Ok(self.count(clusters, is_available) == 0))?;
        std::thread::sleep(TAINT_AFTER + SLACK);
        Ok(())
    }

    /// Lets clusters return, and gives the time until they are healthy and `is_whole`.
    pub(crate) fn bring_back(&self, clusters: &[String], is_whole: impl Fn() -> bool) -> Option<Duration> {
        self.agents.connect(clusters);
        time_until(PATIENCE, || Ok(self.are_healthy(clusters) && is_whole()))
    }

    /// Whether all are Available, and have no taint.
    pub(crate) fn are_healthy(&self, clusters: &[String]) -> bool {
        self.count(clusters, |cluster| is_available(cluster) && ocm::taint_keys(cluster).is_empty())
            == clusters.len()
    }

    /// How many of these clusters match now.
    pub(crate) fn count(&self, clusters: &[String], matches: impl Fn(&Value) -> bool) -> usize {
        clusters.iter().filter_map(|name| self.clusters.get(name)).filter(|cluster| matches(cluster)).count()
    }

    /// How many of these clusters matched at any time after `start`.
    pub(crate) fn count_since(
        &self,
        start: Instant,
        clusters: &[String],
        matches: impl Fn(&Value) -> bool,
    ) -> usize {
        let changes = self.clusters.since(start);
        let did = |name: &&String| {
            changes.iter().any(|change| key(&change.object) == **name && matches(&change.object))
        };
        clusters.iter().filter(did).count()
    }

    /// The clusters in a placement's decisions.
    pub(crate) fn chosen(&self, placement: &str) -> BTreeSet<String> {
        let decisions = self.decisions.items();
        decisions
            .iter()
            .filter(|decision| is_of(decision, placement))
            .flat_map(|decision| listed(decision))
            .collect()
    }

    /// How many of these clusters a placement with one decision left out at any time after `start`.
    pub(crate) fn dropped_since(&self, start: Instant, placement: &str, clusters: &[String]) -> usize {
        let changes = self.decisions.since(start);
        let versions = changes.iter().filter(|change| is_of(&change.object, placement));
        let versions: Vec<_> = versions.map(|change| listed(&change.object)).collect();
        clusters.iter().filter(|cluster| versions.iter().any(|version| !version.contains(cluster))).count()
    }
}

pub(crate) fn is_available(cluster: &Value) -> bool {
    is_true(cluster, ocm::AVAILABLE)
}

/// Whether it has OCM's taint for a silent cluster.
pub(crate) fn is_tainted(cluster: &Value) -> bool {
    ocm::taint_keys(cluster).iter().any(|key| key == UNREACHABLE)
}

/// Whether it has our taint that keeps only new work away.
pub(crate) fn is_held(cluster: &Value) -> bool {
    ocm::taint_keys(cluster).iter().any(|key| key == HELD)
}

fn is_of(decision: &Value, placement: &str) -> bool {
    decision["metadata"]["labels"]["cluster.open-cluster-management.io/placement"] == placement
}

fn listed(decision: &Value) -> Vec<String> {
    items(&decision["status"]["decisions"]).map(|entry| text(&entry["clusterName"]).to_owned()).collect()
}
