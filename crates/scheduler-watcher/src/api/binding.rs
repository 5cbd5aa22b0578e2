//! The fields of a binding that say where a placement is, and those of the policy snapshot behind it.

use hubside_core::object::or_default;
use serde::{Deserialize, de::IgnoredAny};
use smol_str::{SmolStr, format_smolstr};

use crate::api::names::Name;

/// On bindings and policy snapshots: the name of their placement.
pub(crate) const PLACEMENT_LABEL: &str = "kubernetes-fleet.io/parent-CRP";
/// `true` on the policy snapshot that the scheduler reads.
pub(crate) const LATEST_LABEL: &str = "kubernetes-fleet.io/is-latest-snapshot";
/// On a policy snapshot: the generation of its placement.
pub(crate) const GENERATION_ANNOTATION: &str = "kubernetes-fleet.io/CRP-generation";

/// A `ClusterResourceBinding` or `ResourceBinding`.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(from = "Wire")]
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
    deletion_timestamp: Option<IgnoredAny>,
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
    cluster_decision: Option<Decision>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Decision {
    cluster_score: Option<Score>,
}

impl From<Wire> for Binding {
    fn from(Wire { kind, metadata, spec }: Wire) -> Self {
        let mut placement = metadata.labels.placement.unwrap_or_default();
        if kind == "ResourceBinding" {
            // A file may leave the namespace out, as for kubectl.
            let namespace = metadata.namespace.as_deref().filter(|name| !name.is_empty());
            placement = format_smolstr!("{}/{placement}", namespace.unwrap_or("default"));
        }
        Self {
            placement: placement.into(),
            cluster: spec.target_cluster,
            snapshot: spec.scheduling_policy_snapshot_name.unwrap_or_default(),
            score: spec.cluster_decision.and_then(|decision| decision.cluster_score),
            live: metadata.deletion_timestamp.is_none() && spec.state.as_deref() != Some("Unscheduled"),
            rolled_out: spec.state.as_deref() != Some("Scheduled"),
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
