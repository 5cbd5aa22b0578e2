//! Keeps a cache filled: lists, watches, and recovers from whatever ends the watch.

use std::{sync::LazyLock, time::Duration};

use futures::StreamExt;
use kube::runtime::watcher::{self, Event};
use prometheus::{IntCounter, IntCounterVec, IntGauge, IntGaugeVec};
use tokio::time::{Instant, sleep, timeout};

use super::{
    Cache, Change,
    watched::{self, Events, Watched},
};
use crate::{
    admin::Requirement,
    backoff,
    client::{Client, Error, Filter},
    metrics,
    object::{Kind, View},
};

const FIRST_PAUSE: Duration = Duration::from_millis(200);
/// A list that fails costs the hub little, and we want to be back soon after it is.
const PAUSE_WHILE_LISTS_FAIL: Duration = Duration::from_secs(3);
const PAUSE_WHILE_WATCHES_FAIL: Duration = Duration::from_secs(30);
/// Failures are forgotten once a watch has lasted this long.
const HEALTHY_AFTER: Duration = Duration::from_secs(30);
/// How long a watch that was found to be behind may stay silent.
const PATIENCE: Duration = Duration::from_secs(10);

static OBJECTS: LazyLock<IntGaugeVec> =
    LazyLock::new(|| metrics::gauges("hubside_cache_objects", "Objects in the cache.", &["kind"]));
static UNREADABLE: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    metrics::gauges("hubside_cache_unreadable_objects", "Cached objects that do not parse.", &["kind"])
});
static LISTS: LazyLock<IntCounterVec> =
    LazyLock::new(|| metrics::counters("hubside_cache_lists_total", "Lists read to their end.", &["kind"]));
static ERRORS: LazyLock<IntCounterVec> =
    LazyLock::new(|| metrics::counters("hubside_watch_errors_total", "Failed lists and watches.", &["kind"]));
static HEALTHY: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    metrics::gauges("hubside_watch_healthy", "0 from a lasting failure until the next whole list.", &["kind"])
});

struct Follower<V, F> {
    cache: Cache<V>,
    client: Client,
    ready: Requirement,
    on_change: F,
    failures: u32,
    /// When the current watch began, if its list is in.
    watching_since: Option<Instant>,
    /// Whether we have said that an optional CRD is missing.
    known_absent: bool,
    objects: IntGauge,
    unreadable: IntGauge,
    lists: IntCounter,
    errors: IntCounter,
    healthy: IntGauge,
}

impl<V: View> Cache<V> {
    /// Follows the hub, unless it refuses the label selector. `on_change` runs after the store has changed and is unlocked.
    pub(crate) fn follow(
        &self,
        client: Client,
        ready: Requirement,
        on_change: impl FnMut(&Change<V>) + Send + 'static,
    ) -> impl Future<Output = anyhow::Result<()>> + Send + 'static {
        let kind = [self.kind().name];
        let follower = Follower {
            cache: self.clone(),
            client,
            ready,
            on_change,
            failures: 0,
            watching_since: None,
            known_absent: false,
            objects: OBJECTS.with_label_values(&kind),
            unreadable: UNREADABLE.with_label_values(&kind),
            lists: LISTS.with_label_values(&kind),
            errors: ERRORS.with_label_values(&kind),
            healthy: HEALTHY.with_label_values(&kind),
        };
        follower.run()
    }
}

impl<V: View, F: FnMut(&Change<V>)> Follower<V, F> {
    async fn run(mut self) -> anyhow::Result<()> {
        loop {
            let error = self.list_and_watch().await;
            let limit =
                if self.watching_since.is_some() { PAUSE_WHILE_WATCHES_FAIL } else { PAUSE_WHILE_LISTS_FAIL };
            let Filter { labels, .. } = &self.cache.0.watch.filter;
            match error.downcast_ref() {
                Some(Error::Refused { code: 400, .. })
                    if !labels.is_empty() && !self.cache.read().is_listed() =>
                {
                    return Err(error.context(format!("the label selector {labels:?} is invalid")));
                }
                Some(Error::NotServed(kind)) if self.cache.0.watch.optional => self.do_without(*kind),
                Some(Error::NotServed(_)) => {
                    self.ready.set(false);
                    self.give_up(&error);
                }
                _ => self.give_up(&error),
            }
            self.watching_since = None;
            self.pause(limit).await;
        }
    }

