//! The life of a controller: fill the caches, win the election, work, and stop.

use std::{fmt::Display, hash::Hash, time::Duration};

use anyhow::Context;
use axum::Router;
use futures::{
    FutureExt,
    future::{BoxFuture, join_all, try_join},
};
use tokio::task::JoinSet;

use crate::{
    admin::{Admin, AdminArgs, ApiArgs},
    cache::{Cache, Change},
    client::{Client, ClientArgs, Program},
    leader::{Election, LeaderArgs, Leadership},
    logging::LogArgs,
    object::AnyView,
    queue::{Next, Queue},
    shutdown::{self, CancellationToken},
};

/// With the release of the Lease and the last answers, this stays inside Kubernetes' 30 s.
const FINISH_WITHIN: Duration = Duration::from_secs(20);

/// The flags that every controller has. Flatten them after the service's own, as they set help headings.
#[derive(Clone, Debug, clap::Args)]
pub struct ControllerArgs {
    #[command(flatten)]
    admin: AdminArgs,
    #[command(flatten)]
    client: ClientArgs,
    #[command(flatten)]
    leader: LeaderArgs,
    #[command(flatten)]
    log: LogArgs,
}

/// What this instance is for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Role<'a> {
    /// The part of the fleet that it looks after. Each shard has its own Lease.
    pub shard: Option<&'a str>,
    /// Whether it takes no Lease, and its client refuses every write.
    pub dry_run: bool,
}

/// Wires a service's caches, routes and work to the hub.
pub struct Controller {
    program: Program,
    admin: Admin,
    client: Client,
    /// For the Lease and the reviews, which neither the rate limit nor the fence may hold back.
    direct: Client,
    election: Option<Election>,
    leadership: Leadership,
    stopping: CancellationToken,
    background: JoinSet<anyhow::Result<()>>,
    /// What starts when this replica leads.
    leader_tasks: Vec<BoxFuture<'static, ()>>,
    last_tasks: Vec<BoxFuture<'static, ()>>,
}

impl Controller {
    /// Starts the log, loads the kubeconfig and takes the port.
    pub async fn start(program: Program, args: &ControllerArgs, role: Role<'_>) -> anyhow::Result<Self> {
        args.log.init()?;
        let stopping = shutdown::on_signal()?;
        let connecting = stopping.run_until_cancelled(args.client.kubeconfig.connect(program));
        let direct = connecting.await.context("stopped while loading the credentials")??;
        let elects = args.leader.enabled && !role.dry_run;
        let election =
            elects.then(|| Election::new(program, role.shard, &args.leader, direct.clone())).transpose()?;
        let leadership = election
            .as_ref()
            .map_or_else(|| Leadership::without_election(role.dry_run), Election::leadership);
        Ok(Self {
            program,
            admin: Admin::bind(program, &args.admin, stopping.clone()).await?,
            client: direct.fenced(leadership.clone(), Some(&args.client)),
            direct,
            election,
            leadership,
            stopping,
            background: JoinSet::new(),
            leader_tasks: Vec::new(),
            last_tasks: Vec::new(),
        })
    }

    /// The client, which writes only while this replica leads.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// Like [`Self::client`], but outside `--kube-api-qps`, for the few requests that must not wait for it.
    pub fn unthrottled_client(&self) -> Client {
        self.direct.fenced(self.leadership(), None)
    }

    /// Like [`Self::unthrottled_client`], but it writes whoever leads, and after the controller has stopped.
    pub fn unfenced_client(&self) -> Client {
        self.direct.clone()
    }

    /// Whether the replicas elect a leader.
    pub fn holds_election(&self) -> bool {
        self.election.is_some()
    }

    /// Who leads.
    pub fn leadership(&self) -> Leadership {
        self.leadership.clone()
    }

    /// Cancelled on SIGTERM.
    pub fn stopping(&self) -> CancellationToken {
        self.stopping.clone()
    }

    /// The admin server, for more requirements and gauges.
    pub fn admin(&mut self) -> &mut Admin {
        &mut self.admin
    }

    /// Keeps `cache` filled on every replica, and is not ready until it is. `on_change` runs in the order
    /// of the watch, after the store has changed and is unlocked.
    pub fn watch<V: AnyView>(
        &mut self,
        cache: &Cache<V>,
        on_change: impl FnMut(&Change<V>) + Send + 'static,
    ) {
        let listed = self.admin.readiness().require(cache.kind().to_string());
        self.background.spawn(cache.follow(self.client(), listed, on_change));
    }

