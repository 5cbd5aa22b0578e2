//! The work queue: one run for each key at a time, bounded workers, backoff for each key, and timers.

mod schedule;
mod series;

use std::{
    collections::BTreeMap,
    fmt::Display,
    hash::Hash,
    panic::AssertUnwindSafe,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use parking_lot::Mutex;
use schedule::Schedule;
use series::Series;
use smol_str::SmolStr;
use tokio::{
    sync::Notify,
    time::{Instant, sleep_until},
};

use crate::{backoff, metrics::set_count, shutdown::CancellationToken};

const FIRST_BACKOFF: Duration = Duration::from_millis(5);
const LONGEST_BACKOFF: Duration = Duration::from_secs(1000);
/// How often the gauges of running work are refreshed.
const TICK: Duration = Duration::from_secs(1);
/// A longer delay could overflow the clock, and looking again costs nothing.
const LONGEST_DELAY: Duration = Duration::from_hours(24);

/// What a reconcile that did not fail wants next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// Nothing, until the key is added again.
    Done,
    /// Another run after this long, at the latest.
    After(Duration),
    /// Another run after a backoff, for something as ordinary as a conflict. It is not logged as an error.
    Retry,
}

/// A shared handle to a queue of keys.
#[derive(Clone, Debug)]
pub struct Queue<K>(Arc<Shared<K>>);

#[derive(Debug)]
struct Shared<K> {
    name: &'static str,
    grouped: bool,
    /// Off on a standby, whose queue nothing would drain.
    accepts_keys: AtomicBool,
    schedule: Mutex<Schedule<K>>,
    changed: Notify,
    series: Series,
}

impl<K: Clone + Ord + Hash + Display> Queue<K> {
    /// A first-in, first-out queue. `name` labels its metrics and log lines.
    pub fn new(name: &'static str) -> Self {
        Self::build(name, None)
    }

    /// A queue whose groups take turns, so that many keys of one do not hold up another. One group gets at
    /// most three quarters of the workers, so that neither do its slow keys.
    pub fn grouped(name: &'static str, group_of: fn(&K) -> SmolStr) -> Self {
        Self::build(name, Some(group_of))
    }

    fn build(name: &'static str, group_of: Option<fn(&K) -> SmolStr>) -> Self {
        let schedule = Mutex::new(Schedule::new(group_of.unwrap_or(|_| SmolStr::default())));
        let grouped = group_of.is_some();
        Self(Arc::new(Shared {
            name,
            grouped,
            accepts_keys: true.into(),
            schedule,
            changed: Notify::new(),
            series: Series::new(name),
        }))
    }

    /// Runs `key` soon, also if it is backing off. If it is running, it runs again afterwards.
    pub fn add(&self, key: K) {
        if self.0.accepts_keys.load(Ordering::Relaxed) && self.0.schedule.lock().add(key, Instant::now()) {
            self.0.series.adds.inc();
            self.0.changed.notify_one();
        }
    }

    /// Adds `key` after `delay`. Of several delays for one key, the earliest counts.
    pub fn add_after(&self, key: K, delay: Duration) {
        if self.0.accepts_keys.load(Ordering::Relaxed) {
            self.0.schedule.lock().add_at(key, Instant::now() + delay.min(LONGEST_DELAY));
            self.0.changed.notify_one();
        }
    }

    /// Says whether added keys are kept or dropped from now on.
    pub(super) fn accept_keys(&self, accept: bool) {
        self.0.accepts_keys.store(accept, Ordering::Relaxed);
    }

    /// How many keys wait for a worker.
    pub fn depth(&self) -> usize {
        self.0.schedule.lock().depth()
    }

