//! `clear-holds`: removes the taint of held clusters, which the stock controller cannot.

use hubside_core::{cli::print, object::Object};

use super::{
    batch::{Batch, Edit},
    fleet,
};
use crate::{api::cluster::Cluster, cli::FleetArgs, taints::patch};

pub(crate) async fn run(args: &FleetArgs) -> anyhow::Result<()> {
    let mut batch = Batch::connect(&args.write).await?;
    let mut clusters = fleet::clusters(&batch.source(), args.selector.as_deref()).await?;
    clusters.retain(|cluster| cluster.view.as_ref().is_ok_and(Cluster::is_held));
    if clusters.is_empty() {
        return print("no cluster is held\n");
    }
    for cluster in clusters {
        batch.edit(cluster, clear).await;
    }
    batch.finish()
}

fn clear(object: &Object<Cluster>, cluster: &Cluster) -> Edit {
    Edit { patch: cluster.is_held().then(|| patch::without_hold(object)), outcome: "cleared".to_owned() }
}
