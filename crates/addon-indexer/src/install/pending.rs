//! Remembers the pairs on which the hub differs from the plan, and gives each its next step. There is at
//! most one write for each `resourceVersion`, unless the watch never shows it.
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
    index::fleet::Fleet,
    install::{
        affected::Affected,
        plan::{self, State, Write},
        removals::{Interruption, Limits, Removals, Stage},
        step::{Action, Check, Scope, Step},
    },
};

/// How long a write may take to show in the cache before it is repeated. An object that is created and
/// deleted while the watch is down never shows.
const REPEAT_AFTER: Duration = Duration::from_secs(10);
const LONGEST_REPEAT: Duration = Duration::from_mins(5);

pub(crate) struct Pending {
    limits: Limits,
    entries: BTreeMap<Key, Entry>,
    /// By add-on.
    removals: BTreeMap<SmolStr, Removals>,
}

struct Entry {
    state: State,
    uid: Option<SmolStr>,
    /// Since when the installation has been in this state.
    since: Instant,
    /// When an object behind the plan last changed.
    changed: Instant,
    /// The annotations that we saw leave the cluster, and that the installation still has.
    departed: Vec<SmolStr>,
    /// Whether the installation is missing because it was deleted, perhaps along with its add-on.
    vanished: bool,
    sent: Option<Sent>,
    failure: Option<Box<Failure>>,
}

/// Our last write.
struct Sent {
    /// The `resourceVersion` that it was decided on, or `None` for a create.
    version: Option<SmolStr>,
    repeat_at: Instant,
}

/// What a change calls for.
#[derive(Default)]
pub(crate) struct Work {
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
    pub(crate) fn new(limits: Limits) -> Self {
        Self { limits, entries: BTreeMap::new(), removals: BTreeMap::new() }
    }

    /// Plans the affected pairs again.
    pub(crate) fn observe(&mut self, fleet: &Fleet, affected: &Affected, now: Instant) -> Work {
        let mut work = Work::default();
        for pair in &affected.pairs {
            let uid = fleet.installation(pair).map(|installation| &installation.uid);
            let old = self.entries.remove(pair);
            let had_entry = old.is_some();
            let old = old.filter(|old| old.uid.as_ref() == uid);

            let earlier = old.iter().flat_map(|old| &old.departed);
            let mut departed: Vec<SmolStr> = earlier.chain(&affected.departed).cloned().collect();
            let plan = plan::decide(fleet, pair, &departed);
            departed.retain(|key| matches!(&plan.write, Some(Write::Update(update)) if update.removes(key)));

            let state = plan.state;
            let needs_entry = plan.management.writes() && !matches!(state, State::Installed | State::Absent);
            if needs_entry {
                let (since, vanished, sent, failure) = match old {
                    Some(old) if old.state == state => (old.since, old.vanished, old.sent, old.failure),
                    _ => (now, affected.vanished, None, None),
                };
                let entry = Entry {
                    state,
                    uid: uid.cloned(),
                    since,
                    changed: now,
                    departed,
                    vanished,
                    sent,
                    failure,
                };
                self.entries.insert(pair.clone(), entry);
            }
            if had_entry || needs_entry {
                work.pairs.push(pair.clone());
                let removed = uid.filter(|_| plan.removes());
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
        if let Some(repeat_at) = self.repeat_at(fleet, pair).filter(|at| *at > now) {
            return Step::Wait(repeat_at - now);
        }
        let otherwise =
            match self.removals(&pair.name).and_then(|removals| removals.stage(&pair.namespace, now)) {
                Some(Stage::Ready { uid, due }) => {
                    let confirm = Some(Check { scope: Scope::Removal, since: due });
                    return Step::Act { action: Action::Delete { uid }, confirm };
                }
                Some(Stage::Review) => return Step::Review,
                Some(Stage::Grace(left)) => Step::Wait(left),
                Some(Stage::Blocked) | None => Step::Idle,
            };
        let ownership =
            |at_stake: bool| at_stake.then_some(Check { scope: Scope::Ownership, since: entry.changed });
        match (plan::decide(fleet, pair, &entry.departed).write, fleet.installations.get(pair)) {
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

    /// Notes a write before it is sent, because its watch event may overtake its reply. Returns how long to
    /// wait for that event, which grows for as long as none comes.
    pub(crate) fn sending(&mut self, fleet: &Fleet, pair: &Key, now: Instant) -> Duration {
        let Some(entry) = self.entries.get_mut(pair) else { return REPEAT_AFTER };
        let repeated = if entry.sent.is_some() { now - entry.since } else { Duration::ZERO };
        let wait = repeated.clamp(REPEAT_AFTER, LONGEST_REPEAT);
        entry.sent = Some(Sent { version: version(fleet, pair).cloned(), repeat_at: now + wait });
        wait
    }

    /// When to repeat our last write, if the cache still shows the installation as it was before.
    fn repeat_at(&self, fleet: &Fleet, pair: &Key) -> Option<Instant> {
        let sent = self.entries.get(pair)?.sent.as_ref()?;
        (sent.version.as_ref() == version(fleet, pair)).then_some(sent.repeat_at)
    }

    pub(crate) fn forget_write(&mut self, pair: &Key) {
        if let Some(entry) = self.entries.get_mut(pair) {
            entry.sent = None;
        }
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

    /// The annotations that we saw leave the cluster, and that the installation still has.
    pub(crate) fn departed(&self, pair: &Key) -> &[SmolStr] {
        self.entries.get(pair).map_or(&[], |entry| &entry.departed)
    }

    pub(crate) fn states(&self) -> impl Iterator<Item = (&Key, State)> {
        self.entries.iter().map(|(pair, entry)| (pair, entry.state))
    }

    pub(crate) fn removals(&self, addon: &str) -> Option<&Removals> {
        self.removals.get(addon)
    }

    pub(crate) fn all_removals(&self) -> impl Iterator<Item = &Removals> {
        self.removals.values()
    }

    pub(crate) fn edit_removals<T>(&mut self, addon: &SmolStr, edit: impl FnOnce(&mut Removals) -> T) -> T {
        let removals = self.removals.entry(addon.clone()).or_insert_with(|| Removals::new(self.limits));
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

    /// Starts every grace period over from `at`.
    pub(crate) fn interrupt(&mut self, cause: Interruption, at: Instant) {
        self.removals.values_mut().for_each(|removals| removals.interrupt(cause, at));
    }
}

fn version<'a>(fleet: &'a Fleet, pair: &Key) -> Option<&'a SmolStr> {
    fleet.installation(pair).map(|installation| &installation.resource_version)
}