    /// Runs `task` on every replica. A panic in it ends the process, which a restart cures.
    pub fn spawn(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        self.background.spawn(task.map(Ok));
    }

    /// Runs `task` from when this replica leads until SIGTERM.
    pub fn while_leading(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        let task = self.stopping().run_until_cancelled_owned(task).map(drop);
        self.while_leading_to_its_end(task);
    }

    /// Runs `task` from when this replica leads. It must end soon after [`Self::stopping`].
    pub fn while_leading_to_its_end(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        self.leader_tasks.push(Box::pin(task));
    }

    /// Runs `task` after SIGTERM, once the leader's work has ended and before its Lease is released.
    pub(crate) fn after_work(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        self.last_tasks.push(Box::pin(task));
    }

    /// The service.
    pub(crate) fn program(&self) -> Program {
        self.program
    }

    /// Reconciles the keys of `queue` while this replica leads. Until then the queue drops what is added, so
    /// `seed` must give every key that may need work.
    pub fn work<K, F>(
        &mut self,
        queue: &Queue<K>,
        workers: usize,
        seed: impl FnOnce() -> Vec<K> + Send + 'static,
        reconcile: impl Fn(K) -> F + Send + Sync + 'static,
    ) where
        K: Clone + Ord + Hash + Display + Send + Sync + 'static,
        F: Future<Output = anyhow::Result<Next>> + Send,
    {
        queue.accept_keys(false);
        let (queue, stopping) = (queue.clone(), self.stopping());
        self.leader_tasks.push(Box::pin(async move {
            queue.accept_keys(true);
            for key in seed() {
                queue.add(key);
            }
            queue.run(workers, &stopping, reconcile).await;
        }));
    }

    /// Serves `routes` too, on every replica, behind `--api-auth`, with 503 while the caches are not filled.
    pub fn serve(&mut self, routes: Router, args: &ApiArgs) {
        self.admin.add_api(routes, args, self.direct.clone());
    }

    /// Runs all that was set up, until SIGTERM. Losing the Lease drops the work at once, and is an error.
    pub async fn run(self) -> anyhow::Result<()> {
        let Self { admin, mut election, stopping, mut background, leader_tasks, last_tasks, .. } = self;
        let work = futures::future::join(join_all(leader_tasks), stopping.cancelled());
        let work = work.then(|_| join_all(last_tasks)).map(drop);
        let (readiness, finished) = (admin.readiness().clone(), CancellationToken::new());
        let server = Box::pin(admin.serve(finished.cancelled()));
        let life = async {
            if stopping.run_until_cancelled(readiness.ready()).await.is_none() {
                return Ok(());
            }
            tracing::info!("ready");
            let work = finish_in_time(work, &stopping);
            match &mut election {
                Some(election) => Box::pin(lead(election, work, &stopping)).await,
                None => work.await,
            }
        };
        let life = async {
            tokio::select! {
                outcome = life => outcome?,
                error = first_failure(&mut background) => return Err(error),
            }
            finished.cancel();
            Ok(())
        };
        try_join(server, life).await.map(drop)
    }
}

async fn lead(
    election: &mut Election,
    work: impl Future<Output = anyhow::Result<()>>,
    stopping: &CancellationToken,
) -> anyhow::Result<()> {
    if stopping.run_until_cancelled(election.win()).await.is_some() {
        tokio::select! {
            biased;
            lost = election.keep() => return Err(lost),
            outcome = work => outcome?,
        }
    }
    // Also after a campaign that was cut short, as its last write may have won.
    election.release().await;
    Ok(())
}

async fn finish_in_time(work: impl Future<Output = ()>, stopping: &CancellationToken) -> anyhow::Result<()> {
    let overdue = async {
        stopping.cancelled().await;
        tokio::time::sleep(FINISH_WITHIN).await;
    };
    tokio::select! {
        () = work => {}
        () = overdue => tracing::warn!(after = ?FINISH_WITHIN, "dropping work that has not finished"),
    }
    Ok(())
}

async fn first_failure(tasks: &mut JoinSet<anyhow::Result<()>>) -> anyhow::Error {
    while let Some(outcome) = tasks.join_next().await {
        if let Err(error) = outcome.context("a background task failed").flatten() {
            return error;
        }
    }
    std::future::pending().await
}
