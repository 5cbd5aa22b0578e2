//! Follows the clusters and the brake, and writes the taints that [`decide`] asks for.

use std::{collections::HashMap, sync::Arc, time::Duration};

use hubside_core::{
    admin::Readiness,
    cache::{Cache, Change},
    client::Patch,
    clock,
    controller::Controller,
    events::{Event, Events},
    leader::Leadership,
    metrics::set_count,
    object::{Key, Object},
    ocm::CLUSTER,
    queue::{Next, Queue},
    write::{Outcome, Why, Writer},
};
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use smol_str::SmolStr;

use super::{
    announce::Announcer,
    brake::{Brake, Count},
    decide::{Inputs, Verdict, decide, wanted},
    history::History,
    hold::Hold,
};
use crate::{
    WORKERS,
    api::{cluster::Cluster, taint::HealthTaint},
    leases::Monitor,
    metrics::METRICS,
    settings::{Protection, Settings},
};

const TAINT: &str = "taint";
pub(crate) const ACTIONS: &[&str] = &[TAINT];
/// OCM's word for this change, which operators search their logs for.
const REASON: &str = "ManagedClusterConditionAvailableUpdated";
const BRAKE_PERIOD: Duration = Duration::from_secs(1);
/// A renewal spends a release of the brake, and changes no cluster.
const RELEASE_PERIOD: Duration = Duration::from_secs(5);

pub(crate) struct Tainter {
    leadership: Leadership,
    protection: Protection,
    clusters: Cache<Cluster>,
    monitor: Option<Arc<Monitor>>,
    writer: Writer,
    queue: Queue<Key>,
    tracked: Mutex<HashMap<SmolStr, Tracked>>,
    brake: Mutex<Brake>,
    announcer: Mutex<Announcer>,
    events: Events,
}

/// What we remember of a readable cluster.
struct Tracked {
    history: History,
    /// The revision that we last patched to OCM's own taints, so that the result is not taken for an override.
    patched_as_ocm: u64,
}

impl Tainter {
    /// Follows clusters and the brake on every replica, so that a standby takes over knowing what the leader knew.
    pub(crate) fn start(
        controller: &mut Controller,
        settings: Settings,
        clusters: &Cache<Cluster>,
        monitor: Option<Arc<Monitor>>,
        writer: &Writer,
        events: &Events,
    ) -> Arc<Self> {
        let protection = settings.protection;
        let tainter = Arc::new(Self {
            leadership: controller.leadership(),
            protection,
            clusters: clusters.clone(),
            monitor,
            writer: writer.clone(),
            queue: Queue::new("taints"),
            tracked: Mutex::default(),
            brake: Mutex::default(),
            announcer: Mutex::new(Announcer::new(settings, controller.leadership(), events.clone())),
            events: events.clone(),
        });
        if protection.brake_threshold.0.is_some() {
            let readiness = controller.admin().readiness().clone();
            controller.spawn(Arc::clone(&tainter).follow_brake(readiness));
        }
        let (this, clusters) = (Arc::clone(&tainter), clusters.clone());
        controller.work(
            &tainter.queue,
            WORKERS,
            move || clusters.keys(),
            move |key| Arc::clone(&this).reconcile(key),
        );
        tainter
    }

    pub(crate) fn cluster_changed(&self, change: &Change<Cluster>) {
        let (key, now) = (change.key(), clock::now());
        self.report_override(change, now);
        let mut tracked = self.tracked.lock();
        let before = tracked.remove(&key.name);
        if let Some(Ok(cluster)) = change.new.as_ref().map(|new| &new.view) {
            let history = before
                .map_or_else(|| History::first_seen(cluster, now), |old| old.history.next(cluster, now));
            tracked.insert(key.name.clone(), Tracked { history, patched_as_ocm: 0 });
        }
        self.queue.add(key);
    }

    pub(crate) fn update_gauges(&self) {
        let clusters = self.clusters.read();
        for taint in HealthTaint::ALL.map(Some).into_iter().chain([None]) {
            let readable = clusters.objects().filter_map(|cluster| cluster.view.as_ref().ok());
            let count = readable.filter(|cluster| cluster.health_taints().next() == taint).count();
            set_count(&METRICS.clusters.with_label_values(&[names(taint.as_slice())]), count);
        }
    }

    fn decide(&self, cluster: &Object<Cluster>, now: Timestamp) -> Option<Verdict> {
        let inputs = Inputs {
            protection: self.protection,
            history: self.tracked.lock().get(&cluster.key.name)?.history,
            brake: self.protection.brake_threshold.0.map(|_| *self.brake.lock()),
            heartbeat: self.monitor.as_ref().and_then(|monitor| monitor.heartbeat(&cluster.key.name)),
        };
        decide(cluster, &inputs, now)
    }

