//! Decides whether a cluster that has its configs has proven them: its works are applied, and it stays online
//! with a healthy agent through its soak.
//!
//! Trouble keeps an installation's `Progressing` from `Completed`. So its clock, and with it the soak, starts
//! over with each recovery, and a new leader reads all this from the object.

use std::time::Duration;

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use crate::{
    api::{Cluster, Health, Installation, PROGRESSING, Reference},
    rollout::{pacer::ClusterState, progress::COMPLETED},
};

/// How long a cluster may be in trouble if the strategy has no `progressDeadline`.
pub(super) const DEFAULT_DEADLINE: Duration = Duration::from_mins(10);
/// OCM allows five lease periods of silence, and looks once in five.
const PERIODS_TO_NOTICE: i64 = 10;

/// A cluster's last renewal of its Lease.
#[derive(Clone, Copy)]
pub(super) struct Heartbeat {
    at: Timestamp,
    /// By then the hub has marked a cluster that fell silent. One that is still online only has a slow clock.
    missed_by: Timestamp,
}

impl Heartbeat {
    pub(super) fn new(at: Timestamp, cluster: &Cluster) -> Option<Self> {
        let silence = SignedDuration::from_secs(PERIODS_TO_NOTICE * i64::from(cluster.lease_seconds));
        Some(Self { at, missed_by: at.checked_add(silence).ok()? })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Soak {
    Unfinished,
    /// Its time is over, and only a heartbeat is missing.
    AwaitsHeartbeat,
    Over,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Trouble {
    Offline,
    Unavailable,
    Degraded,
}

impl Trouble {
    /// The message of `Progressing` while this holds an installation back.
    pub(super) fn message(self) -> &'static str {
        match self {
            Self::Offline => "progressing... the cluster is offline",
            Self::Unavailable => "progressing... the agent is not available",
            Self::Degraded => "progressing... the agent is degraded",
        }
    }
}

/// Whether `Progressing` says that trouble holds the installation back.
pub(super) fn is_held(installation: &Installation) -> bool {
    let mut troubles = [Trouble::Offline, Trouble::Unavailable, Trouble::Degraded].into_iter();
    installation
        .condition(PROGRESSING)
        .is_some_and(|condition| troubles.any(|trouble| condition.message == trouble.message()))
}

pub(super) fn is_applied(installation: &Installation) -> bool {
    installation.references.iter().all(Reference::is_applied)
}

/// One installation under one placement's rules, at one moment.
pub(super) struct Gate<'a> {
    pub(super) installation: &'a Installation,
    /// Its cluster, if that is offline.
    pub(super) offline: Option<&'a Cluster>,
    pub(super) heartbeat: Option<Heartbeat>,
    pub(super) deadline: Option<Duration>,
    pub(super) min_success_time: Option<Duration>,
    /// `None` if its agent's health does not count.
    pub(super) health_soak: Option<Duration>,
    /// Configs that are known to be good get no blame for an outage, or for trouble after the soak.
    pub(super) is_known_good: bool,
    pub(super) now: Timestamp,
}

impl Gate<'_> {
    pub(super) fn is_completed(&self) -> bool {
        is_applied(self.installation)
            && self.installation.condition(PROGRESSING).is_some_and(|condition| condition.reason == COMPLETED)
    }

    /// Whether it has been `Completed` for its whole soak.
    fn has_soaked(&self) -> bool {
        self.is_completed() && (self.soak().is_none() || self.soak_end().is_some_and(|end| end <= self.now))
    }

    pub(super) fn soak(&self) -> Option<Duration> {
        let for_health = self.health_soak.filter(|_| self.installation.health != Health::Unreported);
        self.min_success_time.max(for_health).filter(|soak| !soak.is_zero())
    }

    /// The hub calls a silent cluster online for minutes, so only a later heartbeat shows that it outlived its soak.
    fn soak_end(&self) -> Option<Timestamp> {
        let end = self.timed_end()?;
        let earlier = self.heartbeat.filter(|heartbeat| !self.is_known_good && heartbeat.at < end);
        Some(earlier.map_or(end, |heartbeat| heartbeat.missed_by.max(end)))
    }

