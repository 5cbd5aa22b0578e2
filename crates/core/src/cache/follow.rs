//! Keeps a cache filled: lists, watches, and recovers from whatever ends the watch.

use std::{sync::atomic::Ordering, time::Duration};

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
    client::{Client, Error, Filter, Reader},
    object::{AnyView, Kind},
};

/// How long a watch that was found to be behind may stay silent.
const MAX_SILENCE: Duration = Duration::from_secs(10);
/// A CRD's objects are deleted before it. If we still hold some, its absence is doubted for this long.
const DOUBT_ABSENCE_FOR: Duration = Duration::from_mins(1);
/// A watch that breaks this soon after another did has a proxy in its way.
const BREAKS_ARE_USUAL_WITHIN: Duration = Duration::from_secs(90);

struct Follower<V, F> {
    cache: Cache<V>,
    client: Client,
    history: Reader,
    ready: Requirement,
    on_change: F,
    retry: Retry,
    last_break: Option<Instant>,
    /// Since when the hub has not served an optional kind.
    absent_since: Option<Instant>,
    series: Series,
}

impl<V: AnyView> Cache<V> {
    /// Follows the hub, unless it refuses the label selector. `on_change` runs after the store has changed
    /// and is unlocked.
    pub fn follow(
        &self,
        client: Client,
        ready: Requirement,
        on_change: impl FnMut(&Change<V>) + Send + 'static,
    ) -> impl Future<Output = anyhow::Result<()>> + Send + 'static {
        self.0.client.get_or_init(|| client.clone());
        let follower = Follower {
            cache: self.clone(),
            history: client.history().reader(),
            client,
            ready,
            on_change,
            retry: Retry::default(),
            last_break: None,
            absent_since: None,
            series: Series::new(self.kind().name),
        };
        follower.run()
    }
}

impl<V: AnyView, F: FnMut(&Change<V>)> Follower<V, F> {
    async fn run(mut self) -> anyhow::Result<()> {
        loop {
            let error = self.follow().await;
            let Filter { labels, .. } = &self.cache.0.watch.filter;
            match error {
                Error::Refused { code: 400, .. } if !labels.is_empty() && !self.cache.read().is_listed() => {
                    return Err(
                        anyhow::anyhow!(error).context(format!("the label selector {labels:?} is invalid"))
                    );
                }
                Error::Restored => continue,
                Error::WatchBroke => {
                    self.last_break = Some(Instant::now());
                    self.report(&error);
                }
                Error::NotServed(_) if self.cache.0.watch.optional => self.do_without(&error),
                Error::Refused { code: 403, .. } if self.cache.0.watch.if_allowed => self.do_without(&error),
                Error::NotServed(_) => {
                    self.ready.set(false);
                    self.give_up(&error);
                }
                _ => self.give_up(&error),
            }
            sleep(backoff::jitter(self.retry.failed(Instant::now()))).await;
        }
    }

    /// Runs until only a new list can help.
    async fn follow(&mut self) -> Error {
        let kind = match self.cache.0.watch.served_kind(&self.client).await {
            Ok(kind) => kind,
            Err(error) => return error,
        };
        let error = self.follow_as(kind).await;
        match self.cache.0.watch.fallback.filter(|other| *other != kind && error.is_conversion_failure()) {
            Some(other) => {
                tracing::warn!(resource = %kind, version = other.version, "the conversion webhook fails; using another version");
                self.follow_as(other).await
            }
            None => error,
        }
    }

