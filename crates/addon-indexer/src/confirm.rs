//! Asks the API server whether the cached objects behind a harmful write are current. A watch can be dead
//! for a minute without a sign, and a precondition protects only the object that is written.

mod answers;
mod compare;
mod selection;

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use hubside_core::{
    client::{self, Client, Filter},
    object::{Key, Object},
};
use parking_lot::Mutex;
use smol_str::SmolStr;

use self::{
    answers::{Answers, Attempt, Turn},
    compare::Comparer,
};
use crate::{api::Cluster, grace::Grace, index::caches::Caches, metrics::METRICS};

/// What the API server must confirm before a write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Check {
    pub(crate) scope: Scope,
    /// A confirmation that began earlier does not count.
    pub(crate) since: Instant,
}

/// The cached objects that have to be current.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum Scope {
    /// The add-on, before we undo what may be the garbage collector's work. An owner reference put back
    /// during an orphaning deletion would have the installation deleted.
    Addon,
    /// The add-on, its placements and their decisions.
    Selection,
    /// The last writes of the leader or manager before us. Ours are counted as they are sent, so this answer
    /// does not age. One list serves all add-ons: for a list by name the hub scans them all within one
    /// request, which times out on a large hub.
    Installations,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Verdict {
    Current,
    /// The hub has just been asked. The caches may have changed meanwhile, so decide and check again.
    Asked,
    /// Another worker is asking, and will wake the caller.
    Parked,
    Failed {
        retry_in: Duration,
        cause: String,
    },
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Unconfirmed {
    #[error("our copy of {kind} {key} is not the hub's")]
    Stale { kind: &'static str, key: Key },
    #[error("{kind} {key} is unreadable: {cause}")]
    Unreadable { kind: &'static str, key: Key, cause: Box<str> },
    #[error(transparent)]
    Request(#[from] client::Error),
}

pub(crate) struct Confirmer {
    client: Client,
    caches: Arc<Caches>,
    grace: Arc<Grace>,
    answers: Mutex<BTreeMap<(Scope, SmolStr), Answers>>,
}

impl Confirmer {
    pub(crate) fn new(client: Client, caches: Arc<Caches>, grace: Arc<Grace>) -> Self {
        Self { client, caches, grace, answers: Mutex::default() }
    }

    /// Uses a recent answer, or else asks the hub. `wake` is called only after [`Verdict::Parked`].
    pub(crate) async fn check(
        &self,
        addon: &SmolStr,
        Check { scope, since }: Check,
        wake: impl FnOnce() + Send + 'static,
    ) -> Verdict {
        match self.with(addon, scope, |answers| answers.check(since, Instant::now(), wake)) {
            Turn::Known(verdict) => verdict,
            Turn::Ask(attempt) => {
                self.ask(addon, scope, attempt).await;
                Verdict::Asked
            }
        }
    }

    /// Checks one cluster: the decision that drops it can arrive before the taint that caused it.
    pub(crate) async fn cluster(&self, name: &SmolStr) -> Result<(), Unconfirmed> {
        let (clusters, key) = (&self.caches.clusters, Key::named(name.clone()));
        let (live, cached) = (self.client.get::<Cluster>(&key).await?, clusters.get(&key));
        // The `resourceVersion` is left out, because every status report changes it.
        let is_same = |live: &Object<Cluster>, cached: &Object<Cluster>| {
            (&live.uid, live.deleting, &live.view) == (&cached.uid, cached.deleting, &cached.view)
        };
        match (&live, &cached) {
            (None, None) => Ok(()),
            (Some(live), Some(cached)) if is_same(live, cached) => Ok(()),
            _ => Err(compare::stale(clusters, key)),
        }
    }

    async fn ask(&self, addon: &SmolStr, scope: Scope, attempt: Attempt) {
        let comparer = Comparer { client: &self.client, caches: &self.caches };
        let outcome = match scope {
            Scope::Addon => comparer.ownership(addon).await,
            Scope::Selection => comparer.selection(addon).await,
            Scope::Installations => comparer
                .catch_up(&self.caches.installations, &Filter::default(), |_| true, |_| ())
                .await
                .map(drop),
        };
        METRICS.confirmed(match &outcome {
            Ok(()) => "current",
            Err(Unconfirmed::Stale { .. }) => "stale",
            Err(_) => "error",
        });
        let now = Instant::now();
        let finished = self.with(addon, scope, |answers| answers.finish(attempt, &outcome, now));
        // A first failure is often only an event that was on its way.
        if let Some(cause) = outcome.err().filter(|_| finished.failures > 1) {
            let (addon, cause) = (addon.as_str(), cause.to_string());
            tracing::warn!(addon, ?scope, cause, "waiting: cannot confirm that the cache is current");
        }
        // Counted from the first success: a CRD that was missing comes back empty, and its objects later.
        if finished.after_outage && scope == Scope::Selection {
            tracing::info!(addon = addon.as_str(), "the hub confirms again, so the grace period starts over");
            self.grace.restart(addon, now);
        }
        finished.parked.into_iter().for_each(|wake| wake());
    }

    fn with<T>(&self, addon: &SmolStr, scope: Scope, visit: impl FnOnce(&mut Answers) -> T) -> T {
        let is_shared = scope == Scope::Installations;
        let key = (scope, if is_shared { SmolStr::default() } else { addon.clone() });
        let mut all = self.answers.lock();
        if !all.contains_key(&key) {
            let now = Instant::now();
            all.retain(|_, answers| !answers.is_idle(now));
        }
        visit(all.entry(key).or_insert_with(|| Answers::new(!is_shared)))
    }
}
