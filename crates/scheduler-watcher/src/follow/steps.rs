//! For each cluster of a placement, the first step that has not happened, and what it waits for.

use std::collections::{BTreeMap, HashMap};

use k8s_openapi::jiff::Timestamp;
use smol_str::SmolStr;

use super::Followed;
use crate::api::{Binding, Pending, Phase, Stage, Step, names::Name};

#[derive(Debug)]
pub(crate) struct Waiting {
    pub(crate) step: Step,
    pub(crate) message: String,
    pub(crate) since: Option<Timestamp>,
    pub(crate) awaits: Awaits,
    pub(crate) update_run: Option<SmolStr>,
    /// The cluster's own stage in that run.
    pub(crate) stage: Option<Name>,
}

/// What has to happen next.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Awaits {
    /// The step was tried, and has failed so far.
    Retry,
    /// The step has failed because the Work of a lost binding is in the way.
    OldWork,
    /// KubeFleet is due to act, or the rolling update to get here.
    KubeFleet,
    /// An update run gets here by itself, or the runs are not known.
    Run,
    /// Somebody must approve this request.
    Approval(Name),
    /// Somebody must start the run.
    Start,
    /// Somebody must create a run.
    NewRun,
}

impl From<&Pending> for Waiting {
    fn from(pending: &Pending) -> Self {
        let awaits = match pending.step {
            _ if pending.is_blocked_by_old_work() => Awaits::OldWork,
            // `RolloutStarted=False` only means that it is not this cluster's turn.
            step if pending.failed && step != Step::RolloutStarted => Awaits::Retry,
            _ => Awaits::KubeFleet,
        };
        let (step, message, since) = (pending.step, pending.message.to_string(), pending.since);
        Self { step, message, since, awaits, update_run: None, stage: None }
    }
}

impl Waiting {
    pub(crate) fn describe(&self, clusters: &str) -> String {
        format!("on {clusters} the step {} has not happened: {}", self.step.name(), self.message)
    }

    fn new(step: Step, message: &str, since: Option<Timestamp>) -> Self {
        let (message, awaits) = (message.to_owned(), Awaits::KubeFleet);
        Self { step, message, since, awaits, update_run: None, stage: None }
    }
}

impl Followed<'_> {
    /// The clusters that are bound or dropped, and have a step to go.
    pub(crate) fn steps(&self) -> BTreeMap<Name, Waiting> {
        let stages = self.run().into_iter().flat_map(|(_, run)| &run.stages);
        let planned: HashMap<_, _> = stages
            .flat_map(|stage| stage.clusters.iter().map(move |(name, started)| (name, (stage, *started))))
            .collect();
        let in_status: HashMap<_, _> = self.placement.pending.iter().map(|(name, one)| (name, one)).collect();
        let live = |cluster: &Name, pending: Option<&Pending>, rolled_out: bool| {
            let (stage, started) =
                planned.get(cluster).map_or((None, rolled_out), |one| (Some(one.0), one.1));
            if self.placement.external && !started {
                let since = pending.and_then(|pending| pending.since);
                return Some(self.wait_for_run(Waiting::new(Step::RolloutStarted, "", since), stage));
            }
            let mut waiting = Waiting::from(pending?);
            // KubeFleet dates a binding's conditions anew at each try, but not their copies in the status.
            let copy = in_status.get(cluster).filter(|copy| copy.failed && copy.step == waiting.step);
            if let Some(earlier) = copy.and_then(|copy| copy.since) {
                waiting.since = waiting.since.map(|since| since.min(earlier));
            }
            Some(waiting)
        };

        let mut steps = BTreeMap::new();
        if self.bindings.is_none() {
            for cluster in self.placement.selected.iter() {
                let pending = in_status.get(cluster).copied();
                let rolled_out = pending.is_none_or(|pending| pending.step > Step::RolloutStarted);
                steps.extend(live(cluster, pending, rolled_out).map(|waiting| (cluster.clone(), waiting)));
            }
        }
        for (_, binding) in self.bindings().filter(|(_, binding)| !binding.live) {
            steps.insert(binding.cluster.clone(), self.removal(binding));
        }
        for (_, binding) in self.bindings().filter(|(_, binding)| binding.live) {
            match live(&binding.cluster, binding.pending.as_deref(), binding.rolled_out) {
                Some(waiting) => steps.insert(binding.cluster.clone(), waiting),
                None => steps.remove(&binding.cluster),
            };
        }
        steps
    }

    fn removal(&self, binding: &Binding) -> Waiting {
        let since = binding.changed.max(self.placement.scheduled_since);
        let mut waiting = match (binding.deleting, self.placement.external) {
            (true, _) => Waiting::new(Step::Removed, "its binding is being deleted", binding.changed),
            (false, true) => self.wait_for_run(Waiting::new(Step::Removed, "", since), None),
            (false, false) => {
                Waiting::new(Step::Removed, "the rolling update waits for enough available clusters", since)
            }
        };
        if binding.has_workload {
            waiting.message.insert_str(0, "the workload is still there; ");
        }
        waiting
    }

    /// With the strategy `External`, only an update run moves a cluster on.
    fn wait_for_run(&self, mut waiting: Waiting, stage: Option<&Stage>) -> Waiting {
        let Some((key, run)) = self.run().filter(|(_, run)| run.phase != Phase::Succeeded) else {
            let (awaits, message) = match self.runs {
                Some(_) => (Awaits::NewRun, "the strategy is External, and no update run is under way"),
                None => (Awaits::Run, "the strategy is External, and the update runs are not known"),
            };
            let since = waiting.since.max(self.run().and_then(|(_, run)| run.since));
            return Waiting { awaits, message: message.to_owned(), since, ..waiting };
        };
        let name = &key.name;
        waiting.since = waiting.since.max(run.since);
        (waiting.awaits, waiting.message) = match (&run.phase, run.stages.iter().find(|one| !one.finished)) {
            (Phase::Failed(why), _) => (Awaits::NewRun, format!("update run {name} has failed: {why}")),
            (Phase::Paused, _) => (Awaits::Start, format!("update run {name} is not in the state Run")),
            (Phase::Initializing, _) => (Awaits::Run, format!("update run {name} is being initialized")),
            _ if stage.is_none() && waiting.step != Step::Removed => {
                (Awaits::NewRun, format!("the cluster is in no stage of update run {name}, which aborts it"))
            }
            (_, Some(Stage { name: at, approval: Some((request, since)), .. })) => {
                waiting.since = *since;
                let message = format!("update run {name} waits at stage {at} for the approval {request}");
                (Awaits::Approval(request.clone()), message)
            }
            (_, Some(at)) => (Awaits::Run, format!("update run {name} is at stage {}", at.name)),
            (_, None) => (Awaits::Run, format!("update run {name} is past its last stage")),
        };
        Waiting { update_run: Some(name.clone()), stage: stage.map(|stage| stage.name.clone()), ..waiting }
    }
}