    /// Reconciles up to `workers` keys at a time until `stopping`, and then finishes those that run.
    /// An error or a panic fails that key only, which is logged and retried with backoff.
    pub(crate) async fn run<F>(
        &self,
        workers: usize,
        stopping: &CancellationToken,
        reconcile: impl Fn(K) -> F,
    ) where
        F: Future<Output = anyhow::Result<Next>>,
    {
        let Shared { schedule, changed, series, .. } = &*self.0;
        set_count(&series.max_workers, workers);
        let per_group = if self.0.grouped { workers - workers / 4 } else { workers };
        let (began, reconcile) = (Instant::now(), &reconcile);
        let mut running = FuturesUnordered::new();
        let mut starts = BTreeMap::new();
        while !(stopping.is_cancelled() && running.is_empty()) {
            let now = Instant::now();
            series.adds.inc_by(schedule.lock().fire_timers(now));
            while running.len() < workers && !stopping.is_cancelled() {
                let Some((key, due_since)) = schedule.lock().take(per_group) else { break };
                series.wait_time.observe((now - due_since.max(began)).as_secs_f64());
                starts.insert(key.clone(), now);
                running.push(async move {
                    (AssertUnwindSafe(async { reconcile(key.clone()).await }).catch_unwind().await, key)
                });
            }
            self.publish_load(&starts, now);
            let tick = (!running.is_empty()).then(|| now + TICK);
            let wake_at = schedule.lock().next_timer().into_iter().chain(tick).min();
            tokio::select! {
                biased;
                Some((outcome, key)) = running.next() => {
                    let took = starts.remove(&key).map(|start| start.elapsed()).unwrap_or_default();
                    self.finish(key, took, outcome.unwrap_or_else(|_| {
                        series.panics.inc();
                        Err(anyhow::anyhow!("the reconcile panicked"))
                    }));
                    // Reconciles that never wait would otherwise starve the watches and the lease.
                    tokio::task::coop::consume_budget().await;
                }
                () = changed.notified() => {}
                () = sleep_until(wake_at.unwrap_or(now)), if wake_at.is_some() => {}
                () = stopping.cancelled(), if !stopping.is_cancelled() => {}
            }
        }
    }

    fn finish(&self, key: K, took: Duration, outcome: anyhow::Result<Next>) {
        let Shared { name, schedule, series, .. } = &*self.0;
        series.reconcile_time.observe(took.as_secs_f64());
        series.work_time.observe(took.as_secs_f64());
        let failed = matches!(outcome, Ok(Next::Retry) | Err(_));
        let failures = schedule.lock().finish(&key, failed);
        let backoff = backoff::doubling(FIRST_BACKOFF, failures.saturating_sub(1), LONGEST_BACKOFF);
        series.retries.inc_by(failed.into());
        let (result, delay) = match outcome {
            Ok(Next::Done) => (&series.succeeded, None),
            Ok(Next::After(delay)) => (&series.requeued_after, Some(delay)),
            Ok(Next::Retry) => (&series.requeued, Some(backoff)),
            Err(error) => {
                let error = format!("{error:#}");
                tracing::warn!(controller = name, %key, error, retry_in = ?backoff, "reconcile failed");
                series.errors.inc();
                (&series.failed, Some(backoff))
            }
        };
        result.inc();
        if let Some(delay) = delay {
            self.add_after(key, delay);
        }
    }

    fn publish_load(&self, starts: &BTreeMap<K, Instant>, now: Instant) {
        let series = &self.0.series;
        let ages = starts.values().map(|start| (now - *start).as_secs_f64());
        set_count(&series.depth, self.depth());
        set_count(&series.active_workers, starts.len());
        series.unfinished.set(ages.clone().fold(0.0, |sum, age| sum + age));
        series.longest.set(ages.fold(0.0, f64::max));
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    /// Runs the queue for `millis`, and returns each run's key and starting time.
    async fn runs<F: Future<Output = anyhow::Result<Next>>>(
        queue: &Queue<&'static str>,
        millis: u64,
        reconcile: impl Fn(&'static str) -> F,
    ) -> Vec<(&'static str, u128)> {
        let (start, stopping, log) = (Instant::now(), CancellationToken::new(), Mutex::new(Vec::new()));
        let work = queue.run(2, &stopping, |key| {
            log.lock().push((key, start.elapsed().as_millis()));
            reconcile(key)
        });
        tokio::join!(work, sleep(Duration::from_millis(millis)).map(|()| stopping.cancel()));
        log.into_inner()
    }

    #[tokio::test(start_paused = true)]
    async fn a_panic_backs_off_its_own_key_only() {
        let queue = Queue::new("panics");
        queue.add("bad");
        queue.add_after("good", Duration::from_millis(20));
        let log =
            runs(&queue, 50, async |key| if key == "bad" { panic!("bug") } else { Ok(Next::Done) }).await;
        assert_eq!(log, [("bad", 0), ("bad", 5), ("bad", 15), ("good", 20), ("bad", 35)]);
        assert_eq!(queue.0.series.panics.get(), 4);
    }

    #[tokio::test(start_paused = true)]
    async fn workers_are_bounded_and_stopping_finishes_only_what_runs() {
        let (queue, start) = (Queue::new("bounded"), Instant::now());
        for key in ["a", "b", "c", "d", "e"] {
            queue.add(key);
        }
        let log = runs(&queue, 150, |_| sleep(Duration::from_millis(100)).map(|()| Ok(Next::Done))).await;
        assert_eq!(log, [("a", 0), ("b", 0), ("c", 100), ("d", 100)]);
        assert_eq!((start.elapsed().as_millis(), queue.depth()), (200, 1));
    }
}
