//! Confirms and carries out what [`decide`] asks for.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use hubside_core::{
    clock,
    events::Event,
    object::{Key, Object},
    ocm::CLUSTER,
    ocm::lease,
    queue::Next,
    write::{Outcome, Why},
};
use k8s_openapi::jiff::Timestamp;
use tokio::time::Instant;

use super::{
    Monitor,
    decide::{Action, decide},
    heartbeats::DirectRead,
    writes,
};
use crate::{api::cluster::Cluster, metrics::METRICS};

pub(super) const MARK: &str = "mark";
pub(super) const CREATE_LEASE: &str = "create_lease";
/// One list is cheaper than a read for each cluster once this many wait, and one in a hundred.
const LIST_FROM_BACKLOG: usize = 32;

impl Monitor {
    pub(super) async fn reconcile(self: Arc<Self>, key: Key) -> anyhow::Result<Next> {
        let unconfirmed = || matches!(self.decide(&key), Some((_, Action::Confirm)));
        if unconfirmed() {
            let many =
                self.queue.depth() >= LIST_FROM_BACKLOG.max(self.clusters.read().objects().len() / 100);
            let _turn = if many { Some(self.listing.lock().await) } else { None };
            if unconfirmed() {
                self.confirm((!many).then_some(&key.name)).await?;
            }
        }
        let Some((cluster, action)) = self.decide(&key) else { return Ok(Next::Done) };
        let next = match action {
            Action::CreateLease => return self.create_lease(&key).await,
            Action::Mark(why) => return self.mark(&cluster, why).await,
            // The cluster or its Lease changed during the read.
            Action::Confirm => return Ok(Next::Retry),
            Action::Wait(delay) => Next::After(delay),
            Action::None => Next::Done,
        };
        self.settled(&key);
        Ok(next)
    }

    pub(super) fn settled(&self, cluster: &Key) {
        self.writer.settled(cluster, &[MARK]);
        self.writer.settled(&lease::key(&cluster.name), &[CREATE_LEASE]);
    }

    fn decide(&self, key: &Key) -> Option<(Arc<Object<Cluster>>, Action)> {
        let cluster = self.clusters.get(key)?;
        let observed = self.heartbeats.lock().get(&key.name);
        let action = decide(&cluster, observed, &self.uptime.timeline(), clock::now());
        Some((cluster, action))
    }

    /// Reads the Lease of `only` this cluster, or all of them, from the hub itself.
    async fn confirm(&self, only: Option<&str>) -> anyhow::Result<()> {
        let (since, began) = (Instant::now(), clock::now());
        let found = match only {
            Some(cluster) => self.client.get(&lease::key(cluster)).await.map(Vec::from_iter),
            None => self.client.list(&lease::filter()).await.map(|list| list.objects),
        };
        let count = |result| METRICS.confirmations.with_label_values(&[result]).inc();
        let found = found.inspect_err(|_| count("error")).context("reading the Lease before marking")?;
        let read = DirectRead { began, ended: clock::now() };
        let behind = self.heartbeats.lock().confirm(only, &found, since, read);
        count(if behind { "stale" } else { "current" });
        if behind {
            self.leases.suspect_stale();
        }
        Ok(())
    }

    async fn create_lease(&self, key: &Key) -> anyhow::Result<Next> {
        let lease = writes::lease(&key.name, Timestamp::now());
        let why = Why { action: CREATE_LEASE, reason: "it has no Lease" };
        let outcome = self.writer.create(&self.leases, &lease::key(&key.name), &lease, why).await;
        match outcome {
            Outcome::DryRun => return Ok(Next::Done),
            Outcome::Failed(error) => return Err(error).context("creating the Lease"),
            Outcome::Written(_) | Outcome::Conflict => {}
        }
        // The heartbeat counts from now on, even if the watch does not show it.
        self.confirm(Some(&key.name)).await?;
        Ok(Next::After(Duration::from_secs(1)))
    }

    async fn mark(&self, cluster: &Object<Cluster>, why: &'static str) -> anyhow::Result<Next> {
        let (key, at) = (&cluster.key, Timestamp::now());
        let (patch, reason) = (writes::mark(cluster, at), format!("{}: {why}", writes::MARK_REASON));
        let outcome = self.writer.patch(&self.clusters, &patch, Why { action: MARK, reason: &reason }).await;
        if matches!(outcome, Outcome::Written(_)) {
            let note = format!("Available is now Unknown: {why}.");
            // Where OCM records it.
            self.events
                .record(Event::warning(CLUSTER, cluster, "AvailableUnknown", note).in_namespace(&key.name));
        }
        outcome.into_next()
    }
}
