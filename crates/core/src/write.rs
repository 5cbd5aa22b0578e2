//! The one way in which a controller writes: the dry run, the count, the log, and what a refusal means.

use std::sync::Arc;

use prometheus::IntCounterVec;
use serde_json::{Value, json};
use smol_str::SmolStr;

use crate::{
    cache::Cache,
    client::{Error, Patch, Reply},
    dry_run::DryRun,
    metrics,
    object::{Key, Kind, Object},
    queue::Next,
};

/// The flag that turns writes into log lines.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct DryRunArgs {
    /// Log each write and make none, and take no Lease
    #[arg(long)]
    pub dry_run: bool,
}

/// What a write is for, in the log and the metrics.
#[derive(Clone, Copy, Debug)]
pub struct Why<'a> {
    /// One of the writer's actions.
    pub action: &'static str,
    /// For a person.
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
    writes: IntCounterVec,
    dry_run: Option<DryRun>,
}

impl Writer {
    /// A writer that counts in the metric `metric_name`, which starts at 0 for each of `actions`.
    pub fn new(metric_name: &str, actions: &[&str], dry_run: bool) -> Self {
        let writes =
            metrics::counters(metric_name, "Writes to the hub, by action and result.", &["action", "result"]);
        for action in actions {
            for result in ["success", "conflict", "error"] {
                writes.with_label_values(&[*action, result]);
            }
        }
        Self(Arc::new(Shared { writes, dry_run: DryRun::when(dry_run) }))
    }

    /// Creates an object of the kind of `cache`. Its `apiVersion`, `kind` and name are filled in.
    pub async fn create<V>(&self, cache: &Cache<V>, key: &Key, object: &Value, why: Why<'_>) -> Outcome {
        let request = cache.with_fallback(async |kind: Kind| {
            let mut object = object.clone();
            (object["apiVersion"], object["kind"]) = (kind.api_version().into(), kind.name.into());
            object["metadata"]["name"] = json!(key.name);
            cache.client()?.create(kind, &key.namespace, &object).await
        });
        self.write(cache, key, None, why, request).await
    }

    /// Patches an object of `cache`.
    pub async fn patch<V>(&self, cache: &Cache<V>, patch: &Patch, why: Why<'_>) -> Outcome {
        self.patch_by_version(cache, |_| patch.clone(), why).await
    }

    /// [`Self::patch`], for fields that differ between the versions of the kind.
    pub async fn patch_by_version<V>(
        &self,
        cache: &Cache<V>,
        patch: impl Fn(Kind) -> Patch,
        why: Why<'_>,
    ) -> Outcome {
        let request = cache.with_fallback(async |kind| cache.client()?.patch(kind, &patch(kind)).await);
        let first = patch(cache.kind());
        self.write(cache, first.key(), first.version(), why, request).await
    }

    /// Deletes this very version of an object of `cache`.
    pub async fn delete<V>(&self, cache: &Cache<V>, object: &Object<V>, why: Why<'_>) -> Outcome {
        let request = cache.with_fallback(async |kind| cache.client()?.delete(kind, object).await);
        self.write(cache, &object.key, Some(&object.resource_version), why, request).await
    }

    /// Counts a request that is no decision on a cached object, such as an Event, and hands back its outcome.
    pub fn count<T>(&self, action: &str, outcome: Result<T, Error>) -> Result<T, Error> {
        let result = match &outcome {
            Ok(_) => "success",
            Err(error) if error.is_conflict() => "conflict",
            Err(_) => "error",
        };
        self.0.writes.with_label_values(&[action, result]).inc();
        outcome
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

    /// Sends `request`, unless this is a dry run. `version` is its precondition.
    async fn write<V>(
        &self,
        cache: &Cache<V>,
        key: &Key,
        version: Option<&SmolStr>,
        Why { action, reason }: Why<'_>,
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
            Err(error) if cache.lost_race(key, version, &error).await => ("conflict", Outcome::Conflict),
            Err(error) => ("error", Outcome::Failed(error)),
        };
        self.0.writes.with_label_values(&[action, result]).inc();
        outcome
    }
}
