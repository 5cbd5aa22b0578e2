//! Compares a cache with a list of the hub's metadata, and waits for its watch to catch up.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use hubside_core::{
    cache::Cache,
    client::{Client, Filter},
    object::{Exists, Key, Object},
};

use super::Unconfirmed;
use crate::index::caches::Caches;

/// How long a watch may take to catch up with a list, and how long without any progress.
const CATCH_UP_WITHIN: Duration = Duration::from_secs(10);
const PROGRESS_WITHIN: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(25);

pub(super) struct Comparer<'a> {
    pub(super) client: &'a Client,
    pub(super) caches: &'a Caches,
}

impl Comparer<'_> {
    /// Waits until the cache is as new as the hub for what passes `filter`, and returns whether it had to wait.
    /// `passes` is the same filter for a cached object, and `listed` is told each key that the hub has.
    /// Unlike a get, a list tells a missing object from a missing CRD.
    pub(super) async fn catch_up<V>(
        &self,
        cache: &Cache<V>,
        filter: &Filter,
        passes: impl Fn(&Object<V>) -> bool,
        mut listed: impl FnMut(&Key),
    ) -> Result<bool, Unconfirmed> {
        let mut comparison = Comparison::new(match filter.namespace.as_str() {
            "" => cache.read().objects().cloned().collect(),
            namespace => cache.read().in_namespace(namespace).cloned().collect(),
        });
        let each = |live: Object<Exists>| {
            listed(&live.key);
            comparison.listed(&live.key, live.revision());
        };
        self.client.list_each(cache.kind(), filter, each).await?;
        let mut awaited = comparison.awaited(passes).map_err(|Ahead { key, cached, hub }| {
            cache.went_back(cached, hub);
            stale(cache, key)
        })?;

        let (started, mut progressed, mut last) = (Instant::now(), Instant::now(), None);
        loop {
            let revision = |key: &Key| cache.read().get(key).map(|cached| cached.revision());
            awaited.retain(|(key, wanted)| !wanted.is_met_by(revision(key)));
            let Some((key, _)) = awaited.first() else { return Ok(last.is_some()) };
            let position = (awaited.len(), awaited.iter().filter_map(|(key, _)| revision(key)).max());
            if last.replace(position) != Some(position) {
                progressed = Instant::now();
            }
            if started.elapsed() > CATCH_UP_WITHIN || progressed.elapsed() > PROGRESS_WITHIN {
                return Err(stale(cache, key.clone()));
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

pub(super) fn stale<V>(cache: &Cache<V>, key: Key) -> Unconfirmed {
    cache.suspect_stale();
    Unconfirmed::Stale { kind: cache.kind().name, key }
}

/// The cache as it was before the list was sent. Only that tells a write that has overtaken the list from
/// one that a restore of the hub has undone: both leave the cache with the higher revision.
struct Comparison<V> {
    /// Sorted by key, each with whether the hub has listed it.
    before: Vec<(Arc<Object<V>>, bool)>,
    behind: Vec<(Key, Awaited)>,
    ahead: Option<Ahead>,
}

/// An object of which the cache had a revision that the hub has not reached.
#[derive(Debug, PartialEq)]
struct Ahead {
    key: Key,
    cached: u64,
    hub: u64,
}

/// What the cache must show of one object to have caught up.
#[derive(Debug, PartialEq)]
enum Awaited {
    AtLeast(u64),
    /// The hub did not list it, so its deletion or a new label is on its way.
    AnyBut(u64),
}

impl Awaited {
    fn is_met_by(&self, cached: Option<u64>) -> bool {
        match *self {
            Self::AtLeast(revision) => cached >= Some(revision),
            Self::AnyBut(revision) => cached != Some(revision),
        }
    }
}

impl<V> Comparison<V> {
    fn new(cached: Vec<Arc<Object<V>>>) -> Self {
        let before = cached.into_iter().map(|object| (object, false)).collect();
        Self { before, behind: Vec::new(), ahead: None }
    }

    fn listed(&mut self, key: &Key, revision: u64) {
        let cached = self.before.binary_search_by(|(object, _)| object.key.cmp(key)).ok().map(|index| {
            self.before[index].1 = true;
            self.before[index].0.revision()
        });
        if let Some(cached) = cached.filter(|cached| *cached > revision) {
            self.ahead = Some(Ahead { key: key.clone(), cached, hub: revision });
        } else if cached < Some(revision) {
            self.behind.push((key.clone(), Awaited::AtLeast(revision)));
        }
    }

    fn awaited(mut self, passes: impl Fn(&Object<V>) -> bool) -> Result<Vec<(Key, Awaited)>, Ahead> {
        let unlisted = self.before.iter().filter(|(object, listed)| !listed && passes(object));
        self.behind.extend(unlisted.map(|(gone, _)| (gone.key.clone(), Awaited::AnyBut(gone.revision()))));
        self.ahead.map_or(Ok(self.behind), Err)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_hubs_own_revision_is_current() {
        let key = Key::named("a");
        let awaits = |awaited| Ok(vec![(key.clone(), awaited)]);
        let cases = [
            ("equal", Some(5), Some(5), Ok(vec![])),
            ("behind", Some(4), Some(5), awaits(Awaited::AtLeast(5))),
            ("not seen yet", None, Some(5), awaits(Awaited::AtLeast(5))),
            ("deleted, or undone by a restore", Some(9), None, awaits(Awaited::AnyBut(9))),
            ("ahead of a restored hub", Some(9), Some(5), Err(Ahead { key: key.clone(), cached: 9, hub: 5 })),
        ];
        for (name, cached, listed, want) in cases {
            let object = |revision: u64| {
                let json = format!(r#"{{"metadata": {{"name": "a", "resourceVersion": "{revision}"}}}}"#);
                Arc::new(Object::<Exists>::from_json(&json).unwrap())
            };
            let mut comparison = Comparison::new(cached.map(object).into_iter().collect());
            if let Some(revision) = listed {
                comparison.listed(&key, revision);
            }
            assert_eq!(comparison.awaited(|_| true), want, "{name}");
        }
    }
}
