//! The caches of a running service: one for each kind.

use std::{borrow::Cow, mem, slice, sync::Arc};

use hubside_core::{
    cache::{Cache, Watch},
    client::{Client, Error},
    controller::Controller,
    object::Kind,
    ocm::{
        self, Decision,
        lease::{self, Lease},
    },
    source::Source,
};
use parking_lot::RwLock;
use tokio::sync::Notify;

use crate::{
    api::{ADDON_LABEL, Addon, Cluster, Installation, Placement, Versions, Work},
    index::fleet::{Event, Fleet, Hub, Selections, Stores},
    release,
    settings::Settings,
};

pub(crate) struct Caches {
    pub(crate) addons: Cache<Addon>,
    pub(crate) installations: Cache<Installation>,
    pub(crate) placements: Cache<Placement>,
    pub(crate) decisions: Cache<Decision>,
    pub(crate) clusters: Cache<Cluster>,
    works: Cache<Work>,
    leases: Cache<Lease>,
    pub(crate) settings: Settings,
    selections: RwLock<Selections>,
    hub: RwLock<Hub>,
    /// Notified when the hub turns out to serve other versions, or to run another OCM.
    pub(crate) hub_changed: Notify,
}

impl Caches {
    pub(crate) fn new(settings: Settings) -> Self {
        let stores = Stores::default();
        Self {
            addons: Cache::new(Watch::of::<Addon>(), stores.addons),
            installations: Cache::new(Watch::of::<Installation>(), stores.installations),
            placements: Cache::new(Watch::of::<Placement>(), stores.placements),
            decisions: Cache::new(Watch::of::<Decision>(), stores.decisions),
            clusters: Cache::new(Watch::of::<Cluster>(), stores.clusters),
            works: Cache::new(Work::watch(ADDON_LABEL.to_owned()), stores.works),
            // Without the permission, a soak ends by the clock alone.
            leases: Cache::new(lease::watch().if_allowed(), stores.leases),
            settings,
            selections: RwLock::default(),
            hub: RwLock::new(stores.hub),
            hub_changed: Notify::new(),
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
            this.hub.write().update(event, &this.installations.read());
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
        let notify = Arc::clone(&on_change);
        controller.watch(&self.clusters, move |change| notify(Event::Cluster(change)));
        if self.settings.rollout {
            let notify = Arc::clone(&on_change);
            controller.watch(&self.leases, move |change| notify(Event::Lease(change)));
            controller.watch(&self.works, move |change| on_change(Event::Work(change)));
        }
    }

    /// Asks which versions of the add-on API the hub serves.
    pub(crate) async fn discover_versions(&self, client: &Client) -> Result<(), Error> {
        let (v1beta1, v1alpha1) =
            (serves(client, ocm::ADDON).await?, serves(client, ocm::older(ocm::ADDON)).await?);
        let versions = Versions { v1beta1, v1alpha1 };
        if mem::replace(&mut self.hub.write().versions, versions) != versions {
            self.hub_changed.notify_waiters();
        }
        Ok(())
    }

    /// Also asks which OCM the hub runs, if that decides whether we copy annotations.
    pub(crate) async fn discover(&self, client: &Client) -> anyhow::Result<()> {
        self.discover_versions(client).await?;
        if self.settings.copy_annotations.is_none() {
            let copies = release::detect(&Source::Hub(client.clone())).await?.may_sync_annotations();
            if mem::replace(&mut self.hub.write().copies_annotations, copies) != copies {
                tracing::info!(copies, "following the hub's OCM in whether to copy clusters' annotations");
                self.hub_changed.notify_waiters();
            }
        }
        Ok(())
    }

    /// The stores are locked one after another. That is one moment, as all tasks share one thread.
    pub(crate) fn read<T>(&self, read: impl FnOnce(&Fleet) -> T) -> T {
        read(&Fleet {
            addons: &self.addons.read(),
            installations: &self.installations.read(),
            placements: &self.placements.read(),
            decisions: &self.decisions.read(),
            clusters: &self.clusters.read(),
            works: &self.works.read(),
            leases: &self.leases.read(),
            selections: Cow::Borrowed(&self.selections.read()),
            instances: slice::from_ref(&self.settings),
            hub: &self.hub.read(),
        })
    }
}

async fn serves(client: &Client, kind: Kind) -> Result<bool, Error> {
    match client.discover(kind, &[]).await {
        Err(Error::NotServed(_)) => Ok(false),
        found => found.map(|_| true),
    }
}
