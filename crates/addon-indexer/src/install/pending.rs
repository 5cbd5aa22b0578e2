//! Remembers the pairs on which the hub differs from the plan, and gives each its next step.
//!
//! A pair that is in order has no entry, so a quiet fleet costs nothing here.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

use hubside_core::object::Key;
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;
use smol_str::SmolStr;

use crate::{
    api::Annotation,
    confirm::{Check, Scope},
    grace::Grace,
    index::fleet::Fleet,
    install::{
        affected::Affected,
        plan::{self, PairState, Write},
        removals::{Awaits, Limits, Removals},
        step::{Action, Step},
    },
    sent::Sent,
};

pub(crate) struct Pending {
    limits: Limits,
    grace: Arc<Grace>,
    entries: BTreeMap<Key, Entry>,
    /// By add-on.
    removals: BTreeMap<SmolStr, Removals>,
}

struct Entry {
    state: PairState,
    uid: Option<SmolStr>,
    /// When an object behind the plan last changed.
    changed: Instant,
    /// The annotations that we saw change or leave on the cluster, and that the installation still has.
    followed: Vec<SmolStr>,
    /// Whether the installation is missing because it was deleted, perhaps along with its add-on.
    vanished: bool,
    sent: Option<Sent>,
    failure: Option<Box<Failure>>,
}

/// What a change calls for.
#[derive(Default)]
pub(crate) struct Requeue {
    /// The pairs whose next step may have changed.
    pub(crate) pairs: Vec<Key>,
    /// The add-ons that have gained or lost a removal.
    pub(crate) addons: BTreeSet<SmolStr>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Failure {
    pub(crate) action: &'static str,
    pub(crate) at: Timestamp,
    pub(crate) error: String,
    /// How many writes in a row have failed.
    pub(crate) count: u32,
}

impl Pending {
    pub(crate) fn new(limits: Limits, grace: Arc<Grace>) -> Self {
        Self { limits, grace, entries: BTreeMap::new(), removals: BTreeMap::new() }
    }

    /// Plans the affected pairs again.
    pub(crate) fn observe(&mut self, fleet: &Fleet, affected: &Affected, now: Instant) -> Requeue {
        let mut work = Requeue::default();
        for pair in &affected.pairs {
            let installation = fleet.installation(pair);
            let uid = installation.map(|installation| &installation.uid);
            let old = self.entries.remove(pair);
            let had_entry = old.is_some();
            let old = old.filter(|old| old.uid.as_ref() == uid);

            let own = installation.iter().flat_map(|found| &found.view).flat_map(|view| &*view.annotations);
            let had_followed = |own: &&Annotation| {
                affected
                    .former
                    .iter()
                    .any(|former| former.key == own.key && (former.value == own.value || !own.is_setting()))
            };
            let earlier = old.iter().flat_map(|old| &old.followed);
            let mut followed: Vec<_> =
                earlier.chain(own.filter(had_followed).map(|own| &own.key)).cloned().collect();
            let plan = plan::decide(fleet, pair, &followed);
            followed.retain(|key| matches!(&plan.write, Some(Write::Update(update)) if update.annotations.contains_key(key)));

            let state = plan.state;
            let needs_entry =
                plan.management.writes() && !matches!(state, PairState::Installed | PairState::Absent);
            if needs_entry {
                let (vanished, sent, failure) = match old {
                    Some(old) if old.state == state => (old.vanished, old.sent, old.failure),
                    _ => (affected.vanished, None, None),
                };
                let entry =
                    Entry { state, uid: uid.cloned(), changed: now, followed, vanished, sent, failure };
                self.entries.insert(pair.clone(), entry);
            }
            if had_entry || needs_entry {
                work.pairs.push(pair.clone());
                let removed = uid.zip(plan.removal);
                if self.edit_removals(&pair.name, |removals| removals.observe(&pair.namespace, removed, now))
                {
                    work.addons.insert(pair.name.clone());
                }
            }
        }
        work
    }

