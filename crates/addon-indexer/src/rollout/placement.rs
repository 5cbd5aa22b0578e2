//! One placement's part of a rollout: what it hands out, and which clusters it selects.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use hubside_core::object::Key;
use k8s_openapi::jiff::Timestamp;
use smol_str::SmolStr;

use crate::{
    api::{
        Config,
        steering::{Group, Loss},
    },
    index::fleet::Fleet,
    rollout::{
        pacer::Pacer,
        record::Terms,
        strategy::{Stage, Strategy, Type},
    },
};

/// How long nothing is handed out after a cluster has moved to an earlier group. When a group empties, OCM moves
/// the next one into its decision, and only then changes the labels. Until then those clusters look like canaries.
pub(super) const REGROUPING: Duration = Duration::from_secs(15);

/// A `Manual` add-on has one of these too, which hands the defaults to all its installations at once.
#[derive(Debug)]
pub(super) struct PlacementRollout {
    /// `None` for a `Manual` add-on.
    pub(super) key: Option<Key>,
    pub(super) terms: Terms,
    /// What it hands out: the desired configs, or after an undo the last known good ones.
    pub(super) configs: Vec<Config>,
    /// The clusters that went offline before their soak had ended. The record in `terms` may lag behind this.
    pub(super) lost: BTreeMap<SmolStr, Loss>,
    pub(super) pacer: Pacer,
    /// Its clusters whose deadline or soak time is running.
    pub(super) timers: BTreeSet<(Timestamp, SmolStr)>,
    /// The latest `progressing_since` of its clusters.
    pub(super) last_moved: Option<Timestamp>,
    selected: BTreeMap<SmolStr, Group>,
    /// The selected clusters that have left its decisions, and when they did. Decisions are written one
    /// after another, so a cluster that moves between two is in none for a moment.
    departed: BTreeMap<SmolStr, Instant>,
}

impl PlacementRollout {
    pub(super) fn new(key: Option<Key>, terms: Terms, strategy: Result<Strategy, String>) -> Self {
        Self {
            key,
            configs: if terms.is_undone { &terms.known_good } else { &terms.desired }.clone(),
            lost: terms.lost.clone(),
            pacer: Pacer::new(strategy, terms.is_paused && !terms.is_undone),
            terms,
            timers: BTreeSet::new(),
            last_moved: None,
            selected: BTreeMap::new(),
            departed: BTreeMap::new(),
        }
    }

    /// Takes over the clusters of the same placement under an earlier spec, with their grace periods.
    pub(super) fn inherit(&mut self, earlier: &Self) {
        for (cluster, group) in &earlier.selected {
            self.set_group(cluster, Some(group.clone()));
        }
        self.departed.clone_from(&earlier.departed);
        self.pacer.regroups_until = earlier.pacer.regroups_until;
        if self.terms.desired == earlier.terms.desired {
            self.lost.extend(earlier.lost.clone());
        }
    }

    /// Whether there is nothing to prove about the configs that it hands out.
    pub(super) fn is_known_good(&self) -> bool {
        self.key.is_none() || self.configs.is_empty() || self.configs == self.terms.known_good
    }

    /// Whether the desired configs have passed the gate, and so are the last known good ones.
    pub(super) fn is_proven(&self) -> bool {
        !self.terms.is_undone && self.pacer.is_proven()
    }

    /// Whether only a change, or a failed cluster that recovers, moves it on.
    pub(super) fn has_halted(&self) -> bool {
        let pacer = &self.pacer;
        !pacer.is_proven()
            && (pacer.strategy.is_err() || pacer.halt().is_some() || pacer.has_ended_in_timeouts())
    }

    /// Whether `hubside.io/on-halt` would undo it: more clusters have failed than the strategy tolerates.
    pub(super) fn needs_undo(&self) -> bool {
        let tolerates_none = self.pacer.strategy.as_ref().is_ok_and(|strategy| strategy.r#type == Type::All);
        let has_failed =
            self.pacer.halt().is_some() || (tolerates_none && self.pacer.has_ended_in_timeouts());
        has_failed && self.terms.can_undo() && !self.terms.is_undone
    }

    /// Reads the decisions again, and returns the clusters that joined or changed their group.
    pub(super) fn reselect(&mut self, fleet: &Fleet, now: Instant) -> Vec<SmolStr> {
        let decided = self.key.as_ref().map(|key| groups(fleet, key)).unwrap_or_default();
        self.departed.retain(|cluster, _| !decided.contains_key(cluster));
        for cluster in self.selected.keys().filter(|cluster| !decided.contains_key(cluster)) {
            self.departed.entry(cluster.clone()).or_insert(now);
        }
        let mut changed = Vec::new();
        for (cluster, group) in decided {
            if self.selected.get(cluster) != Some(&group) {
                if self.group_of(cluster).is_some_and(|old| self.stage(Some(&group)) < self.stage(Some(old)))
                {
                    self.pacer.regroups_until = Some(now + REGROUPING);
                }
                self.set_group(cluster, Some(group));
                changed.push(cluster.clone());
            }
        }
        changed
    }

    pub(super) fn first_departure(&self) -> Option<Instant> {
        self.departed.values().min().copied()
    }

    /// Stops selecting the departed clusters whose grace period `is_over`, and returns them.
    pub(super) fn release(&mut self, is_over: impl Fn(Instant) -> bool) -> Vec<SmolStr> {
        let released: Vec<SmolStr> =
            self.departed.extract_if(.., |_, since| is_over(*since)).map(|(cluster, _)| cluster).collect();
        for cluster in &released {
            self.set_group(cluster, None);
        }
        released
    }

    pub(super) fn clusters(&self) -> impl Iterator<Item = &SmolStr> {
        self.selected.keys().chain(self.lost.keys())
    }

    /// `None` unless it selects the cluster.
    pub(super) fn group_of(&self, cluster: &str) -> Option<&Group> {
        self.selected.get(cluster)
    }

    pub(super) fn stage_of(&self, cluster: &str) -> Stage {
        self.stage(self.group_of(cluster).or_else(|| self.lost.get(cluster)?.group.as_ref()))
    }

    fn stage(&self, group: Option<&Group>) -> Stage {
        self.pacer.strategy.as_ref().map_or(Stage::Rest, |strategy| strategy.stage_of(group))
    }

    fn set_group(&mut self, cluster: &SmolStr, group: Option<Group>) {
        if let Some(old) = self.selected.remove(cluster) {
            self.pacer.deselect(&self.stage(Some(&old)));
        }
        if let Some(group) = group {
            self.pacer.select(&self.stage(Some(&group)));
            self.selected.insert(cluster.clone(), group);
        }
    }
}

/// The group of each cluster that the placement's decisions name. Of two, the earlier counts.
fn groups<'a>(fleet: &'a Fleet, placement: &Key) -> BTreeMap<&'a SmolStr, Group> {
    let mut groups = BTreeMap::new();
    let decisions = fleet.decisions_of(placement).filter(|_| fleet.placement(placement).is_some());
    for decision in decisions.filter_map(|decision| decision.view.as_ref().ok()) {
        let group = Group { index: decision.group_index, name: decision.group_name.clone() };
        for cluster in decision.clusters() {
            if groups.get(cluster).is_none_or(|other| group < *other) {
                groups.insert(cluster, group.clone());
            }
        }
    }
    groups
}
