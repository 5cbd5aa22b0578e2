//! Writes the taints that [`decide`] asks for.

use std::sync::Arc;

use hubside_core::{
    cache::{Cache, Change},
    client::{Client, Patch},
    controller::Controller,
    metrics::set_count,
    object::Key,
    queue::{Next, Queue},
    write::{Write, Writer},
};

use super::decide::{Decision, decide};
use crate::{
    WORKERS,
    api::{
        cluster::{CLUSTER, Cluster},
        taint::HealthTaint,
    },
    metrics::METRICS,
};

const TAINT: &str = "taint";
pub(crate) const ACTIONS: &[&str] = &[TAINT];
/// OCM's word for this change, which operators search their logs for.
const REASON: &str = "ManagedClusterConditionAvailableUpdated";

pub(crate) struct Tainter {
    client: Client,
    clusters: Cache<Cluster>,
    writer: Writer,
    queue: Queue<Key>,
}

impl Tainter {
    pub(crate) fn start(
        controller: &mut Controller,
        clusters: &Cache<Cluster>,
        writer: &Writer,
    ) -> Arc<Self> {
        let tainter = Arc::new(Self {
            client: controller.client(),
            clusters: clusters.clone(),
            writer: writer.clone(),
            queue: Queue::new("taints"),
        });
        let (this, clusters) = (Arc::clone(&tainter), clusters.clone());
        let seed = move || clusters.keys();
        controller.work(&tainter.queue, WORKERS, seed, move |key| Arc::clone(&this).reconcile(key));
        tainter
    }

    pub(crate) fn cluster_changed(&self, change: &Change<Cluster>) {
        self.queue.add(change.key());
    }

    pub(crate) fn update_gauges(&self) {
        let clusters = self.clusters.read();
        for taint in HealthTaint::ALL.map(Some).into_iter().chain([None]) {
            let readable = clusters.objects().filter_map(|cluster| cluster.view.as_ref().ok());
            let count = readable.filter(|cluster| cluster.health_taints().next() == taint).count();
            set_count(&METRICS.clusters.with_label_values(&[names(taint.as_slice())]), count);
        }
    }

    async fn reconcile(self: Arc<Self>, key: Key) -> anyhow::Result<Next> {
        let cluster = self.clusters.get(&key);
        let Some(Decision { taints, why, patch: Some(patch) }) = cluster.as_deref().and_then(decide) else {
            self.writer.settled(&key, ACTIONS);
            return Ok(Next::Done);
        };
        let reason = format!("{REASON}: {why}, so the taint should be {}", names(&taints));
        let (write, patch) = (Write { action: TAINT, key: &key, reason: &reason }, Patch::Merge(patch));
        let request = self.client.patch(CLUSTER, &key, &patch);
        self.writer.write(write, &self.clusters, cluster.as_deref(), request).await.into_next()
    }
}

fn names(taints: &[HealthTaint]) -> String {
    if taints.is_empty() {
        return "none".to_owned();
    }
    taints.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and ")
}
