//! The probe by which the lease monitor knows whether agents could renew.
//!
//! A probe is a list of at most one Lease. While a cluster is late, it is a write that changes nothing: the
//! creation of a Lease that exists. Only etcd can answer that with 409, and it does not if it is full or has
//! no quorum. A dry-run request would never reach etcd.

use std::sync::Arc;

use hubside_core::{
    admin::Requirement,
    client::{Client, Error},
    clock,
    controller::Controller,
    leader::Leadership,
    object::Kind,
    uptime::{Proof, Resumed},
};
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use smol_str::SmolStr;

use super::{Monitor, decide::is_late, writes};
use crate::{api::lease, metrics::METRICS};

pub(super) struct Prober {
    monitor: Arc<Monitor>,
    /// Outside `--kube-api-qps`, where a probe that waited behind our own writes would look like an outage.
    client: Client,
    leadership: Leadership,
    answered: Requirement,
    /// The cluster in whose namespace a probe last failed. The next one is tried, as a quota or a policy may
    /// concern only that namespace.
    refused_in: Mutex<SmolStr>,
}

impl Prober {
    pub(super) fn start(controller: &mut Controller, monitor: Arc<Monitor>) {
        let uptime = monitor.uptime.clone();
        let prober = Arc::new(Self {
            monitor,
            client: controller.unthrottled_client(),
            leadership: controller.leadership(),
            answered: controller.admin().readiness().require("a first answer from the hub"),
            refused_in: Mutex::default(),
        });
        let this = Arc::clone(&prober);
        let (probe, resumed) = (move || Arc::clone(&prober).probe(), move |resumed| this.resumed(&resumed));
        controller.spawn(uptime.follow(controller.leadership(), probe, resumed));
    }

    async fn probe(self: Arc<Self>) -> Result<Proof, Error> {
        let proof = match self.write_target(clock::now()) {
            Some(cluster) if self.leadership.is_leader() => Proof::Works(self.write(cluster).await?),
            Some(_) => self.revision().await.map(|_| Proof::StandbyRead)?,
            None => Proof::Works(Some(self.revision().await?)),
        };
        self.answered.set(true);
        Ok(proof)
    }

    fn resumed(&self, resumed: &Resumed) {
        METRICS.outages.inc_by(resumed.outage_since.is_some().into());
        self.monitor.clusters.keys().into_iter().for_each(|key| self.monitor.queue.add(key));
    }

    /// The cluster whose Lease to create again, if any cluster is late.
    fn write_target(&self, now: Timestamp) -> Option<SmolStr> {
        let (clusters, heartbeats) = (self.monitor.clusters.read(), self.monitor.heartbeats.lock());
        // If the Lease of one of these has just been deleted, it is right to create it.
        let monitored = || {
            clusters.objects().filter(|object| !object.deleting).filter_map(|object| {
                let cluster = object.view.as_ref().ok().filter(|cluster| cluster.was_accepted)?;
                Some((&object.key.name, cluster, heartbeats.get(&object.key.name).heartbeat?))
            })
        };
        let any_late = monitored().any(|(_, cluster, heartbeat)| is_late(cluster, heartbeat, now));
        if !any_late || self.monitor.writer.is_dry_run() {
            return None;
        }
        let refused_in = self.refused_in.lock();
        let next = monitored().find(|(name, ..)| **name > *refused_in).or_else(|| monitored().next());
        next.map(|(name, ..)| name.clone())
    }

    /// Gives the hub's revision only if the write ends an outage.
    async fn write(&self, cluster: SmolStr) -> Result<Option<u64>, Error> {
        let lease = writes::lease(&cluster, Timestamp::now());
        if let Err(error) = self.client.create(Kind::LEASE, &cluster, &lease).await
            && !error.is_conflict()
        {
            *self.refused_in.lock() = cluster;
            return Err(error);
        }
        let is_up = self.monitor.uptime.history().is_up(clock::now());
        if is_up { Ok(None) } else { self.revision().await.map(Some) }
    }

    async fn revision(&self) -> Result<u64, Error> {
        self.client.revision(Kind::LEASE, &lease::filter("")).await
    }
}
