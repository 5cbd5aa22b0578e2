//! The clusters and their heartbeats, read once.

use std::collections::HashMap;

use hubside_core::{object::Object, ocm::lease, source::Source};
use k8s_openapi::jiff::Timestamp;
use smol_str::SmolStr;

use crate::{
    api::cluster::{self, Cluster},
    leases::heartbeats::Heartbeat,
};

pub(super) async fn clusters(
    source: &Source,
    selector: Option<&str>,
) -> anyhow::Result<Vec<Object<Cluster>>> {
    source.list(&cluster::watch(selector)).await
}

/// By cluster.
pub(super) async fn heartbeats(
    source: &Source,
    now: Timestamp,
) -> anyhow::Result<HashMap<SmolStr, Heartbeat>> {
    let leases = source.list(&lease::watch()).await?;
    // Files are not filtered.
    let ours = leases.iter().filter(|found| found.key.name == lease::NAME);
    Ok(ours.map(|found| (found.key.namespace.clone(), Heartbeat::of(found, None, now))).collect())
}
