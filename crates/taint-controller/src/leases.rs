//! `--monitor-leases`: the I/O around [`decide::judge`].

mod decide;
mod heartbeats;
mod uptime;
mod writes;

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use decide::Verdict;
pub(crate) use decide::expiry;
use futures::{StreamExt, stream};
pub(crate) use heartbeats::Heartbeat;
use heartbeats::{Heartbeats, Read};
use hubside_core::{
    admin::Requirement,
    cache::{Cache, Store},
    client::{Client, Patch},
    controller::Controller,
    dry_run::DryRun,
    object::{Exists, Key, Kind, Object},
    queue::{Next, Queue},
    shutdown::CancellationToken,
};
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use tokio::{sync::mpsc, time::Instant};
use uptime::{Answer, Contact};
use writes::Marked;

use crate::{
    WORKERS,
    api::{self, CLUSTER, Cluster, LEASE_NAME, Lease},
    metrics::{CONFIRMATIONS, OUTAGES, WRITES},
};

const MARK: &str = "mark";
const CREATE_LEASE: &str = "create_lease";
/// Events wait behind the marks that matter more. Beyond this many they are dropped.
const EVENT_BACKLOG: usize = 20_000;
/// One list is cheaper than a read for each, from this backlog or from one cluster in a hundred.
const LIST_FROM_BACKLOG: usize = 32;

pub(crate) struct Monitor {
    client: Client,
    clusters: Cache<Cluster>,
    leases: Cache<Lease>,
    queue: Queue<Key>,
    heartbeats: Mutex<Heartbeats>,
    contact: Mutex<Contact>,
    /// Held while all Leases are listed, so that the other workers share the result.
    listing: tokio::sync::Mutex<()>,
    dry_run: Option<Arc<DryRun>>,
}

impl Monitor {
    /// Follows heartbeats on every replica, so that a standby takes over knowing what the leader knew.
    pub(crate) fn start(
        controller: &mut Controller,
        clusters: Cache<Cluster>,
        dry_run: Option<Arc<DryRun>>,
    ) -> Arc<Self> {
        let monitor = Arc::new(Self {
            client: controller.client(),
            clusters,
            leases: Cache::new(api::watch_leases(""), Store::default()),
            queue: Queue::new("leases"),
            heartbeats: Mutex::default(),
            contact: Mutex::default(),
            listing: tokio::sync::Mutex::default(),
            dry_run,
        });
        let this = Arc::clone(&monitor);
        controller.watch(&monitor.leases, move |change| {
            let cluster = change.key().namespace;
            this.heartbeats.lock().watched(&cluster, change.new.as_deref(), Timestamp::now());
            this.enqueue(Key::named(cluster));
        });
        let answered = controller.admin().readiness().require("a first answer from the hub");
        controller.spawn(Arc::clone(&monitor).probe(answered));
        monitor
    }

    pub(crate) fn cluster_changed(&self, key: Key) {
        self.heartbeats.lock().touch(&key.name);
        self.enqueue(key);
    }

    fn enqueue(&self, key: Key) {
        if self.clusters.get(&key).is_some() {
            self.queue.add(key);
        } else {
            self.heartbeats.lock().prune(&key.name);
            self.dry_run.iter().for_each(|dry_run| dry_run.agrees(&key, &[MARK, CREATE_LEASE]));
        }
    }

    pub(crate) fn expired_leases(&self) -> usize {
        let (heartbeats, now) = (self.heartbeats.lock(), Timestamp::now());
        let expiries = |object: &Arc<Object<Cluster>>| {
            let cluster = object.view.as_ref().ok().filter(|cluster| cluster.was_accepted)?;
            Some(expiry(cluster, heartbeats.get(&object.key.name).heartbeat?))
        };
        self.clusters.read().objects().filter_map(expiries).filter(|expiry| *expiry <= now).count()
    }

    /// A watch says nothing when the hub hangs, so we ask, for a list of at most one Lease.
    async fn probe(self: Arc<Self>, answered: Requirement) {
        loop {
            // Whatever fails here also fails the watch of Leases, which reports it.
            if let Ok(list) = self.client.list::<Exists>(Kind::LEASE, &api::heartbeat_leases("default")).await
            {
                let answer = Answer { at: Timestamp::now(), revision: list.revision };
                let gap = self.contact.lock().answered(answer, Instant::now());
                if let Some(before) = gap.and_then(|gap| gap.before) {
                    OUTAGES.inc();
                    tracing::warn!(silent_since = %before.at, "the hub answers again; agents get time to renew");
                    self.clusters.read().objects().for_each(|cluster| self.queue.add(cluster.key.clone()));
                }
                answered.set(true);
            }
            tokio::time::sleep(uptime::PROBE_EVERY).await;
        }
    }

