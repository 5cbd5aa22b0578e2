//! The probe by which the lease monitor knows whether agents could renew.
//!
//! It is a list of at most one Lease. While a cluster is late, it is a write, because a hub whose etcd is full
//! or has no quorum may still serve reads. It renews a Lease of our own: a dry run or a stale update would not
//! write to etcd, and a create is charged to a quota even when it fails.

use std::sync::{Arc, Once};

use hubside_core::{
    admin::Requirement,
    client::{Client, Error, Filter, Patch},
    clock,
    controller::Controller,
    leader::Leadership,
    object::{Exists, Kind, Object},
    ocm::lease,
    uptime::{Proof, Resumed},
};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::MicroTime, jiff::Timestamp};
use parking_lot::Mutex;
use serde_json::json;

use super::{Monitor, decide::is_late};
use crate::metrics::METRICS;

const LEASE: &str = "hubside-taint-probe";

pub(super) struct Prober {
    monitor: Arc<Monitor>,
    /// Outside `--kube-api-qps`, where a probe that waited behind our own writes would look like an outage.
    client: Client,
    leadership: Leadership,
    answered: Requirement,
    lease: Mutex<Option<Object<Exists>>>,
    warned: Once,
}

impl Prober {
    pub(super) fn start(controller: &mut Controller, monitor: Arc<Monitor>) {
        let uptime = monitor.uptime.clone();
        let prober = Arc::new(Self {
            monitor,
            client: controller.unthrottled_client(),
            leadership: controller.leadership(),
            answered: controller.admin().readiness().require("a first answer from the hub"),
            lease: Mutex::default(),
            warned: Once::new(),
        });
        let this = Arc::clone(&prober);
        let (probe, resumed) = (move || Arc::clone(&prober).probe(), move |resumed| this.resumed(&resumed));
        controller.spawn(uptime.follow(controller.leadership(), probe, resumed));
    }

    async fn probe(self: Arc<Self>) -> Result<Proof, Error> {
        let proof = if self.monitor.writer.is_dry_run() || !self.is_any_late(clock::now()) {
            Proof::Works(Some(self.revision().await?))
        } else if self.leadership.is_leader() {
            Proof::Works(self.write().await?)
        } else {
            self.revision().await.map(|_| Proof::StandbyRead)?
        };
        self.answered.set(true);
        Ok(proof)
    }

    fn resumed(&self, resumed: &Resumed) {
        METRICS.outages.inc_by(resumed.outage_since.is_some().into());
        self.monitor.clusters.keys().into_iter().for_each(|key| self.monitor.queue.add(key));
    }

    fn is_any_late(&self, now: Timestamp) -> bool {
        let (clusters, heartbeats) = (self.monitor.clusters.read(), self.monitor.heartbeats.lock());
        clusters.objects().any(|object| match (&object.view, heartbeats.get(&object.key.name).heartbeat) {
            (Ok(cluster), Some(heartbeat)) => cluster.was_accepted && is_late(cluster, heartbeat, now),
            _ => false,
        })
    }

    /// Gives the hub's revision only if the write ends an outage.
    async fn write(&self) -> Result<Option<u64>, Error> {
        match self.renew().await {
            // Our role or a quota must not stop every mark.
            Err(error @ Error::Refused { code: 403, .. }) => self.warned.call_once(|| {
                tracing::warn!(%error, "cannot probe with a write, so a hub that refuses writes may go unnoticed");
            }),
            // Another probe has made the Lease, or someone has deleted it.
            Err(error) if error.is_conflict() || error.is_not_found() => {}
            outcome => outcome?,
        }
        let is_up = self.monitor.uptime.timeline().is_up(clock::now());
        if is_up { Ok(None) } else { self.revision().await.map(Some) }
    }

    async fn renew(&self) -> Result<(), Error> {
        let namespace =
            self.leadership.lease().map_or("default".into(), |lease| lease.key.namespace.to_string());
        let mut body = json!({"spec": {"renewTime": MicroTime(Timestamp::now())}});
        let mut known = self.lease.lock().clone();
        if known.is_none() {
            let fields = format!("metadata.name={LEASE}");
            let filter = Filter { namespace: namespace.clone(), fields, ..Filter::default() };
            known = self.client.list_as(Kind::LEASE, &filter).await?.objects.pop();
        }
        let reply = if let Some(lease) = known {
            self.client.patch(Kind::LEASE, &Patch::merge(&lease, body).any_version()).await
        } else {
            body["metadata"]["name"] = LEASE.into();
            self.client.create(Kind::LEASE, &namespace, &body).await
        };
        // A Lease that was made anew has another uid, for which the hub refuses the patch.
        *self.lease.lock() = reply.as_ref().ok().and_then(|reply| reply.parse().ok());
        reply.map(drop)
    }

    async fn revision(&self) -> Result<u64, Error> {
        self.client.revision(Kind::LEASE, &lease::filter()).await
    }
}
