//! Writes the status of one add-on or one installation.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context;
use hubside_core::{
    client::{Client, Error},
    controller::Controller,
    object::{Key, Kind},
    queue::Next,
    write::{Outcome, Why, Writer},
};
use smol_str::SmolStr;

use crate::{
    api::{self, Now},
    index::caches::Caches,
    metrics::{ADDON_STATUS, HAND_OUT, PROGRESS},
    rollout::{
        addon_status::{self, AddonUpdate},
        confirm::{self, Basis, Confirmer, InstallationList},
        stores::Objects,
        tracker::{Tracked, Tracker},
        update::{Update, Urgency},
    },
};

/// How long a write may take to show in the cache before we make it again.
const EVENT_TIMEOUT: Duration = Duration::from_secs(10);
/// A confirmation that takes longer may have sat out an outage, in which no decision could be written.
const SLOW_CONFIRMATION: Duration = Duration::from_secs(3);

/// Starts the controller. Pass the changes of `caches` to [`Tracker::on_change`].
pub(crate) fn start(
    controller: &mut Controller,
    caches: Arc<Caches>,
    writer: Writer,
    grace: Duration,
    workers: usize,
) -> Arc<Tracker> {
    if caches.lifecycle.accepts(None) && !writer.is_dry_run() {
        tracing::warn!(
            "--rollout without --lifecycle: if OCM's add-on manager is running, both will write the same \
             status, and a rollout can overrun its window"
        );
    }
    let tracker = Tracker::start(controller, caches, writer, grace);
    let reconciler = Arc::new(Reconciler {
        tracker: Arc::clone(&tracker),
        client: controller.client(),
        last_list: None.into(),
    });
    let (half, few) = (workers.div_ceil(2), workers.div_ceil(4));

    let (seeder, this) = (Arc::clone(&tracker), Arc::clone(&reconciler));
    let reconcile = move |addon| Arc::clone(&this).addon(addon);
    controller.work(&tracker.addon_queue, few, move || seeder.begin_leading(), reconcile);
    let queues: [(_, _, &[Urgency]); 3] = [
        (&tracker.hand_out_queue, half, &[Urgency::HandOut]),
        (&tracker.progress_queue, half, &[Urgency::Progress]),
        (&tracker.waiting_queue, few, &[Urgency::Waiting, Urgency::Message]),
    ];
    for (queue, workers, urgencies) in queues {
        let (seeder, this) = (Arc::clone(&tracker), Arc::clone(&reconciler));
        let hands_out = urgencies.contains(&Urgency::HandOut);
        let reconcile = move |key| Arc::clone(&this).installation(key, hands_out);
        controller.work(queue, workers, move || seeder.seed(urgencies), reconcile);
    }
    tracker
}

struct Reconciler {
    tracker: Arc<Tracker>,
    client: Client,
    last_list: tokio::sync::Mutex<Option<InstallationList>>,
}

enum Step<U> {
    Write(U),
    /// A hand-out is due, but the caches have not been confirmed.
    Confirm,
    Rest(Next),
}

impl Reconciler {
    async fn installation(self: Arc<Self>, key: Key, hands_out: bool) -> anyhow::Result<Next> {
        let Tracker { installations, writer, hand_out_queue, .. } = &*self.tracker;
        let mut is_confirmed = writer.is_dry_run();
        let update = loop {
            let step = self.tracker.with(&key.name, |tracked, objects, now| {
                self.installation_step(tracked, &key, is_confirmed, objects, now)
            });
            match step.unwrap_or(Step::Rest(Next::Done)) {
                Step::Write(update) => break update,
                Step::Rest(next) => return Ok(next),
                Step::Confirm if !hands_out => {
                    hand_out_queue.add(key);
                    return Ok(Next::Done);
                }
                Step::Confirm if self.confirm(&key.name, false).await => is_confirmed = true,
                Step::Confirm => return Ok(Next::After(confirm::GOOD_FOR)),
            }
        };
        let (action, now) = (update.action(), Now::read().time);
        let patch = |kind| update.patch(is_v1alpha1(kind), now);
        writer.settled(&key, &[if action == HAND_OUT { PROGRESS } else { HAND_OUT }]);
        match writer.patch_by_version(installations, patch, Why { action, reason: &update.reason() }).await {
            Outcome::DryRun => Ok(Next::Done),
            // The watch brings the newer version, also after a conflict.
            Outcome::Written(_) | Outcome::Conflict => Ok(Next::After(EVENT_TIMEOUT)),
            Outcome::Failed(error) => {
                self.tracker.with(&key.name, |tracked, _, now| {
                    tracked.rollout.failed(&update, is_forbidden(&error), now);
                });
                Err(error).context("cannot write the installation's status")
            }
        }
    }

