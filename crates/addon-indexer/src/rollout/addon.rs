//! One add-on's rollout: which placement wins each cluster, and where that cluster stands. It follows the
//! objects one change at a time, and remembers nothing else but grace periods and unanswered writes.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    time::{Duration, Instant},
};

use hubside_core::{backoff, object::Key};
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;
use smol_str::SmolStr;

use crate::{
    api::{AddonConfigs, Config, InstallationStatus, Now, PROGRESSING, Reference},
    rollout::{
        configs,
        pacer::{Entry, State},
        placement::PlacementRollout,
        progress::COMPLETED,
        stores::Objects,
        strategy::{Stage, Strategy},
        update::{self, Offer, Update},
    },
};

/// A missing permission fails the write of every installation, so the queue's quick retries would flood the hub.
const FORBIDDEN_BACKOFF: (Duration, Duration) = (Duration::from_secs(5), Duration::from_mins(5));

#[derive(Debug)]
pub(super) struct Rollout {
    pub(super) addon: SmolStr,
    /// In the order of the spec.
    pub(super) placements: Vec<PlacementRollout>,
    /// The clusters that a placement wins.
    pub(super) members: BTreeMap<SmolStr, Member>,
    sent: BTreeMap<SmolStr, Sent>,
    /// The clusters whose installation may need a write now.
    changed: BTreeSet<SmolStr>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Member {
    /// An index into [`Rollout::placements`].
    pub(super) placement: usize,
    pub(super) entry: Entry,
    /// When its deadline or its soak time runs out.
    pub(super) due: Option<Timestamp>,
}

/// A write to an installation that the cache does not show yet, or a hand-out that has to be made again.
#[derive(Debug)]
struct Sent {
    /// The `resourceVersion` that it was decided on. Once the cache has another, the write cannot land.
    version: SmolStr,
    hand_out: Option<Vec<Config>>,
    /// Until then no other write is made on that version.
    awaited_until: Instant,
    /// How many tries in a row the hub has forbidden.
    refusals: u32,
}

impl Rollout {
    pub(super) fn new(addon: &SmolStr, view: &AddonConfigs, objects: &Objects, now: Now) -> Self {
        let mut rollout = Self {
            addon: addon.clone(),
            placements: Vec::new(),
            members: BTreeMap::new(),
            sent: BTreeMap::new(),
            changed: BTreeSet::new(),
        };
        rollout.configure(view, objects, now);
        rollout
    }

    /// Follows a change to the add-on or to one of its Placements. It starts over only if configs or
    /// strategies differ, which they do not after a write of the placements' conditions.
    pub(super) fn configure(&mut self, view: &AddonConfigs, objects: &Objects, now: Now) {
        let mut placements = placements_of(view, objects);
        let is_same = |(new, old): (&PlacementRollout, &PlacementRollout)| {
            (&new.key, &new.configs, &new.pacer.strategy) == (&old.key, &old.configs, &old.pacer.strategy)
        };
        // An empty list is also what a new rollout starts with.
        if !placements.is_empty()
            && placements.len() == self.placements.len()
            && placements.iter().zip(&self.placements).all(is_same)
        {
            return;
        }
        for placement in &mut placements {
            if let Some(earlier) = self.placements.iter().find(|earlier| earlier.key == placement.key) {
                placement.inherit(earlier);
            }
            placement.reselect(objects.fleet, now.instant);
        }
        let selected = placements.iter().flat_map(PlacementRollout::clusters);
        let clusters: BTreeSet<SmolStr> =
            selected.chain(objects.clusters_with(&self.addon)).cloned().collect();
        self.placements = placements;
        self.members.clear();
        self.refresh_each(clusters, objects, now);
    }

    /// Follows a change to a placement's decisions, or to whether it exists.
    pub(super) fn reselect(&mut self, placement: &Key, objects: &Objects, now: Now) {
        let listed = self.placements.iter_mut().filter(|listed| listed.key.as_ref() == Some(placement));
        let clusters: Vec<_> =
            listed.flat_map(|listed| listed.reselect(objects.fleet, now.instant)).collect();
        self.refresh_each(clusters, objects, now);
    }

    pub(super) fn lists(&self, placement: &Key) -> bool {
        self.placements.iter().any(|listed| listed.key.as_ref() == Some(placement))
    }

    /// Ends the grace period of the clusters that left a placement at least `grace` ago.
    pub(super) fn release_departed(&mut self, grace: Duration, objects: &Objects, now: Now) {
        let is_over = |since| now.instant.saturating_duration_since(since) >= grace;
        let clusters: Vec<_> =
            self.placements.iter_mut().flat_map(|listed| listed.release(is_over)).collect();
        self.refresh_each(clusters, objects, now);
    }

    pub(super) fn restart_grace(&mut self, now: Now) {
        self.placements.iter_mut().for_each(|placement| placement.restart_grace(now.instant));
    }

