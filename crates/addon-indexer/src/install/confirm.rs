//! Asks the API server whether the cached objects behind a harmful write are current. A watch can be dead
//! for a minute without a sign, and a precondition protects only the object that is written.

pub(super) mod batch;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use hubside_core::{
    cache::Cache,
    client::{self, Client, Filter},
    label,
    object::{AnyView, Exists, Key, Object},
};
use smol_str::SmolStr;

use crate::{
    api::{Addon, Cluster, Decision, PLACEMENT_LABEL},
    index::{
        caches::Caches,
        fleet::{Fleet, placement_of},
    },
    install::step::Scope,
};

/// Up to so many placements are read one by one. More share their lists.
const READ_SINGLY: usize = 3;
const NAMES_IN_A_SELECTOR: usize = 100;
/// How long the watch of decisions may take to catch up with a list, and how long without any progress.
const CATCH_UP_WITHIN: Duration = Duration::from_secs(10);
const PROGRESS_WITHIN: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(25);

#[derive(Debug, thiserror::Error)]
pub(crate) enum Unconfirmed {
    #[error("our copy of {kind} {key} is not the hub's")]
    Stale { kind: &'static str, key: Key },
    #[error("{kind} {key} is unreadable: {cause}")]
    Unreadable { kind: &'static str, key: Key, cause: Box<str> },
    #[error(transparent)]
    Request(#[from] client::Error),
}

pub(crate) struct Confirmation<'a> {
    client: &'a Client,
    caches: &'a Caches,
    /// Whether the last confirmation failed too, so that a difference is more than an event on its way.
    repeated: bool,
    /// The longest that the hub took to answer.
    pub(crate) slowest: Duration,
}

/// The decisions of some placements, as the hub listed them.
struct Listed<V> {
    decisions: Vec<Object<V>>,
    /// The revision of the list that each placement's decisions came from.
    revisions: BTreeMap<Key, u64>,
}

impl<'a> Confirmation<'a> {
    pub(crate) fn new(client: &'a Client, caches: &'a Caches, repeated: bool) -> Self {
        Self { client, caches, repeated, slowest: Duration::ZERO }
    }

    /// Checks the add-on. For a removal, also checks its placements, and that the watch has delivered every
    /// change of their decisions so far: a cluster that came and went unseen needs a new grace period.
    /// `due` gives the sorted clusters that are about to lose the add-on.
    pub(crate) async fn confirm(
        &mut self,
        addon: &SmolStr,
        scope: Scope,
        due: impl FnOnce() -> Vec<SmolStr>,
    ) -> Result<(), Unconfirmed> {
        let live = self.addon(addon).await?;
        if scope == Scope::Ownership {
            return Ok(());
        }
        let listed = &readable(&self.caches.addons, &live)?.placements;
        let placements = self.existing(listed).await?;
        let versions = self.decisions::<Exists>(&placements).await?;
        if !self.catch_up(versions).await? {
            return Ok(());
        }
        // The watch lags, so the list is old by now. A new one says whether a cluster has come back since.
        self.addon(addon).await?;
        let placements = self.existing(listed).await?;
        let (live, due) = (self.decisions::<Decision>(&placements).await?, due());
        for decision in &live.decisions {
            let view = readable(&self.caches.decisions, decision)?;
            let counts =
                placement_of(decision).is_some_and(|placement| live.revisions.contains_key(&placement));
            if counts && view.clusters().any(|cluster| due.binary_search(cluster).is_ok()) {
                return Err(self.stale(&self.caches.decisions, &decision.key));
            }
        }
        Ok(())
    }

    /// Under `--keep-offline`: the decision that drops a cluster can arrive before the taint that caused it.
    pub(crate) async fn cluster(&mut self, name: &SmolStr) -> Result<(), Unconfirmed> {
        let (clusters, key) = (&self.caches.clusters, Key::named(name.clone()));
        let live = self.timed(self.client.get::<Cluster>(&key)).await?;
        if live.as_ref().map(compared_fields) == clusters.get(&key).as_deref().map(compared_fields) {
            Ok(())
        } else {
            Err(self.stale(clusters, &key))
        }
    }

    async fn addon(&mut self, name: &SmolStr) -> Result<Object<Addon>, Unconfirmed> {
        let (client, addons, key) = (self.client, &self.caches.addons, Key::named(name.clone()));
        let live = self.timed(addons.with_fallback(|kind| client.get_as::<Addon>(kind, &key))).await?;
        let is_cached = |live: &Object<Addon>| {
            addons.get(&key).is_some_and(|ours| compared_fields(&ours) == compared_fields(live))
        };
        live.filter(is_cached).ok_or_else(|| self.stale(addons, &key))
    }

    /// Those of the placements that exist. Unlike a get, a list tells a missing object from a missing CRD.
    async fn existing<'k>(&mut self, placements: &'k [Key]) -> Result<Vec<&'k Key>, Unconfirmed> {
        let (cache, mut existing) = (&self.caches.placements, Vec::new());
        let placements: Vec<_> = placements.iter().filter(|key| could_exist(key)).collect();
        for group in groups(&placements, usize::MAX) {
            let fields =
                if let [one] = group { format!("metadata.name={}", one.name) } else { String::new() };
            let filter = Filter { namespace: common_namespace(group), fields, ..Filter::default() };
            let live = self.timed(self.client.list_as::<Exists>(cache.kind(), &filter)).await?.objects;
            let uids: BTreeMap<_, _> = live.iter().map(|object| (&object.key, &object.uid)).collect();
            for &key in group {
                let uid = uids.get(key).copied();
                if uid != cache.get(key).as_ref().map(|ours| &ours.uid) {
                    return Err(self.stale(cache, key));
                }
                existing.extend(uid.map(|_| key));
            }
        }
        Ok(existing)
    }

