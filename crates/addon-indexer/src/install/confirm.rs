//! Asks the API server whether the cached objects behind a harmful write are current. A watch can be dead
//! for a minute without a sign, and a precondition protects only the object that is written.

pub(super) mod batch;

use std::collections::BTreeSet;

use hubside_core::{
    cache::Cache,
    client::{self, Client, Filter},
    object::{Exists, Key, Object, View},
};
use smol_str::SmolStr;

use crate::{
    api::{Addon, Decision, PLACEMENT_LABEL},
    index::caches::Caches,
    install::step::Scope,
};

/// A longer name is no label value, so no decision can carry it.
const LONGEST_LABEL: usize = 63;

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
    pub(crate) client: &'a Client,
    pub(crate) caches: &'a Caches,
    /// Whether the last one failed too, so that a difference is not just an event on its way.
    pub(crate) repeated: bool,
}

impl Confirmation<'_> {
    pub(crate) async fn confirm(&self, addon: &SmolStr, scope: Scope) -> Result<(), Unconfirmed> {
        let (addons, key) = (&self.caches.addons, Key::named(addon.clone()));
        let live = self.client.get::<Addon>(addons.kind(), &key).await?;
        // Not by version: the stock manager writes an add-on's status all through a rollout.
        let is_cached = |live: &Object<Addon>| {
            addons.get(&key).is_some_and(|ours| {
                (&ours.uid, ours.deleting, &ours.view) == (&live.uid, live.deleting, &live.view)
            })
        };
        let live = live.filter(is_cached).ok_or_else(|| self.stale(addons, &key))?;
        if scope == Scope::Removal {
            for placement in readable(addons, &live)?.placements.iter().filter(|key| could_exist(key)) {
                if self.confirm_placement(placement).await? {
                    self.confirm_decisions(placement).await?;
                }
            }
        }
        Ok(())
    }

    /// Returns whether it exists. Unlike a get, a list tells a missing object from a missing CRD.
    async fn confirm_placement(&self, key: &Key) -> Result<bool, Unconfirmed> {
        let placements = &self.caches.placements;
        let fields = format!("metadata.name={}", key.name);
        let filter = Filter { namespace: key.namespace.to_string(), fields, ..Filter::default() };
        let live = self.client.list::<Exists>(placements.kind(), &filter).await?.objects.pop();
        if live.as_ref().map(|live| &live.uid) != placements.get(key).as_ref().map(|ours| &ours.uid) {
            return Err(self.stale(placements, key));
        }
        Ok(live.is_some())
    }

    /// By version: a cluster that came and went unseen has not been unwanted without a break.
    async fn confirm_decisions(&self, placement: &Key) -> Result<(), Unconfirmed> {
        if placement.name.len() > LONGEST_LABEL {
            return Ok(());
        }
        let decisions = &self.caches.decisions;
        let labels = format!("{PLACEMENT_LABEL}={}", placement.name);
        let filter = Filter { namespace: placement.namespace.to_string(), labels, ..Filter::default() };
        let live = self.client.list::<Decision>(decisions.kind(), &filter).await?.objects;
        let version = |object: &Object<Decision>| (object.key.clone(), object.resource_version.clone());
        for decision in &live {
            readable(decisions, decision)?;
        }
        let ours: BTreeSet<_> =
            self.caches.read(|fleet| fleet.decisions_of(placement).map(version).collect());
        match ours.symmetric_difference(&live.iter().map(version).collect()).next() {
            Some((key, _)) => Err(self.stale(decisions, key)),
            None => Ok(()),
        }
    }

    fn stale<V>(&self, cache: &Cache<V>, key: &Key) -> Unconfirmed {
        if self.repeated {
            cache.suspect_stale();
        }
        Unconfirmed::Stale { kind: cache.kind().name, key: key.clone() }
    }
}

fn readable<'a, V: View>(cache: &Cache<V>, object: &'a Object<V>) -> Result<&'a V, Unconfirmed> {
    object.view.as_ref().map_err(|cause| Unconfirmed::Unreadable {
        kind: cache.kind().name,
        key: object.key.clone(),
        cause: cause.clone(),
    })
}

/// An add-on may list any text. What is no object's name must not reach a path or a selector.
fn could_exist(placement: &Key) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    [&placement.namespace, &placement.name].into_iter().all(|name| {
        name.len() <= 253
            && name.starts_with(is_plain)
            && name.chars().all(|c| is_plain(c) || "-.".contains(c))
    })
}
