//! The one way in which a controller writes: the dry run, the count, the log, and what a refusal means.

use std::sync::Arc;

use crate::{
    cache::Cache,
    client::{Error, Reply},
    dry_run::DryRun,
    metrics::Writes,
    object::{Key, Object},
    queue::Next,
};

/// The flag that turns writes into log lines.
#[derive(Clone, Copy, Debug, clap::Args)]
#[non_exhaustive]
pub struct DryRunArgs {
    /// Log each write and make none, and take no Lease
    #[arg(long)]
    pub dry_run: bool,
}

/// What a write is, for the log and the metrics.
#[derive(Clone, Copy, Debug)]
pub struct Write<'a> {
    /// One of the writer's actions.
    pub action: &'static str,
    /// The object that is written.
    pub key: &'a Key,
    /// Why, for a person.
    pub reason: &'a str,
}

/// What became of a write.
#[derive(Debug)]
#[must_use]
pub enum Outcome {
    /// The hub accepted it.
    Written(Reply),
    /// It was not sent, because this is a dry run.
    DryRun,
    /// Another writer came first, so the decision must be made again.
    Conflict,
    /// It failed for another cause.
    Failed(Error),
}

impl Outcome {
    /// What a reconcile returns when this write was all that it had to do.
    pub fn into_next(self) -> anyhow::Result<Next> {
        match self {
            Self::Written(_) | Self::DryRun => Ok(Next::Done),
            Self::Conflict => Ok(Next::Retry),
            Self::Failed(error) => Err(error.into()),
        }
    }
}

/// A shared handle through which all the controllers of a service write.
#[derive(Clone, Debug)]
pub struct Writer(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    writes: Writes,
    dry_run: Option<DryRun>,
}

impl Writer {
    /// A writer that counts in the metric `metric_name`, which starts at 0 for each of `actions`.
    pub fn new(metric_name: &str, actions: &[&str], dry_run: bool) -> Self {
        Self(Arc::new(Shared { writes: Writes::new(metric_name, actions), dry_run: DryRun::when(dry_run) }))
    }

    /// Sends `request`, unless this is a dry run. `decided_on` is the cached object whose version the
    /// request carries as a precondition, or `None` for a create.
    pub async fn write<V>(
        &self,
        Write { action, key, reason }: Write<'_>,
        cache: &Cache<V>,
        decided_on: Option<&Object<V>>,
        request: impl Future<Output = Result<Reply, Error>>,
    ) -> Outcome {
        if let Some(dry_run) = &self.0.dry_run {
            dry_run.differs(key, action, reason);
            return Outcome::DryRun;
        }
        let (result, outcome) = match request.await {
            Ok(reply) => {
                tracing::info!(kind = cache.kind().name, object = %key, action, reason, "wrote");
                ("success", Outcome::Written(reply))
            }
            Err(error) if cache.lost_race(key, decided_on, &error).await => ("conflict", Outcome::Conflict),
            Err(error) => ("error", Outcome::Failed(error)),
        };
        self.0.writes.record(action, result);
        outcome
    }

    /// Counts a request that is no decision on a cached object, such as an Event, and hands back its outcome.
    pub fn count<T>(&self, action: &str, outcome: Result<T, Error>) -> Result<T, Error> {
        self.0.writes.count(action, outcome)
    }

    /// Tells a dry run that the object needs none of `actions`, or is gone.
    pub fn settled(&self, key: &Key, actions: &[&str]) {
        if let Some(dry_run) = &self.0.dry_run {
            dry_run.agrees(key, actions);
        }
    }

    /// Whether nothing is sent.
    pub fn is_dry_run(&self) -> bool {
        self.0.dry_run.is_some()
    }
}