    async fn decisions<V: AnyView>(&mut self, placements: &[&Key]) -> Result<Listed<V>, Unconfirmed> {
        let mut listed = Listed { decisions: Vec::new(), revisions: BTreeMap::new() };
        // A name that is no label value can have no decision.
        let placements: Vec<_> =
            placements.iter().copied().filter(|key| label::is_value(&key.name)).collect();
        for group in groups(&placements, NAMES_IN_A_SELECTOR) {
            let names: Vec<_> = group.iter().map(|key| key.name.as_str()).collect();
            let labels = format!("{PLACEMENT_LABEL} in ({})", names.join(","));
            let filter = Filter { namespace: common_namespace(group), labels, ..Filter::default() };
            let list = self.timed(self.client.list_as::<V>(self.caches.decisions.kind(), &filter)).await?;
            let namespaces: BTreeSet<_> = group.iter().map(|key| &key.namespace).collect();
            listed
                .decisions
                .extend(list.objects.into_iter().filter(|found| namespaces.contains(&found.key.namespace)));
            listed.revisions.extend(group.iter().map(|&key| (key.clone(), list.revision)));
        }
        Ok(listed)
    }

    /// Waits until the cache has each decision as it was listed, or newer. Returns whether it had to wait.
    async fn catch_up(&self, listed: Listed<Exists>) -> Result<bool, Unconfirmed> {
        let cache = &self.caches.decisions;
        let mut behind = self.caches.read(|fleet| awaited(fleet, &listed));
        let (started, mut progressed, mut waited) = (Instant::now(), Instant::now(), false);
        loop {
            let before = behind.len();
            behind.retain(|(key, wanted)| !wanted.is_met_by(cache.get(key).as_deref()));
            let Some((key, _)) = behind.first() else { break };
            if behind.len() < before {
                progressed = Instant::now();
            }
            if started.elapsed() > CATCH_UP_WITHIN || progressed.elapsed() > PROGRESS_WITHIN {
                return Err(self.stale(cache, key));
            }
            waited = true;
            tokio::time::sleep(POLL).await;
        }
        for decision in listed.decisions.iter().filter_map(|decision| cache.get(&decision.key)) {
            readable(cache, &decision)?;
        }
        Ok(waited)
    }

    async fn timed<T>(&mut self, request: impl Future<Output = T>) -> T {
        let started = Instant::now();
        let answer = request.await;
        self.slowest = self.slowest.max(started.elapsed());
        answer
    }

    fn stale<V>(&self, cache: &Cache<V>, key: &Key) -> Unconfirmed {
        if self.repeated {
            cache.suspect_stale();
        }
        Unconfirmed::Stale { kind: cache.kind().name, key: key.clone() }
    }
}

/// What the cache must show of one decision to have caught up with a list.
enum Awaited {
    AtLeast(u64),
    GoneOrAfter(u64),
}

impl Awaited {
    fn is_met_by(&self, cached: Option<&Object<Decision>>) -> bool {
        match *self {
            Self::AtLeast(revision) => cached.is_some_and(|cached| cached.revision() >= revision),
            Self::GoneOrAfter(revision) => cached.is_none_or(|cached| cached.revision() > revision),
        }
    }
}

fn awaited(fleet: &Fleet, listed: &Listed<Exists>) -> Vec<(Key, Awaited)> {
    let live: BTreeMap<_, _> =
        listed.decisions.iter().map(|decision| (&decision.key, decision.revision())).collect();
    let mut awaited: Vec<_> =
        live.iter().map(|(&key, &revision)| (key.clone(), Awaited::AtLeast(revision))).collect();
    for (placement, &revision) in &listed.revisions {
        // One that is newer than the list was not there to be listed. For any other, a deletion or a new label
        // is on its way.
        let unlisted = fleet.decisions_of(placement).filter(|cached| !live.contains_key(&cached.key));
        let outdated = unlisted.filter(|cached| cached.revision() <= revision);
        awaited.extend(outdated.map(|cached| (cached.key.clone(), Awaited::GoneOrAfter(cached.revision()))));
    }
    awaited
}

/// What is compared of an object. The `resourceVersion` is left out, because every status write changes it.
fn compared_fields<V>(object: &Object<V>) -> (&SmolStr, bool, &Result<V, Box<str>>) {
    (&object.uid, object.deleting, &object.view)
}

/// Splits the placements into those that share one list.
fn groups<'a, 'k>(placements: &'a [&'k Key], most: usize) -> std::slice::Chunks<'a, &'k Key> {
    placements.chunks(if placements.len() <= READ_SINGLY { 1 } else { most })
}

/// Empty, which lists all namespaces, unless the sorted placements share one.
fn common_namespace(placements: &[&Key]) -> String {
    let [first, last] =
        [placements.first(), placements.last()].map(|key| key.map(|key| key.namespace.as_str()));
    first.filter(|_| first == last).unwrap_or_default().to_owned()
}

fn readable<'a, V: AnyView>(cache: &Cache<V>, object: &'a Object<V>) -> Result<&'a V, Unconfirmed> {
    object.view.as_ref().map_err(|cause| Unconfirmed::Unreadable {
        kind: cache.kind().name,
        key: object.key.clone(),
        cause: cause.clone(),
    })
}

/// An add-on may list any text as a placement. An invalid name must not reach a path or a selector.
fn could_exist(placement: &Key) -> bool {
    label::is_domain(&placement.namespace) && label::is_domain(&placement.name)
}
