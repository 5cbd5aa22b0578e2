//! A [`Store`] that follows the hub.

mod follow;
mod retry;
mod series;
mod store;
mod watched;

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, Ordering},
};

use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use smol_str::SmolStr;
pub use store::{Change, Index, Store};

use crate::{
    client::{self, Client, Error, Filter},
    object::{Exists, Key, Kind, Object, View},
};

/// Which objects to list or watch.
#[derive(Clone, Debug)]
pub struct Watch {
    pub(crate) kind: Kind,
    pub(crate) filter: Filter,
    pub(crate) optional: bool,
    if_allowed: bool,
    pub(crate) fallback: Option<Kind>,
}

impl Watch {
    /// Every object of the kind that `V` names.
    pub fn of<V: View>() -> Self {
        Self { fallback: V::FALLBACK, ..Self::new(V::KIND) }
    }

    /// Every object of `kind`, for a view that names none.
    pub fn new(kind: Kind) -> Self {
        Self { kind, filter: Filter::default(), optional: false, if_allowed: false, fallback: None }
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

    /// Lets a cache also do without the permission to list, for as long as it lacks it.
    #[must_use]
    pub fn if_allowed(self) -> Self {
        Self { if_allowed: true, ..self.optional() }
    }

    /// Discovery needs no permission, so it is asked first wherever a kind may be missing.
    pub(crate) async fn served_kind(&self, client: &Client) -> Result<Kind, Error> {
        if self.fallback.is_none() && !self.optional {
            return Ok(self.kind);
        }
        client.discover(self.kind, self.fallback.as_slice()).await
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
    is_served: AtomicBool,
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
        Self(Arc::new(Shared {
            watch,
            served,
            store: RwLock::new(store),
            relist,
            is_served: AtomicBool::new(false),
            client: OnceLock::new(),
        }))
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
        client::with_fallback(self.kind(), self.0.watch.fallback, request).await
    }

    /// Tells the cache that a direct read found it behind. Unless its watch then shows a sign of life
    /// within a few seconds, it lists again.
    pub fn suspect_stale(&self) {
        self.0.relist.notify_waiters();
    }

    /// Whether it holds a whole list of the hub's. Not while it does without a CRD or a permission.
    pub fn is_listed(&self) -> bool {
        self.0.is_served.load(Ordering::Relaxed)
    }

    /// Reports that the hub is at revision `hub`, although this cache held `cached` before that read began.
    /// Only a restore explains that, so every cache lists again, and nothing is written until they have.
    pub fn went_back(&self, cached: u64, hub: u64) {
        if let Some(history) = self.client().ok().map(Client::history).filter(|history| history.is_known()) {
            history.went_back(cached, hub);
        }
    }

    pub(crate) fn client(&self) -> Result<&Client, Error> {
        self.0.client.get().ok_or(Error::NotLeader)
    }

    /// Whether the hub refused a write of `key` because another writer came first. `version` was its precondition.
    pub(crate) async fn lost_race(&self, key: &Key, version: Option<&SmolStr>, error: &Error) -> bool {
        let is_cached = || self.get(key).as_ref().map(|held| &held.resource_version) == version;
        let lost = match (error.code(), version) {
            (Some(409), _) => true,
            (Some(404), Some(_)) => error.is_not_found(),
            // Admission and a JSON Patch's steps run before the version check, and refuse in their own words.
            (Some(400 | 403 | 422), Some(version)) => !is_cached() || self.has_changed(key, version).await,
            _ => false,
        };
        if lost && is_cached() {
            self.suspect_stale();
        }
        lost
    }

    /// Whether a direct read shows that the hub no longer has this version.
    async fn has_changed(&self, key: &Key, version: &SmolStr) -> bool {
        let Ok(client) = self.client() else { return false };
        let current = client.get_as::<Exists>(self.kind(), key).await;
        current.is_ok_and(|current| current.is_none_or(|current| current.resource_version != *version))
    }
}