    /// Runs until only a new list can help.
    async fn list_and_watch(&mut self) -> anyhow::Error {
        let watch = &self.cache.0.watch;
        let kind = match watch.served_kind(&self.client).await {
            Ok(kind) => kind,
            Err(error) => return error.into(),
        };
        *self.cache.0.served.lock() = kind;
        let mut events = watched::events(&self.client, kind, &watch.filter);
        loop {
            let error = match self.next(&mut events).await {
                Some(Ok(event)) => {
                    self.handle(event);
                    continue;
                }
                Some(Err(error)) => error,
                None => return anyhow::anyhow!("the watch is silent while the hub has changes"),
            };
            if self.watching_since.is_some_and(|since| since.elapsed() > HEALTHY_AFTER) {
                self.failures = 0;
            }
            // kube would resume for ever from a version that the server no longer has, or not yet.
            let (code, error) = describe(error, kind);
            if self.watching_since.is_none() || self.failures > 0 || matches!(code, Some(404 | 410 | 504)) {
                return error;
            }
            self.report(&error);
            self.pause(PAUSE_WHILE_WATCHES_FAIL).await;
            self.watching_since = Some(Instant::now());
        }
    }

    async fn next(&mut self, events: &mut Events<V>) -> Option<watcher::Result<Event<Watched<V>>>> {
        tokio::select! {
            biased;
            event = events.next() => event,
            () = self.cache.0.relist.notified(), if self.watching_since.is_some() => {
                timeout(PATIENCE, events.next()).await.ok().flatten()
            }
        }
    }

    fn handle(&mut self, event: Event<Watched<V>>) {
        let list_ends = matches!(event, Event::InitDone);
        let mut store = self.cache.0.store.write();
        let changes = match event {
            Event::Init => {
                store.begin_list();
                return;
            }
            Event::InitApply(watched) | Event::Apply(watched) => store.share(watched.object),
            Event::Delete(Watched { object, .. }) => {
                let dated = |change| Change { revision: object.revision(), ..change };
                store.delete(&object.key).map(dated).into_iter().collect()
            }
            Event::InitDone => store.end_list(),
        };
        metrics::set_count(&self.objects, store.objects().len());
        metrics::set_count(&self.unreadable, store.unreadable());
        drop(store);
        for change in &changes {
            self.warn_if_unreadable(change);
            (self.on_change)(change);
        }
        if list_ends {
            self.watching_since = Some(Instant::now());
            self.known_absent = false;
            self.lists.inc();
            self.healthy.set(1);
            self.ready.set(true);
        }
    }

    fn warn_if_unreadable(&self, change: &Change<V>) {
        let [old, new] = [&change.old, &change.new].map(|object| object.as_ref()?.view.as_ref().err());
        if let Some(error) = new.filter(|_| old != new) {
            let kind = self.cache.kind().name;
            tracing::warn!(kind, object = %change.key(), error = &**error, "cannot read an object");
        }
    }

    fn do_without(&mut self, kind: Kind) {
        if !self.known_absent {
            tracing::info!(crd = %kind, "running without a CRD that is not installed");
            self.handle(Event::Init);
            self.handle(Event::InitDone);
            self.known_absent = true;
        }
    }

    fn give_up(&self, error: &anyhow::Error) {
        self.healthy.set(0);
        self.report(error);
    }

    fn report(&self, error: &anyhow::Error) {
        self.errors.inc();
        tracing::warn!(resource = %self.cache.kind(), error = error.to_string(), "cannot follow the hub; retrying");
    }

    async fn pause(&mut self, limit: Duration) {
        sleep(backoff::jitter(backoff::doubling(FIRST_PAUSE, self.failures, limit))).await;
        self.failures = self.failures.saturating_add(1);
    }
}

/// The HTTP status, if there was one, and the cause in our own words.
fn describe(error: watcher::Error, kind: Kind) -> (Option<u16>, anyhow::Error) {
    use watcher::Error::{InitialListFailed, NoResourceVersion, WatchError, WatchFailed, WatchStartFailed};

    let cause = match error {
        InitialListFailed(cause) | WatchStartFailed(cause) | WatchFailed(cause) => cause,
        WatchError(status) => kube::Error::Api(status),
        NoResourceVersion => return (None, error.into()),
    };
    match cause {
        kube::Error::Api(status) if status.code == 404 => (Some(404), Error::NotServed(kind).into()),
        kube::Error::Api(status) => {
            let (code, reason, message) = (status.code, status.reason, status.message);
            (Some(code), Error::Refused { code, reason, message }.into())
        }
        kube::Error::Service(cause) => (None, anyhow::Error::from_boxed(cause)),
        other => (None, other.into()),
    }
}
