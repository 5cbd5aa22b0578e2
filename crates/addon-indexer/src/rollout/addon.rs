//! One add-on's rollout: which placement wins each cluster, and where that cluster stands. It follows the
//! objects one change at a time, and remembers nothing else but grace periods and unanswered writes.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    time::{Duration, Instant},
};

use hubside_core::object::{Key, Object};
use serde_json::Value;
use smol_str::SmolStr;

use crate::{
    api::{self, Addon, Config, Installation},
    grace::{Grace, Now},
    index::fleet::Fleet,
    rollout::{
        configs,
        pacer::{ClusterState, Entry},
        placement::PlacementRollout,
        record::Terms,
        standing::{Site, Standing},
        strategy::{Stage, Strategy},
        update::{self, Offer, Update},
    },
    sent::Sent,
};

#[derive(Debug)]
pub(super) struct Rollout {
    pub(super) addon: SmolStr,
    /// In the order of the spec.
    pub(super) placements: Vec<PlacementRollout>,
    /// The clusters that a placement wins.
    pub(super) members: BTreeMap<SmolStr, Member>,
    sent: BTreeMap<SmolStr, Unseen>,
    /// The clusters whose installation may need a write now.
    changed: BTreeSet<SmolStr>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Member {
    /// An index into [`Rollout::placements`].
    pub(super) placement: usize,
    pub(super) entry: Entry,
    pub(super) standing: Standing,
}

/// A write to an installation that the cache does not show yet, or a hand-out that has to be made again.
#[derive(Debug)]
struct Unseen {
    write: Sent,
    hand_out: Option<Vec<Config>>,
}

impl Rollout {
    pub(super) fn new(addon: &SmolStr, view: &Addon, fleet: &Fleet, now: Now) -> Self {
        let mut rollout = Self {
            addon: addon.clone(),
            placements: Vec::new(),
            members: BTreeMap::new(),
            sent: BTreeMap::new(),
            changed: BTreeSet::new(),
        };
        rollout.configure(view, fleet, now);
        rollout
    }

    /// Follows a change to the add-on or to one of its Placements. It starts over only if terms or
    /// strategies differ, which they do not after a write of the placements' conditions.
    pub(super) fn configure(&mut self, view: &Addon, fleet: &Fleet, now: Now) {
        let mut placements = placements_of(&self.addon, view, fleet);
        let is_same = |(new, old): (&PlacementRollout, &PlacementRollout)| {
            (&new.key, &new.terms, &new.pacer.strategy) == (&old.key, &old.terms, &old.pacer.strategy)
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
            placement.reselect(fleet, now.instant);
        }
        let selected = placements.iter().flat_map(PlacementRollout::clusters);
        let clusters: BTreeSet<SmolStr> = selected.chain(fleet.clusters_with(&self.addon)).cloned().collect();
        self.placements = placements;
        self.members.clear();
        self.refresh_each(clusters, fleet, now);
    }

    /// Follows a change to a placement's decisions, or to whether it exists.
    pub(super) fn reselect(&mut self, placement: &Key, fleet: &Fleet, now: Now) {
        let listed = self.placements.iter_mut().filter(|listed| listed.key.as_ref() == Some(placement));
        let clusters: Vec<_> = listed.flat_map(|listed| listed.reselect(fleet, now.instant)).collect();
        self.refresh_each(clusters, fleet, now);
    }

    pub(super) fn lists(&self, placement: &Key) -> bool {
        self.placements.iter().any(|listed| listed.key.as_ref() == Some(placement))
    }

    /// Lets go of the departed clusters whose grace period is over, and was by `confirmed` at the latest.
    pub(super) fn release_departed(&mut self, grace: &Grace, confirmed: Instant, fleet: &Fleet, now: Now) {
        let addon = &self.addon;
        let is_over = |since| {
            grace.earliest_end(addon, since).is_some_and(|end| end <= confirmed)
                && grace.left(addon, since, now.instant).is_zero()
        };
        let clusters: Vec<_> =
            self.placements.iter_mut().flat_map(|listed| listed.release(is_over)).collect();
        self.refresh_each(clusters, fleet, now);
    }

    /// When the first of the clusters that are in their grace period left its placement.
    pub(super) fn first_departure(&self) -> Option<Instant> {
        self.placements.iter().filter_map(PlacementRollout::first_departure).min()
    }

    /// Lets the deadlines and soak times that are due run out.
    pub(super) fn tick(&mut self, fleet: &Fleet, now: Now) {
        for placement in &mut self.placements {
            placement.pacer.regroups_until.take_if(|until| *until <= now.instant);
        }
        let timers = self.placements.iter().flat_map(|placement| {
            placement
                .timers
                .iter()
                .take_while(|(due, _)| *due <= now.time)
                .map(|(_, cluster)| cluster.clone())
        });
        self.refresh_each(timers.collect::<Vec<_>>(), fleet, now);
    }

