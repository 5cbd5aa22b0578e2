//! Wins, keeps and releases the Lease.

use std::time::Duration;

use anyhow::anyhow;
use k8s_openapi::jiff::Timestamp;
use prometheus::IntGauge;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use super::{
    LeaderArgs,
    record::{self, Record},
};
use crate::{
    backoff,
    client::{Client, Error, Program},
    instance,
    leadership::{Leadership, Mode},
    metrics,
    object::{Key, Kind, Object},
};

const RELEASE_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) struct Election {
    args: LeaderArgs,
    client: Client,
    service: &'static str,
    key: Key,
    identity: String,
    leadership: Leadership,
    seen: Option<Record>,
    /// The renew deadline, counted from our last successful write.
    deadline: Instant,
    status: IntGauge,
}

impl Election {
    pub(crate) fn new(
        program: Program,
        shard: Option<&str>,
        args: &LeaderArgs,
        client: Client,
    ) -> anyhow::Result<Self> {
        args.validate()?;
        let name = record::lease_name(&program.field_manager(), shard);
        let status = metrics::gauges("leader_election_master_status", "1 on the leader, else 0.", &["name"]);
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        Ok(Self {
            args: args.clone(),
            status: status.with_label_values(&[&name]),
            key: Key::new(args.namespace.as_deref().unwrap_or(client.namespace()), name),
            client,
            service: program.name,
            identity: format!("{host}_{}", uuid::Uuid::new_v4()),
            leadership: Leadership::default(),
            seen: None,
            deadline: Instant::now(),
        })
    }

    pub(crate) fn leadership(&self) -> Leadership {
        self.leadership.clone()
    }

    pub(crate) async fn win(&mut self) {
        tracing::info!(lease = %self.key, identity = self.identity, "standing for election");
        while self.attempt().await != Some(true) {
            sleep(backoff::jitter(self.args.retry_period)).await;
        }
        self.status.set(1);
        tracing::info!(lease = %self.key, "leading");
    }

    /// Renews until that fails for good, and says why it did.
    pub(crate) async fn keep(&mut self) -> anyhow::Error {
        let error = loop {
            sleep_until(self.deadline.min(Instant::now() + self.args.retry_period)).await;
            // A late renewal does not count: while we were paused, another replica may have led.
            let in_time = Instant::now() < self.deadline;
            let renewal = if in_time { timeout_at(self.deadline, self.attempt()).await.ok() } else { None };
            match renewal {
                None => {
                    break anyhow!(
                        "could not renew the Lease {} within {:?}",
                        self.key,
                        self.args.renew_deadline
                    );
                }
                Some(Some(false)) => break anyhow!("another replica took the Lease {}", self.key),
                Some(_) => {}
            }
        };
        self.step_down();
        error
    }

    /// Lets a standby take over at once. Call it only after the work has stopped.
    pub(crate) async fn release(&mut self) {
        self.step_down();
        let release = async {
            match self.client.get_whole(Kind::LEASE, &self.key).await? {
                Some(lease) if lease["spec"]["holderIdentity"] == *self.identity => {
                    self.client.replace(Kind::LEASE, &self.key, &record::released(lease)).await.map(drop)
                }
                _ => Ok(()),
            }
        };
        if let Err(error) =
            timeout(RELEASE_TIMEOUT, release).await.unwrap_or(Err(Error::TimedOut(RELEASE_TIMEOUT)))
        {
            tracing::warn!(lease = %self.key, %error, "cannot release the Lease; it will expire");
        }
    }

    fn step_down(&self) {
        self.leadership.status().mode = Mode::Standby;
        self.status.set(0);
    }

    /// Whether we hold the Lease now, or `None` if the hub did not tell.
    async fn attempt(&mut self) -> Option<bool> {
        let outcome = self.claim().await;
        match &outcome {
            Err(error) if !error.is_conflict() => {
                self.leadership.status().last_failed_write = Some(Instant::now());
                tracing::warn!(lease = %self.key, %error, "cannot write the Lease");
            }
            _ => {}
        }
        outcome.ok()
    }

    async fn claim(&mut self) -> Result<bool, Error> {
        // The leader renews the version that it wrote last, which saves a read unless the hub refuses it.
        if let Some(ours) = self.seen.as_ref().filter(|seen| seen.holder() == Some(&self.identity)) {
            match self.write(Some(ours.lease.clone())).await {
                Err(error) if error.is_conflict() || error.is_not_found() => {}
                outcome => return outcome.map(|()| true),
            }
        }
        let stored = self.in_time(self.client.get_whole(Kind::LEASE, &self.key)).await?;
        if let Some(lease) = &stored {
            self.observe(lease.clone());
        }
        // A Lease that was deleted under its holder is honoured as we last saw it.
        if self.seen.as_ref().is_some_and(|seen| !seen.is_open_to(&self.identity, Instant::now())) {
            return Ok(false);
        }
        self.write(stored).await.map(|()| true)
    }

    /// Puts our name in the `stored` Lease, or in a new one.
    async fn write(&mut self, stored: Option<Value>) -> Result<(), Error> {
        let asked_at = Instant::now();
        let claim = |lease| {
            let lease = instance::published(record::labelled(lease, self.service), &self.leadership);
            record::claimed(lease, &self.identity, self.args.lease_duration, Timestamp::now())
        };
        let reply = if let Some(lease) = stored {
            self.in_time(self.client.replace(Kind::LEASE, &self.key, &claim(lease))).await?
        } else {
            let lease = json!({"apiVersion": Kind::LEASE.api_version(), "kind": "Lease", "metadata": {"name": self.key.name}});
            self.in_time(self.client.create(Kind::LEASE, &self.key.namespace, &claim(lease))).await?
        };
        self.observe(reply.parse()?);
        self.deadline = asked_at + self.args.renew_deadline;
        self.leadership.status().mode = Mode::LeaderUntil(self.deadline);
        Ok(())
    }

    /// A request gets half the renew deadline, so that one hung connection leaves time to try another.
    async fn in_time<T>(&self, request: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let limit = self.args.renew_deadline / 2;
        timeout(limit, request).await.unwrap_or(Err(Error::TimedOut(limit)))
    }

    fn observe(&mut self, lease: Value) {
        let revision = |lease: &Value| lease["metadata"]["resourceVersion"].as_str()?.parse::<u64>().ok();
        if let Some((from, to)) =
            self.seen.as_ref().and_then(|seen| revision(&seen.lease)).zip(revision(&lease))
            && to < from
        {
            self.client.history().went_back(from, to);
        }
        let unchanged = self.seen.take().filter(|seen| seen.lease["spec"] == lease["spec"]);
        let seen = Record { lease, changed_at: unchanged.map_or_else(Instant::now, |seen| seen.changed_at) };
        self.leadership.status().holder = seen.holder().map(str::to_owned);
        self.leadership.status().lease = Object::from_value(&seen.lease).ok();
        self.seen = Some(seen);
    }
}
