//! Carries out the next step of one pair: confirms it with the API server if it could do harm, and writes.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context;
use hubside_core::{
    backoff,
    client::{Client, Patch},
    controller::Controller,
    object::Key,
    queue::Next,
    write::{Outcome, Why, Writer},
};
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::json;
use smol_str::SmolStr;

use crate::{
    api::Now,
    install::{
        confirm::{
            Confirmation, Unconfirmed,
            batch::{Attempt, Batch, Verdict},
        },
        installer::Installer,
        probe, reason,
        removals::Interruption,
        review::Reviewer,
        step::{Action, Check, Scope, Step},
    },
    metrics::{ACTIONS, METRICS},
};

/// The role does not let us watch namespaces, so a create in a missing one is retried with this backoff.
const FIRST_NAMESPACE_RETRY: Duration = Duration::from_millis(250);
const LONGEST_NAMESPACE_RETRY: Duration = Duration::from_secs(30);

/// Sets up the leader's work: the pairs, the limit on removals, and the probe.
pub(crate) fn start(
    controller: &mut Controller,
    installer: &Arc<Installer>,
    writer: &Writer,
    workers: usize,
) {
    let (client, writer) = (controller.client(), writer.clone());
    if let Some(reviews) = &installer.reviews {
        let (addons, installer) = (installer.caches.addons.clone(), Arc::clone(installer));
        let reviewer = Arc::new(Reviewer {
            installer,
            client: client.clone(),
            writer: writer.clone(),
            holders: Mutex::default(),
        });
        let seed = move || addons.keys().into_iter().map(|key| key.name).collect();
        controller.work(reviews, workers, seed, move |addon| {
            let reviewer = Arc::clone(&reviewer);
            async move { reviewer.reconcile(addon).await }
        });
    }
    if !installer.limits.grace.is_zero() {
        let (client, leadership) = (controller.unthrottled_client(), controller.leadership());
        controller.while_leading(probe::run(Arc::clone(installer), client, leadership));
    }
    let leader = Arc::clone(installer);
    let reconciler =
        Arc::new(Reconciler { installer: Arc::clone(installer), client, writer, batches: Mutex::default() });
    controller.work(
        &installer.queue,
        workers,
        move || leader.begin_leading(),
        move |pair| {
            let reconciler = Arc::clone(&reconciler);
            async move { reconciler.reconcile(pair).await }
        },
    );
}

struct Reconciler {
    installer: Arc<Installer>,
    client: Client,
    writer: Writer,
    batches: Mutex<BTreeMap<(SmolStr, Scope), Batch>>,
}

impl Reconciler {
    async fn reconcile(&self, pair: Key) -> anyhow::Result<Next> {
        // A confirmation takes time, so the step is decided anew after it.
        loop {
            let (action, confirm) = match self.next_step(&pair) {
                Step::Act { action, confirm } => (action, confirm),
                step => return Ok(self.wait(&pair, &step)),
            };
            let Some(check @ Check { scope, since }) = confirm else {
                return self.write(&pair, &action).await;
            };
            match self.batch(&pair, scope, |batch| batch.check(&pair, since, Instant::now())) {
                Verdict::Confirmed
                    if scope == Scope::Removal && self.installer.caches.policy.keep_offline =>
                {
                    let mut confirmation =
                        Confirmation::new(&self.client, &self.installer.caches, self.has_failed(&pair));
                    if let Err(cause) = confirmation.cluster(&pair.namespace).await {
                        self.record_failure(&pair, &action, &format!("not confirmed: {cause}"));
                        return Ok(Next::Retry);
                    }
                    if matches!(self.next_step(&pair), Step::Act { confirm, .. } if confirm == Some(check)) {
                        return self.write(&pair, &action).await;
                    }
                }
                Verdict::Confirmed => return self.write(&pair, &action).await,
                Verdict::Start(attempt) => self.confirm(&pair, scope, attempt).await,
                // Waiting for the confirmation must not reset the backoff of a write that keeps failing.
                Verdict::Parked if self.has_failed(&pair) => return Ok(Next::Retry),
                Verdict::Parked => return Ok(Next::Done),
                Verdict::BackOff { delay, cause } => {
                    self.record_failure(&pair, &action, &format!("not confirmed: {cause}"));
                    return Ok(Next::After(delay));
                }
            }
        }
    }

    fn next_step(&self, pair: &Key) -> Step {
        self.installer.with(|fleet, pending| pending.next_step(fleet, pair, Instant::now()))
    }

    fn wait(&self, pair: &Key, step: &Step) -> Next {
        self.writer.settled(pair, &ACTIONS);
        match step {
            Step::Wait(delay) => Next::After(*delay),
            // The review queues the pair again, unless an outage restarts its grace period first.
            Step::Review => {
                self.installer.review_soon(pair.name.clone());
                Next::After(self.installer.limits.grace.max(probe::SLOW))
            }
            _ => Next::Done,
        }
    }

    fn batch<T>(&self, pair: &Key, scope: Scope, visit: impl FnOnce(&mut Batch) -> T) -> T {
        let (mut batches, key) = (self.batches.lock(), (pair.name.clone(), scope));
        if !batches.contains_key(&key) {
            let now = Instant::now();
            batches.retain(|_, batch| !batch.is_idle(now));
        }
        visit(batches.entry(key).or_default())
    }

