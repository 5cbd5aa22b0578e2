//! Probes the hub once a second, because a watch says nothing when the hub hangs or refuses writes.
//!
//! A probe is a list of at most one Lease. While a cluster is late, it is a write that changes nothing: the
//! creation of a Lease that exists. Only etcd can answer that with 409, and it does not if it is full or has
//! no quorum. A dry-run request would never reach etcd.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, stream::FuturesUnordered};
use hubside_core::{
    admin::Requirement,
    client::{Client, Error},
    controller::Controller,
    leader::Leadership,
    object::Kind,
};
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use smol_str::SmolStr;
use tokio::time::{MissedTickBehavior, interval};

use super::{Monitor, decide::is_late, uptime::Answer, writes};
use crate::{api::lease, metrics::METRICS};

const PERIOD: Duration = Duration::from_secs(1);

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
    pub(super) fn new(controller: &mut Controller, monitor: Arc<Monitor>) -> Self {
        Self {
            monitor,
            client: controller.unthrottled_client(),
            leadership: controller.leadership(),
            answered: controller.admin().readiness().require("a first answer from the hub"),
            refused_in: Mutex::default(),
        }
    }

    /// Probes overlap, so a slow hub still answers once a second, and only a frozen one falls silent.
    pub(super) async fn run(self) {
        let mut ticks = interval(PERIOD);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut pending, mut number, mut election_failed) = (FuturesUnordered::new(), 0, None);
        loop {
            tokio::select! {
                Some(()) = pending.next() => continue,
                _ = ticks.tick() => number += 1,
            }
            // A standby writes nothing but its attempts to take the election Lease.
            let failed = self.leadership.last_failed_write();
            if std::mem::replace(&mut election_failed, failed) != failed && !self.leadership.is_leader() {
                self.monitor.uptime.lock().failed(number);
            }
            pending.push(self.probe(number));
        }
    }

    async fn probe(&self, number: u64) {
        let sent = Timestamp::now();
        let target = self.write_target(sent);
        let is_unchecked = target.is_some() && !self.leadership.is_leader();
        let outcome = match target.filter(|_| !is_unchecked) {
            Some(cluster) => self.write(cluster).await,
            None => self.revision().await.map(Some),
        };
        let mut uptime = self.monitor.uptime.lock();
        let revision = match outcome {
            Ok(revision) => revision,
            Err(error) => {
                if uptime.failed(number) {
                    tracing::warn!(%error, "a probe of the hub failed; no cluster is marked until one succeeds");
                }
                return;
            }
        };
        self.answered.set(true);
        let answer = Answer { number, sent, at: Timestamp::now(), revision };
        if is_unchecked {
            return uptime.answered_unchecked(answer);
        }
        let Some(resumed) = uptime.answered(answer) else { return };
        if let Some(since) = resumed.outage_since {
            METRICS.outages.inc();
            tracing::warn!(silent_since = %since, "the hub answers again; agents get time to renew");
        }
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
        let is_up = self.monitor.uptime.lock().is_up(Timestamp::now());
        if is_up { Ok(None) } else { self.revision().await.map(Some) }
    }

    async fn revision(&self) -> Result<u64, Error> {
        self.client.revision(Kind::LEASE, &lease::filter("")).await
    }
}
