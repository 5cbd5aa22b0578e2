//! `status`: whether the protection is in force, and what it is doing.

mod text;

use anyhow::ensure;
use hubside_core::{
    cache::Watch,
    cli::{Output, Table, print},
    client::Client,
    object::{Key, Object},
    source::Source,
};
use serde::Serialize;

use self::text::list;
use super::{
    fleet,
    shards::{self, Shard},
};
use crate::{
    PROGRAM,
    api::{
        cluster::{Availability, Cluster},
        placement::Placement,
    },
    cli::StatusArgs,
    install::take_over,
    settings::Settings,
};

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    protected: bool,
    /// Why it is not.
    problems: Vec<String>,
    warnings: Vec<String>,
    instances: Vec<InstanceStatus>,
    clusters: usize,
    held: Vec<Key>,
    tainted: Vec<Key>,
    cordoned: Vec<Key>,
    /// Clusters with the taint of a hold that nobody keeps up.
    left_over: Vec<Key>,
}

#[derive(Debug, Serialize)]
struct InstanceStatus {
    lease: Key,
    leader: Option<String>,
    #[serde(flatten)]
    settings: Settings,
}

pub(crate) async fn run(args: &StatusArgs) -> anyhow::Result<()> {
    let client = args.kubeconfig.connect(PROGRAM).await?;
    let source = Source::Hub(client.clone());
    let clusters = fleet::clusters(&source, args.selector.as_deref()).await?;
    let shards = shards::read(&source).await?;

    let mut status = Status::of(&clusters, &shards);
    for shard in in_use(&shards, &clusters) {
        status.add_instance(&client, shard).await;
    }
    if status.instances.is_empty() {
        status.problems.push(
            "no taint-controller has published its settings: none is installed, or it is a dry run or holds no election"
                .to_owned(),
        );
    }
    status.warnings.extend(placement_warning(&source).await);
    status.protected = status.problems.is_empty();

    match args.output {
        Output::Table => print(&status.text())?,
        output => output.print(&status, |_| Table::new([], []))?,
    }
    ensure!(status.protected, "the fleet is not protected");
    Ok(())
}

/// Leaves out the Lease of a shard that is no more. A hub without clusters shows every instance that leads.
fn in_use<'a>(shards: &'a [Shard], clusters: &'a [Object<Cluster>]) -> impl Iterator<Item = &'a Shard> {
    shards.iter().filter(move |shard| {
        let is_its = |cluster: &Object<Cluster>| {
            shards::of(shards, &cluster.key).is_some_and(|first| first.instance.lease == shard.instance.lease)
        };
        let is_first = shards[0].instance.lease == shard.instance.lease;
        clusters.iter().any(is_its) || (clusters.is_empty() && (is_first || shard.instance.leader.is_some()))
    })
}

impl Status {
    fn of(clusters: &[Object<Cluster>], shards: &[Shard]) -> Self {
        let (mut status, mut unmatched) = (Self { clusters: clusters.len(), ..Self::default() }, Vec::new());
        for Object { key, view, .. } in clusters {
            let shard = shards::of(shards, key);
            unmatched.extend(shard.is_none().then(|| key.clone()));
            let cluster = match view {
                Ok(cluster) => cluster,
                Err(error) => {
                    status.warnings.push(format!("the cluster {key} is unreadable, and left alone: {error}"));
                    continue;
                }
            };
            let is_kept_up = shard.is_some_and(|shard| shard.instance.leader.is_some())
                && cluster.availability() != Some(Availability::True);
            for (is_listed, list) in [
                (cluster.is_held() && is_kept_up, &mut status.held),
                (cluster.is_held() && !is_kept_up, &mut status.left_over),
                (cluster.health_taints().next().is_some(), &mut status.tainted),
                (cluster.cordon().is_some(), &mut status.cordoned),
            ] {
                list.extend(is_listed.then(|| key.clone()));
            }
        }
        if !unmatched.is_empty() && !shards.is_empty() {
            status.problems.push(format!("no instance's --cluster-selector matches {}", list(&unmatched)));
        }
        if !status.left_over.is_empty() {
            status.warnings.push(format!(
                "the taint hubside.io/unhealthy is left on {}, and keeps new work away: run taint-controller clear-holds",
                list(&status.left_over)
            ));
        }
        status
    }

    async fn add_instance(&mut self, client: &Client, Shard { instance, .. }: &Shard) {
        let (lease, settings) = (instance.lease.clone(), instance.settings.clone());
        if instance.leader.is_none() {
            self.problems.push(format!("no replica holds the Lease {lease}"));
        } else {
            let problem = take_over::problem(client, &lease, settings.cluster_selector.as_deref()).await;
            let unknown = |error| Some(format!("cannot tell whether the take-over is in force: {error}"));
            self.problems.extend(problem.unwrap_or_else(unknown));
        }
        if settings.protection.brake_threshold.0.is_none() {
            self.problems
                .push(format!("{lease} has no brake: it needs --monitor-leases and --brake-threshold"));
        }
        self.instances.push(InstanceStatus { lease, leader: instance.leader.clone(), settings });
    }
}

async fn placement_warning(source: &Source) -> Option<String> {
    let mut placements = match source.list::<Placement>(&Watch::of::<Placement>().optional()).await {
        Ok(placements) => placements,
        Err(error) => return Some(format!("placements are not checked: {error:#}")),
    };
    placements.retain(|placement| placement.view.as_ref().is_ok_and(Placement::drops_silent_clusters));
    let keys: Vec<_> = placements.into_iter().map(|placement| placement.key).collect();
    (!keys.is_empty()).then(|| {
        format!(
            "placements that select on OCM's addon-* labels drop a silent cluster without any taint, so the brake \
             does not cover {}. Select with the operator Exists",
            list(&keys)
        )
    })
}