    pub(crate) fn next_step(&self, fleet: &Fleet, pair: &Key, now: Instant) -> Step {
        let Some(entry) = self.entries.get(pair) else { return Step::Idle };
        if let Some(wait) = entry.sent.as_ref().and_then(|sent| sent.wait(&version(fleet, pair), now)) {
            return Step::Wait(wait);
        }
        let otherwise =
            match self.removals(&pair.name).and_then(|removals| removals.awaits(&pair.namespace, now)) {
                Some(Awaits::Confirmation(due)) => {
                    let confirm = Some(Check { scope: Scope::Selection, since: due });
                    let delete = |of: &Arc<_>| Step::Act { action: Action::Delete(Arc::clone(of)), confirm };
                    return fleet.installations.get(pair).map_or(Step::Idle, delete);
                }
                Some(Awaits::Review) => return Step::Review,
                Some(Awaits::Grace(left)) => Step::Wait(left),
                Some(Awaits::Release) | None => Step::Idle,
            };
        let ownership =
            |at_stake: bool| at_stake.then_some(Check { scope: Scope::Addon, since: entry.changed });
        match (plan::decide(fleet, pair, &entry.followed).write, fleet.installations.get(pair)) {
            (Some(Write::Create(metadata)), _) => {
                Step::Act { action: Action::Create(metadata), confirm: ownership(entry.vanished) }
            }
            (Some(Write::Update(metadata)), Some(of)) => {
                let confirm = ownership(metadata.owners.is_some());
                Step::Act { action: Action::Update { metadata, of: Arc::clone(of) }, confirm }
            }
            _ => otherwise,
        }
    }

    /// Notes a write that is about to be sent, and returns how long to wait for its watch event.
    pub(crate) fn sending(&mut self, fleet: &Fleet, pair: &Key, now: Instant) -> Option<Duration> {
        let (entry, version) = (self.entries.get_mut(pair)?, version(fleet, pair));
        let sent = Sent::new(&version, entry.sent.as_ref(), now);
        entry.sent.insert(sent).wait(&version, now)
    }

    pub(crate) fn has_sent(&self, pair: &Key) -> bool {
        self.entries.get(pair).is_some_and(|entry| entry.sent.is_some())
    }

    /// Returns how many writes in a row have now failed.
    pub(crate) fn failed(&mut self, pair: &Key, action: &'static str, error: String, at: Timestamp) -> u32 {
        let Some(entry) = self.entries.get_mut(pair) else { return 1 };
        let count = entry.failure.as_ref().map_or(1, |last| last.count.saturating_add(1));
        entry.sent = None;
        entry.failure = Some(Box::new(Failure { action, at, error, count }));
        count
    }

    pub(crate) fn last_failure(&self, pair: &Key) -> Option<&Failure> {
        self.entries.get(pair)?.failure.as_deref()
    }

    /// The annotations that we saw change or leave on the cluster, and that the installation still has.
    pub(crate) fn followed(&self, pair: &Key) -> &[SmolStr] {
        self.entries.get(pair).map_or(&[], |entry| &entry.followed)
    }

    pub(crate) fn states(&self) -> impl Iterator<Item = (&Key, PairState)> {
        self.entries.iter().map(|(pair, entry)| (pair, entry.state))
    }

    pub(crate) fn removals(&self, addon: &str) -> Option<&Removals> {
        self.removals.get(addon)
    }

    pub(crate) fn all_removals(&self) -> impl Iterator<Item = (&SmolStr, &Removals)> {
        self.removals.iter()
    }

    pub(crate) fn edit_removals<T>(&mut self, addon: &SmolStr, edit: impl FnOnce(&mut Removals) -> T) -> T {
        let removals = self
            .removals
            .entry(addon.clone())
            .or_insert_with(|| Removals::new(addon, self.limits, Arc::clone(&self.grace)));
        let outcome = edit(removals);
        if removals.is_empty() {
            self.removals.remove(addon);
        }
        outcome
    }

    /// Drops the removal history of an add-on that is no longer ours.
    pub(crate) fn forget_removals(&mut self, addon: &str) {
        self.removals.remove(addon);
    }
}

fn version(fleet: &Fleet, pair: &Key) -> SmolStr {
    fleet.installation(pair).map(|installation| installation.resource_version.clone()).unwrap_or_default()
}
