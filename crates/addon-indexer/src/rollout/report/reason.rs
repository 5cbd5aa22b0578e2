//! Says in one sentence what a placement's rollout waits for, or why it has halted.

use std::time::Duration;

use hubside_core::cli::format_duration;
use k8s_openapi::jiff::Timestamp;
use smol_str::SmolStr;

use crate::{
    api::{Config, PROGRESSING, Reference},
    rollout::{
        addon::Member,
        gate::{Soak, Trouble},
        pacer::{ClusterState, Halt},
        progress,
        report::{Phase, STALLED_AFTER, Snapshot},
        strategy::Stage,
        update::describe,
    },
};

const NAMES_IN_A_SENTENCE: usize = 3;

impl Snapshot<'_> {
    pub(in crate::rollout) fn reason(&self, index: usize, phase: Phase) -> String {
        let offline = self.clusters(index, None, ClusterState::Offline);
        let offline = (!offline.is_empty()).then(|| format!("passed over as offline: {}", names(&offline)));
        let parts = [Some(self.main_reason(index, phase)), offline, self.edit_in_place(index)];
        parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
    }

    fn main_reason(&self, index: usize, phase: Phase) -> String {
        let placement = &self.rollout.placements[index];
        let pacer = &placement.pacer;
        match (phase, &pacer.strategy, pacer.halt()) {
            (Phase::Completed, ..) if pacer.counts.of(&[ClusterState::Done]) < pacer.counts.total() => {
                "every cluster that takes part has applied the configs".to_owned()
            }
            (Phase::Paused, ..) => "no further cluster gets the configs until it is resumed".to_owned(),
            (Phase::Undone, ..) => {
                let (new, old) = (describe(&placement.terms.desired), describe(&placement.configs));
                let undo = format!("back from {new} to {old}, until the configs change");
                match (pacer.current_stage(), placement.has_halted()) {
                    (_, true) => format!("{undo}, but {}", self.main_reason(index, Phase::Halted)),
                    (Some(_), _) => format!("{undo}; {}", self.awaited(index)),
                    (None, _) => undo,
                }
            }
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
                    Stage::First | Stage::Mandatory(_) => {
                        format!("{timeouts} timed out, and {stage} tolerates no timeout")
                    }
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
            let member = under_way.first().and_then(|first| self.rollout.members.get(*first));
            let is_troubled = member.is_some_and(|member| member.standing.trouble.is_some());
            let goal = if is_troubled { "get healthy" } else { "apply the configs" };
            format!("{} to {goal}", self.with_cause(&under_way))
        } else if !next.is_empty() {
            format!("the configs to be handed to {}", names(&next))
        } else if let Some(first) = soaking.first() {
            let standings = soaking.iter().filter_map(|cluster| self.rollout.members.get(*cluster));
            let mut standings = standings.map(|member| &member.standing);
            let timed = standings.clone().filter(|standing| standing.soak != Soak::AwaitsHeartbeat);
            match timed.filter_map(|standing| standing.due).min() {
                Some(due) => format!("{} to soak, until {due:.0}", names(&soaking)),
                None if standings.any(|standing| standing.soak == Soak::AwaitsHeartbeat) => {
                    format!("the next heartbeat of {}", names(&soaking))
                }
                None => format!("{} to recover and soak ({})", names(&soaking), self.cause(first)),
            }
        } else if !absent.is_empty() {
            format!("the add-on to be installed on {}", names(&absent))
        } else if self.rollout.placements[index].pacer.regroups_until.is_some() {
            "the decision groups to settle".to_owned()
        } else if stage.is_none() {
            "the clusters that are offline or skipped".to_owned()
        } else {
            "a write to show on the hub".to_owned()
        };
        match stage {
            None | Some(Stage::Rest) => format!("waiting for {awaited}"),
            Some(stage) => format!("waiting in {stage} for {awaited}"),
        }
    }

    /// Names the clusters whose works have a config that they were not handed.
    fn edit_in_place(&self, index: usize) -> Option<String> {
        let placement = &self.rollout.placements[index];
        let has_reached = |config: &Config, cluster: &SmolStr| {
            let Some(installation) = self.installation(cluster) else { return false };
            let (key, hash) = (self.rollout.key(cluster), progress::hash(&config.kind, &config.referent));
            installation.references.iter().any(|entry| entry.is_for(config) && !entry.desires(config))
                && self
                    .fleet
                    .works_of(&key, installation.hosting_cluster())
                    .iter()
                    .any(|work| work.hashes.as_ref().is_some_and(|hashes| hashes.contains(&hash)))
        };
        placement.terms.desired.iter().find_map(|config| {
            let won = self.rollout.members.iter().filter(|(_, member)| member.placement == index);
            let mut reached: Vec<_> = won.map(|(cluster, _)| cluster).collect();
            reached.retain(|cluster| has_reached(config, cluster));
            (!reached.is_empty()).then(|| {
                format!("{config} was edited in place, and has reached {} out of turn", names(&reached))
            })
        })
    }

    pub(super) fn clusters(
        &self,
        index: usize,
        within: Option<&Stage>,
        state: ClusterState,
    ) -> Vec<&SmolStr> {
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

    /// Why a cluster is not done. `Progressing` tells only of the first thing that is amiss on the hub.
    pub(super) fn cause(&self, cluster: &SmolStr) -> String {
        let short = |message: &str| message.trim_start_matches("progressing... ").to_owned();
        let is_offline =
            self.fleet.cluster(cluster).is_some_and(|found| found.view.iter().any(|view| view.is_offline));
        if is_offline {
            return short(Trouble::Offline.message());
        }
        let Some(installation) = self.installation(cluster) else {
            return "the cluster went offline, and its installation is gone".to_owned();
        };
        let mut desired = installation.references.iter().filter_map(Reference::desired);
        if let Some(config) = desired.find(|config| config.referent.spec_hash.is_empty()) {
            return format!("{config} does not exist, or the add-on's own manager has not read it");
        }
        let trouble = self.rollout.members.get(cluster).and_then(|member| member.standing.trouble);
        match (installation.condition(PROGRESSING), trouble) {
            (Some(found), Some(trouble)) if found.reason == progress::COMPLETED => short(trouble.message()),
            (Some(found), _) => short(&found.message),
            (None, _) => "no progress is reported".to_owned(),
        }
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