    fn installation_step(
        &self,
        Tracked { rollout, .. }: &mut Tracked,
        key: &Key,
        is_confirmed: bool,
        objects: &Objects,
        now: Now,
    ) -> Step<Update> {
        let cluster = &key.namespace;
        let seen = objects.installations.get(key);
        let awaited = seen.and_then(|seen| rollout.awaited_until(cluster, &seen.resource_version));
        if let Some(until) = awaited.filter(|until| *until > now.instant) {
            return Step::Rest(Next::After(until - now.instant));
        }
        match rollout.update(cluster, objects) {
            None => {
                rollout.abandon_write(cluster, objects, now);
                Step::Rest(Next::Done)
            }
            Some(update) if update.hand_out.is_some() && !is_confirmed => Step::Confirm,
            Some(update) => {
                if !self.tracker.writer.is_dry_run() {
                    rollout.sending(&update, EVENT_TIMEOUT, objects, now);
                }
                Step::Write(update)
            }
        }
    }

    async fn addon(self: Arc<Self>, name: SmolStr) -> anyhow::Result<Next> {
        self.release_departed(&name).await;
        let Tracker { addons, writer, .. } = &*self.tracker;
        let step = self.tracker.with(&name, |tracked, objects, now| self.addon_step(tracked, objects, now));
        let update = match step {
            Some(Step::Write(update)) => update,
            Some(Step::Rest(next)) => return Ok(next),
            Some(Step::Confirm) | None => return Ok(Next::Done),
        };
        let why = Why { action: ADDON_STATUS, reason: &update.reason() };
        match writer.patch_by_version(addons, |kind| update.patch(is_v1alpha1(kind)), why).await {
            Outcome::DryRun => Ok(Next::Done),
            Outcome::Written(_) | Outcome::Conflict => Ok(Next::After(EVENT_TIMEOUT)),
            Outcome::Failed(error) => {
                // A forbidden write is not tried again before the wait for its event is over.
                if !is_forbidden(&error) {
                    self.tracker.with(&name, |tracked, _, _| tracked.status_sent = None);
                }
                Err(error).context("cannot write the add-on's status")
            }
        }
    }

    fn addon_step(&self, tracked: &mut Tracked, objects: &Objects, now: Now) -> Step<AddonUpdate> {
        let (Tracker { addon_queue, writer, grace, .. }, rollout) = (&*self.tracker, &tracked.rollout);
        // Set apart from the result, so that the timers also run while the status cannot be written.
        if let Some(delay) = rollout.next_timer(now).into_iter().chain(rollout.grace_left(*grace, now)).min()
        {
            addon_queue.add_after(rollout.addon.clone(), delay);
        }
        let update =
            objects.addon(&rollout.addon).and_then(|addon| addon_status::decide(addon, rollout, now.time));
        let Some(update) = update else {
            writer.settled(&Key::named(rollout.addon.clone()), &[ADDON_STATUS]);
            return Step::Rest(Next::Done);
        };
        if let Some((version, at)) = &tracked.status_sent {
            let pause = match (*version == update.of.resource_version, update.only_counts) {
                (true, _) => EVENT_TIMEOUT,
                (false, true) => rollout.message_delay(),
                (false, false) => Duration::ZERO,
            };
            if *at + pause > now.instant {
                return Step::Rest(Next::After(*at + pause - now.instant));
            }
        }
        if !writer.is_dry_run() {
            tracked.status_sent = Some((update.of.resource_version.clone(), now.instant));
        }
        Step::Write(update)
    }

    /// Lets go of the clusters whose grace period is over, if the hub confirms that they have not returned.
    async fn release_departed(&self, addon: &SmolStr) {
        let grace = self.tracker.grace;
        let left = self.tracker.with(addon, |tracked, _, now| tracked.rollout.grace_left(grace, now));
        if left.flatten() != Some(Duration::ZERO) {
            return;
        }
        let asked = Instant::now();
        let is_confirmed = self.confirm(addon, true).await;
        self.tracker.with(addon, |Tracked { rollout, .. }, objects, now| {
            if is_confirmed && asked.elapsed() < grace.max(SLOW_CONFIRMATION) {
                rollout.release_departed(grace, objects, now);
            } else {
                // At least a pause, as with no grace period we would ask again at once.
                let pause = confirm::GOOD_FOR.saturating_sub(grace);
                rollout.restart_grace(Now { instant: now.instant + pause, ..now });
            }
        });
    }

    /// One worker asks, and the others of that add-on wait for its answer.
    async fn confirm(&self, addon: &SmolStr, afresh: bool) -> bool {
        let Tracker { caches, addons, installations, .. } = &*self.tracker;
        let found = self
            .tracker
            .with(addon, |tracked, _, _| (Arc::clone(&tracked.confirmation), Basis::of(&tracked.rollout)));
        let Some((state, basis)) = found else { return false };
        let confirmer =
            Confirmer { client: &self.client, caches, addons, installations, last_list: &self.last_list };
        confirmer.confirm(&mut *state.lock().await, basis, afresh).await
    }
}

fn is_forbidden(error: &Error) -> bool {
    matches!(error, Error::Refused { code: 403, .. })
}

fn is_v1alpha1(kind: Kind) -> bool {
    kind == api::older(kind)
}
