//! The fields of a binding that say where a placement is and how far it has come, and those of the policy snapshot behind it.

use hubside_core::object::{Key, or_default};
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use smol_str::{SmolStr, format_smolstr};

use super::{Condition, Pending, Step, names::Name, step::shortened};

/// On bindings and policy snapshots: the name of their placement.
pub(crate) const PLACEMENT_LABEL: &str = "kubernetes-fleet.io/parent-CRP";
/// `true` on the policy snapshot that the scheduler reads.
pub(crate) const LATEST_LABEL: &str = "kubernetes-fleet.io/is-latest-snapshot";
/// On a policy snapshot: the generation of its placement.
pub(crate) const GENERATION_ANNOTATION: &str = "kubernetes-fleet.io/CRP-generation";

/// A `ClusterResourceBinding` or `ResourceBinding`.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(from = "Wire")]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub(crate) struct Binding {
    /// `name` or `namespace/name`.
    pub(crate) placement: Name,
    pub(crate) cluster: Name,
    /// The policy snapshot that it was made under.
    pub(crate) snapshot: Name,
    /// The scores from when the cluster was picked.
    pub(crate) score: Option<Score>,
    /// Neither unscheduled nor being deleted.
    pub(crate) live: bool,
    /// Past the state `Scheduled`.
    pub(crate) rolled_out: bool,
    pub(crate) deleting: bool,
    /// It has been rolled out at some time, so the cluster has a Work.
    pub(crate) has_workload: bool,
    pub(crate) available: bool,
    /// It has failed, or only reports differences, so no disruption budget stops its eviction.
    pub(crate) outside_budget: bool,
    /// `None` once it is available.
    pub(crate) pending: Option<Box<Pending>>,
    /// The last sign of change. Marking it as unscheduled leaves no date, but KubeFleet then dates its conditions anew.
    pub(crate) changed: Option<Timestamp>,
}

/// Ordered as the scheduler ranks: by spread first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default)]
pub(crate) struct Score {
    #[serde(rename = "priorityScore", deserialize_with = "or_default")]
    pub(crate) spread: i32,
    #[serde(rename = "affinityScore", deserialize_with = "or_default")]
    pub(crate) affinity: i32,
}

/// A `ClusterSchedulingPolicySnapshot` or `SchedulingPolicySnapshot`.
#[derive(Debug, Deserialize)]
#[serde(from = "WireSnapshot")]
pub(crate) struct Snapshot {
    /// The placement's name, without its namespace.
    pub(crate) placement: SmolStr,
    pub(crate) latest: bool,
    /// [`GENERATION_ANNOTATION`], as it is spelled.
    pub(crate) generation: Option<SmolStr>,
}

#[derive(Deserialize)]
struct Wire {
    kind: SmolStr,
    metadata: Metadata,
    spec: Spec,
    #[serde(default, deserialize_with = "or_default")]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    conditions: Option<Vec<Condition>>,
    failed_placements: Option<Vec<FailedResource>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FailedResource {
    kind: SmolStr,
    namespace: SmolStr,
    name: SmolStr,
    condition: Option<Condition>,
}

#[derive(Deserialize)]
struct WireSnapshot {
    metadata: Metadata,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    namespace: Option<SmolStr>,
    #[serde(default, deserialize_with = "or_default")]
    labels: Labels,
    #[serde(default, deserialize_with = "or_default")]
    annotations: Annotations,
    generation: Option<i64>,
    creation_timestamp: Option<Timestamp>,
    deletion_timestamp: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
struct Labels {
    #[serde(rename = "kubernetes-fleet.io/parent-CRP")]
    placement: Option<SmolStr>,
    #[serde(rename = "kubernetes-fleet.io/is-latest-snapshot")]
    latest: Option<SmolStr>,
}

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(rename = "kubernetes-fleet.io/CRP-generation")]
    generation: Option<SmolStr>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    target_cluster: Name,
    state: Option<SmolStr>,
    scheduling_policy_snapshot_name: Option<Name>,
    resource_snapshot_name: Option<SmolStr>,
    cluster_decision: Option<Decision>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Decision {
    cluster_score: Option<Score>,
}

impl From<Wire> for Binding {
    fn from(Wire { kind, metadata, spec, status }: Wire) -> Self {
        let mut placement = metadata.labels.placement.unwrap_or_default();
        if kind == "ResourceBinding" {
            // A file may leave the namespace out, as for kubectl.
            let namespace = metadata.namespace.as_deref().filter(|name| !name.is_empty());
            placement = format_smolstr!("{}/{placement}", namespace.unwrap_or("default"));
        }
        let (conditions, generation) =
            (status.conditions.unwrap_or_default(), metadata.generation.unwrap_or(0));
        let current = |r#type| Condition::find(&conditions, r#type).filter(|one| one.is_about(generation));
        let rolled_out = spec.state.as_deref() != Some("Scheduled");
        let mut pending = Pending::first(&conditions, generation);
        if let Some(pending) = &mut pending {
            pending.since = pending.since.or(metadata.creation_timestamp.filter(|_| !rolled_out));
            // The condition names only the Work, and the cause stands beside the resource.
            if let Some(resource) =
                status.failed_placements.iter().flatten().next().filter(|_| pending.step >= Step::Applied)
            {
                let why =
                    resource.condition.as_ref().and_then(|one| one.message.as_deref()).unwrap_or_default();
                let name = Key::new(resource.namespace.clone(), resource.name.clone());
                pending.message = shortened(&format!("{}: {} {name}: {why}", pending.message, resource.kind));
            }
        }
        let steps = ["Overridden", "WorkSynchronized", "Applied", "Available"];
        Self {
            deleting: metadata.deletion_timestamp.is_some(),
            has_workload: rolled_out && spec.resource_snapshot_name.is_some_and(|name| !name.is_empty()),
            available: current("Available").is_some_and(Condition::holds),
            outside_budget: steps.into_iter().filter_map(current).any(Condition::fails)
                || current("DiffReported").is_some(),
            pending: pending.map(Box::new),
            changed: Condition::latest(&conditions)
                .max(metadata.creation_timestamp)
                .max(metadata.deletion_timestamp),
            placement: placement.into(),
            cluster: spec.target_cluster,
            snapshot: spec.scheduling_policy_snapshot_name.unwrap_or_default(),
            score: spec.cluster_decision.and_then(|decision| decision.cluster_score),
            live: metadata.deletion_timestamp.is_none() && spec.state.as_deref() != Some("Unscheduled"),
            rolled_out,
        }
    }
}

impl From<WireSnapshot> for Snapshot {
    fn from(WireSnapshot { metadata }: WireSnapshot) -> Self {
        Self {
            placement: metadata.labels.placement.unwrap_or_default(),
            latest: metadata.labels.latest.as_deref() == Some("true"),
            generation: metadata.annotations.generation,
        }
    }
}
