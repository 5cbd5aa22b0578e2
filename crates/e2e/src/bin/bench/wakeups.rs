//! scheduler-watcher's fleet: clusters in groups, and placements that each pick one group.

use std::fmt;
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use anyhow::Result;
use hubside_e2e::changes;
use hubside_testhub::kubefleet::{self, MEMBER_CLUSTER};
use hubside_testhub::{Crds, Hub, Lines, Service, With};
use serde_json::{Value, json};

use super::controller::Fleet;
use super::fleet::cluster_name;
use super::measure::report;

const CLUSTERS_PER_GROUP: usize = 20;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Member clusters
    #[arg(long, default_value = "1000")]
    clusters: NonZeroUsize,
    /// PickAll placements, each on a group of 20 clusters
    #[arg(long, default_value = "1000")]
    placements: NonZeroUsize,
    /// Every placement matches every cluster's labels, and asks for one of this many amounts of free CPU
    #[arg(long, value_name = "AMOUNTS")]
    wide: Option<NonZeroUsize>,
    /// Also create each placement's bindings, for a run with --watch-bindings
    #[arg(long)]
    bindings: bool,
}

impl fmt::Display for Args {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} clusters x {} placements", self.clusters, self.placements)
    }
}

impl Fleet for Args {
    const SERVICE: &str = "scheduler-watcher";
    const FLAGS: &[&str] = &[];
    const CRDS: Crds = Crds::KubeFleet;

    fn populate(&self, hub: &Hub) -> Result<()> {
        let clusters: Vec<_> = (0..self.clusters.get()).map(cluster_name).collect();
        hub.create_many(clusters.iter().enumerate().map(|(number, name)| {
            let group = (number / CLUSTERS_PER_GROUP).to_string();
            kubefleet::member_cluster(name).with_label("env", "prod").with_label("group", &group)
        }))?;
        let group_size = if self.wide.is_some() { clusters.len() } else { CLUSTERS_PER_GROUP };
        let placements = || {
            let groups = clusters.chunks(group_size).enumerate().cycle();
            (0..self.placements.get()).zip(groups).map(|(number, (group, members))| (number, group, members))
        };
        hub.create_many(placements().map(|(number, group, members)| {
            let policy = if let Some(amounts) = self.wide {
                wide_policy(number % amounts)
            } else {
                kubefleet::pick_all(&[("group", &group.to_string())])
            };
            kubefleet::scheduled(kubefleet::placement(&placement_name(number), &policy), members)
        }))?;
        if self.bindings {
            hub.install_crds(&kubefleet::binding_crds())?;
            hub.create_many(placements().flat_map(|(number, _, members)| {
                members.iter().map(move |cluster| kubefleet::binding(&placement_name(number), cluster))
            }))?;
        }
        Ok(())
    }

    fn visitors(name: &str) -> Vec<Value> {
        vec![kubefleet::member_cluster(name), kubefleet::placement(name, &kubefleet::pick_fixed(&[name]))]
    }

    fn follow(&self, _: &Hub, watcher: &Service) -> Result<Lines> {
        changes::follow(watcher)
    }

    fn change(&self, hub: &Hub, effects: &Lines, number: usize) -> Result<Duration> {
        let cluster = number % self.clusters;
        let name = cluster_name(cluster);
        let start = Instant::now();
        if number % 10 == 9 {
            // The placements of another group gain the cluster. The second label changes even with one group.
            let groups = self.clusters.get().div_ceil(CLUSTERS_PER_GROUP);
            let group = (cluster / CLUSTERS_PER_GROUP + 1 + number / self.clusters) % groups;
            let labels = json!({ "group": group.to_string(), "moved": number.to_string() });
            hub.patch(MEMBER_CLUSTER, &name, &json!({ "metadata": { "labels": labels } }))?;
        } else {
            let available = json!({ "cpu": format!("{}u", 4_000_001 + number) });
            let status = kubefleet::heartbeat(0).with(json!({ "resourceUsage": { "available": available } }));
            hub.patch_status(MEMBER_CLUSTER, &name, &status)?;
        }
        changes::next_for(effects, &name)?;
        Ok(start.elapsed())
    }

    fn summarize(&self, watcher: &Service) -> Result<()> {
        let ours = watcher.count("hubside_watcher_wakeups_total", &[])?;
        let upstream = watcher.count("hubside_watcher_upstream_wakeups_total", &[])?;
        report("wake-ups", format!("{ours}, where KubeFleet's rule makes {upstream}"));
        Ok(())
    }
}

fn placement_name(number: usize) -> String {
    format!("app-{number:06}")
}

/// The amount is so small that every cluster has it.
fn wide_policy(micro_cpus: usize) -> Value {
    let cpu = json!({ "name": "resources.kubernetes-fleet.io/available-cpu", "operator": "Ge", "values": [format!("{micro_cpus}u")] });
    kubefleet::pick_all_where(&json!({
        "labelSelector": { "matchLabels": { "env": "prod" } },
        "propertySelector": { "matchExpressions": [cpu] },
    }))
}
