//! addon-indexer's fleet: every add-on on every cluster, by one placement.

use std::fmt;
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use anyhow::Result;
use hubside_e2e::changes::next_matching;
use hubside_testhub::objects::condition;
use hubside_testhub::{Crds, Hub, Lines, Service, With, ocm};
use serde_json::{Value, json};

use super::controller::Fleet;
use super::fleet::{cluster_name, create_clusters};

const PLACEMENT: &str = "default/global";
/// As OCM's scheduler writes them.
const CLUSTERS_PER_DECISION: usize = 100;
/// Clusters beyond the fleet, which decision 0 takes in and drops, one at a time.
const SPARE_CLUSTERS: usize = 100;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Clusters
    #[arg(long, default_value = "2000")]
    clusters: NonZeroUsize,
    /// Add-ons, each on every cluster
    #[arg(long, default_value = "10")]
    addons: NonZeroUsize,
}

impl fmt::Display for Args {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} clusters x {} add-ons", self.clusters, self.addons)
    }
}

impl Fleet for Args {
    const SERVICE: &str = "addon-indexer";
    const FLAGS: &[&str] =
        &["--lifecycle=addon-manager", "--removal-grace=0s", "--max-removals=none", "--rollout=false"];
    const CRDS: Crds = Crds::Ocm;

    fn populate(&self, hub: &Hub) -> Result<()> {
        create_clusters(hub, self.clusters.get() + SPARE_CLUSTERS)?;
        let clusters: Vec<_> = (0..self.clusters.get()).map(cluster_name).collect();
        hub.create(&ocm::placement(PLACEMENT))?;
        let parts = [&clusters[..0]].into_iter().chain(clusters.chunks(CLUSTERS_PER_DECISION));
        hub.create_many(parts.enumerate().map(|(number, part)| ocm::decision(PLACEMENT, number, part)))?;

        for addon in (0..self.addons.get()).map(addon_name) {
            let uid = hub.create(&ocm::addon(&addon, &[PLACEMENT]))?["metadata"]["uid"].take();
            let owner = json!({
                "apiVersion": "addon.open-cluster-management.io/v1beta1",
                "kind": ocm::ADDON.name,
                "name": addon,
                "uid": uid,
                "controller": true,
                "blockOwnerDeletion": true,
            });
            let rest = json!({ "metadata": { "ownerReferences": [owner] }, "status": health_report(0) });
            hub.create_many(clusters.iter().map(|name| ocm::installation(name, &addon).with(rest.clone())))?;
        }
        Ok(())
    }

    fn visitors(name: &str) -> Vec<Value> {
        let placement = format!("default/{name}");
        vec![ocm::cluster(name, "True"), ocm::addon(name, &[&placement]), ocm::placement(&placement)]
    }

    fn follow(&self, hub: &Hub, _: &Service) -> Result<Lines> {
        hub.watch(ocm::INSTALLATION)
    }

    fn change(&self, hub: &Hub, effects: &Lines, number: usize) -> Result<Duration> {
        let reporter =
            format!("{}/{}", cluster_name(number % self.clusters), addon_name(number % self.addons));
        hub.patch_status(ocm::INSTALLATION, &reporter, &health_report(number))?;

        let spare = [cluster_name(self.clusters.get() + number / 2 % SPARE_CLUSTERS)];
        let (picked, effect) =
            if number.is_multiple_of(2) { (&spare[..], "ADDED") } else { (&[][..], "DELETED") };
        let start = Instant::now();
        hub.patch_status(ocm::DECISION, &ocm::decision_key(PLACEMENT, 0), &ocm::decision_status(picked))?;
        for _ in 0..self.addons.get() {
            next_matching(effects, "every add-on to follow the decision", |line| {
                Ok((serde_json::from_str::<Value>(line)?["type"] == effect).then_some(()))
            })?;
        }
        Ok(start.elapsed())
    }
}

fn addon_name(number: usize) -> String {
    format!("addon-{number:03}")
}

/// An installation's status, as its agent writes it.
fn health_report(number: usize) -> Value {
    let stages = ["Configured", "Progressing", "RegistrationApplied", "ManifestApplied", "Available"];
    let message = json!({ "message": format!("This step has finished, as of health report {number}") });
    let conditions = stages.map(|stage| condition(stage, "True").with(message.clone()));
    json!({ "namespace": "open-cluster-management-agent-addon", "conditions": conditions })
}