    async fn follow_as(&mut self, kind: Kind) -> Error {
        *self.cache.0.served.lock() = kind;
        let breaks_are_usual =
            self.last_break.take().is_some_and(|at| at.elapsed() < BREAKS_ARE_USUAL_WITHIN);
        let (client, filter) = (self.client.clone(), self.cache.0.watch.filter.clone());
        self.begin_list();
        let revision =
            match client.list_each(kind, &filter, |object| self.update(|store| store.apply(object))).await {
                Ok(revision) => revision,
                Err(error) => return error,
            };
        self.end_list();
        self.cache.0.is_served.store(true, Ordering::Relaxed);
        self.absent_since = None;
        self.retry.watch_began(Instant::now());
        let mut events = watched::events(&client, kind, &filter, revision, breaks_are_usual);
        loop {
            // kube would resume for ever, also from a version that the server no longer has, or not yet.
            match self.next(&mut events).await {
                Ok(event) => self.handle(event),
                Err(error) => return self.client.explain(kind, error).await,
            }
        }
    }

    async fn next(&mut self, events: &mut Events<V>) -> Result<Event<Watched<V>>, Error> {
        loop {
            let event = tokio::select! {
                biased;
                () = self.history.restored() => return Err(Error::Restored),
                event = events.next() => event,
                () = self.cache.0.relist.notified() => timeout(MAX_SILENCE, events.next()).await.ok().flatten(),
            };
            // After a cut connection the watcher resumes, and that decides whether a list is needed.
            if !matches!(event, Some(Err(watcher::Error::WatchFailed(kube::Error::ReadEvents(_))))) {
                return event.ok_or(Error::WatchSilent)?.map_err(describe);
            }
        }
    }

    fn handle(&mut self, event: Event<Watched<V>>) {
        match event {
            // The watcher's own list is empty: see `watched::events`.
            Event::Init | Event::InitApply(_) | Event::InitDone => {}
            Event::Apply(Watched { object, .. }) => self.update(|store| store.share(object)),
            Event::Delete(Watched { object, .. }) => {
                let dated = |change| Change { revision: object.revision(), ..change };
                self.update(|store| store.delete(&object.key).map(dated).into_iter().collect());
            }
        }
    }

    fn begin_list(&mut self) {
        let mut store = self.cache.0.store.write();
        store.begin_list();
        if self.history.begin_list() {
            store.forget_versions();
        }
    }

    fn end_list(&mut self) {
        self.update(Store::end_list);
        self.history.end_list();
        self.series.lists.inc();
        self.series.healthy.set(1);
        self.ready.set(true);
    }

    fn update(&mut self, edit: impl FnOnce(&mut Store<V>) -> Vec<Change<V>>) {
        let mut store = self.cache.0.store.write();
        let changes = edit(&mut store);
        self.series.count(store.objects().len(), store.unreadable());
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

    fn do_without(&mut self, cause: &Error) {
        let is_news = self.absent_since.is_none();
        let absent_for = self.absent_since.get_or_insert_with(Instant::now).elapsed();
        let is_empty = self.cache.read().objects().len() == 0;
        if !is_empty && absent_for < DOUBT_ABSENCE_FOR {
            return self.give_up(cause);
        }
        self.begin_list();
        if is_news || !is_empty {
            if let Error::NotServed(kind) = cause {
                tracing::info!(crd = %kind, "running without a CRD that is not installed");
            } else {
                tracing::warn!(resource = %self.cache.kind(), %cause, "running without a kind that we may not read");
            }
            self.cache.0.is_served.store(false, Ordering::Relaxed);
            self.end_list();
        }
        self.history.end_list();
        self.series.healthy.set(1);
    }

    fn give_up(&mut self, error: &Error) {
        self.series.healthy.set(0);
        self.report(error);
    }

    fn report(&self, error: &Error) {
        self.series.errors.inc();
        tracing::warn!(resource = %self.cache.kind(), error = error.to_string(), "cannot follow the hub; retrying");
    }
}

fn describe(error: watcher::Error) -> Error {
    use watcher::Error::{InitialListFailed, NoResourceVersion, WatchError, WatchFailed, WatchStartFailed};

    match error {
        InitialListFailed(cause) | WatchStartFailed(cause) | WatchFailed(cause) => cause.into(),
        WatchError(status) => kube::Error::Api(status).into(),
        NoResourceVersion => Error::Unreadable(serde::de::Error::custom(error)),
    }
}
