//! Keeps a cache filled: lists, watches, and recovers from whatever ends the watch.

use std::{sync::Arc, time::Duration};

use futures::StreamExt;
use kube::runtime::watcher::{self, Event};
use tokio::time::{Instant, sleep, timeout};

use super::{
    Cache, Change, Store,
    retry::Retry,
    series::Series,
    watched::{self, Events, Watched},
};
use crate::{
    admin::Requirement,
    backoff,
    client::{Client, Error, Filter, Freshness},
    object::{Kind, View},
};

/// How long a watch that was found to be behind may stay silent.
const MAX_SILENCE: Duration = Duration::from_secs(10);

struct Follower<V, F> {
    cache: Cache<V>,
    client: Client,
    ready: Requirement,
    on_change: F,
    /// Only the first list may come from the API server's cache: a later one must not go back in time.
    freshness: Freshness,
    retry: Retry,
    /// Whether we have said that an optional CRD is missing.
    known_absent: bool,
    series: Series,
}

impl<V: View> Cache<V> {
    /// Follows the hub, unless it refuses the label selector. `on_change` runs after the store has changed
    /// and is unlocked.
    pub(crate) fn follow(
        &self,
        client: Client,
        ready: Requirement,
        on_change: impl FnMut(&Change<V>) + Send + 'static,
    ) -> impl Future<Output = anyhow::Result<()>> + Send + 'static {
        self.0.client.get_or_init(|| client.clone());
        let follower = Follower {
            cache: self.clone(),
            client,
            ready,
            on_change,
            freshness: Freshness::Cached,
            retry: Retry::default(),
            known_absent: false,
            series: Series::new(self.kind().name),
        };
        follower.run()
    }
}

impl<V: View, F: FnMut(&Change<V>)> Follower<V, F> {
    async fn run(mut self) -> anyhow::Result<()> {
        loop {
            let error = match self.list().await {
                Ok(revision) => self.watch(revision).await,
                Err(error) => error.into(),
            };
            self.freshness = Freshness::Current;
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
            self.pause().await;
        }
    }

    /// Makes the store equal to the hub, and returns the revision to watch from.
    async fn list(&mut self) -> Result<u64, Error> {
        let kind = self.cache.0.watch.served_kind(&self.client).await?;
        let mut listed = self.list_as(kind).await;
        if let Some(other) =
            listed.as_ref().err().and_then(|error| self.cache.0.watch.instead_of(kind, error))
        {
            tracing::warn!(resource = %kind, version = other.version, "the conversion webhook fails; using another version");
            listed = self.list_as(other).await;
        }
        let revision = listed?;
        self.end_list();
        Ok(revision)
    }

    async fn list_as(&mut self, kind: Kind) -> Result<u64, Error> {
        let (shared, client, freshness) = (Arc::clone(&self.cache.0), self.client.clone(), self.freshness);
        *shared.served.lock() = kind;
        shared.store.write().begin_list();
        let apply = |object| self.update(|store| store.apply(object));
        client.stream_list(kind, &shared.watch.filter, freshness, apply).await
    }

    fn end_list(&mut self) {
        self.update(Store::end_list);
        self.known_absent = false;
        self.series.lists.inc();
        self.series.set_healthy(true);
        self.ready.set(true);
    }

    /// Runs until only a new list can help.
    async fn watch(&mut self, revision: u64) -> anyhow::Error {
        let kind = self.cache.kind();
        let mut events = watched::events(&self.client, kind, &self.cache.0.watch.filter, revision);
        self.retry.watch_began(Instant::now());
        loop {
            let error = match self.next(&mut events).await {
                Some(Ok(event)) => {
                    self.handle(event);
                    continue;
                }
                Some(Err(error)) => error,
                None => return anyhow::anyhow!("the watch is silent while the hub has changes"),
            };
            // kube would resume for ever from a version that the server no longer has, or not yet.
            let (code, error) = describe(error, kind);
            if self.retry.failures(Instant::now()) > 0 || matches!(code, Some(404 | 410 | 504)) {
                return error;
            }
            self.report(&error);
            self.pause().await;
            self.retry.watch_began(Instant::now());
        }
    }

    /// The next event, or `None` if the watch is suspected of being stale and stays silent.
    async fn next(&mut self, events: &mut Events<V>) -> Option<watcher::Result<Event<Watched<V>>>> {
        tokio::select! {
            biased;
            event = events.next() => event,
            () = self.cache.0.relist.notified() => timeout(MAX_SILENCE, events.next()).await.ok().flatten(),
        }
    }

    fn handle(&mut self, event: Event<Watched<V>>) {
        match event {
            Event::Apply(Watched { object, .. }) => self.update(|store| store.share(object)),
            Event::Delete(Watched { object, .. }) => {
                let dated = |change| Change { revision: object.revision(), ..change };
                self.update(|store| store.delete(&object.key).map(dated).into_iter().collect());
            }
            // The watcher's own list is empty: see `watched::events`.
            Event::Init | Event::InitApply(_) | Event::InitDone => {}
        }
    }

    fn update(&mut self, edit: impl FnOnce(&mut Store<V>) -> Vec<Change<V>>) {
        let mut store = self.cache.0.store.write();
        let changes = edit(&mut store);
        self.series.objects.set(store.objects().len());
        self.series.unreadable.set(store.unreadable());
        drop(store);
        for change in &changes {
            self.warn_if_unreadable(change);
            (self.on_change)(change);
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
            self.cache.0.store.write().begin_list();
            self.end_list();
            self.known_absent = true;
        }
    }

    fn give_up(&mut self, error: &anyhow::Error) {
        self.series.set_healthy(false);
        self.report(error);
    }

    fn report(&self, error: &anyhow::Error) {
        self.series.errors.inc();
        tracing::warn!(resource = %self.cache.kind(), error = error.to_string(), "cannot follow the hub; retrying");
    }

    async fn pause(&mut self) {
        sleep(backoff::jitter(self.retry.failed(Instant::now()))).await;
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
    let error = match cause {
        kube::Error::Api(status) => {
            Error::Refused { code: status.code, reason: status.reason, message: status.message }
        }
        kube::Error::Service(cause) => match cause.downcast::<Error>() {
            Ok(ours) => *ours,
            Err(other) => return (None, anyhow::Error::from_boxed(other)),
        },
        other => return (None, other.into()),
    };
    (error.code(), if error.is_not_found() { Error::NotServed(kind) } else { error }.into())
}
