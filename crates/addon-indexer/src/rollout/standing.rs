//! Decides where one cluster stands in a placement's rollout, and what its installation is offered.

use k8s_openapi::jiff::Timestamp;
use smol_str::SmolStr;

use crate::{
    api::{Cluster, Installation, steering::Loss},
    index::fleet::Fleet,
    rollout::{
        configs,
        gate::{self, DEFAULT_DEADLINE, Gate, Heartbeat, Soak, Trouble},
        pacer::ClusterState,
        placement::PlacementRollout,
        update::Offer,
    },
};

/// What the hub says of one cluster.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    name: &'a SmolStr,
    installation: Option<&'a Installation>,
    /// The cluster, if it is offline.
    offline: Option<&'a Cluster>,
    heartbeat: Option<Heartbeat>,
    is_deleted: bool,
}

impl<'a> Site<'a> {
    pub(super) fn new(name: &'a SmolStr, installation: Option<&'a Installation>, fleet: &'a Fleet) -> Self {
        let cluster = fleet.cluster(name);
        let view = cluster.and_then(|cluster| cluster.view.as_ref().ok());
        Self {
            name,
            installation,
            offline: view.filter(|view| view.is_offline),
            heartbeat: view.and_then(|view| Heartbeat::new(fleet.renewal(name)?, view)),
            // Files may hold no cluster at all.
            is_deleted: cluster.map_or(fleet.clusters.objects().len() > 0, |cluster| cluster.deleting),
        }
    }
}

#[derive(Debug, PartialEq)]
pub(super) struct Standing {
    pub(super) state: ClusterState,
    /// When its deadline or its soak time runs out.
    pub(super) due: Option<Timestamp>,
    /// What holds it back, or would after a hand-out.
    pub(super) trouble: Option<Trouble>,
    pub(super) soak: Soak,
    /// Whether an undo takes it before the others.
    pub(super) goes_first: bool,
    /// Whether it was lost with its installation, and is back. It has had its turn, and only the configs can clear it.
    pub(super) tries_again: bool,
}

impl PlacementRollout {
    fn gate<'a>(&self, installation: &'a Installation, site: Site<'a>, now: Timestamp) -> Gate<'a> {
        let strategy = self.pacer.strategy.as_ref().ok();
        let has_configs = !self.configs.is_empty() || !installation.own_configs.is_empty();
        Gate {
            installation,
            offline: site.offline,
            heartbeat: site.heartbeat,
            deadline: strategy.and_then(|strategy| strategy.deadline),
            min_success_time: strategy.and_then(|strategy| strategy.soak),
            health_soak: self.terms.health_soak.filter(|_| has_configs),
            is_known_good: self.is_known_good(),
            now,
        }
    }

    fn has_handed(&self, installation: &Installation) -> bool {
        installation.has(&configs::wanted(&self.configs, installation))
    }

    /// Notes that a cluster has gone offline with the configs unproven, or that this counts no longer.
    pub(super) fn follow_loss(&mut self, site: Site, now: Timestamp) {
        let handed = site.installation.filter(|installation| self.has_handed(installation));
        let gate = handed.map(|installation| self.gate(installation, site, now));
        let is_over = if self.terms.is_undone {
            site.installation.is_none() || handed.is_some()
        } else {
            self.is_known_good()
                || gate.as_ref().is_some_and(|gate| gate.is_completed() && gate.trouble().is_none())
        };
        if is_over || site.is_deleted || self.terms.skipped.contains(site.name) {
            self.lost.remove(site.name);
        } else if let Some(gate) = gate.filter(|gate| gate.trouble() == Some(Trouble::Offline)) {
            let clock = gate.installation.progressing_since.filter(|_| !gate.is_completed());
            let since = clock.unwrap_or_else(|| Timestamp::from_second(now.as_second()).unwrap_or(now));
            let group = self.group_of(site.name).cloned();
            let loss = self.lost.entry(site.name.clone()).or_insert(Loss { since, group });
            loss.since = loss.since.min(since);
        }
    }

    pub(super) fn standing(&self, site: Site, now: Timestamp) -> Standing {
        use ClusterState::{Done, NotInstalled, Offline, Skipped, TimedOut, UnderWay, Waiting};

        let gate = site.installation.map(|installation| self.gate(installation, site, now));
        let ((state, due), trouble) = match &gate {
            None => ((NotInstalled, None), None),
            Some(gate) if self.has_handed(gate.installation) => (gate.state(), gate.trouble()),
            Some(gate) => ((Waiting, None), gate.symptom()),
        };
        let (waits, is_offline) = (state == Waiting, site.offline.is_some());
        let is_passed_over = match state {
            // A cluster that the configs have cut off must find the old ones when it returns.
            Waiting => self.key.is_some() && !self.terms.is_undone,
            NotInstalled => true,
            _ => self.is_known_good(),
        };
        let is_skipped = self.terms.skipped.contains(site.name) && (!waits || (is_offline && is_passed_over));
        let loss = self.lost.get(site.name).filter(|_| !self.terms.is_undone);
        let (state, due) = match loss {
            Some(loss) => {
                let deadline = self.pacer.strategy.as_ref().ok().and_then(|strategy| strategy.deadline);
                let due = gate::after(Some(loss.since), deadline.or(Some(DEFAULT_DEADLINE)));
                gate::until(due, now, UnderWay, TimedOut)
            }
            None if state == Done => (Done, None),
            None if is_skipped || (site.is_deleted && self.key.is_some()) => (Skipped, None),
            None if is_offline && is_passed_over => (Offline, None),
            None => (state, due),
        };
        let has_failed = trouble.is_some() || gate.as_ref().is_some_and(|gate| !gate.is_completed());
        Standing {
            state,
            due,
            trouble,
            soak: gate.as_ref().filter(|_| !waits).map_or(Soak::Unfinished, Gate::soak_phase),
            goes_first: self.terms.is_undone && state == Waiting && has_failed,
            tries_again: loss.is_some() && waits && !is_offline && !self.terms.is_paused,
        }
    }

    pub(super) fn offer(&self, installation: &Installation, has_turn: bool) -> Offer<'_> {
        let wanted = configs::wanted(&self.configs, installation);
        if has_turn && self.terms.is_undone {
            return Offer::Back(wanted);
        }
        if has_turn || installation.has(&wanted) {
            return Offer::Configs(wanted);
        }
        // A cluster that joins needs an agent at once, and stays `Configured` until that has been rendered.
        let known_good = configs::wanted(&self.terms.known_good, installation);
        let is_joining = installation.references.is_empty()
            || (installation.has(&known_good) && !gate::is_applied(installation));
        if is_joining && !self.terms.known_good.is_empty() {
            Offer::Meanwhile(known_good)
        } else {
            Offer::Later
        }
    }
}
