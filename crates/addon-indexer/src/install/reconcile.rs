//! Carries out the pending's next step for one pair.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context;
use hubside_core::{
    backoff,
    client::{Client, Error, Patch},
    dry_run::DryRun,
    object::Key,
    queue::Next,
};
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::json;
use smol_str::SmolStr;

use crate::{
    install::{
        confirm::{
            Confirmation, Unconfirmed,
            batch::{Attempt, Batch, Verdict},
        },
        installer::Installer,
        reason,
        step::{Action, Scope, Step},
    },
    metrics::{ACTIONS, METRICS},
};

/// We may not watch namespaces, so a missing one is tried again at least this often.
const NAMESPACE_BACKOFF: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(30));

pub(crate) struct Reconciler {
    installer: Arc<Installer>,
    client: Client,
    dry_run: Option<DryRun>,
    grace: Duration,
    batches: Mutex<BTreeMap<(SmolStr, Scope), Batch>>,
}

impl Reconciler {
    pub(crate) fn new(installer: Arc<Installer>, client: Client, dry_run: bool, grace: Duration) -> Self {
        Self { installer, client, dry_run: DryRun::when(dry_run), grace, batches: Mutex::default() }
    }

    pub(crate) async fn reconcile(&self, pair: Key) -> anyhow::Result<Next> {
        // Each attempt to the API server takes time, so the step is decided anew after it.
        loop {
            let now = Instant::now();
            let (action, proof) =
                match self.installer.with(|fleet, pending| pending.next_step(fleet, &pair, now)) {
                    Step::Idle => return Ok(self.rest(&pair, Next::Done)),
                    Step::Wait(delay) => return Ok(self.rest(&pair, Next::After(delay))),
                    Step::Hold(removals) => {
                        let addon = pair.name.as_str();
                        tracing::warn!(
                            addon,
                            removals,
                            "holding back removals: more than --max-removals are due"
                        );
                        continue;
                    }
                    Step::Act(action, proof) => (action, proof),
                };
            let Some((scope, since)) = proof else { return self.act(&pair, &action).await };
            match self.batch(&pair, scope, |batch| batch.pass(&pair, since, now)) {
                Verdict::Open => return self.act(&pair, &action).await,
                Verdict::Ask(attempt) => self.ask(&pair, scope, attempt).await,
                // Waiting for the answer must not wipe out the backoff of a write that keeps failing.
                Verdict::Parked if self.has_failed(&pair) => return Ok(Next::Retry),
                Verdict::Parked => return Ok(Next::Done),
                Verdict::Closed(delay, why) => {
                    self.record_failure(&pair, &action, &format!("not confirmed: {why}"));
                    return Ok(Next::After(delay));
                }
            }
        }
    }

    fn rest(&self, pair: &Key, next: Next) -> Next {
        if let Some(dry_run) = &self.dry_run {
            dry_run.agrees(pair, &ACTIONS);
        }
        next
    }

    fn batch<T>(&self, pair: &Key, scope: Scope, visit: impl FnOnce(&mut Batch) -> T) -> T {
        let (mut batches, key) = (self.batches.lock(), (pair.name.clone(), scope));
        if !batches.contains_key(&key) {
            let now = Instant::now();
            batches.retain(|_, batch| !batch.is_idle(now));
        }
        visit(batches.entry(key).or_default())
    }

    async fn ask(&self, pair: &Key, scope: Scope, attempt: Attempt) {
        let repeated = self.batch(pair, scope, |batch| batch.is_failing());
        let confirmation = Confirmation { client: &self.client, caches: &self.installer.caches, repeated };
        let outcome = confirmation.confirm(&pair.name, scope).await;
        METRICS.confirmed(match &outcome {
            Ok(()) => "current",
            Err(Unconfirmed::Stale { .. }) => "stale",
            Err(_) => "error",
        });
        let outcome = outcome.map_err(|unconfirmed| unconfirmed.to_string());
        if let Some(cause) = outcome.as_ref().err().filter(|_| repeated) {
            let addon = pair.name.as_str();
            tracing::warn!(addon, ?scope, cause, "waiting: cannot confirm that the cache is current");
        }
        let grace = if scope == Scope::Removal { self.grace } else { Duration::ZERO };
        let parked = self.batch(pair, scope, |batch| batch.answer(attempt, outcome, grace, Instant::now()));
        for pair in parked {
            self.installer.queue.add(pair);
        }
    }

