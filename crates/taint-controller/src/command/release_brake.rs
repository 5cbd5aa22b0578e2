//! `release-brake`: annotates the silent clusters, so that the brake neither counts nor protects them.
//!
//! The annotation outlasts a restart of the controller, and cannot be forgotten: the next renewal makes it void.

use hubside_core::{cli::print, object::Object};
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::{
    batch::{Batch, Edit},
    fleet,
};
use crate::{
    api::cluster::{Availability, BRAKE_RELEASED, Cluster},
    cli::FleetArgs,
    leases::heartbeats::Heartbeat,
    taints::brake::{is_released, release_value, silent_from},
};

pub(crate) async fn run(args: &FleetArgs) -> anyhow::Result<()> {
    let (mut batch, now) = (Batch::connect(&args.write).await?, Timestamp::now());
    let mut clusters = fleet::clusters(&batch.source(), args.selector.as_deref()).await?;
    let heartbeats = fleet::heartbeats(&batch.source(), now).await?;
    let heartbeat_of = |cluster: &Object<Cluster>| heartbeats.get(&cluster.key.name).copied();
    clusters.retain(|cluster| needs_release(cluster, heartbeat_of(cluster), now));
    if clusters.is_empty() {
        return print("no silent cluster is left to release\n");
    }
    for cluster in clusters {
        let annotations = json!({BRAKE_RELEASED: release_value(heartbeat_of(&cluster))});
        let patch = json!({"metadata": {"annotations": annotations}});
        batch.edit(cluster, |_, _| Edit { patch: Some(patch.clone()), outcome: "released".to_owned() }).await;
    }
    batch.finish()
}

fn needs_release(object: &Object<Cluster>, heartbeat: Option<Heartbeat>, now: Timestamp) -> bool {
    object.view.as_ref().is_ok_and(|cluster| {
        // The mark also shows a silent agent whose clock is fast, which one look at its Lease cannot.
        let is_silent = cluster.availability() == Some(Availability::Unknown)
            || heartbeat.is_some_and(|heartbeat| silent_from(cluster, heartbeat) <= now);
        is_silent
            && !object.deleting
            && (cluster.is_held() || cluster.health_taints().next().is_none())
            && !is_released(cluster, heartbeat)
    })
}
