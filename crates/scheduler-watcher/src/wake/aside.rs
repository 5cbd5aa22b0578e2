//! Runs cycles on another thread, since the main one renews the Lease.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use hubside_core::object::Object;
use tokio::task::spawn_blocking;

use crate::{
    api::{Kinds, UpdateRun, names::Name},
    follow::Followed,
    schedule::cycle::Clusters,
    wake::state::Watcher,
};

/// The clusters and the update runs as they were when the work began.
pub(super) struct FleetCopy<'a> {
    watcher: &'a Watcher,
    /// [`Clusters::ignoring_leaving`].
    pub(super) clusters: &'a Clusters<'a>,
    runs: HashMap<Name, Vec<Arc<Object<UpdateRun>>>>,
}

impl FleetCopy<'_> {
    /// `None` if the placement is gone or does not parse. The lock is not held while `judge` runs.
    pub(super) fn follow<T>(&self, name: &Name, judge: impl FnOnce(&Followed) -> T) -> Option<T> {
        let (object, bindings) = self.watcher.copy_of(name)?;
        let runs_known = self.watcher.caches.runs[Kinds::index_of(&object.key)].is_listed();
        let runs = runs_known.then(|| self.runs.get(name).map_or(&[][..], Vec::as_slice));
        Some(judge(&Followed::new(&object.key, object.view.as_ref().ok()?, bindings.as_deref(), None, runs)))
    }
}

impl Watcher {
    /// Also returns how long `work` took.
    pub(super) async fn aside<T: Default + Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&FleetCopy) -> T + Send + 'static,
    ) -> (T, Duration) {
        let watcher = self.clone();
        let done = spawn_blocking(move || {
            let start = Instant::now();
            let objects: Vec<_> = watcher.caches.clusters.read().objects().cloned().collect();
            let clusters = Clusters::new(objects.iter().map(|object| &**object), true).ignoring_leaving();
            let mut runs = HashMap::<_, Vec<_>>::new();
            for cache in &watcher.caches.runs {
                for object in cache.read().objects() {
                    if let Ok(run) = &object.view {
                        runs.entry(UpdateRun::placement_key(&object.key, run))
                            .or_default()
                            .push(object.clone());
                    }
                }
            }
            (work(&FleetCopy { watcher: &watcher, clusters: &clusters, runs }), start.elapsed())
        });
        // The panic is in the log, and the next round may do better.
        done.await.unwrap_or_default()
    }
}
