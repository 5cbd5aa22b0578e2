//! Remembers the pairs on which the hub differs from the plan, and decides when to act on each: after the
//! grace period, within the limit on removals, and never twice on the same sight of an object.
//!
//! A pair that is in order has no entry, so a quiet fleet costs nothing here.

use std::{
    collections::BTreeMap,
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
        step::{Action, Scope, Step},
    },
};

/// How long a write may take to show in the cache before we make it again. What is created and deleted
/// while a watch is down never shows.
const ECHO: Duration = Duration::from_secs(10);
const LONGEST_ECHO: Duration = Duration::from_mins(5);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) grace: Duration,
    pub(crate) max_removals: Option<usize>,
}

pub(crate) struct Pending {
    limits: Limits,
    addons: BTreeMap<SmolStr, AddonEntries>,
}

/// One add-on's entries, by cluster.
#[derive(Default)]
struct AddonEntries {
    entries: BTreeMap<SmolStr, Entry>,
    unwanted: usize,
    held: bool,
}

struct Entry {
    state: State,
    uid: Option<SmolStr>,
    /// Since when this installation has been in this state without a break.
    since: Instant,
    /// When an object behind the plan last changed.
    seen: Instant,
    departed: Vec<SmolStr>,
    /// Whether it is missing because it was deleted, perhaps along with its add-on.
    vanished: bool,
    /// The version of the installation that our last write acted on, and until when we await its echo.
    sent: Option<(Option<SmolStr>, Instant)>,
    failure: Option<Box<Failure>>,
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
        Self { limits, addons: BTreeMap::new() }
    }

    /// Plans the affected pairs again, and returns those whose next step may have changed.
    pub(crate) fn observe(&mut self, fleet: &Fleet, affected: &Affected, now: Instant) -> Vec<Key> {
        let mut work = Vec::new();
        for pair in &affected.pairs {
            self.observe_one(fleet, pair, affected, now, &mut work);
        }
        work
    }

    fn observe_one(
        &mut self,
        fleet: &Fleet,
        pair: &Key,
        affected: &Affected,
        now: Instant,
        work: &mut Vec<Key>,
    ) {
        let of_addon = self.addons.entry(pair.name.clone()).or_default();
        let uid = fleet.installation(pair).map(|installation| &installation.uid);
        let old = of_addon.entries.remove(&pair.namespace);
        of_addon.unwanted -= usize::from(old.as_ref().is_some_and(|old| old.state == State::Unwanted));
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
            let entry =
                Entry { state, uid: uid.cloned(), since, seen: now, departed, vanished, sent, failure };
            of_addon.entries.insert(pair.namespace.clone(), entry);
            of_addon.unwanted += usize::from(state == State::Unwanted);
        }
        if had_entry || needs_entry {
            work.push(pair.clone());
        }
        if of_addon.held && self.limits.max_removals.is_none_or(|max| of_addon.unwanted <= max) {
            // The cause may be only half put right, so those that remain get their grace period again.
            of_addon.held = false;
            of_addon.entries.values_mut().for_each(|entry| entry.since = now);
            work.extend(of_addon.pairs(&pair.name));
        }
        if of_addon.entries.is_empty() {
            self.addons.remove(&pair.name);
        }
    }

    pub(crate) fn next_step(&mut self, fleet: &Fleet, pair: &Key, now: Instant) -> Step {
        let Some(of_addon) = self.addons.get_mut(&pair.name) else { return Step::Idle };
        let Some(entry) = of_addon.entries.get(&pair.namespace) else { return Step::Idle };
        if let Some(until) = entry.echo_due(version(fleet, pair)).filter(|until| *until > now) {
            return Step::Wait(until - now);
        }
        let due = entry.due(self.limits.grace);
        if let Some((due, uid)) = due.zip(entry.uid.clone()).filter(|(due, _)| *due <= now) {
            // Those still in their grace period count too: decisions are written one after another, and
            // the first to fall due must not slip under the limit.
            if self.limits.max_removals.is_none_or(|max| of_addon.unwanted <= max) {
                return Step::Act(Action::Delete { uid }, Some((Scope::Removal, due)));
            }
            if !std::mem::replace(&mut of_addon.held, true) {
                return Step::Hold(of_addon.unwanted);
            }
        }
        let ownership = |at_stake: bool| at_stake.then_some((Scope::Ownership, entry.seen));
        match (plan::decide(fleet, pair, &entry.departed).write, fleet.installations.get(pair)) {
            (Some(Write::Create(metadata)), _) => {
                Step::Act(Action::Create(metadata), ownership(entry.vanished))
            }
            (Some(Write::Update(metadata)), Some(of)) => {
                let proof = ownership(metadata.owners.is_some());
                Step::Act(Action::Update { metadata, of: Arc::clone(of) }, proof)
            }
            _ => due.filter(|due| *due > now).map_or(Step::Idle, |due| Step::Wait(due - now)),
        }
    }

    /// Notes a write before it is sent, because its echo may overtake its reply. Returns how long to await
    /// that echo, which grows for as long as none comes.
    pub(crate) fn sending(&mut self, fleet: &Fleet, pair: &Key, now: Instant) -> Duration {
        let Some(entry) = self.entry_mut(pair) else { return ECHO };
        let repeated = if entry.sent.is_some() { now - entry.since } else { Duration::ZERO };
        let wait = repeated.clamp(ECHO, LONGEST_ECHO);
        entry.sent = Some((version(fleet, pair).cloned(), now + wait));
        wait
    }

    /// Whether the cache still shows the installation as it was before our last write.
    pub(crate) fn awaits_echo(&self, fleet: &Fleet, pair: &Key) -> bool {
        self.entry(pair).and_then(|entry| entry.echo_due(version(fleet, pair))).is_some()
    }

    pub(crate) fn forget_write(&mut self, pair: &Key) {
        if let Some(entry) = self.entry_mut(pair) {
            entry.sent = None;
        }
    }

    /// Returns how many writes in a row have now failed.
    pub(crate) fn failed(&mut self, pair: &Key, action: &'static str, error: String, at: Timestamp) -> u32 {
        let Some(entry) = self.entry_mut(pair) else { return 1 };
        let count = entry.failure.as_ref().map_or(1, |last| last.count.saturating_add(1));
        entry.sent = None;
        entry.failure = Some(Box::new(Failure { action, at, error, count }));
        count
    }

    pub(crate) fn last_failure(&self, pair: &Key) -> Option<&Failure> {
        self.entry(pair)?.failure.as_deref()
    }

    fn entry(&self, pair: &Key) -> Option<&Entry> {
        self.addons.get(&pair.name)?.entries.get(&pair.namespace)
    }

    fn entry_mut(&mut self, pair: &Key) -> Option<&mut Entry> {
        self.addons.get_mut(&pair.name)?.entries.get_mut(&pair.namespace)
    }

    /// The annotations that we saw leave the cluster, and that the installation still has.
    pub(crate) fn departed(&self, pair: &Key) -> &[SmolStr] {
        self.entry(pair).map_or(&[], |entry| &entry.departed)
    }

    pub(crate) fn removal_due(&self, pair: &Key) -> Option<Instant> {
        self.entry(pair)?.due(self.limits.grace)
    }

    pub(crate) fn holds(&self, addon: &str) -> bool {
        self.addons.get(addon).is_some_and(|of_addon| of_addon.held)
    }

    pub(crate) fn removals_held(&self) -> usize {
        self.addons.values().filter(|of_addon| of_addon.held).map(|of_addon| of_addon.unwanted).sum()
    }

    pub(crate) fn pairs(&self) -> impl Iterator<Item = Key> {
        self.addons.iter().flat_map(|(addon, of_addon)| of_addon.pairs(addon))
    }

    pub(crate) fn states(&self) -> impl Iterator<Item = State> {
        self.addons.values().flat_map(|of_addon| of_addon.entries.values()).map(|entry| entry.state)
    }
}

impl AddonEntries {
    fn pairs(&self, addon: &SmolStr) -> impl Iterator<Item = Key> {
        self.entries.keys().map(|cluster| plan::pair(addon, cluster))
    }
}

fn version<'a>(fleet: &'a Fleet, pair: &Key) -> Option<&'a SmolStr> {
    fleet.installation(pair).map(|installation| &installation.resource_version)
}

impl Entry {
    fn echo_due(&self, version: Option<&SmolStr>) -> Option<Instant> {
        self.sent.as_ref().filter(|(acted_on, _)| acted_on.as_ref() == version).map(|(_, until)| *until)
    }

    fn due(&self, grace: Duration) -> Option<Instant> {
        // A grace period too long for the clock never ends.
        self.since.checked_add(grace).filter(|_| self.state == State::Unwanted)
    }
}
