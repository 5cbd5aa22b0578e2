//! The fields of a `ClusterStagedUpdateRun` or `StagedUpdateRun` that say what a cluster waits for.

use hubside_core::object::{Key, or_default};
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use smol_str::SmolStr;

use super::{Condition, label_selector::LabelSelector, names::Name, step::shortened};

#[derive(Debug, Deserialize)]
#[serde(from = "Wire")]
pub(crate) struct UpdateRun {
    /// The placement's name, without its namespace.
    placement: SmolStr,
    pub(crate) strategy: Name,
    pub(crate) created: Option<Timestamp>,
    pub(crate) phase: Phase,
    /// When it entered that phase, or a little later.
    pub(crate) since: Option<Timestamp>,
    /// Empty once it has succeeded, as a hub may keep its old runs for ever.
    pub(crate) stages: Box<[Stage]>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Phase {
    Initializing,
    /// Its `spec.state` is `Initialize` or `Stop`.
    Paused,
    Running,
    Failed(Name),
    Succeeded,
}

#[derive(Debug)]
pub(crate) struct Stage {
    pub(crate) name: Name,
    /// `None` selects no cluster.
    pub(crate) selector: Option<LabelSelector>,
    pub(crate) sorting_label: Option<Name>,
    /// In the order of their update, each with whether that has started.
    pub(crate) clusters: Box<[(Name, bool)]>,
    pub(crate) finished: bool,
    /// The approval request that is open, and since when.
    pub(crate) approval: Option<(Name, Option<Timestamp>)>,
}

impl UpdateRun {
    /// `name` or `namespace/name`, given the run's own key.
    pub(crate) fn placement_key(key: &Key, run: &Self) -> Name {
        Name::from(&Key::new(key.namespace.clone(), run.placement.clone()))
    }

    /// Whether it has a plan that it has yet to finish. KubeFleet aborts it if the fleet no longer gives that plan.
    pub(crate) fn is_under_way(&self) -> bool {
        matches!(self.phase, Phase::Paused | Phase::Running)
    }
}

#[derive(Deserialize)]
struct Wire {
    metadata: Metadata,
    spec: Spec,
    #[serde(default, deserialize_with = "or_default")]
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    creation_timestamp: Option<Timestamp>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    placement_name: SmolStr,
    staged_rollout_strategy_name: Option<Name>,
    state: Option<SmolStr>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    conditions: Option<Vec<Condition>>,
    #[serde(rename = "stagesStatus")]
    stages: Option<Vec<StageStatus>>,
    staged_update_strategy_snapshot: Option<Strategy>,
}

#[derive(Deserialize)]
struct Strategy {
    stages: Option<Vec<StageConfig>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StageConfig {
    label_selector: Option<LabelSelector>,
    sorting_label_key: Option<Name>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StageStatus {
    stage_name: Name,
    clusters: Option<Vec<ClusterStatus>>,
    before_stage_task_status: Option<Vec<Task>>,
    after_stage_task_status: Option<Vec<Task>>,
    conditions: Option<Vec<Condition>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClusterStatus {
    cluster_name: Name,
    conditions: Option<Vec<Condition>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Task {
    approval_request_name: Option<Name>,
    conditions: Option<Vec<Condition>>,
}

fn holding<'a>(conditions: Option<&'a [Condition]>, r#type: &str) -> Option<&'a Condition> {
    Condition::find(conditions?, r#type).filter(|condition| condition.holds())
}

impl Task {
    fn open_approval(self) -> Option<(Name, Option<Timestamp>)> {
        let created = holding(self.conditions.as_deref(), "ApprovalRequestCreated")?;
        let is_open = holding(self.conditions.as_deref(), "ApprovalRequestApproved").is_none();
        Some((self.approval_request_name.filter(|_| is_open)?, created.last_transition_time))
    }
}

impl Stage {
    fn new(status: StageStatus, config: StageConfig) -> Self {
        let started = |one: &ClusterStatus| holding(one.conditions.as_deref(), "Started").is_some();
        let tasks = [status.before_stage_task_status, status.after_stage_task_status];
        Self {
            name: status.stage_name,
            selector: config.label_selector,
            sorting_label: config.sorting_label_key,
            clusters: status
                .clusters
                .iter()
                .flatten()
                .map(|one| (one.cluster_name.clone(), started(one)))
                .collect(),
            finished: holding(status.conditions.as_deref(), "Succeeded").is_some(),
            approval: tasks.into_iter().flatten().flatten().find_map(Task::open_approval),
        }
    }
}

impl From<Wire> for UpdateRun {
    fn from(Wire { metadata, spec, status }: Wire) -> Self {
        let conditions = status.conditions.unwrap_or_default();
        let [initialized, succeeded] =
            ["Initialized", "Succeeded"].map(|one| Condition::find(&conditions, one));
        let phase = match [initialized, succeeded].into_iter().flatten().find(|one| one.fails()) {
            Some(failure) => Phase::Failed(shortened(failure.message.as_deref().unwrap_or_default())),
            None if succeeded.is_some_and(Condition::holds) => Phase::Succeeded,
            None if !initialized.is_some_and(Condition::holds) => Phase::Initializing,
            None if spec.state.is_none_or(|state| state == "Run") => Phase::Running,
            None => Phase::Paused,
        };
        let mut configs =
            status.staged_update_strategy_snapshot.and_then(|one| one.stages).into_iter().flatten();
        let stages = status.stages.filter(|_| phase != Phase::Succeeded).into_iter().flatten();
        Self {
            placement: spec.placement_name,
            strategy: spec.staged_rollout_strategy_name.unwrap_or_default(),
            created: metadata.creation_timestamp,
            since: Condition::latest(&conditions).max(metadata.creation_timestamp),
            stages: stages.map(|stage| Stage::new(stage, configs.next().unwrap_or_default())).collect(),
            phase,
        }
    }
}