    pub(super) fn soak_phase(&self) -> Soak {
        if self.has_soaked() {
            Soak::Over
        } else if self.is_completed() && self.timed_end().is_some_and(|end| end <= self.now) {
            Soak::AwaitsHeartbeat
        } else {
            Soak::Unfinished
        }
    }

    fn timed_end(&self) -> Option<Timestamp> {
        let Installation { progressing_since, configured_since, health, .. } = self.installation;
        // An agent that failed and recovered while no leader looked shows only in the time of its condition.
        let recovered = match *health {
            Health::Up { since } if !self.is_known_good && since > *configured_since => since,
            _ => None,
        };
        after(recovered.filter(|at| *at <= self.now).max(*progressing_since), self.soak())
    }

    /// What is wrong with it now, whether or not that counts.
    pub(super) fn symptom(&self) -> Option<Trouble> {
        match self.installation.health {
            _ if self.offline.is_some() => Some(Trouble::Offline),
            Health::Unavailable => self.health_soak.and(Some(Trouble::Unavailable)),
            Health::Degraded => self.health_soak.and(Some(Trouble::Degraded)),
            Health::Unreported | Health::Up { .. } => None,
        }
    }

    /// What keeps it from being done.
    pub(super) fn trouble(&self) -> Option<Trouble> {
        let (symptom, installation) = (self.symptom()?, self.installation);
        let counts = match (self.offline, self.is_known_good) {
            (Some(_), true) => false,
            (Some(cluster), false) => {
                let since = cluster.offline_since;
                !self.has_soaked() || (installation.progressing_since <= since && since < self.soak_end())
            }
            (None, true) if self.is_completed() => !self.has_soaked(),
            (None, true) => !is_applied(installation) || is_held(installation),
            (None, false) => true,
        };
        counts.then_some(symptom)
    }

    /// Its state, and when time alone will change that.
    pub(super) fn state(&self) -> (ClusterState, Option<Timestamp>) {
        use ClusterState::{Done, Soaking, TimedOut, UnderWay};

        let (installation, clock) = (self.installation, self.installation.progressing_since);
        match (self.trouble(), self.is_completed()) {
            // Its deadline starts with our next write.
            (Some(_), true) => (UnderWay, None),
            (Some(_), false) => {
                let deadline = self.deadline.unwrap_or(DEFAULT_DEADLINE);
                // An agent that crashes in a loop starts its clock over each time, so its first try counts too.
                let first_try = installation.configured_since.filter(|_| is_applied(installation));
                let for_all = after(first_try, deadline.checked_add(self.soak().unwrap_or_default()));
                let due = after(clock, Some(deadline)).into_iter().chain(for_all).min();
                until(due, self.now, UnderWay, TimedOut)
            }
            (None, false) if !is_applied(installation) => {
                until(after(clock, self.deadline), self.now, UnderWay, TimedOut)
            }
            (None, false) => {
                let soaks_anew =
                    self.min_success_time.is_some() || (self.soak().is_some() && !self.is_known_good);
                (if soaks_anew || is_held(installation) { Soaking } else { Done }, None)
            }
            (None, true) => match self.soak_phase() {
                Soak::Over => (Done, None),
                Soak::AwaitsHeartbeat => (Soaking, self.soak_end()),
                Soak::Unfinished => (Soaking, self.timed_end()),
            },
        }
    }
}

pub(super) fn after(start: Option<Timestamp>, time: Option<Duration>) -> Option<Timestamp> {
    start?.checked_add(time?).ok()
}

pub(super) fn until(
    due: Option<Timestamp>,
    now: Timestamp,
    before: ClusterState,
    then: ClusterState,
) -> (ClusterState, Option<Timestamp>) {
    if due.is_some_and(|due| due <= now) { (then, None) } else { (before, due) }
}
