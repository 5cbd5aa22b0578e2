//! Follows the clusters and the brake, and writes the taints that [`decide`] asks for.

use std::{collections::HashMap, sync::Arc, time::Duration};

use hubside_core::{
    admin::Readiness,
    cache::{Cache, Change},
    client::Patch,
    clock,
    controller::Controller,
    leader::Leadership,
    metrics::set_count,
    object::{Key, Object},
    queue::{Next, Queue},
    write::{Why, Writer},
};
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use smol_str::SmolStr;

use super::{
    brake::{Brake, Count},
    decide::{Decision, Inputs, decide, wanted},
    history::History,
};
use crate::{
    WORKERS,
    api::{cluster::Cluster, taint::HealthTaint},
    cli::Protection,
    leases::Monitor,
    metrics::METRICS,
};

const TAINT: &str = "taint";
pub(crate) const ACTIONS: &[&str] = &[TAINT];
/// OCM's word for this change, which operators search their logs for.
const REASON: &str = "ManagedClusterConditionAvailableUpdated";
const BRAKE_PERIOD: Duration = Duration::from_secs(1);

pub(crate) struct Tainter {
    leadership: Leadership,
    protection: Protection,
    clusters: Cache<Cluster>,
    monitor: Option<Arc<Monitor>>,
    writer: Writer,
    queue: Queue<Key>,
    tracked: Mutex<HashMap<SmolStr, Tracked>>,
    brake: Mutex<Brake>,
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
        protection: Protection,
        clusters: &Cache<Cluster>,
        monitor: Option<Arc<Monitor>>,
        writer: &Writer,
    ) -> Arc<Self> {
        let tainter = Arc::new(Self {
            leadership: controller.leadership(),
            protection,
            clusters: clusters.clone(),
            monitor,
            writer: writer.clone(),
            queue: Queue::new("taints"),
            tracked: Mutex::default(),
            brake: Mutex::default(),
        });
        if protection.brake_threshold.is_some() {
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

    fn decide(&self, cluster: &Object<Cluster>, now: Timestamp) -> Option<Decision> {
        let inputs = Inputs {
            protection: self.protection,
            history: self.tracked.lock().get(&cluster.key.name)?.history,
            brake: self.protection.brake_threshold.map(|_| *self.brake.lock()),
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
        let (taints, why, holds, patch, cluster) = match decide() {
            Some((Decision { taints, why, holds, patch: Some(patch) }, cluster)) => {
                (taints, why, holds, patch, cluster)
            }
            unchanged => {
                self.writer.settled(&key, ACTIONS);
                let due = unchanged
                    .and_then(|(decision, _)| decision.holds.iter().filter_map(|hold| hold.until).min());
                return Ok(due.map_or(Next::Done, |due| Next::After(now.duration_until(due).unsigned_abs())));
            }
        };
        if let Some(tracked) = self.tracked.lock().get_mut(&key.name).filter(|_| holds.is_empty()) {
            tracked.patched_as_ocm = cluster.revision();
        }
        let reason = format!("{REASON}: {why}, so the taint should be {}", names(&taints));
        let why = Why { action: TAINT, reason: &reason };
        self.writer.patch(&self.clusters, &Patch::merge(&cluster, patch), why).await.into_next()
    }

    async fn follow_brake(self: Arc<Self>, readiness: Readiness) {
        readiness.ready().await;
        loop {
            self.update_brake(clock::now());
            tokio::time::sleep(BRAKE_PERIOD).await;
        }
    }

    fn update_brake(&self, now: Timestamp) {
        let (Some(percent), Some(monitor)) = (self.protection.brake_threshold, &self.monitor) else { return };
        let count =
            Count::of(self.clusters.read().objects().map(AsRef::as_ref), |name| monitor.heartbeat(name), now);
        let mut brake = self.brake.lock();
        let was_engaged = brake.engaged_since.is_some();
        *brake = brake.next(&count, percent, now);
        let (is_engaged, silent, untainted) =
            (brake.engaged_since.is_some(), count.silent.len(), count.untainted);
        METRICS.brake_engaged.set(is_engaged.into());
        if is_engaged && !was_engaged {
            tracing::warn!(
                silent,
                untainted,
                "the brake is engaged: no cluster that was Available is tainted unreachable"
            );
        } else if was_engaged && !is_engaged {
            tracing::info!(
                silent,
                untainted,
                "the brake lets go; silent clusters get two lease durations to return"
            );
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
        if let Some(hold) = self.decide(old, now).and_then(|decision| decision.holds.first().copied()) {
            METRICS.overrides.inc();
            tracing::warn!(
                cluster = %old.key,
                flag = hold.flag,
                "another writer overrode a protection, and we leave it so; is the stock taint controller stood down?"
            );
        }
    }
}

fn names(taints: &[HealthTaint]) -> String {
    if taints.is_empty() {
        return "none".to_owned();
    }
    taints.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and ")
}