    async fn act(&self, pair: &Key, action: &Action) -> anyhow::Result<Next> {
        let reason = match action {
            Action::Update { metadata, .. } => reason::of_update(metadata),
            _ => self.installer.caches.read(|fleet| reason::of_presence(fleet, pair)),
        };
        if let Some(dry_run) = &self.dry_run {
            return Ok(self.pretend(dry_run, pair, action, &reason));
        }
        let echo = self.installer.with(|fleet, pending| pending.sending(fleet, pair, Instant::now()));
        let (addon, cluster, name) = (pair.name.as_str(), pair.namespace.as_str(), action.name());
        match METRICS.writes.count(name, self.send(pair, action).await) {
            Ok(()) => {
                tracing::info!(addon, cluster, action = name, reason, "wrote an installation");
                Ok(Next::After(echo))
            }
            Err(error) => self.refused(pair, action, error, echo),
        }
    }

    fn refused(&self, pair: &Key, action: &Action, error: Error, echo: Duration) -> anyhow::Result<Next> {
        let (installations, cause) = (&self.installer.caches.installations, error.to_string());
        let outcome = match action {
            Action::Update { of, .. } => {
                self.installer.with(|_, pending| pending.forget_write(pair));
                installations.after_refusal(of, error)
            }
            Action::Create(_) if error.is_not_found() => {
                let (earlier, (first, longest)) =
                    (self.record_failure(pair, action, &cause) - 1, NAMESPACE_BACKOFF);
                if earlier == 0 {
                    let (addon, cluster) = (pair.name.as_str(), pair.namespace.as_str());
                    tracing::warn!(addon, cluster, cause, "waiting for the cluster's namespace");
                }
                Ok(Next::After(backoff::doubling(first, earlier, longest)))
            }
            // Another writer came first, or an earlier write of ours whose reply was lost.
            _ if error.is_conflict() || error.is_not_found() => {
                if self.installer.with(|fleet, pending| pending.awaits_echo(fleet, pair)) {
                    installations.suspect_stale();
                }
                Ok(Next::After(echo))
            }
            _ => Err(error.into()),
        };
        if outcome.is_err() {
            self.record_failure(pair, action, &cause);
        }
        outcome.with_context(|| format!("cannot {} the installation", action.name()))
    }

    fn pretend(&self, dry_run: &DryRun, pair: &Key, action: &Action, reason: &str) -> Next {
        dry_run.differs(pair, action.name(), reason);
        let others: Vec<&str> = ACTIONS.into_iter().filter(|name| *name != action.name()).collect();
        dry_run.agrees(pair, &others);
        let due = self.installer.with(|_, pending| pending.removal_due(pair));
        due.and_then(|due| due.checked_duration_since(Instant::now())).map_or(Next::Done, Next::After)
    }

    async fn send(&self, pair: &Key, action: &Action) -> Result<(), Error> {
        let kind = self.installer.caches.installations.kind();
        match action {
            Action::Create(metadata) => {
                let installation = json!({
                    "apiVersion": kind.api_version(),
                    "kind": kind.name,
                    "metadata": metadata.added_to(json!({ "name": pair.name })),
                    "spec": {},
                });
                self.client.create(kind, &pair.namespace, &installation).await
            }
            Action::Update { metadata, of } => {
                let metadata = metadata.added_to(json!({ "resourceVersion": of.resource_version }));
                self.client.patch(kind, pair, &Patch::Merge(json!({ "metadata": metadata }))).await
            }
            Action::Delete { uid } => self.client.delete(kind, pair, uid).await,
        }
        .map(drop)
    }

    fn has_failed(&self, pair: &Key) -> bool {
        self.installer.with(|_, pending| pending.last_failure(pair).is_some())
    }

    fn record_failure(&self, pair: &Key, action: &Action, error: &str) -> u32 {
        self.installer
            .with(|_, pending| pending.failed(pair, action.name(), error.to_owned(), Timestamp::now()))
    }
}
