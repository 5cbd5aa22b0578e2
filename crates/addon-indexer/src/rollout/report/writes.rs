//! What taking over an add-on would write, for `handover`.

use k8s_openapi::jiff::Timestamp;
use serde::Serialize;
use smol_str::SmolStr;

use crate::{
    index::fleet::Fleet,
    metrics::ADDON_STATUS,
    rollout::{
        addon_status,
        report::{self, Snapshot},
    },
};

#[derive(Debug, Serialize)]
pub(crate) struct PendingWrite {
    /// `None` for the add-on's own status.
    pub(crate) cluster: Option<SmolStr>,
    pub(crate) action: &'static str,
    pub(crate) reason: String,
}

/// The status writes that `--rollout` would make now if the add-on were ours, whatever its lifecycle says.
pub(crate) fn pending_writes(fleet: &Fleet, addon: &SmolStr, now: Timestamp) -> Vec<PendingWrite> {
    let list = |snapshot: &Snapshot| {
        let Snapshot { rollout, addon, fleet, .. } = snapshot;
        let own = addon_status::decide(snapshot, false).map(|update| PendingWrite {
            cluster: None,
            action: ADDON_STATUS,
            reason: update.reason(),
        });
        let installations = fleet.clusters_with(&rollout.addon).filter_map(|cluster| {
            let update = rollout.update(cluster, fleet)?;
            Some(PendingWrite {
                cluster: Some(cluster.clone()),
                action: update.action(),
                reason: update.reason(),
            })
        });
        own.into_iter().chain(installations).filter(|_| !addon.deleting).collect()
    };
    report::of_objects(fleet, addon, now, list).unwrap_or_default()
}
