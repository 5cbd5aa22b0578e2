//! Writes the taints that [`super::decide`] decides on.

use std::sync::Arc;

use hubside_core::{
    cache::Cache,
    client::{Client, Patch},
    dry_run::DryRun,
    object::Key,
    queue::Next,
};

use crate::{
    api::{CLUSTER, Cluster},
    metrics::WRITES,
    taints::decide::{self, Correction},
};

const ACTION: &str = "taint";
/// Upstream's word for this change, which operators search their logs for.
const REASON: &str = "ManagedClusterConditionAvailableUpdated";

pub(crate) struct Tainter {
    pub(crate) client: Client,
    pub(crate) clusters: Cache<Cluster>,
    pub(crate) dry_run: Option<Arc<DryRun>>,
}

impl Tainter {
    pub(crate) async fn reconcile(&self, key: Key) -> anyhow::Result<Next> {
        let cluster = self.clusters.get(&key);
        let Some((Correction { taint, why, patch }, cluster)) =
            cluster.as_deref().and_then(decide::decide).zip(cluster)
        else {
            self.dry_run.iter().for_each(|dry_run| dry_run.agrees(&key, &[ACTION]));
            return Ok(Next::Done);
        };
        let taint = taint.map_or_else(|| "none".to_owned(), |taint| taint.to_string());
        if let Some(dry_run) = &self.dry_run {
            dry_run.differs(&key, ACTION, &format!("{why}, so the taint should be {taint}"));
            return Ok(Next::Done);
        }
        match WRITES.count(ACTION, self.client.patch(CLUSTER, &key, &Patch::Merge(patch)).await) {
            Ok(_) => tracing::info!(cluster = %key, reason = REASON, why, taint, "updated the taints"),
            Err(error) => return self.clusters.after_refusal(&cluster, error),
        }
        Ok(Next::Done)
    }
}
