//! Says how a rollout stands, for the `rollout` and `explain` commands and their routes.

pub(crate) mod cluster;
mod reason;
pub(crate) mod steer;
pub(crate) mod waves;
pub(super) mod writes;

use std::{sync::Arc, time::Duration};

use hubside_core::object::{Key, Object};
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;
use smol_str::SmolStr;

use crate::{
    api::{Addon, Config, Health, Installation, PROGRESSING},
    grace::Now,
    index::fleet::Fleet,
    rollout::{
        addon::Rollout,
        pacer::{ClusterState, Counts},
        placement::PlacementRollout,
        strategy::Type,
        update::describe,
    },
};

/// A rollout in which no cluster has moved for this long, and no timer is running, has stalled.
const STALLED_AFTER: Duration = Duration::from_mins(30);

/// How a placement's rollout stands. An add-on's is the last of its placements' in this order.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Phase {
    /// It wins no cluster.
    Empty,
    Completed,
    Progressing,
    Stalled,
    Paused,
    /// Only a change, or a timed-out cluster that finishes, moves it on.
    Halted,
    /// It hands out the last known good configs, until the desired ones change.
    Undone,
}

impl Phase {
    pub(super) const ALL: [Self; 7] = [
        Self::Empty,
        Self::Completed,
        Self::Progressing,
        Self::Stalled,
        Self::Paused,
        Self::Halted,
        Self::Undone,
    ];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Empty => "empty",
            Self::Completed => "completed",
            Self::Progressing => "progressing",
            Self::Stalled => "stalled",
            Self::Paused => "paused",
            Self::Halted => "halted",
            Self::Undone => "undone",
        }
    }

    pub(super) fn of(
        placement: &PlacementRollout,
        addon: Option<&Arc<Object<Addon>>>,
        now: Timestamp,
    ) -> Self {
        let pacer = &placement.pacer;
        if placement.terms.is_undone {
            Self::Undone
        } else if pacer.is_proven() {
            Self::Completed
        } else if placement.has_halted() {
            Self::Halted
        } else if pacer.counts.total() == 0 {
            Self::Empty
        } else if placement.terms.is_paused {
            Self::Paused
        } else if !pacer.has_admitted()
            && placement.timers.is_empty()
            && idle_for(placement, addon, now).is_some_and(|idle| idle > STALLED_AFTER)
        {
            Self::Stalled
        } else {
            Self::Progressing
        }
    }
}

/// The time since a cluster's clock last moved, or since the placement's condition said that it had begun.
fn idle_for(
    placement: &PlacementRollout,
    addon: Option<&Arc<Object<Addon>>>,
    now: Timestamp,
) -> Option<Duration> {
    let began = match &placement.key {
        None => None,
        Some(key) => {
            let own = addon?.view.as_ref().ok()?.status.progression(key)?;
            let condition = own.conditions.iter().find(|c| c.r#type == PROGRESSING && c.status == "True")?;
            condition.last_transition_time.as_ref()?.parse().ok()
        }
    };
    now.duration_since(placement.last_moved.max(began)?).try_into().ok()
}

#[derive(Debug, PartialEq, Serialize)]
pub(crate) struct RolloutReport {
    pub(crate) addon: SmolStr,
    pub(crate) state: Phase,
    /// Whether one of our instances writes its status.
    managed: bool,
    pub(crate) placements: Vec<PlacementReport>,
    /// Only in a preview.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) waves: Option<Vec<waves::Wave>>,
    pub(crate) warnings: Vec<String>,
}

#[derive(Debug, PartialEq, Serialize)]
pub(crate) struct PlacementReport {
    /// `None` for a `Manual` add-on.
    pub(crate) placement: Option<Key>,
    /// `None` if it cannot be read.
    strategy: Option<Type>,
    configs: Vec<Config>,
    pub(crate) state: Phase,
    selected: usize,
    counts: Counts,
    pub(crate) reason: String,
}

impl PlacementReport {
    pub(crate) fn configs(&self) -> String {
        describe(&self.configs)
    }

    /// Done, soaking, under way, timed out, waiting, not installed, offline, and skipped.
    pub(crate) fn counts(&self) -> [usize; 8] {
        ClusterState::ALL.map(|state| self.counts.of(&[state]))
    }
}

/// Why there is no report.
#[derive(Debug, thiserror::Error)]
pub(crate) enum NoReport {
    #[error("there is no add-on {0:?}")]
    Unknown(SmolStr),
    #[error("add-on {0} is unreadable: {1}")]
    Unreadable(SmolStr, Box<str>),
}

/// One add-on's rollout at one moment, to ask questions of.
pub(crate) struct Snapshot<'a> {
    pub(super) rollout: &'a Rollout,
    pub(super) addon: &'a Arc<Object<Addon>>,
    pub(super) view: &'a Addon,
    fleet: &'a Fleet<'a>,
    pub(super) now: Timestamp,
}

