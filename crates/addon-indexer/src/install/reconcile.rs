//! Carries out the next step of one pair: confirms it with the API server if it could do harm, and writes.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context;
use hubside_core::{
    backoff,
    client::Patch,
    controller::Controller,
    events::Events,
    object::Key,
    queue::Next,
    write::{Outcome, Why, Writer},
};
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::json;

use crate::{
    confirm::{Check, Confirmer, Verdict},
    install::{
        installer::Installer,
        reason,
        removals::Awaits,
        review::Reviewer,
        step::{Action, Step},
    },
    metrics::INSTALL_ACTIONS,
};

/// The role does not let us watch namespaces, so a create in a missing one is retried with this backoff.
const FIRST_NAMESPACE_RETRY: Duration = Duration::from_millis(250);
const LONGEST_NAMESPACE_RETRY: Duration = Duration::from_secs(30);
/// The review queues a due removal again, unless an outage restarts its grace period first.
const AWAIT_REVIEW: Duration = Duration::from_secs(2);

/// Sets up the leader's work: the pairs, and the holds.
pub(crate) fn start(
    controller: &mut Controller,
    installer: &Arc<Installer>,
    confirmer: &Arc<Confirmer>,
    writer: &Writer,
    events: &Events,
    workers: usize,
) {
    let (events, addons) = (events.clone(), installer.caches.addons.clone());
    let reviewer = Arc::new(Reviewer {
        installer: Arc::clone(installer),
        writer: writer.clone(),
        events,
        known: Mutex::default(),
    });
    let seed = move || addons.keys().into_iter().map(|key| key.name).collect();
    controller.work(&installer.reviews, workers, seed, move |addon| Arc::clone(&reviewer).reconcile(addon));

    let (seeder, confirmer, writer) = (Arc::clone(installer), Arc::clone(confirmer), writer.clone());
    let reconciler = Arc::new(Reconciler { installer: Arc::clone(installer), confirmer, writer });
    let reconcile = move |pair| Arc::clone(&reconciler).reconcile(pair);
    controller.work(&installer.queue, workers, move || seeder.seed(), reconcile);
}

struct Reconciler {
    installer: Arc<Installer>,
    confirmer: Arc<Confirmer>,
    writer: Writer,
}

impl Reconciler {
    async fn reconcile(self: Arc<Self>, pair: Key) -> anyhow::Result<Next> {
        let mut cluster_confirmed_for: Option<Check> = None;
        // A confirmation takes time, so the step is decided anew after it.
        loop {
            let (action, check) =
                match self.installer.with(|fleet, pending| pending.next_step(fleet, &pair, Instant::now())) {
                    Step::Act { action, confirm: Some(check) } => (action, check),
                    Step::Act { action, confirm: None } => return self.write(&pair, &action).await,
                    step => return Ok(self.wait(&pair, &step)),
                };
            if cluster_confirmed_for == Some(check) {
                return self.write(&pair, &action).await;
            }
            let (queue, parked) = (self.installer.queue.clone(), pair.clone());
            match self.confirmer.check(&pair.name, check, move || queue.add(parked)).await {
                Verdict::Current
                    if matches!(action, Action::Delete(_)) && self.installer.caches.settings.keep_offline =>
                {
                    if let Err(cause) = self.confirmer.cluster(&pair.namespace).await {
                        self.record_failure(&pair, &action, &format!("not confirmed: {cause}"));
                        return Ok(Next::Retry);
                    }
                    cluster_confirmed_for = Some(check);
                }
                Verdict::Current => return self.write(&pair, &action).await,
                Verdict::Asked => {}
                // Waiting for the confirmation must not reset the backoff of a write that keeps failing.
                Verdict::Parked if self.has_failed(&pair) => return Ok(Next::Retry),
                Verdict::Parked => return Ok(Next::Done),
                Verdict::Failed { retry_in, cause } => {
                    self.record_failure(&pair, &action, &format!("not confirmed: {cause}"));
                    return Ok(Next::After(retry_in));
                }
            }
        }
    }

    fn wait(&self, pair: &Key, step: &Step) -> Next {
        self.writer.settled(pair, &INSTALL_ACTIONS);
        match step {
            Step::Wait(delay) => Next::After(*delay),
            Step::Review => {
                self.installer.review_soon(pair.name.clone());
                Next::After(AWAIT_REVIEW)
            }
            _ => Next::Done,
        }
    }

    async fn write(&self, pair: &Key, action: &Action) -> anyhow::Result<Next> {
        let name = action.name();
        let repeat_after = if self.writer.is_dry_run() { None } else { self.sending(pair, action) };
        match self.send(pair, action).await {
            Outcome::DryRun => {
                let others: Vec<_> = INSTALL_ACTIONS.into_iter().filter(|other| *other != name).collect();
                self.writer.settled(pair, &others);
                // No watch event will follow, so nothing else would bring a removal up when it is due.
                let now = Instant::now();
                match self
                    .installer
                    .with_removals(&pair.name, |removals| removals.awaits(&pair.namespace, now))
                {
                    Some(Awaits::Grace(left)) => Ok(Next::After(left)),
                    _ => Ok(Next::Done),
                }
            }
            // The watch will show the write, or what overtook it: another writer's, or ours with a lost reply.
            Outcome::Written(_) | Outcome::Conflict => Ok(repeat_after.map_or(Next::Done, Next::After)),
            Outcome::Failed(error) => {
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

    fn sending(&self, pair: &Key, action: &Action) -> Option<Duration> {
        if let Action::Delete(_) = action {
            self.installer
                .with_removals(&pair.name, |removals| removals.sending(&pair.namespace, Instant::now()));
        }
        self.installer.with(|fleet, pending| pending.sending(fleet, pair, Instant::now()))
    }

    async fn send(&self, pair: &Key, action: &Action) -> Outcome {
        let (cache, writer) = (&self.installer.caches.installations, &self.writer);
        let reason = match action {
            Action::Update { metadata, .. } => reason::of_update(metadata),
            _ => self.installer.caches.read(|fleet| reason::of_presence(fleet, pair)),
        };
        let why = Why { action: action.name(), reason: &reason };
        match action {
            Action::Create(metadata) => {
                let mut installation = metadata.to_json(cache.kind());
                installation["spec"] = installation.get("spec").cloned().unwrap_or_else(|| json!({}));
                writer.create(cache, pair, &installation, why).await
            }
            Action::Update { metadata, of } => {
                writer.patch(cache, &Patch::merge(of, metadata.to_json(cache.kind())), why).await
            }
            Action::Delete(of) => writer.delete(cache, of, why).await,
        }
    }

    fn has_failed(&self, pair: &Key) -> bool {
        self.installer.with(|_, pending| pending.last_failure(pair).is_some())
    }

    fn record_failure(&self, pair: &Key, action: &Action, error: &str) -> u32 {
        self.installer
            .with(|_, pending| pending.failed(pair, action.name(), error.to_owned(), Timestamp::now()))
    }
}
