//! Which key runs next, with no I/O and no clock of its own.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    hash::Hash,
};

use smol_str::SmolStr;
use tokio::time::Instant;

#[derive(Debug, Default)]
struct Entry {
    /// When it was added, if it has to run (again).
    due_since: Option<Instant>,
    running: bool,
    timer: Option<Instant>,
    failures: u32,
}

#[derive(Debug)]
pub(super) struct Schedule<K> {
    entries: HashMap<K, Entry>,
    timers: BTreeSet<(Instant, K)>,
    group_of: fn(&K) -> SmolStr,
    /// The keys that are due and not running, oldest first.
    waiting: HashMap<SmolStr, VecDeque<K>>,
    /// The groups that have waiting keys, which take turns.
    turns: VecDeque<SmolStr>,
    /// How many keys of each group are running.
    busy: HashMap<SmolStr, usize>,
    depth: usize,
}

impl<K: Clone + Ord + Hash> Schedule<K> {
    pub(super) fn new(group_of: fn(&K) -> SmolStr) -> Self {
        let (entries, timers, waiting, turns, busy) = Default::default();
        Self { entries, timers, group_of, waiting, turns, busy, depth: 0 }
    }

    pub(super) fn depth(&self) -> usize {
        self.depth
    }

    /// Returns whether the key was not due already.
    pub(super) fn add(&mut self, key: K, now: Instant) -> bool {
        let entry = self.entries.entry(key.clone()).or_default();
        if entry.due_since.is_some() {
            return false;
        }
        entry.due_since = Some(now);
        if !entry.running {
            self.enqueue(key);
        }
        true
    }

    /// Of several times for one key, the earliest counts.
    pub(super) fn add_at(&mut self, key: K, at: Instant) {
        let entry = self.entries.entry(key.clone()).or_default();
        if entry.timer.is_some_and(|earlier| earlier <= at) {
            return;
        }
        if let Some(later) = entry.timer.replace(at) {
            self.timers.remove(&(later, key.clone()));
        }
        self.timers.insert((at, key));
    }

    pub(super) fn next_timer(&self) -> Option<Instant> {
        self.timers.first().map(|(at, _)| *at)
    }

    /// Adds the keys whose time has come, and returns how many were not due already.
    pub(super) fn fire_timers(&mut self, now: Instant) -> u64 {
        let mut added = 0;
        while self.next_timer().is_some_and(|at| at <= now)
            && let Some((_, key)) = self.timers.pop_first()
        {
            self.entries.entry(key.clone()).or_default().timer = None;
            added += u64::from(self.add(key, now));
        }
        added
    }

    /// The next key, now running, and since when it was due. A group with `per_group` keys running waits.
    pub(super) fn take(&mut self, per_group: usize) -> Option<(K, Instant)> {
        let has_room = |group: &SmolStr| self.busy.get(group).is_none_or(|busy| *busy < per_group);
        let group = self.turns.remove(self.turns.iter().position(has_room)?)?;
        *self.busy.entry(group.clone()).or_default() += 1;
        let keys = self.waiting.get_mut(&group)?;
        let key = keys.pop_front()?;
        if keys.is_empty() {
            self.waiting.remove(&group);
        } else {
            self.turns.push_back(group);
        }
        self.depth -= 1;
        let entry = self.entries.get_mut(&key)?;
        entry.running = true;
        Some((key, entry.due_since.take()?))
    }

    /// Ends a run, and returns how many runs in a row have now failed.
    pub(super) fn finish(&mut self, key: &K, failed: bool) -> u32 {
        let Some(entry) = self.entries.get_mut(key) else { return 0 };
        entry.running = false;
        let group = (self.group_of)(key);
        if let Some(busy) = self.busy.remove(&group).filter(|busy| *busy > 1) {
            self.busy.insert(group, busy - 1);
        }
        entry.failures = if failed { entry.failures.saturating_add(1) } else { 0 };
        let failures = entry.failures;
        if entry.due_since.is_some() {
            self.enqueue(key.clone());
        } else if !failed && entry.timer.is_none() {
            self.entries.remove(key);
            // A rollout over the whole fleet should not keep its memory.
            if self.entries.is_empty() {
                self.entries.shrink_to(64);
            }
        }
        failures
    }

    fn enqueue(&mut self, key: K) {
        let group = (self.group_of)(&key);
        let keys = self.waiting.entry(group.clone()).or_default();
        if keys.is_empty() {
            self.turns.push_back(group);
        }
        keys.push_back(key);
        self.depth += 1;
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn by_initial() -> Schedule<&'static str> {
        Schedule::new(|key| key[..1].into())
    }

    fn take_all(schedule: &mut Schedule<&'static str>) -> Vec<&'static str> {
        std::iter::from_fn(|| schedule.take(usize::MAX)).map(|(key, _)| key).collect()
    }

    #[test]
    fn groups_take_turns_and_a_key_waits_once() {
        let mut schedule = by_initial();
        for key in ["a1", "a2", "a1", "a3", "b1"] {
            schedule.add(key, Instant::now());
        }
        assert_eq!(take_all(&mut schedule), ["a1", "b1", "a2", "a3"]);
    }

    #[test]
    fn a_group_at_its_bound_waits_and_lets_others_by() {
        let mut schedule = by_initial();
        for key in ["a1", "a2", "b1"] {
            schedule.add(key, Instant::now());
        }
        let next = |schedule: &mut Schedule<_>| schedule.take(1).map(|(key, _)| key);
        assert_eq!([(); 3].map(|()| next(&mut schedule)), [Some("a1"), Some("b1"), None]);
        schedule.finish(&"a1", false);
        assert_eq!(next(&mut schedule), Some("a2"));
    }

    #[test]
    fn a_key_added_while_it_runs_goes_again_afterwards() {
        let mut schedule = by_initial();
        schedule.add("a", Instant::now());
        assert_eq!(take_all(&mut schedule), ["a"]);
        schedule.add("a", Instant::now());
        assert!(schedule.take(usize::MAX).is_none());
        schedule.finish(&"a", false);
        assert_eq!(take_all(&mut schedule), ["a"]);
        schedule.finish(&"a", false);
        assert!(schedule.entries.is_empty());
    }

    #[test]
    fn the_earliest_timer_counts() {
        let (mut schedule, start) = (by_initial(), Instant::now());
        let after = |seconds| start + Duration::from_secs(seconds);
        for seconds in [5, 2, 9] {
            schedule.add_at("a", after(seconds));
        }
        assert_eq!([1, 2].map(|seconds| schedule.fire_timers(after(seconds))), [0, 1]);
        assert_eq!(schedule.next_timer(), None);
    }
}