    /// How long until the next deadline, soak time or regrouping runs out.
    pub(super) fn next_timer(&self, now: Now) -> Option<Duration> {
        let timers = self.placements.iter().filter_map(|placement| placement.timers.first());
        let timers =
            timers.map(|(due, _)| Duration::try_from(due.duration_since(now.time)).unwrap_or_default());
        let regroupings = self.placements.iter().filter_map(|placement| placement.pacer.regroups_until);
        timers.chain(regroupings.map(|until| until.saturating_duration_since(now.instant))).min()
    }

    /// Follows a change to these clusters' installations, works or `ManagedCluster`s.
    pub(super) fn refresh_each(
        &mut self,
        clusters: impl IntoIterator<Item = SmolStr>,
        fleet: &Fleet,
        now: Now,
    ) {
        for cluster in clusters {
            self.refresh(&cluster, fleet, now);
            self.changed.insert(cluster);
        }
        for placement in &mut self.placements {
            placement.pacer.admit(&mut self.changed);
        }
    }

    fn refresh(&mut self, cluster: &SmolStr, fleet: &Fleet, now: Now) {
        let installation = fleet.installations.get(&self.key(cluster));
        let view = installation.and_then(|installation| installation.view.as_ref().ok());
        let sent = self.sent.get(cluster);
        let is_unseen =
            sent.zip(installation).is_some_and(|(sent, seen)| sent.write.is_on(&seen.resource_version));
        let site = Site::new(cluster, view, fleet);
        // A cluster may have left its placement before we saw it go offline.
        let concerned =
            self.winner(cluster, installation.is_some()).map_or(0..self.placements.len(), |at| at..at + 1);
        for placement in self.placements[concerned].iter_mut().rev() {
            placement.follow_loss(site, now.time);
            if placement.lost.contains_key(cluster) {
                break;
            }
        }
        let member = self.winner(cluster, installation.is_some()).map(|index| {
            let placement = &self.placements[index];
            let standing = placement.standing(site, now.time);
            let wanted = view.map(|view| configs::wanted(&placement.configs, view));
            let hand_out = sent.and_then(|sent| sent.hand_out.as_deref());
            let soaks = placement.pacer.strategy.as_ref().is_ok_and(|strategy| strategy.soak.is_some());
            let keeps_place = match standing.state {
                ClusterState::Waiting => hand_out == wanted.as_deref(),
                ClusterState::TimedOut => is_unseen,
                ClusterState::Done => is_unseen && (hand_out.is_some() || soaks),
                ClusterState::Offline => is_unseen && hand_out.is_some() && hand_out == wanted.as_deref(),
                ClusterState::UnderWay
                | ClusterState::Soaking
                | ClusterState::NotInstalled
                | ClusterState::Skipped => false,
            };
            let stage = placement.stage_of(cluster);
            // Once a lost cluster has left its group, other clusters may get that group's index.
            let holds_up_all = placement.lost.contains_key(cluster)
                && standing.state == ClusterState::UnderWay
                && stage != Stage::Rest;
            let stage = if standing.goes_first || holds_up_all { Stage::First } else { stage };
            Member { placement: index, entry: Entry { stage, state: standing.state, keeps_place }, standing }
        });
        if !is_unseen && !member.as_ref().is_some_and(|member| member.entry.keeps_place) {
            self.sent.remove(cluster);
        }
        if let Some(member) = &member {
            let last_moved = &mut self.placements[member.placement].last_moved;
            *last_moved = view.and_then(|view| view.progressing_since).max(*last_moved);
        }
        if self.members.get(cluster) != member.as_ref() {
            self.replace_member(cluster, member);
        }
    }

    /// The placement that has lost the cluster, or else the last that selects it.
    fn winner(&self, cluster: &str, is_installed: bool) -> Option<usize> {
        let selects = |placement: &PlacementRollout| match placement.key {
            Some(_) => placement.group_of(cluster).is_some(),
            None => is_installed,
        };
        let loser = self.placements.iter().rposition(|placement| placement.lost.contains_key(cluster));
        loser.or_else(|| self.placements.iter().rposition(selects))
    }

