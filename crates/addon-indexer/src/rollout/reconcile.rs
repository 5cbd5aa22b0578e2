//! Writes the status of one add-on or one installation.

use std::{
    fmt::Display,
    hash::Hash,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context;
use hubside_core::{
    client::{Error, Patch},
    controller::Controller,
    events::Events,
    object::Key,
    queue::{Next, Queue},
    write::{Outcome, Why, Writer},
};
use smol_str::SmolStr;

use crate::{
    api::is_v1alpha1,
    confirm::{Check, Confirmer, Scope, Verdict},
    grace::{Grace, Now},
    index::{caches::Caches, fleet::Fleet},
    metrics::{ADDON_STATUS, HAND_OUT, PROGRESS},
    rollout::{
        addon::Rollout,
        addon_status::{self, AddonUpdate},
        pacer::ClusterState,
        placement::PlacementRollout,
        report,
        strategy::Type,
        tracker::{Tracked, Tracker},
        update::{Update, Urgency},
    },
    sent::Sent,
};

/// When to look again at an object whose write the watch may never show.
const LOOK_AGAIN: Duration = Duration::from_secs(10);
/// How long a halt lasts before it is undone. A new leader may find deadlines over, and the works ready.
const UNDO_AFTER: Duration = Duration::from_secs(5);

/// Starts the controller. Pass the changes of `caches` to [`Tracker::on_change`].
pub(crate) fn start(
    controller: &mut Controller,
    caches: Arc<Caches>,
    grace: Arc<Grace>,
    confirmer: Arc<Confirmer>,
    writer: Writer,
    events: Events,
    workers: usize,
) -> Arc<Tracker> {
    if caches.settings.replaces_stock() && !writer.is_dry_run() {
        tracing::warn!(
            "--lifecycle addon-manager: if OCM's add-on manager is running, both will write the same \
             status, and a rollout can overrun its window"
        );
    }
    let tracker = Tracker::start(controller, caches, writer, grace);
    let reconciler = Arc::new(Reconciler { tracker: Arc::clone(&tracker), confirmer, events });
    let (half, few) = (workers.div_ceil(2), workers.div_ceil(4));

    let (seeder, this) = (Arc::clone(&tracker), Arc::clone(&reconciler));
    let reconcile = move |addon| Arc::clone(&this).addon(addon);
    controller.work(&tracker.addon_queue, few, move || seeder.seed_addons(), reconcile);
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
    confirmer: Arc<Confirmer>,
    events: Events,
}

enum Step<U> {
    Write(U),
    /// A hand-out or a verdict is due, but the caches have not been confirmed.
    Confirm(Vec<Check>),
    Rest(Next),
}

impl Reconciler {
    async fn installation(self: Arc<Self>, key: Key, hands_out: bool) -> anyhow::Result<Next> {
        let Tracker { caches, writer, hand_out_queue, .. } = &*self.tracker;
        let mut is_confirmed = writer.is_dry_run();
        let update = loop {
            let step = self.tracker.with(&key.name, |tracked, fleet, now| {
                self.installation_step(tracked, &key, is_confirmed, fleet, now)
            });
            match step.unwrap_or(Step::Rest(Next::Done)) {
                Step::Write(update) => break update,
                Step::Rest(next) => return Ok(next),
                Step::Confirm(_) if !hands_out => {
                    hand_out_queue.add(key);
                    return Ok(Next::Done);
                }
                Step::Confirm(checks) => match self.confirm(&key.name, checks, hand_out_queue, &key).await {
                    Verdict::Current => is_confirmed = true,
                    Verdict::Asked => {}
                    Verdict::Parked => return Ok(Next::Done),
                    Verdict::Failed { retry_in, .. } => return Ok(Next::After(retry_in)),
                },
            }
        };
        let (cache, action) = (&caches.installations, update.action());
        let patch =
            Patch::json(&update.of, update.patch(is_v1alpha1(cache.kind()), Now::read().time)).status();
        writer.settled(&key, &[if action == HAND_OUT { PROGRESS } else { HAND_OUT }]);
        match writer.patch(cache, &patch, Why { action, reason: &update.reason() }).await {
            Outcome::DryRun => Ok(Next::Done),
            // The watch brings the newer version, also after a conflict.
            Outcome::Written(_) | Outcome::Conflict => Ok(Next::After(LOOK_AGAIN)),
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
        Tracked { rollout, taken_at, edited_at, .. }: &mut Tracked,
        key: &Key,
        is_confirmed: bool,
        fleet: &Fleet,
        now: Now,
    ) -> Step<Update> {
        if let Some(wait) = fleet.installation(key).and_then(|seen| rollout.awaits(seen, now)) {
            return Step::Rest(Next::After(wait));
        }
        match rollout.update(&key.namespace, fleet) {
            None => {
                rollout.abandon_write(&key.namespace, fleet, now);
                Step::Rest(Next::Done)
            }
            Some(update) if update.hand_out.is_some() && !is_confirmed => {
                // Under a paced strategy, a turn depends on the other installations.
                let mut strategies = rollout.placements.iter().flat_map(|listed| &listed.pacer.strategy);
                let is_paced = strategies.any(|strategy| strategy.r#type != Type::All);
                let since = self.tracker.grace.led_since().unwrap_or(now.instant).max(*taken_at);
                let installations = is_paced.then_some(Check { scope: Scope::Installations, since });
                let selection = Check { scope: Scope::Selection, since: *edited_at };
                Step::Confirm(installations.into_iter().chain([selection]).collect())
            }
            Some(update) => {
                if !self.tracker.writer.is_dry_run() {
                    rollout.sending(&update, fleet, now);
                }
                Step::Write(update)
            }
        }
    }

    /// `key` goes back into `queue` once another worker has the answer.
    async fn confirm<K>(&self, addon: &SmolStr, checks: Vec<Check>, queue: &Queue<K>, key: &K) -> Verdict
    where
        K: Clone + Ord + Hash + Display + Send + Sync + 'static,
    {
        for check in checks {
            let (queue, parked) = (queue.clone(), key.clone());
            let verdict = self.confirmer.check(addon, check, move || queue.add(parked)).await;
            if verdict != Verdict::Current {
                return verdict;
            }
        }
        Verdict::Current
    }

    async fn addon(self: Arc<Self>, name: SmolStr) -> anyhow::Result<Next> {
        let Tracker { caches, writer, addon_queue, .. } = &*self.tracker;
        // Set apart from the result, so that the grace periods also end while the status cannot be written.
        if let Some(delay) = self.release_departed(&name).await {
            addon_queue.add_after(name.clone(), delay);
        }
        let mut is_confirmed = writer.is_dry_run();
        let update = loop {
            let step = self
                .tracker
                .with(&name, |tracked, fleet, now| self.addon_step(tracked, is_confirmed, fleet, now));
            match step.unwrap_or(Step::Rest(Next::Done)) {
                Step::Write(update) => break update,
                Step::Rest(next) => return Ok(next),
                Step::Confirm(checks) => match self.confirm(&name, checks, addon_queue, &name).await {
                    Verdict::Current => is_confirmed = true,
                    Verdict::Asked => {}
                    Verdict::Parked => return Ok(Next::Done),
                    Verdict::Failed { retry_in, .. } => return Ok(Next::After(retry_in)),
                },
            }
        };
        let patch = update.patch(caches.addons.kind());
        match writer
            .patch(&caches.addons, &patch, Why { action: ADDON_STATUS, reason: &update.reason() })
            .await
        {
            Outcome::DryRun => Ok(Next::Done),
            Outcome::Written(_) => {
                update.events(caches.addons.kind()).into_iter().for_each(|event| self.events.record(event));
                Ok(Next::After(LOOK_AGAIN))
            }
            Outcome::Conflict => Ok(Next::After(LOOK_AGAIN)),
            Outcome::Failed(error) => {
                self.tracker.with(&name, |tracked, _, now| {
                    if let Some(sent) = &mut tracked.status_sent {
                        sent.failed(is_forbidden(&error), now.instant);
                    }
                });
                Err(error).context("cannot write the add-on's status")
            }
        }
    }

    fn addon_step(
        &self,
        tracked: &mut Tracked,
        is_confirmed: bool,
        fleet: &Fleet,
        now: Now,
    ) -> Step<AddonUpdate> {
        let (Tracker { addon_queue, writer, .. }, rollout) = (&*self.tracker, &tracked.rollout);
        tracked.failing_since =
            calls_for_undo(rollout, fleet).then(|| tracked.failing_since.unwrap_or(now.instant));
        let until_undo = tracked.failing_since.map(|since| UNDO_AFTER.saturating_sub(now.instant - since));
        if let Some(delay) =
            rollout.next_timer(now).into_iter().chain(until_undo.filter(|left| !left.is_zero())).min()
        {
            addon_queue.add_after(rollout.addon.clone(), delay);
        }
        let undoes = until_undo == Some(Duration::ZERO);
        let update =
            report::of_rollout(rollout, fleet, now.time, |found| addon_status::decide(found, undoes));
        let update = update.ok().flatten();
        let is_verdict = update.as_ref().is_some_and(|update| update.is_verdict);
        tracked.verdict_since = is_verdict.then(|| tracked.verdict_since.unwrap_or(now.instant));
        if let Some(since) = tracked.verdict_since.filter(|_| !is_confirmed) {
            return Step::Confirm(vec![Check { scope: Scope::Installations, since }]);
        }
        let Some(update) = update else {
            writer.settled(&Key::named(rollout.addon.clone()), &[ADDON_STATUS]);
            return Step::Rest(Next::Done);
        };
        let (version, earlier) = (&update.of.resource_version, tracked.status_sent.as_ref());
        let pause = earlier.and_then(|sent| match (sent.is_on(version), update.only_counts) {
            (false, true) => rollout.message_delay().checked_sub(now.instant - sent.at),
            _ => sent.wait(version, now.instant),
        });
        if let Some(pause) = pause {
            return Step::Rest(Next::After(pause));
        }
        if !writer.is_dry_run() {
            tracked.status_sent = Some(Sent::new(version, earlier, now.instant));
        }
        Step::Write(update)
    }

    /// Lets go of the clusters whose grace period is over, if the hub confirms that they have not returned.
    /// Returns when to try again.
    async fn release_departed(&self, addon: &SmolStr) -> Option<Duration> {
        let Tracker { grace, addon_queue, .. } = &*self.tracker;
        loop {
            let first = self.tracker.with(addon, |tracked, _, _| tracked.rollout.first_departure())??;
            let left = grace.left(addon, first, Instant::now());
            if !left.is_zero() {
                return Some(left);
            }
            let check = Check { scope: Scope::Selection, since: grace.earliest_end(addon, first)? };
            let (queue, parked) = (addon_queue.clone(), addon.clone());
            match self.confirmer.check(addon, check, move || queue.add(parked)).await {
                Verdict::Current => self.tracker.with(addon, |tracked, fleet, now| {
                    tracked.rollout.release_departed(grace, check.since, fleet, now);
                })?,
                Verdict::Asked => {}
                Verdict::Parked => return None,
                Verdict::Failed { retry_in, .. } => return Some(retry_in),
            }
        }
    }
}

/// Whether the add-on asks to be undone on a halt, and has one that no write of progress is about to end.
fn calls_for_undo(rollout: &Rollout, fleet: &Fleet) -> bool {
    let failed = rollout.members.iter().filter(|(_, member)| member.entry.state == ClusterState::TimedOut);
    let mut writes = failed.filter_map(|(cluster, _)| rollout.update(cluster, fleet));
    fleet.addon_view(&rollout.addon).is_some_and(|addon| addon.steering.undoes_on_halt)
        && rollout.placements.iter().any(PlacementRollout::needs_undo)
        && writes.all(|update| update.urgency() != Urgency::Progress)
}

fn is_forbidden(error: &Error) -> bool {
    matches!(error, Error::Refused { code: 403, .. })
}