    pub(crate) async fn run(&self, stopping: &CancellationToken) {
        let (events, mut backlog) = mpsc::channel(EVENT_BACKLOG);
        let judge = async move {
            self.queue.run(WORKERS, stopping, |key| self.reconcile(key, &events)).await;
        };
        let record =
            stream::poll_fn(|context| backlog.poll_recv(context)).for_each_concurrent(2, async |marked| {
                let event = writes::event(&marked);
                if let Err(error) =
                    WRITES.count("event", self.client.create(writes::EVENT, &marked.cluster, &event).await)
                {
                    tracing::warn!(cluster = %marked.cluster, %error, "cannot record an Event");
                }
            });
        tokio::join!(judge, record);
    }

    fn judge(&self, key: &Key) -> Option<(Arc<Object<Cluster>>, Verdict)> {
        let cluster = self.clusters.get(key)?;
        let (known, contact) =
            (self.heartbeats.lock().get(&key.name), self.contact.lock().since(Instant::now()));
        let verdict = decide::judge(&cluster, known, contact, Timestamp::now());
        Some((cluster, verdict))
    }

    async fn reconcile(&self, key: Key, events: &mpsc::Sender<Marked>) -> anyhow::Result<Next> {
        let unconfirmed = || matches!(self.judge(&key), Some((_, Verdict::Confirm)));
        if unconfirmed() {
            let many =
                self.queue.depth() >= LIST_FROM_BACKLOG.max(self.clusters.read().objects().len() / 100);
            let _turn = if many { Some(self.listing.lock().await) } else { None };
            if unconfirmed() {
                self.confirm((!many).then_some(&key.name)).await?;
            }
        }
        let Some((cluster, verdict)) = self.judge(&key) else { return Ok(Next::Done) };
        if let Some(dry_run) = &self.dry_run {
            match verdict {
                Verdict::Mark(why) => dry_run.differs(&key, MARK, why),
                Verdict::CreateLease => dry_run.differs(&key, CREATE_LEASE, "it has no Lease"),
                Verdict::Confirm => {}
                Verdict::Nothing | Verdict::Wait(_) => dry_run.agrees(&key, &[MARK, CREATE_LEASE]),
            }
        }
        match verdict {
            Verdict::Wait(delay) => Ok(Next::After(delay)),
            // Something changed while we read.
            Verdict::Confirm => Ok(Next::Retry),
            Verdict::CreateLease if self.dry_run.is_none() => self.create_lease(&key.name).await,
            Verdict::Mark(why) if self.dry_run.is_none() => self.mark(&cluster, why, events).await,
            Verdict::Nothing | Verdict::CreateLease | Verdict::Mark(_) => Ok(Next::Done),
        }
    }

    /// Reads the Lease of `only` this cluster, or all of them, from the hub itself.
    async fn confirm(&self, only: Option<&str>) -> anyhow::Result<()> {
        let (since, began) = (Instant::now(), Timestamp::now());
        let found = match only {
            Some(cluster) => {
                self.client.get(Kind::LEASE, &Key::new(cluster, LEASE_NAME)).await.map(Vec::from_iter)
            }
            None => self.client.list(Kind::LEASE, &api::heartbeat_leases("")).await.map(|list| list.objects),
        };
        let count = |result| CONFIRMATIONS.with_label_values(&[result]).inc();
        let found = found.inspect_err(|_| count("error")).context("reading the Lease before judging it")?;
        let behind =
            self.heartbeats.lock().confirm(only, &found, since, Read { began, ended: Timestamp::now() });
        count(if behind { "stale" } else { "current" });
        if behind {
            self.leases.suspect_stale();
        }
        Ok(())
    }

    async fn create_lease(&self, cluster: &str) -> anyhow::Result<Next> {
        let lease = writes::lease(cluster, Timestamp::now());
        match WRITES.count(CREATE_LEASE, self.client.create(Kind::LEASE, cluster, &lease).await) {
            Ok(_) => tracing::info!(cluster, why = "it has no Lease", "created the Lease"),
            Err(error) if error.is_conflict() => {}
            Err(error) => return Err(error).context("creating the Lease"),
        }
        // The heartbeat counts from now on, even if the watch does not show it.
        self.confirm(Some(cluster)).await?;
        Ok(Next::After(Duration::from_secs(1)))
    }

    async fn mark(
        &self,
        cluster: &Object<Cluster>,
        why: &'static str,
        events: &mpsc::Sender<Marked>,
    ) -> anyhow::Result<Next> {
        let (key, at) = (&cluster.key, Timestamp::now());
        let patch = Patch::Json(writes::mark(cluster, at));
        if let Err(error) = WRITES.count(MARK, self.client.patch_status(CLUSTER, key, &patch).await) {
            return self.clusters.after_refusal(cluster, error);
        }
        tracing::info!(cluster = %key, reason = writes::MARK_REASON, why, "marked Unknown");
        if events.try_send(Marked { cluster: key.name.clone(), uid: cluster.uid.clone(), why, at }).is_err() {
            tracing::warn!(cluster = %key, "dropping an Event, as too many wait");
        }
        Ok(Next::Done)
    }
}
