//! Says in one sentence what a placement's rollout waits for, or why it has halted.

use std::time::Duration;

use hubside_core::cli::format_duration;
use k8s_openapi::jiff::Timestamp;
use smol_str::SmolStr;

use crate::{
    api::PROGRESSING,
    rollout::{
        addon::Member,
        pacer::{ClusterState, Halt},
        report::{Phase, STALLED_AFTER, Snapshot},
        strategy::Stage,
    },
};

const NAMES_IN_A_SENTENCE: usize = 3;

impl Snapshot<'_> {
    pub(super) fn reason(&self, index: usize, phase: Phase) -> String {
        let placement = &self.rollout.placements[index];
        let pacer = &placement.pacer;
        match (phase, &pacer.strategy, pacer.halt()) {
            (Phase::Completed, ..) => "every cluster has applied the configs".to_owned(),
            (_, Err(cause), _) => format!("nothing is handed out: {cause}"),
            (Phase::Empty, ..) => match &placement.key {
                None => "the add-on is installed nowhere",
                Some(key) if self.fleet.placement(key).is_none() => "the placement does not exist",
                Some(_) if pacer.selected == 0 => "the placement selects no cluster",
                Some(_) => "a later placement wins each of its clusters",
            }
            .to_owned(),
            (_, _, Some(Halt { stage, tolerated })) => {
                let timeouts = self.with_cause(&self.clusters(index, Some(stage), ClusterState::TimedOut));
                match stage {
                    Stage::Mandatory(_) => format!("{timeouts} timed out, and {stage} tolerates no timeout"),
                    Stage::Group(_) => {
                        format!("{timeouts} timed out, and maxFailures allows {tolerated} in {stage}")
                    }
                    Stage::Rest => format!("{timeouts} timed out, and maxFailures allows {tolerated}"),
                }
            }
            (Phase::Halted, ..) => {
                let timeouts = self.with_cause(&self.clusters(index, None, ClusterState::TimedOut));
                format!("{timeouts} timed out, and no other cluster is left to do")
            }
            (Phase::Stalled, ..) => {
                format!(
                    "no cluster has moved for over {} minutes: {}",
                    STALLED_AFTER.as_secs() / 60,
                    self.awaited(index)
                )
            }
            (Phase::Progressing, ..) => self.awaited(index),
        }
    }

    /// What holds up the first stage that has not passed.
    fn awaited(&self, index: usize) -> String {
        let stage = self.rollout.placements[index].pacer.current_stage();
        let [under_way, soaking, mut next, absent] = [
            ClusterState::UnderWay,
            ClusterState::Soaking,
            ClusterState::Waiting,
            ClusterState::NotInstalled,
        ]
        .map(|state| self.clusters(index, stage, state));
        next.retain(|cluster| self.rollout.is_admitted(cluster));
        let awaited = if !under_way.is_empty() {
            format!("{} to apply the configs", self.with_cause(&under_way))
        } else if !next.is_empty() {
            format!("the configs to be handed to {}", names(&next))
        } else if let Some(first) = soaking.first() {
            match soaking.iter().filter_map(|cluster| self.rollout.members.get(*cluster)?.due).min() {
                Some(due) => format!("{} to soak, until {due:.0}", names(&soaking)),
                None => format!("{} to recover and soak ({})", names(&soaking), self.cause(first)),
            }
        } else if !absent.is_empty() {
            format!("the add-on to be installed on {}", names(&absent))
        } else {
            "a write to show on the hub".to_owned()
        };
        match stage {
            None | Some(Stage::Rest) => format!("waiting for {awaited}"),
            Some(stage) => format!("waiting in {stage} for {awaited}"),
        }
    }

    fn clusters(&self, index: usize, within: Option<&Stage>, state: ClusterState) -> Vec<&SmolStr> {
        let is_meant = |Member { placement, entry, .. }: &Member| {
            *placement == index && entry.state == state && within.is_none_or(|stage| entry.stage == *stage)
        };
        self.rollout
            .members
            .iter()
            .filter(|(_, member)| is_meant(member))
            .map(|(cluster, _)| cluster)
            .collect()
    }

    /// The names, and what the first one's installation says.
    fn with_cause(&self, clusters: &[&SmolStr]) -> String {
        match clusters {
            [] => String::new(),
            [only] => format!("{only} ({})", self.cause(only)),
            [first, ..] => format!("{} ({first}: {})", names(clusters), self.cause(first)),
        }
    }

    /// The message of an installation's `Progressing`.
    pub(super) fn cause(&self, cluster: &SmolStr) -> &str {
        let installation = self.fleet.installations.get(&self.rollout.key(cluster));
        let condition = installation.and_then(|found| found.view.as_ref().ok()?.condition(PROGRESSING));
        condition
            .map_or("no progress is reported", |found| found.message.trim_start_matches("progressing... "))
    }

    pub(super) fn time_until(&self, due: Timestamp) -> String {
        format_duration(Duration::try_from(due.duration_since(self.now)).unwrap_or_default())
    }
}

fn names(clusters: &[&SmolStr]) -> String {
    let shown: Vec<&str> = clusters.iter().take(NAMES_IN_A_SENTENCE).map(|name| name.as_str()).collect();
    match clusters.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