    fn replace_member(&mut self, cluster: &SmolStr, new: Option<Member>) {
        if let Some(old) = self.members.remove(cluster) {
            let placement = &mut self.placements[old.placement];
            placement.pacer.remove(cluster, &old.entry);
            if let Some(due) = old.standing.due {
                placement.timers.remove(&(due, cluster.clone()));
            }
        }
        if let Some(new) = new {
            let placement = &mut self.placements[new.placement];
            placement.pacer.add(cluster, &new.entry);
            placement.timers.extend(new.standing.due.map(|due| (due, cluster.clone())));
            self.members.insert(cluster.clone(), new);
        }
    }

    /// The clusters whose installation may need a write since the last call.
    pub(super) fn take_changed(&mut self) -> BTreeSet<SmolStr> {
        mem::take(&mut self.changed)
    }

    /// The write that a cluster's installation needs, if any.
    pub(super) fn update(&self, cluster: &SmolStr, fleet: &Fleet) -> Option<Update> {
        let installation = fleet.installations.get(&self.key(cluster))?;
        let view = installation.view.as_ref().ok()?;
        let member = self.members.get(cluster);
        let offer = member.map_or(Offer::Nothing, |member| {
            let has_turn = member.standing.tries_again || self.is_admitted(cluster);
            self.placements[member.placement].offer(view, has_turn)
        });
        let works = fleet.works_of(&installation.key, view.hosting_cluster());
        update::decide(installation, &offer, member.map(|member| &member.standing), &works)
    }

    pub(super) fn is_admitted(&self, cluster: &SmolStr) -> bool {
        let member = self.members.get(cluster);
        member
            .is_some_and(|member| self.placements[member.placement].pacer.is_admitted(cluster, &member.entry))
    }

    /// Counts a write from now on. Its watch event may be late, or overtake its reply.
    pub(super) fn sending(&mut self, update: &Update, fleet: &Fleet, now: Now) {
        let cluster = &update.of.key.namespace;
        let earlier = self.sent.remove(cluster);
        let write =
            Sent::new(&update.of.resource_version, earlier.as_ref().map(|sent| &sent.write), now.instant);
        let hand_out = update.hand_out.clone().or(earlier.and_then(|earlier| earlier.hand_out));
        self.sent.insert(cluster.clone(), Unseen { write, hand_out });
        self.refresh_each([cluster.clone()], fleet, now);
    }

    /// Allows another try. The write still counts, as one without an answer may have landed.
    pub(super) fn failed(&mut self, update: &Update, is_forbidden: bool, now: Now) {
        let sent = self.sent.get_mut(&update.of.key.namespace).map(|sent| &mut sent.write);
        if let Some(sent) = sent.filter(|sent| sent.is_on(&update.of.resource_version)) {
            sent.failed(is_forbidden, now.instant);
        }
    }

    /// Stops counting a write that never showed and is no longer needed. A waiting cluster keeps its place.
    pub(super) fn abandon_write(&mut self, cluster: &SmolStr, fleet: &Fleet, now: Now) {
        let waits =
            self.members.get(cluster).is_some_and(|member| member.entry.state == ClusterState::Waiting);
        if !waits && self.sent.remove(cluster).is_some() {
            self.refresh_each([cluster.clone()], fleet, now);
        }
    }

    /// Our last write to this version of an installation, whose watch event has not come.
    pub(super) fn sent_on(&self, installation: &Object<Installation>) -> Option<&Sent> {
        let sent = self.sent.get(&installation.key.namespace).map(|sent| &sent.write);
        sent.filter(|sent| sent.is_on(&installation.resource_version))
    }

    /// How much longer we await that event.
    pub(super) fn awaits(&self, installation: &Object<Installation>, now: Now) -> Option<Duration> {
        self.sent_on(installation)?.wait(&installation.resource_version, now.instant)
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

fn placements_of(name: &SmolStr, addon: &Addon, fleet: &Fleet) -> Vec<PlacementRollout> {
    let status = configs::listed(addon);
    let instance = fleet.instance_of(name).or(fleet.instances.first());
    let health_soak = instance.map(|settings| settings.health_soak).unwrap_or_default();
    if addon.strategy == api::Strategy::Manual {
        let terms = Terms::new(addon, None, configs::inherited(&status.defaults), health_soak);
        return vec![PlacementRollout::new(None, terms, Ok(Strategy::default()))];
    }
    let placements = addon.listed.iter().zip(&status.progressions).map(|(listed, progression)| {
        let key = listed.key();
        let placement = fleet.placement(&key).and_then(|placement| placement.view.as_ref().ok());
        let group_size = placement.map_or(&Value::Null, |placement| &placement.clusters_per_group);
        let strategy = Strategy::parse(&listed.rollout_strategy, group_size);
        let terms =
            Terms::new(addon, Some(&key), configs::inherited(&progression.config_references), health_soak);
        PlacementRollout::new(Some(key), terms, strategy)
    });
    placements.collect()
}
