//! Decides whose turn it is under one placement's strategy. It is told of one cluster at a time and keeps
//! counts, so that a change costs the same in a fleet of any size.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Instant,
};

use serde::Serialize;
use smol_str::SmolStr;

use crate::rollout::strategy::{Stage, Strategy, Type};

/// Where a cluster is in a rollout.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum ClusterState {
    Done,
    Soaking,
    UnderWay,
    TimedOut,
    Waiting,
    /// It has no installation, or none that we can read.
    NotInstalled,
    /// It is passed over until it returns.
    Offline,
    /// A user has excused it, or it is deleted.
    Skipped,
}

impl ClusterState {
    pub(super) const ALL: [Self; 8] = [
        Self::Done,
        Self::Soaking,
        Self::UnderWay,
        Self::TimedOut,
        Self::Waiting,
        Self::NotInstalled,
        Self::Offline,
        Self::Skipped,
    ];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Soaking => "soaking",
            Self::UnderWay => "underWay",
            Self::TimedOut => "timedOut",
            Self::Waiting => "waiting",
            Self::NotInstalled => "notInstalled",
            Self::Offline => "offline",
            Self::Skipped => "skipped",
        }
    }
}

/// Clusters by state.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Counts([usize; ClusterState::ALL.len()]);

impl Counts {
    pub(super) fn of(&self, states: &[ClusterState]) -> usize {
        states.iter().map(|state| self.0[*state as usize]).sum()
    }

    pub(super) fn total(&self) -> usize {
        self.of(&ClusterState::ALL)
    }
}

impl Serialize for Counts {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(ClusterState::ALL.map(|state| (state.name(), self.of(&[state]))))
    }
}

/// How one cluster counts.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Entry {
    pub(super) stage: Stage,
    pub(super) state: ClusterState,
    /// A write of ours may have put it under way or soaking, although the cache does not show that yet.
    pub(super) keeps_place: bool,
}

/// A waiting cluster. Those that keep a place sort first, and then all go by name.
type Turn = (bool, SmolStr);

impl Entry {
    fn turn(&self, cluster: &SmolStr) -> Turn {
        (!self.keeps_place, cluster.clone())
    }
}

#[derive(Debug, Default)]
struct Clusters {
    /// Also those that a later placement wins. Percentages are of this, as upstream's are.
    selected: usize,
    counts: Counts,
    /// Done or timed out, but keeping a place.
    unsettled: usize,
    queued: BTreeSet<Turn>,
    /// The waiting clusters whose turn it is.
    admitted: BTreeSet<Turn>,
}

impl Clusters {
    fn active(&self) -> usize {
        self.counts.of(&[ClusterState::UnderWay, ClusterState::Soaking]) + self.unsettled
    }
}

/// More timeouts than the strategy tolerates.
pub(super) struct Halt<'a> {
    pub(super) stage: &'a Stage,
    pub(super) tolerated: usize,
}

#[derive(Debug)]
pub(super) struct Pacer {
    /// With an error nothing is handed out.
    pub(super) strategy: Result<Strategy, String>,
    is_paused: bool,
    /// Until when the decision groups are not to be trusted.
    pub(super) regroups_until: Option<Instant>,
    pub(super) selected: usize,
    pub(super) counts: Counts,
    stages: BTreeMap<Stage, Clusters>,
    unfinished: BTreeSet<Stage>,
    with_timeouts: BTreeSet<Stage>,
    /// The only stage that can have admitted clusters.
    open: Option<Stage>,
}

impl Pacer {
    pub(super) fn new(strategy: Result<Strategy, String>, is_paused: bool) -> Self {
        Self {
            strategy,
            is_paused,
            regroups_until: None,
            selected: 0,
            counts: Counts::default(),
            stages: BTreeMap::new(),
            unfinished: BTreeSet::new(),
            with_timeouts: BTreeSet::new(),
            open: None,
        }
    }

    pub(super) fn select(&mut self, stage: &Stage) {
        self.selected += 1;
        self.edit(stage, |clusters| clusters.selected += 1);
    }

    pub(super) fn deselect(&mut self, stage: &Stage) {
        self.selected -= 1;
        self.edit(stage, |clusters| clusters.selected -= 1);
    }

    pub(super) fn add(&mut self, cluster: &SmolStr, entry: &Entry) {
        self.counts.0[entry.state as usize] += 1;
        self.edit(&entry.stage, |clusters| {
            clusters.counts.0[entry.state as usize] += 1;
            if entry.state == ClusterState::Waiting {
                clusters.queued.insert(entry.turn(cluster));
            } else {
                clusters.unsettled += usize::from(entry.keeps_place);
            }
        });
    }

    pub(super) fn remove(&mut self, cluster: &SmolStr, entry: &Entry) {
        self.counts.0[entry.state as usize] -= 1;
        self.edit(&entry.stage, |clusters| {
            clusters.counts.0[entry.state as usize] -= 1;
            if entry.state == ClusterState::Waiting {
                clusters.queued.remove(&entry.turn(cluster));
                clusters.admitted.remove(&entry.turn(cluster));
            } else {
                clusters.unsettled -= usize::from(entry.keeps_place);
            }
        });
    }

