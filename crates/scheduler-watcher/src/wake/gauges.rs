//! The gauges that are set at each scrape.

use hubside_core::{cache::Cache, metrics::set_count};

use crate::{
    metrics::METRICS,
    schedule::eligibility::eligibility,
    wake::{queue::Standing, state::Watcher},
};

const STANDINGS: [(Standing, &str); 4] = [
    (Standing::Waiting, "waiting"),
    (Standing::Claimed, "claimed"),
    (Standing::BackingOff, "backing_off"),
    (Standing::Held, "held"),
];

impl Watcher {
    /// Only eligibility is counted here, as it changes with time alone: a scrape shares its thread with the renewal
    /// of the Lease, and must stay short.
    pub(crate) fn refresh_gauges(&self) {
        let (now, clusters) = (self.now(), self.caches.clusters.read());
        let readable = clusters.objects().flat_map(|object| &object.view);
        set_count(&METRICS.clusters, clusters.objects().len());
        set_count(&METRICS.eligible, readable.filter(|cluster| eligibility(cluster, now).is_ok()).count());
        set_count(&METRICS.streams, self.changes.readers());
        METRICS.bindings_watched.set(self.caches.bindings.iter().any(Cache::is_listed).into());
        let depths = self.with_queue(|leader| STANDINGS.map(|(standing, _)| leader.queue.depth(standing)));
        for ((_, label), depth) in STANDINGS.into_iter().zip(depths.unwrap_or_default()) {
            set_count(&METRICS.depth.with_label_values(&[label]), depth);
        }
        let oldest = self.with_queue(|leader| Some(leader.now - leader.queue.waiting_since()?));
        METRICS.oldest.set(oldest.flatten().unwrap_or_default().as_secs_f64());
        let placements = &self.state.lock().placements;
        set_count(&METRICS.placements, placements.iter().len());
        set_count(&METRICS.unfulfilled, placements.unfulfilled_count());
    }
}
