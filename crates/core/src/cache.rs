//! A [`Store`] that follows the hub.

mod follow;
mod retry;
mod series;
mod store;
mod watched;

use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock, RwLockReadGuard};
pub use store::{Change, Index, Store};

use crate::{
    client::{Client, Error, Filter},
    object::{Exists, Key, Kind, Object},
    queue::Next,
};

/// Which objects to list or watch.
#[derive(Clone, Debug)]
pub struct Watch {
    pub(crate) kind: Kind,
    pub(crate) filter: Filter,
    pub(crate) optional: bool,
    fallback: Option<Kind>,
}

impl Watch {
    /// Every object of `kind`.
    pub fn new(kind: Kind) -> Self {
        Self { kind, filter: Filter::default(), optional: false, fallback: None }
    }

    /// Only the objects that pass `filter`. One that stops passing counts as deleted.
    #[must_use]
    pub fn filter(self, filter: Filter) -> Self {
        Self { filter, ..self }
    }

    /// Uses the `older` version of the kind whenever discovery does not list the first, or a list of the
    /// first fails in the conversion webhook.
    #[must_use]
    pub fn or_else(self, older: Kind) -> Self {
        Self { fallback: Some(older), ..self }
    }

    /// Takes a missing CRD for an empty list.
    #[must_use]
    pub fn optional(self) -> Self {
        Self { optional: true, ..self }
    }

    pub(crate) async fn served_kind(&self, client: &Client) -> Result<Kind, Error> {
        match self.fallback {
            Some(older) => client.discover(self.kind, &[older]).await,
            None => Ok(self.kind),
        }
    }

    /// The version to list after a list of `kind` has failed with `error`, if another may work.
    pub(crate) fn instead_of(&self, kind: Kind, error: &Error) -> Option<Kind> {
        self.fallback.filter(|fallback| *fallback != kind && error.is_conversion_failure())
    }

    /// Makes `request` at `kind`, and again at the other version if the conversion webhook fails.
    pub(crate) async fn with_fallback<T, F: Future<Output = Result<T, Error>>>(
        &self,
        kind: Kind,
        request: impl Fn(Kind) -> F,
    ) -> Result<T, Error> {
        match request(kind).await {
            Err(error) => request(self.instead_of(kind, &error).ok_or(error)?).await,
            answer => answer,
        }
    }
}

/// A shared handle to the objects of one kind. `Controller::watch` keeps it filled.
///
/// It can be behind the hub by a minute without knowing, so confirm with the [`Client`] before doing harm.
#[derive(Debug)]
pub struct Cache<V>(Arc<Shared<V>>);

#[derive(Debug)]
struct Shared<V> {
    watch: Watch,
    served: Mutex<Kind>,
    store: RwLock<Store<V>>,
    relist: tokio::sync::Notify,
    /// Set once the cache follows a hub.
    client: OnceLock<Client>,
}

impl<V> Clone for Cache<V> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<V> Cache<V> {
    /// A cache that fills `store`, with its indexes.
    pub fn new(watch: Watch, store: Store<V>) -> Self {
        let (served, relist) = (Mutex::new(watch.kind), tokio::sync::Notify::new());
        Self(Arc::new(Shared { watch, served, store: RwLock::new(store), relist, client: OnceLock::new() }))
    }

    /// The store. Never hold it across an `await`.
    pub fn read(&self) -> RwLockReadGuard<'_, Store<V>> {
        self.0.store.read()
    }

    /// The object with this key.
    pub fn get(&self, key: &Key) -> Option<Arc<Object<V>>> {
        self.read().get(key).cloned()
    }

    /// The key of every object.
    pub fn keys(&self) -> Vec<Key> {
        self.read().objects().map(|object| object.key.clone()).collect()
    }

    /// The kind, at the version in use.
    pub fn kind(&self) -> Kind {
        *self.0.served.lock()
    }

    /// Makes `request` at the version in use, and again at that of [`Watch::or_else`] if the conversion webhook
    /// fails. The cache changes over only when its own list fails.
    pub async fn with_fallback<T, F: Future<Output = Result<T, Error>>>(
        &self,
        request: impl Fn(Kind) -> F,
    ) -> Result<T, Error> {
        self.0.watch.with_fallback(self.kind(), request).await
    }

    /// Tells the cache that a direct read found it behind. Unless its watch then shows a sign of life
    /// within a few seconds, it lists again.
    pub fn suspect_stale(&self) {
        self.0.relist.notify_waiters();
    }

    /// What a reconcile does when the hub refuses a write that was decided on `object`.
    pub fn after_refusal(&self, object: &Object<V>, error: Error) -> anyhow::Result<Next> {
        // The watch has shown a later version, and so has queued it. An admission webhook runs before the
        // version check, so the refusal of a stale write need not be a conflict.
        if !self.holds(&object.key, Some(object)) {
            return Ok(Next::Retry);
        }
        if error.is_conflict() || error.is_not_found() {
            self.suspect_stale();
            return Ok(Next::Retry);
        }
        Err(error.into())
    }

    /// Whether the hub refused a write of `key` because another writer came first.
    pub(super) async fn lost_race(&self, key: &Key, decided_on: Option<&Object<V>>, error: &Error) -> bool {
        let lost = match (error.code(), decided_on) {
            (Some(409), _) | (Some(404), Some(_)) => true,
            // Admission and a JSON Patch's tests run before the version check, and refuse in their own words.
            (Some(400 | 403 | 422), Some(object)) => {
                !self.holds(key, decided_on) || self.has_changed(object).await
            }
            _ => false,
        };
        if lost && self.holds(key, decided_on) {
            self.suspect_stale();
        }
        lost
    }

    /// Whether the cache has this very version under `key`, or nothing for `None`.
    fn holds(&self, key: &Key, object: Option<&Object<V>>) -> bool {
        self.get(key).as_ref().map(|held| &held.resource_version)
            == object.map(|object| &object.resource_version)
    }

    /// Whether a direct read shows that the hub no longer has this version.
    async fn has_changed(&self, object: &Object<V>) -> bool {
        let Some(client) = self.0.client.get() else { return false };
        let current = client.get::<Exists>(self.kind(), &object.key).await;
        current.is_ok_and(|current| {
            current.is_none_or(|current| current.resource_version != object.resource_version)
        })
    }
}
