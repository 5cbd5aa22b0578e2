//! The one judge of whether the hub was away. While it was, no agent or controller could do its part, so that
//! time must not count against them.
//!
//! It probes once a second, because a watch says nothing when the hub hangs or refuses writes.

mod grace;
mod timeline;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream::FuturesUnordered};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use parking_lot::{Mutex, MutexGuard};
pub use timeline::{Answer, Period, Resumed, Timeline};
use tokio::{
    sync::Notify,
    time::{MissedTickBehavior, interval},
};

use crate::{
    client::Error,
    clock,
    controller::Controller,
    leader::Leadership,
    object::{Exists, Key},
    ocm,
};

const PERIOD: SignedDuration = SignedDuration::from_secs(1);
/// How long probes go on after the last grace period, for the confirmation and the writes that follow it.
const LINGER: SignedDuration = SignedDuration::from_secs(30);

/// What a probe that succeeded has shown.
#[derive(Clone, Copy, Debug)]
pub enum Proof {
    /// The hub works. See [`Answer::revision`].
    Works(Option<u64>),
    /// See [`Timeline::standby_read`].
    StandbyRead,
}

/// A shared handle to the hub's [`Timeline`].
#[derive(Clone, Debug, Default)]
pub struct Uptime(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    timeline: Mutex<Timeline>,
    /// When the probes stop. `None` if they never do.
    wanted_until: Mutex<Option<Timestamp>>,
    wanted: Notify,
}

impl Uptime {
    /// Probes, with a read of one `ManagedCluster`, only while [`Self::remaining`] has a grace period to time.
    pub fn on_demand(controller: &mut Controller) -> Self {
        let uptime =
            Self(Arc::new(Shared { wanted_until: Mutex::new(Some(Timestamp::MIN)), ..Shared::default() }));
        // Outside `--kube-api-qps`, where a probe that waited behind our own writes would look like an outage.
        let client = controller.unthrottled_client();
        let probe = move || {
            let client = client.clone();
            async move {
                client.get_as::<Exists>(ocm::CLUSTER, &Key::named("hubside-probe")).await?;
                Ok(Proof::Works(Some(0)))
            }
        };
        controller.spawn(uptime.clone().follow(controller.leadership(), probe, |_| ()));
        uptime
    }

    /// The timeline. Never hold it across an `await`.
    pub fn timeline(&self) -> MutexGuard<'_, Timeline> {
        self.0.timeline.lock()
    }

    /// Zero once the hub has worked for a `grace` period that began at `since`. Else when to ask again.
    pub fn remaining(&self, since: Instant, grace: Duration) -> Duration {
        if grace.is_zero() {
            return grace;
        }
        let (now, grace) = (clock::now(), SignedDuration::try_from(grace).unwrap_or(SignedDuration::MAX));
        let remaining = self.timeline().remaining(clock::at(since), grace, now);
        if let Some(until) = self.0.wanted_until.lock().as_mut() {
            *until = clock::after(now, remaining.saturating_add(LINGER)).max(*until);
            self.0.wanted.notify_one();
        }
        remaining.unsigned_abs()
    }

    /// Sends a `probe` each second, and calls `resumed` when a period begins. Probes overlap, so a slow hub
    /// still answers once a second, and only a frozen one falls silent.
    pub async fn follow<F: Future<Output = Result<Proof, Error>>>(
        self,
        leadership: Leadership,
        probe: impl Fn() -> F,
        resumed: impl Fn(Resumed),
    ) {
        let mut ticks = interval(PERIOD.unsigned_abs());
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut pending, mut number, mut election_failed) = (FuturesUnordered::new(), 0, None);
        loop {
            tokio::select! {
                Some(outcome) = pending.next() => {
                    self.note(outcome).map(&resumed);
                    continue;
                }
                _ = ticks.tick() => number += 1,
            }
            let is_on_demand = self.0.wanted_until.lock().is_some();
            while self.0.wanted_until.lock().is_some_and(|until| until < clock::now()) {
                pending.clear();
                self.timeline().pause();
                self.0.wanted.notified().await;
                ticks.reset();
                election_failed = leadership.last_failed_write();
            }
            // A hub that serves reads may refuse writes. Where the probe is a read, only the election shows it.
            let failed = leadership.last_failed_write();
            let is_new = std::mem::replace(&mut election_failed, failed) != failed;
            if is_new && (is_on_demand || !leadership.is_leader()) {
                self.failed(number, &"it refused a write of our Lease");
            }
            let (sent, probe) = (clock::now(), probe());
            pending.push(async move { (number, sent, probe.await) });
        }
    }

    fn note(&self, (number, sent, outcome): (u64, Timestamp, Result<Proof, Error>)) -> Option<Resumed> {
        let answer = |revision| Answer { number, sent, at: clock::now(), revision };
        match outcome {
            Err(error) => self.failed(number, &error),
            Ok(Proof::StandbyRead) => self.timeline().standby_read(answer(None)),
            Ok(Proof::Works(revision)) => {
                let resumed = self.timeline().answered(answer(revision))?;
                if let Some(since) = resumed.outage_since {
                    tracing::warn!(silent_since = %since, "the hub answers again; agents get time to renew, and controllers to catch up");
                }
                return Some(resumed);
            }
        }
        None
    }

    fn failed(&self, number: u64, error: &dyn std::fmt::Display) {
        if self.timeline().failed(number) {
            tracing::warn!(%error, "a probe of the hub failed; no grace period runs until one succeeds");
        }
    }
}
