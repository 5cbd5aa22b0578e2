//! The five caches of a running service.

use std::sync::atomic::{AtomicBool, Ordering};

use hubside_core::cache::Cache;
use hubside_core::client::{Client, Error};
use hubside_core::object::Exists;

use crate::api::lifecycle::Lifecycle;
use crate::api::{self, Addon, Cluster, Decision, Installation, Versions};
use crate::index::fleet::{Fleet, Stores};

pub(crate) struct Caches {
    pub(crate) addons: Cache<Addon>,
    pub(crate) installations: Cache<Installation>,
    pub(crate) placements: Cache<Exists>,
    pub(crate) decisions: Cache<Decision>,
    pub(crate) clusters: Cache<Cluster>,
    pub(crate) lifecycle: Lifecycle,
    older_is_served: AtomicBool,
}

impl Caches {
    pub(crate) fn new(lifecycle: Lifecycle) -> Self {
        let stores = Stores::default();
        Self {
            addons: Cache::new(api::watch(api::ADDON), stores.addons),
            installations: Cache::new(api::watch(api::INSTALLATION), stores.installations),
            placements: Cache::new(api::watch(api::PLACEMENT), stores.placements),
            decisions: Cache::new(api::watch(api::DECISION), stores.decisions),
            clusters: Cache::new(api::watch(api::CLUSTER), stores.clusters),
            lifecycle,
            older_is_served: AtomicBool::new(true),
        }
    }

    /// The garbage collector cannot follow a reference to a version that the hub has dropped. If we cannot
    /// tell, such references stay as they are.
    pub(crate) async fn discover_older_version(&self, client: &Client) {
        let dropped = matches!(client.discover(api::older(api::ADDON), &[]).await, Err(Error::NotServed(_)));
        self.older_is_served.store(!dropped, Ordering::Relaxed);
    }

    pub(crate) fn read<T>(&self, read: impl FnOnce(&Fleet) -> T) -> T {
        read(&Fleet {
            addons: &self.addons.read(),
            installations: &self.installations.read(),
            placements: &self.placements.read(),
            decisions: &self.decisions.read(),
            clusters: &self.clusters.read(),
            lifecycle: &self.lifecycle,
            versions: Versions {
                in_use: self.addons.kind().version,
                older_is_served: self.older_is_served.load(Ordering::Relaxed),
            },
        })
    }
}