/// Works a rollout out from the objects alone, whoever manages the add-on.
pub(crate) fn of_objects<T>(
    fleet: &Fleet,
    addon: &SmolStr,
    now: Timestamp,
    ask: impl FnOnce(&Snapshot) -> T,
) -> Result<T, NoReport> {
    let (_, view) = readable(fleet, addon)?;
    of_rollout(&Rollout::new(addon, view, fleet, Now { time: now, ..Now::read() }), fleet, now, ask)
}

pub(super) fn of_rollout<T>(
    rollout: &Rollout,
    fleet: &Fleet,
    now: Timestamp,
    ask: impl FnOnce(&Snapshot) -> T,
) -> Result<T, NoReport> {
    let (addon, view) = readable(fleet, &rollout.addon)?;
    Ok(ask(&Snapshot { rollout, addon, view, fleet, now }))
}

fn readable<'a>(fleet: &'a Fleet, addon: &SmolStr) -> Result<(&'a Arc<Object<Addon>>, &'a Addon), NoReport> {
    let object = fleet.addon(addon).ok_or_else(|| NoReport::Unknown(addon.clone()))?;
    let view = object.view.as_ref().map_err(|cause| NoReport::Unreadable(addon.clone(), cause.clone()))?;
    Ok((object, view))
}

/// The question whose answer is the whole report.
pub(crate) fn whole(snapshot: &Snapshot) -> RolloutReport {
    snapshot.report()
}

impl Snapshot<'_> {
    pub(crate) fn report(&self) -> RolloutReport {
        let placement = |(index, placement): (usize, &PlacementRollout)| {
            let state = Phase::of(placement, Some(self.addon), self.now);
            PlacementReport {
                placement: placement.key.clone(),
                strategy: placement.pacer.strategy.as_ref().ok().map(|strategy| strategy.r#type),
                configs: placement.configs.clone(),
                state,
                selected: placement.pacer.selected,
                counts: placement.pacer.counts,
                reason: self.reason(index, state),
            }
        };
        let placements: Vec<_> = self.rollout.placements.iter().enumerate().map(placement).collect();
        RolloutReport {
            addon: self.rollout.addon.clone(),
            state: placements.iter().map(|placement| placement.state).max().unwrap_or(Phase::Empty),
            managed: self.fleet.management(&self.rollout.addon).writes(),
            placements,
            waves: None,
            warnings: self.warnings(),
        }
    }

    fn installation(&self, cluster: &SmolStr) -> Option<&Installation> {
        self.fleet.installation(&self.rollout.key(cluster))?.view.as_ref().ok()
    }

    /// Whether a placement's clusters soak for their agents' health.
    pub(super) fn has_soaks(&self, index: usize) -> bool {
        let mut installations =
            self.fleet.installations_of(&self.rollout.addon).flat_map(|found| &found.view);
        self.rollout.placements[index].terms.health_soak.is_some_and(|soak| !soak.is_zero())
            && installations.any(|installation| installation.health != Health::Unreported)
    }

    fn warnings(&self) -> Vec<String> {
        let (addon, fleet) = (&self.rollout.addon, self.fleet);
        let mut warnings = Vec::from_iter(self.addon.deleting.then(|| format!("{addon} is being deleted")));
        for (placement, key) in self.rollout.placements.iter().filter_map(|p| Some((p, p.key.as_ref()?))) {
            if fleet.placement(key).is_none() {
                warnings.push(format!("{addon}: placement {key} does not exist"));
            }
            if let Some(cause) =
                placement.pacer.strategy.as_ref().err().filter(|_| placement.pacer.is_completed())
            {
                warnings.push(format!("{addon}: the next change will not go out to {key}: {cause}"));
            }
            let decisions = fleet.unreadable_decisions(&key.namespace);
            warnings.extend(decisions.filter_map(|decision| unreadable("decision", decision)));
        }
        let installations = self.fleet.installations_of(addon);
        warnings.extend(installations.filter_map(|installation| unreadable("installation", installation)));
        warnings.sort();
        warnings.dedup();
        warnings
    }
}

fn unreadable<V>(what: &str, object: &Object<V>) -> Option<String> {
    object.view.as_ref().err().map(|cause| format!("{what} {} is unreadable: {cause}", object.key))
}