    /// How long until the first grace period ends.
    pub(super) fn grace_left(&self, grace: Duration, now: Now) -> Option<Duration> {
        let since = self.placements.iter().filter_map(PlacementRollout::first_departure).min()?;
        Some(grace.saturating_sub(now.instant.saturating_duration_since(since)))
    }

    /// Lets the deadlines and soak times that are due run out.
    pub(super) fn tick(&mut self, objects: &Objects, now: Now) {
        let timers = self.placements.iter().flat_map(|placement| {
            placement
                .timers
                .iter()
                .take_while(|(due, _)| *due <= now.time)
                .map(|(_, cluster)| cluster.clone())
        });
        self.refresh_each(timers.collect::<Vec<_>>(), objects, now);
    }

    /// How long until the next deadline or soak time runs out.
    pub(super) fn next_timer(&self, now: Now) -> Option<Duration> {
        let (due, _) = self.placements.iter().filter_map(|placement| placement.timers.first()).min()?;
        Some(due.duration_since(now.time).try_into().unwrap_or_default())
    }

    /// Follows a change to these clusters' installations or works.
    pub(super) fn refresh_each(
        &mut self,
        clusters: impl IntoIterator<Item = SmolStr>,
        objects: &Objects,
        now: Now,
    ) {
        for cluster in clusters {
            self.refresh(&cluster, objects, now);
            self.changed.insert(cluster);
        }
        for placement in &mut self.placements {
            placement.pacer.admit(&mut self.changed);
        }
    }

    fn refresh(&mut self, cluster: &SmolStr, objects: &Objects, now: Now) {
        let installation = objects.installations.get(&self.key(cluster));
        let view = installation.and_then(|installation| installation.view.as_ref().ok());
        let sent = self.sent.get(cluster);
        let is_unseen =
            sent.zip(installation).is_some_and(|(sent, seen)| sent.version == seen.resource_version);
        let member = self.winner(cluster, installation.is_some()).map(|(index, stage)| {
            let placement = &self.placements[index];
            let strategy = placement.pacer.strategy.as_ref().ok();
            let wanted = view.map(|view| configs::wanted(&placement.configs, view));
            let (state, due) =
                view.zip(wanted.as_deref()).map_or((State::NotInstalled, None), |(view, wanted)| {
                    state_of(view, wanted, strategy, now.time)
                });
            let hand_out = sent.and_then(|sent| sent.hand_out.as_deref());
            let keeps_place = match state {
                State::Waiting => hand_out == wanted.as_deref(),
                State::TimedOut => is_unseen,
                State::Done => {
                    is_unseen && (hand_out.is_some() || strategy.is_some_and(|s| s.soak.is_some()))
                }
                State::UnderWay | State::Soaking | State::NotInstalled => false,
            };
            Member { placement: index, entry: Entry { stage, state, keeps_place }, due }
        });
        if !is_unseen && !member.as_ref().is_some_and(|member| member.entry.keeps_place) {
            self.sent.remove(cluster);
        }
        if let Some(member) = &member {
            let last_moved = &mut self.placements[member.placement].last_moved;
            *last_moved = view.and_then(|view| view.clock).max(*last_moved);
        }
        if self.members.get(cluster) != member.as_ref() {
            self.replace_member(cluster, member);
        }
    }

    /// The last placement that selects the cluster.
    fn winner(&self, cluster: &str, is_installed: bool) -> Option<(usize, Stage)> {
        self.placements.iter().enumerate().rev().find_map(|(index, placement)| match placement.key {
            Some(_) => Some((index, placement.stage_of(cluster)?)),
            None => is_installed.then_some((index, Stage::Rest)),
        })
    }

    fn replace_member(&mut self, cluster: &SmolStr, new: Option<Member>) {
        if let Some(old) = self.members.remove(cluster) {
            let placement = &mut self.placements[old.placement];
            placement.pacer.remove(cluster, &old.entry);
            if let Some(due) = old.due {
                placement.timers.remove(&(due, cluster.clone()));
            }
        }
        if let Some(new) = new {
            let placement = &mut self.placements[new.placement];
            placement.pacer.add(cluster, &new.entry);
            placement.timers.extend(new.due.map(|due| (due, cluster.clone())));
            self.members.insert(cluster.clone(), new);
        }
    }

    /// The clusters whose installation may need a write since the last call.
    pub(super) fn take_changed(&mut self) -> BTreeSet<SmolStr> {
        mem::take(&mut self.changed)
    }

    /// The write that a cluster's installation needs, if any.
    pub(super) fn update(&self, cluster: &SmolStr, objects: &Objects) -> Option<Update> {
        let installation = objects.installations.get(&self.key(cluster))?;
        let view = installation.view.as_ref().ok()?;
        let wanted;
        let offer = match self.members.get(cluster) {
            None => Offer::Nothing,
            Some(member) if member.entry.state == State::Waiting && !self.is_admitted(cluster) => {
                Offer::Later
            }
            Some(member) => {
                wanted = configs::wanted(&self.placements[member.placement].configs, view);
                Offer::Configs(&wanted)
            }
        };
        update::decide(
            installation,
            offer,
            &objects.works_of(&installation.key, view.hosting_cluster.as_ref()),
        )
    }