    fn edit(&mut self, stage: &Stage, change: impl FnOnce(&mut Clusters)) {
        let clusters = self.stages.entry(stage.clone()).or_default();
        change(clusters);
        let left =
            clusters.active() + clusters.counts.of(&[ClusterState::Waiting, ClusterState::NotInstalled]);
        let timed_out = clusters.counts.of(&[ClusterState::TimedOut]);
        for (stages, count) in [(&mut self.unfinished, left), (&mut self.with_timeouts, timed_out)] {
            if count > 0 {
                stages.insert(stage.clone());
            } else {
                stages.remove(stage);
            }
        }
        if clusters.selected + clusters.counts.total() == 0 {
            self.stages.remove(stage);
        }
    }

    /// Fills the free places, and takes back those that are no longer free. Call it after any change.
    /// `changed` gets each cluster whose turn has come or gone.
    pub(super) fn admit(&mut self, changed: &mut BTreeSet<SmolStr>) {
        let runs = self.strategy.is_ok()
            && self.halt().is_none()
            && !self.is_paused
            && self.regroups_until.is_none();
        // Nothing keeps a failed cluster from going back.
        let open = self.current_stage().filter(|stage| runs || **stage == Stage::First).cloned();
        if let Some(closed) = self.open.take().filter(|before| Some(before) != open.as_ref()) {
            self.admit_up_to(&closed, 0, changed);
        }
        if let Some(stage) = &open {
            self.admit_up_to(stage, self.window(stage), changed);
        }
        self.open = open;
    }

    fn admit_up_to(&mut self, stage: &Stage, window: usize, changed: &mut BTreeSet<SmolStr>) {
        let Some(clusters) = self.stages.get_mut(stage) else { return };
        let places = window.saturating_sub(clusters.active());
        let Clusters { queued, admitted, .. } = clusters;
        loop {
            let is_overtaken = queued.first().zip(admitted.last()).is_some_and(|(next, last)| next < last);
            let (turn, into) = if admitted.len() < places {
                (queued.pop_first(), &mut *admitted)
            } else if admitted.len() > places || is_overtaken {
                (admitted.pop_last(), &mut *queued)
            } else {
                return;
            };
            let Some(turn) = turn else { return };
            changed.insert(turn.1.clone());
            into.insert(turn);
        }
    }

    pub(super) fn is_admitted(&self, cluster: &SmolStr, entry: &Entry) -> bool {
        self.stages.get(&entry.stage).is_some_and(|clusters| clusters.admitted.contains(&entry.turn(cluster)))
    }

    pub(super) fn has_admitted(&self) -> bool {
        let open = self.open.as_ref().and_then(|stage| self.stages.get(stage));
        open.is_some_and(|clusters| !clusters.admitted.is_empty())
    }

    /// The first stage that has not passed.
    pub(super) fn current_stage(&self) -> Option<&Stage> {
        self.unfinished.first()
    }

    /// How many of a stage's clusters may be under way or soaking.
    pub(super) fn window(&self, stage: &Stage) -> usize {
        let window = self.strategy.as_ref().ok().and_then(|strategy| strategy.window);
        window
            .filter(|_| *stage == Stage::Rest)
            .map_or(usize::MAX, |window| window.of(self.selected_in(stage)))
    }

    pub(super) fn halt(&self) -> Option<Halt<'_>> {
        let strategy = self.strategy.as_ref().ok().filter(|strategy| strategy.r#type != Type::All)?;
        self.with_timeouts.iter().find_map(|stage| {
            let tolerated = match stage {
                Stage::First | Stage::Mandatory(_) => 0,
                Stage::Group(_) => strategy.max_failures.of(self.selected_in(stage)),
                Stage::Rest => strategy.max_failures.of(self.selected),
            };
            (self.stages.get(stage)?.counts.of(&[ClusterState::TimedOut]) > tolerated)
                .then_some(Halt { stage, tolerated })
        })
    }

    /// Whether some cluster is done, and no other is left but the skipped ones.
    pub(super) fn is_completed(&self) -> bool {
        self.is_proven() && self.counts.of(&[ClusterState::Offline]) == 0
    }

    /// Whether only offline clusters are left, and fewer than are done. A large fleet always has some.
    pub(super) fn is_proven(&self) -> bool {
        let count = |state| self.counts.of(&[state]);
        self.has_ended()
            && count(ClusterState::TimedOut) == 0
            && count(ClusterState::Done) > count(ClusterState::Offline)
    }

    /// Whether some clusters have timed out, and no other is left to do.
    pub(super) fn has_ended_in_timeouts(&self) -> bool {
        self.has_ended() && self.counts.of(&[ClusterState::TimedOut]) > 0
    }

    fn has_ended(&self) -> bool {
        use ClusterState::{NotInstalled, Soaking, UnderWay, Waiting};

        self.counts.of(&[Soaking, UnderWay, Waiting, NotInstalled]) == 0
    }

    fn selected_in(&self, stage: &Stage) -> usize {
        self.stages.get(stage).map_or(0, |clusters| clusters.selected)
    }
}
