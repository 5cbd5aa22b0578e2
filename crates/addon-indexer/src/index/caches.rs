//! The five caches of a running service.

use std::{
    borrow::Cow,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use hubside_core::{
    cache::Cache,
    client::{Client, Error},
    controller::Controller,
};
use parking_lot::RwLock;

use crate::{
    api::{self, Addon, Cluster, Decision, Installation, Placement, Policy, Versions, lifecycle::Lifecycle},
    index::fleet::{Fleet, Selections, Stores},
};

pub(crate) use crate::index::fleet::Event;

pub(crate) struct Caches {
    pub(crate) addons: Cache<Addon>,
    pub(crate) installations: Cache<Installation>,
    pub(crate) placements: Cache<Placement>,
    pub(crate) decisions: Cache<Decision>,
    pub(crate) clusters: Cache<Cluster>,
    pub(crate) lifecycle: Lifecycle,
    pub(crate) policy: Policy,
    selections: RwLock<Selections>,
    newer_is_served: AtomicBool,
    older_is_served: AtomicBool,
}

impl Caches {
    pub(crate) fn new(lifecycle: Lifecycle, policy: Policy) -> Self {
        let stores = Stores::default();
        Self {
            addons: Cache::new(api::watch(api::ADDON), stores.addons),
            installations: Cache::new(api::watch(api::INSTALLATION), stores.installations),
            placements: Cache::new(api::watch(api::PLACEMENT), stores.placements),
            decisions: Cache::new(api::watch(api::DECISION), stores.decisions),
            clusters: Cache::new(api::watch(api::CLUSTER), stores.clusters),
            lifecycle,
            policy,
            selections: RwLock::default(),
            newer_is_served: AtomicBool::new(true),
            older_is_served: AtomicBool::new(true),
        }
    }

    /// Keeps the caches filled, and calls `on_change` after each change, with no store locked.
    pub(crate) fn watch(
        self: &Arc<Self>,
        controller: &mut Controller,
        on_change: impl Fn(Event) + Send + Sync + 'static,
    ) {
        let this = Arc::clone(self);
        let on_change = Arc::new(move |event: Event| {
            this.selections.write().update(event, &this.addons.read(), &this.decisions.read());
            on_change(event);
        });
        let notify = Arc::clone(&on_change);
        controller.watch(&self.addons, move |change| notify(Event::Addon(change)));
        let notify = Arc::clone(&on_change);
        controller.watch(&self.installations, move |change| notify(Event::Installation(change)));
        let notify = Arc::clone(&on_change);
        controller.watch(&self.placements, move |change| notify(Event::Placement(change)));
        let notify = Arc::clone(&on_change);
        controller.watch(&self.decisions, move |change| notify(Event::Decision(change)));
        controller.watch(&self.clusters, move |change| on_change(Event::Cluster(change)));
    }

    /// Asks which versions of the add-on API the hub serves, and returns whether that has changed. The garbage
    /// collector cannot follow an owner reference to any other. A version counts as served if we cannot tell.
    pub(crate) async fn discover_versions(&self, client: &Client) -> bool {
        let mut changed = false;
        for (kind, served) in
            [(api::ADDON, &self.newer_is_served), (api::older(api::ADDON), &self.older_is_served)]
        {
            let found = !matches!(client.discover(kind, &[]).await, Err(Error::NotServed(_)));
            changed |= served.swap(found, Ordering::Relaxed) != found;
        }
        changed
    }

    pub(crate) fn read<T>(&self, read: impl FnOnce(&Fleet) -> T) -> T {
        read(&Fleet {
            addons: &self.addons.read(),
            installations: &self.installations.read(),
            placements: &self.placements.read(),
            decisions: &self.decisions.read(),
            clusters: &self.clusters.read(),
            selections: Cow::Borrowed(&self.selections.read()),
            lifecycle: &self.lifecycle,
            policy: self.policy,
            versions: Versions {
                in_use: self.addons.kind().version,
                newer_is_served: self.newer_is_served.load(Ordering::Relaxed),
                older_is_served: self.older_is_served.load(Ordering::Relaxed),
            },
        })
    }
}
