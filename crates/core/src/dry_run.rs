//! `--dry-run`: logs each write that stays needed, and counts the objects that need one.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
    time::Duration,
};

use parking_lot::Mutex;
use prometheus::IntGauge;
use tokio::time::{Instant, sleep};

use crate::{metrics, object::Key};

/// A write is logged once it has been needed for this long. Upstream's controller makes most of them sooner.
const LOG_AFTER: Duration = Duration::from_secs(5);
const CHECK_EVERY: Duration = Duration::from_secs(1);

static DIFFERING: LazyLock<IntGauge> = LazyLock::new(|| {
    metrics::gauge("hubside_dry_run_differing_objects", "Objects that a dry run would write; else 0.")
});

/// The writes that a dry run has not sent.
#[derive(Debug)]
pub(crate) struct DryRun(Arc<Mutex<Unsent>>);

#[derive(Debug, Default)]
struct Unsent {
    by_object: HashMap<Key, Vec<Difference>>,
    /// Whether a task is waiting to log some of them.
    logger_runs: bool,
}

#[derive(Debug)]
struct Difference {
    action: &'static str,
    reason: String,
    since: Instant,
    logged: bool,
}

impl DryRun {
    /// `Some` if `enabled`. The gauge exists either way.
    pub(crate) fn when(enabled: bool) -> Option<Self> {
        LazyLock::force(&DIFFERING);
        enabled.then(|| Self(Arc::default()))
    }

    /// Records that we would `action` the object. If that lasts, it is logged once for each `reason`.
    pub(crate) fn differs(&self, object: &Key, action: &'static str, reason: &str) {
        let mut unsent = self.0.lock();
        let writes = unsent.by_object.entry(object.clone()).or_insert_with(|| {
            DIFFERING.inc();
            Vec::new()
        });
        match writes.iter_mut().find(|write| write.action == action) {
            Some(write) if write.reason == reason => return,
            Some(write) => (write.reason, write.logged) = (reason.to_owned(), false),
            None => {
                writes.push(Difference {
                    action,
                    reason: reason.to_owned(),
                    since: Instant::now(),
                    logged: false,
                });
            }
        }
        if !std::mem::replace(&mut unsent.logger_runs, true) {
            tokio::spawn(log_when_lasting(Arc::clone(&self.0)));
        }
    }

    /// Records that the object needs none of `actions`, or is gone.
    pub(crate) fn agrees(&self, object: &Key, actions: &[&str]) {
        let by_object = &mut self.0.lock().by_object;
        let Some(writes) = by_object.get_mut(object) else { return };
        writes.retain(|write| !actions.contains(&write.action));
        if writes.is_empty() {
            by_object.remove(object);
            DIFFERING.dec();
        }
    }
}

async fn log_when_lasting(unsent: Arc<Mutex<Unsent>>) {
    loop {
        sleep(CHECK_EVERY).await;
        let mut unsent = unsent.lock();
        unsent.log_lasting();
        unsent.logger_runs = unsent.by_object.values().flatten().any(|write| !write.logged);
        if !unsent.logger_runs {
            return;
        }
    }
}

impl Unsent {
    fn log_lasting(&mut self) {
        for (object, writes) in &mut self.by_object {
            for write in writes.iter_mut().filter(|write| !write.logged && write.since.elapsed() >= LOG_AFTER)
            {
                tracing::info!(%object, action = write.action, reason = write.reason, "dry run: would write");
                write.logged = true;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Seek};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_a_lasting_difference_is_logged_and_two_dry_runs_share_the_gauge() {
        let mut file = Arc::new(tempfile::tempfile().unwrap());
        let _log =
            tracing::subscriber::set_default(tracing_subscriber::fmt().with_writer(file.clone()).finish());
        let (first, brief, lasting) =
            (DryRun::when(true).unwrap(), Key::named("brief"), Key::named("lasting"));
        first.differs(&brief, "taint", "it is down");
        let second = DryRun::when(true).unwrap();
        second.differs(&lasting, "taint", "it is down");
        assert_eq!(DIFFERING.get(), 2);

        sleep(Duration::from_secs(2)).await;
        first.agrees(&brief, &["taint"]);
        for _ in 0..2 {
            sleep(Duration::from_secs(10)).await;
            second.differs(&lasting, "taint", "it is down");
        }
        let mut log = String::new();
        file.rewind().and_then(|()| file.read_to_string(&mut log)).unwrap();
        assert_eq!(
            (log.lines().count(), log.contains("object=lasting"), DIFFERING.get()),
            (1, true, 1),
            "{log}"
        );
    }
}