    pub(super) fn is_admitted(&self, cluster: &SmolStr) -> bool {
        let member = self.members.get(cluster);
        member
            .is_some_and(|member| self.placements[member.placement].pacer.is_admitted(cluster, &member.entry))
    }

    /// Counts a write from now on. Its watch event may be late, or overtake its reply.
    pub(super) fn sending(&mut self, update: &Update, patience: Duration, objects: &Objects, now: Now) {
        let cluster = &update.of.key.namespace;
        let earlier = self.sent.remove(cluster);
        let sent = Sent {
            version: update.of.resource_version.clone(),
            refusals: earlier.as_ref().map_or(0, |earlier| earlier.refusals),
            hand_out: update.hand_out.clone().or(earlier.and_then(|earlier| earlier.hand_out)),
            awaited_until: now.instant + patience,
        };
        self.sent.insert(cluster.clone(), sent);
        self.refresh_each([cluster.clone()], objects, now);
    }

    /// Allows another try. The write still counts, as one without an answer may have landed.
    pub(super) fn failed(&mut self, update: &Update, is_forbidden: bool, now: Now) {
        let sent = self.sent.get_mut(&update.of.key.namespace);
        if let Some(sent) = sent.filter(|sent| sent.version == update.of.resource_version) {
            let (first, longest) = FORBIDDEN_BACKOFF;
            let pause =
                if is_forbidden { backoff::doubling(first, sent.refusals, longest) } else { Duration::ZERO };
            sent.awaited_until = now.instant + pause;
            sent.refusals = sent.refusals.saturating_add(is_forbidden.into());
        }
    }

    /// Stops counting a write that never showed and is no longer needed. A waiting cluster keeps its place.
    pub(super) fn abandon_write(&mut self, cluster: &SmolStr, objects: &Objects, now: Now) {
        let waits = self.members.get(cluster).is_some_and(|member| member.entry.state == State::Waiting);
        if !waits && self.sent.remove(cluster).is_some() {
            self.refresh_each([cluster.clone()], objects, now);
        }
    }

    /// Until when we await the watch event of a write on this version of the cluster's installation.
    pub(super) fn awaited_until(&self, cluster: &str, version: &str) -> Option<Instant> {
        self.sent.get(cluster).filter(|sent| sent.version == version).map(|sent| sent.awaited_until)
    }

    /// How long a write waits if it changes only a message, as the next change often follows at once. Each
    /// write wakes the add-on's own manager, so a larger fleet gets fewer.
    pub(super) fn message_delay(&self) -> Duration {
        Duration::from_millis(1000 + 5 * self.members.len() as u64).min(Duration::from_secs(10))
    }

    pub(super) fn key(&self, cluster: &SmolStr) -> Key {
        Key::new(cluster.clone(), self.addon.clone())
    }
}

fn placements_of(addon: &AddonConfigs, objects: &Objects) -> Vec<PlacementRollout> {
    let status = configs::listed(addon);
    let Some(listed) = &addon.placements else {
        return vec![PlacementRollout::new(
            None,
            configs::inherited(&status.defaults),
            Ok(Strategy::default()),
        )];
    };
    let placements = listed.iter().zip(&status.progressions).map(|(listed, progression)| {
        let key = listed.key();
        let placement = objects.fleet.placement(&key).and_then(|placement| placement.view.as_ref().ok());
        let group_size = placement.map_or(&Value::Null, |placement| &placement.clusters_per_group);
        let strategy = Strategy::parse(&listed.rollout_strategy, group_size);
        PlacementRollout::new(Some(key), configs::inherited(&progression.config_references), strategy)
    });
    placements.collect()
}

/// An installation's state, and when time alone will change it.
fn state_of(
    installation: &InstallationStatus,
    wanted: &[Config],
    strategy: Option<&Strategy>,
    now: Timestamp,
) -> (State, Option<Timestamp>) {
    let until = |limit: Option<Duration>, before, after| match limit
        .and_then(|limit| installation.clock?.checked_add(limit).ok())
    {
        Some(due) if due <= now => (after, None),
        due => (before, due),
    };
    let (deadline, soak) = strategy.map_or((None, None), |strategy| (strategy.deadline, strategy.soak));
    if !installation.has(wanted) {
        (State::Waiting, None)
    } else if !installation.references.iter().all(Reference::is_applied) {
        until(deadline, State::UnderWay, State::TimedOut)
    } else if soak.is_none() {
        (State::Done, None)
    } else if installation.condition(PROGRESSING).is_some_and(|condition| condition.reason == COMPLETED) {
        until(soak, State::Soaking, State::Done)
    } else {
        (State::Soaking, None)
    }
}
