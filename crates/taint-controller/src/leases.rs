//! `--monitor-leases`: marks a cluster Unknown when its agent could have renewed its Lease, and did not.
//!
//! [`heartbeats`] says when each agent last renewed, and [`Uptime`] says when the hub would have let it.
//! [`decide`] puts the two together.

mod decide;
pub(crate) mod heartbeats;
mod probe;
mod reconcile;
mod writes;

use std::sync::Arc;

use hubside_core::{
    cache::{Cache, Store},
    client::Client,
    clock,
    controller::Controller,
    events::Events,
    metrics::set_count,
    object::Key,
    ocm::lease::{self, Lease},
    queue::Queue,
    uptime::Uptime,
    write::Writer,
};
use parking_lot::Mutex;

use self::{
    heartbeats::{Heartbeat, Heartbeats},
    probe::Prober,
    reconcile::{CREATE_LEASE, MARK},
};
use crate::{
    WORKERS,
    api::cluster::{Availability, Cluster},
    metrics::METRICS,
};

pub(crate) const ACTIONS: &[&str] = &[MARK, CREATE_LEASE];

pub(crate) struct Monitor {
    client: Client,
    clusters: Cache<Cluster>,
    leases: Cache<Lease>,
    writer: Writer,
    queue: Queue<Key>,
    heartbeats: Mutex<Heartbeats>,
    uptime: Uptime,
    events: Events,
    /// Held while all Leases are listed, so that the other workers share the result.
    listing: tokio::sync::Mutex<()>,
}

impl Monitor {
    /// Follows heartbeats on every replica, and marks on the leader.
    pub(crate) fn start(
        controller: &mut Controller,
        clusters: &Cache<Cluster>,
        writer: &Writer,
        events: &Events,
    ) -> Arc<Self> {
        let monitor = Arc::new(Self {
            client: controller.client(),
            clusters: clusters.clone(),
            leases: Cache::new(lease::watch(), Store::default()),
            writer: writer.clone(),
            queue: Queue::new("leases"),
            heartbeats: Mutex::default(),
            uptime: Uptime::default(),
            events: events.clone(),
            listing: tokio::sync::Mutex::default(),
        });
        let this = Arc::clone(&monitor);
        controller.watch(&monitor.leases, move |change| {
            let cluster = change.key().namespace;
            this.heartbeats.lock().watched(&cluster, change.new.as_deref(), clock::now());
            this.enqueue(Key::named(cluster));
        });
        Prober::start(controller, Arc::clone(&monitor));

        let (clusters, this) = (clusters.clone(), Arc::clone(&monitor));
        let reconcile = move |key| Arc::clone(&this).reconcile(key);
        controller.work(&monitor.queue, WORKERS, move || clusters.keys(), reconcile);
        monitor
    }

    pub(crate) fn cluster_changed(&self, key: Key) {
        self.heartbeats.lock().invalidate(&key.name);
        self.enqueue(key);
    }

    pub(crate) fn heartbeat(&self, cluster: &str) -> Option<Heartbeat> {
        self.heartbeats.lock().get(cluster).heartbeat
    }

    pub(crate) fn update_gauges(&self) {
        let (heartbeats, now) = (self.heartbeats.lock(), clock::now());
        let (mut expired, mut unmarked) = (0, 0);
        for object in self.clusters.read().objects() {
            if let (Ok(cluster), Some(heartbeat)) = (&object.view, heartbeats.get(&object.key.name).heartbeat)
                && cluster.was_accepted
                && heartbeat.expiry(cluster) <= now
            {
                expired += 1;
                unmarked += usize::from(cluster.availability() != Some(Availability::Unknown));
            }
        }
        set_count(&METRICS.expired_leases, expired);
        set_count(&METRICS.unmarked_expired_leases, unmarked);
    }

    fn enqueue(&self, key: Key) {
        if self.clusters.get(&key).is_some() {
            self.queue.add(key);
        } else {
            self.heartbeats.lock().prune(&key.name);
            self.settled(&key);
        }
    }
}