    async fn confirm(&self, pair: &Key, scope: Scope, attempt: Attempt) {
        let (installer, addon, started) = (&self.installer, &pair.name, attempt.started());
        // An owner reference may look wrong only because the hub has begun to serve its version.
        if scope == Scope::Ownership && installer.caches.discover_versions(&self.client).await {
            installer.plan_everything();
        }
        let due = || {
            installer.with_removals(addon, |removals| {
                let is_due = |cluster: &&SmolStr| removals.due(cluster).is_some_and(|due| due <= started);
                removals.clusters().filter(is_due).cloned().collect()
            })
        };
        let repeated = self.batch(pair, scope, |batch| batch.is_failing());
        let mut confirmation = Confirmation::new(&self.client, &installer.caches, repeated);
        let outcome = confirmation.confirm(addon, scope, due).await;
        METRICS.confirmed(match &outcome {
            Ok(()) => "current",
            Err(Unconfirmed::Stale { .. }) => "stale",
            Err(_) => "error",
        });
        if let Some(cause) = outcome.as_ref().err().filter(|_| repeated) {
            let (addon, cause) = (addon.as_str(), cause.to_string());
            tracing::warn!(addon, ?scope, cause, "waiting: cannot confirm that the cache is current");
        }
        let now = Instant::now();
        let finished = self.batch(pair, scope, |batch| batch.finish(attempt, &outcome, now));
        // Counted from the first success: a CRD that was missing comes back empty, and its objects a moment later.
        let interruption = finished.after_outage.then_some(Interruption::Outage);
        let interruption =
            interruption.or((confirmation.slowest > probe::SLOW).then_some(Interruption::SlowAnswer));
        if let Some(cause) = interruption {
            installer.with_removals(addon, |removals| removals.interrupt(cause, now));
        }
        finished.parked.into_iter().for_each(|pair| installer.queue.add(pair));
    }

    async fn write(&self, pair: &Key, action: &Action) -> anyhow::Result<Next> {
        let (cache, name) = (&self.installer.caches.installations, action.name());
        let reason = match action {
            Action::Update { metadata, .. } => reason::of_update(metadata),
            _ => self.installer.caches.read(|fleet| reason::of_presence(fleet, pair)),
        };
        let repeat_after = if self.writer.is_dry_run() { Duration::ZERO } else { self.sending(pair, action) };
        let why = Why { action: name, reason: &reason };
        let outcome = match action {
            Action::Create(metadata) => {
                let installation = json!({ "metadata": metadata.added_to(json!({})), "spec": {} });
                self.writer.create(cache, pair, &installation, why).await
            }
            Action::Update { metadata, of } => {
                let patch = Patch::merge(of, json!({ "metadata": metadata.added_to(json!({})) }));
                self.writer.patch(cache, &patch, why).await
            }
            Action::Delete { uid } => match cache.get(pair).filter(|installation| installation.uid == *uid) {
                Some(installation) => self.writer.delete(cache, &installation, why).await,
                None => Outcome::Conflict,
            },
        };
        match (outcome, action) {
            (Outcome::DryRun, _) => {
                let others: Vec<_> = ACTIONS.into_iter().filter(|other| *other != name).collect();
                self.writer.settled(pair, &others);
                // No watch event will follow, so nothing else would bring a removal up when it is due.
                let due = self.installer.with_removals(&pair.name, |removals| removals.due(&pair.namespace));
                Ok(due
                    .and_then(|due| due.checked_duration_since(Instant::now()))
                    .map_or(Next::Done, Next::After))
            }
            (Outcome::Conflict, Action::Update { .. } | Action::Delete { .. }) => {
                self.installer.with(|_, pending| pending.forget_write(pair));
                Ok(Next::Retry)
            }
            // The watch will show the write, or what overtook it: another writer's, or ours with a lost reply.
            (Outcome::Written(_) | Outcome::Conflict, _) => Ok(Next::After(repeat_after)),
            (Outcome::Failed(error), _) => {
                let earlier = self.record_failure(pair, action, &error.to_string()) - 1;
                if !error.is_not_found() {
                    return Err(error).with_context(|| format!("cannot {name} the installation"));
                }
                if earlier == 0 {
                    let (addon, cluster) = (pair.name.as_str(), pair.namespace.as_str());
                    tracing::warn!(addon, cluster, cause = %error, "waiting for the cluster's namespace");
                }
                Ok(Next::After(backoff::doubling(FIRST_NAMESPACE_RETRY, earlier, LONGEST_NAMESPACE_RETRY)))
            }
        }
    }

    fn sending(&self, pair: &Key, action: &Action) -> Duration {
        if let Action::Delete { .. } = action {
            self.installer
                .with_removals(&pair.name, |removals| removals.sending(&pair.namespace, Now::read()));
        }
        self.installer.with(|fleet, pending| pending.sending(fleet, pair, Instant::now()))
    }

    fn has_failed(&self, pair: &Key) -> bool {
        self.installer.with(|_, pending| pending.last_failure(pair).is_some())
    }

    fn record_failure(&self, pair: &Key, action: &Action, error: &str) -> u32 {
        self.installer
            .with(|_, pending| pending.failed(pair, action.name(), error.to_owned(), Timestamp::now()))
    }
}
