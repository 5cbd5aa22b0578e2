//! How far a placement has come on each cluster, and the command that gets it further.

use std::collections::{BTreeMap, HashMap, HashSet};

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use smol_str::SmolStr;

use crate::{
    api::{
        Step,
        names::{Name, list},
    },
    command::remedy::Commands,
    follow::{
        Followed,
        steps::{Awaits, Waiting},
        stuck::{Cause, Judge},
    },
    schedule::cycle::Clusters,
};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::command) struct Progress {
    /// The first that has not happened. `None` if all have.
    pub(super) step: Option<Step>,
    pub(super) message: Option<String>,
    pub(super) since: Option<Timestamp>,
    /// Whether KubeFleet has handed the cluster the workload. `None` if bindings were not read.
    workload: Option<bool>,
    update_run: Option<SmolStr>,
    stage: Option<Name>,
    approval: Option<Name>,
    pub(super) command: Option<String>,
}

pub(super) struct Progresses {
    steps: BTreeMap<Name, Waiting>,
    /// For a cluster without a binding: what the scheduler has said so far, and since when.
    unscheduled: (Option<String>, Option<Timestamp>),
    workloads: Option<HashSet<Name>>,
    commands: HashMap<Name, String>,
    /// The clusters that a rolling update waits for, in words, and the command that moves the dead ones.
    blockers: (Vec<String>, Option<String>),
}

impl Progresses {
    pub(super) fn new(followed: &Followed, clusters: &Clusters, commands: &Commands) -> Self {
        let judge = Judge { clusters, now: commands.now, patience: SignedDuration::ZERO };
        let (steps, mut by_cluster) = (followed.steps(), HashMap::new());
        let (mut dead, mut move_dead) = (Vec::new(), None);
        for finding in judge.placement(followed).1 {
            let command = finding.remedy.and_then(|remedy| commands.of(followed.key, &remedy));
            for (cluster, command) in finding.clusters.iter().filter_map(|one| Some((one, command.as_ref()?)))
            {
                by_cluster.entry(cluster.clone()).or_insert_with(|| command.clone());
            }
            if finding.cause == Cause::DeadCluster {
                (dead, move_dead) = (finding.clusters, command);
            }
        }
        let busy = steps.iter().filter(|(_, one)| (Step::Overridden..=Step::Available).contains(&one.step));
        let busy = busy.map(|(name, _)| name).filter(|name| dead.binary_search(name).is_err());
        let blockers =
            dead.iter().map(|name| format!("the dead {name}")).chain(busy.map(Name::to_string)).collect();
        let pending = followed.placement.unsettled.as_ref().filter(|pending| pending.since.is_some());
        let with_workload = followed.bindings().filter(|(_, binding)| binding.has_workload);
        Self {
            unscheduled: (pending.map(|one| one.message.to_string()), pending.and_then(|one| one.since)),
            workloads: followed.bindings.map(|_| with_workload.map(|(_, one)| one.cluster.clone()).collect()),
            commands: by_cluster,
            blockers: (blockers, move_dead),
            steps,
        }
    }

    pub(super) fn of(&self, cluster: &Name, is_bound: bool) -> Progress {
        let mut progress = Progress {
            workload: self.workloads.as_ref().map(|all| all.contains(cluster)),
            command: self.commands.get(cluster).cloned(),
            ..Progress::default()
        };
        let Some(waiting) = self.steps.get(cluster) else {
            if !is_bound {
                (progress.step, (progress.message, progress.since)) =
                    (Some(Step::Scheduled), self.unscheduled.clone());
            }
            return progress;
        };
        let (mut message, (blockers, move_dead)) = (waiting.message.clone(), &self.blockers);
        let waits_its_turn = matches!(waiting.step, Step::RolloutStarted | Step::Removed);
        if waits_its_turn && waiting.awaits == Awaits::KubeFleet && !blockers.is_empty() {
            message = format!("{message}; it is held up by {}", list(blockers));
            progress.command = progress.command.or_else(|| move_dead.clone());
        }
        Progress {
            step: Some(waiting.step),
            message: Some(message),
            since: waiting.since,
            update_run: waiting.update_run.clone(),
            stage: waiting.stage.clone(),
            approval: if let Awaits::Approval(request) = &waiting.awaits {
                Some(request.clone())
            } else {
                None
            },
            ..progress
        }
    }
}