    async fn reconcile(self: Arc<Self>, key: Key) -> anyhow::Result<Next> {
        let now = clock::now();
        let decide =
            || self.clusters.get(&key).and_then(|cluster| Some((self.decide(&cluster, now)?, cluster)));
        // The last count may be a second old, in which many Leases can have run out.
        if decide()
            .is_some_and(|(next, _)| next.patch.is_some() && next.taints.contains(&HealthTaint::Unreachable))
        {
            self.update_brake(now);
        }
        let Some((mut verdict, cluster)) = decide() else {
            self.writer.settled(&key, ACTIONS);
            return Ok(Next::Done);
        };
        if let Some(patch) = verdict.patch.take() {
            return self.write(&cluster, &Patch::merge(&cluster, patch), &verdict, now).await;
        }
        self.writer.settled(&key, ACTIONS);
        Ok(next_look(&cluster, &verdict, now))
    }

    async fn write(
        &self,
        cluster: &Object<Cluster>,
        patch: &Patch,
        verdict: &Verdict,
        now: Timestamp,
    ) -> anyhow::Result<Next> {
        let Verdict { taints, why, holds, is_held, .. } = verdict;
        if let Some(tracked) = self.tracked.lock().get_mut(&cluster.key.name).filter(|_| holds.is_empty()) {
            tracked.patched_as_ocm = cluster.revision();
        }
        let held =
            || format!("{why}, but {}", holds.iter().map(Hold::to_string).collect::<Vec<_>>().join(", and "));
        let reason = if *is_held {
            held()
        } else {
            format!("{REASON}: {why}, so the taint should be {}", names(taints))
        };
        match self.writer.patch(&self.clusters, patch, Why { action: TAINT, reason: &reason }).await {
            Outcome::Written(_) if *is_held && !cluster.view.as_ref().is_ok_and(Cluster::is_held) => {
                let note = format!("{reason}. It keeps its workloads, and gets no new ones.");
                self.events.record(Event::warning(CLUSTER, cluster, "TaintHeld", note));
                Ok(Next::Done)
            }
            // No change of the cluster follows, to bring us back when the hold ends.
            Outcome::DryRun => Ok(next_look(cluster, verdict, now)),
            outcome => outcome.into_next(),
        }
    }

    async fn follow_brake(self: Arc<Self>, readiness: Readiness) {
        readiness.ready().await;
        loop {
            self.update_brake(clock::now());
            tokio::time::sleep(BRAKE_PERIOD).await;
        }
    }

    fn update_brake(&self, now: Timestamp) {
        let (Some(percent), Some(monitor)) = (self.protection.brake_threshold.0, &self.monitor) else {
            return;
        };
        let is_new = |name: &str, _: &Cluster| {
            self.tracked.lock().get(name).is_some_and(|tracked| tracked.history.is_new)
        };
        let count = Count::of(
            self.clusters.read().objects().map(AsRef::as_ref),
            |name| monitor.heartbeat(name),
            is_new,
            now,
        );
        let before = *self.brake.lock();
        let brake = before.next(&count, percent, now);
        *self.brake.lock() = brake;
        self.announcer.lock().update(brake.status(&count));
        if before.engaged_since.is_some() && brake.engaged_since.is_none() {
            self.clusters.keys().into_iter().for_each(|key| self.queue.add(key));
        }
    }

    /// Says so if another writer has made the very change that we were holding back.
    fn report_override(&self, change: &Change<Cluster>, now: Timestamp) {
        let (Some(old), Some(new)) = (&change.old, &change.new) else { return };
        let (Ok(before), Ok(after)) = (&old.view, &new.view) else { return };
        let is_ocms_change = before.availability() == after.availability()
            && before.health_taints().ne(after.health_taints())
            && after.health_taints().eq(wanted(after).0);
        let is_ours = self
            .tracked
            .lock()
            .get(&old.key.name)
            .is_some_and(|tracked| tracked.patched_as_ocm == old.revision());
        // A standby cannot tell the leader's writes from another's.
        if !is_ocms_change || is_ours || !self.leadership.is_leader() || self.writer.is_dry_run() {
            return;
        }
        if let Some(hold) = self.decide(old, now).and_then(|verdict| verdict.holds.first().copied()) {
            METRICS.overrides.inc();
            tracing::warn!(
                cluster = %old.key,
                flag = hold.flag,
                "another writer overrode a protection, and we leave it so; is the stock taint controller stood down?"
            );
        }
    }
}

/// When time alone may change the verdict.
fn next_look(cluster: &Object<Cluster>, verdict: &Verdict, now: Timestamp) -> Next {
    let ends = verdict.holds.iter().filter_map(|hold| Some(now.duration_until(hold.until?).unsigned_abs()));
    let is_released = cluster.view.as_ref().is_ok_and(|cluster| cluster.annotations.brake_released.is_some());
    ends.chain(is_released.then_some(RELEASE_PERIOD)).min().map_or(Next::Done, Next::After)
}

fn names(taints: &[HealthTaint]) -> String {
    if taints.is_empty() {
        return "none".to_owned();
    }
    taints.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and ")
}
