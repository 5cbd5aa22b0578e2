//! The fields of a `ClusterResourcePlacement` or `ResourcePlacement` that we read.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::Arc,
};

use hubside_core::object::or_default;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, de::IgnoredAny};
use smol_str::SmolStr;

use super::{Condition, Pending, Step};
use crate::api::{
    names::{Name, NameSet},
    policy::{Policy, WirePolicy},
};

#[derive(Debug, Deserialize)]
#[serde(try_from = "Wire")]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub(crate) struct Placement {
    /// Set for a `ResourcePlacement`.
    pub(crate) namespace: Option<Name>,
    /// Interned, so placements with equal policies have the same address here.
    pub(crate) policy: Arc<Policy>,
    /// How many clusters a PickN wants.
    pub(crate) number_of_clusters: Option<usize>,
    pub(crate) deleting: bool,
    /// The clusters that the status lists.
    pub(crate) selected: NameSet,
    /// The Scheduled condition is `True`, for this generation.
    pub(crate) fully_scheduled: bool,
    /// The Scheduled condition holds the scheduler's verdict on this generation, good or bad.
    pub(crate) settled: bool,
    /// A hash of the Scheduled condition, to tell when it changes.
    pub(crate) scheduled_digest: u64,
    pub(crate) scheduled_since: Option<Timestamp>,
    /// What stands in place of the verdict, unless it is `settled`.
    pub(crate) unsettled: Option<Box<Pending>>,
    /// The clusters that have a step to go, according to the status.
    pub(crate) pending: Box<[(Name, Pending)]>,
    /// Its rollout is left to update runs.
    pub(crate) external: bool,
    /// How long a rolling update waits for a workload whose availability it cannot track.
    pub(crate) unavailable_period: SignedDuration,
}

impl Placement {
    /// The namespace that a cluster must have. The scheduler asks that of no PickFixed placement.
    pub(crate) fn required_namespace(&self) -> Option<&Name> {
        self.namespace.as_ref().filter(|_| !matches!(*self.policy, Policy::Fixed(_)))
    }
}

#[derive(Deserialize)]
struct Wire {
    kind: Kind,
    metadata: Metadata,
    spec: Option<Spec>,
    #[serde(default, deserialize_with = "or_default")]
    status: Status,
}

#[derive(Deserialize)]
enum Kind {
    ClusterResourcePlacement,
    ResourcePlacement,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    deletion_timestamp: Option<IgnoredAny>,
    namespace: Option<Name>,
    generation: Option<i64>,
    creation_timestamp: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
struct Spec {
    policy: Option<WirePolicy>,
    strategy: Option<Strategy>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Strategy {
    r#type: Option<SmolStr>,
    rolling_update: Option<RollingUpdate>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RollingUpdate {
    unavailable_period_seconds: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    conditions: Option<Vec<Condition>>,
    placement_statuses: Option<Vec<ClusterStatus>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClusterStatus {
    cluster_name: Option<Name>,
    conditions: Option<Vec<Condition>>,
}

impl TryFrom<Wire> for Placement {
    type Error = String;

    fn try_from(Wire { kind, metadata, spec, status }: Wire) -> Result<Self, String> {
        let (namespace, condition_type) = match kind {
            Kind::ClusterResourcePlacement => (None, "ClusterResourcePlacementScheduled"),
            Kind::ResourcePlacement => {
                // A file may leave it out, as for kubectl.
                let namespace = metadata.namespace.filter(|name| !name.is_empty());
                (Some(namespace.unwrap_or_else(|| "default".into())), "ResourcePlacementScheduled")
            }
        };
        let scheduled = Condition::find(status.conditions.as_deref().unwrap_or_default(), condition_type);
        let generation = metadata.generation.unwrap_or(0);
        let current = scheduled.filter(|one| one.observed_generation.unwrap_or(0) == generation);
        let settled = matches!(
            current.and_then(|one| one.reason.as_deref()),
            Some("SchedulingPolicyFulfilled" | "SchedulingPolicyUnfulfilled")
        );
        let unsettled = (!settled).then(|| match current {
            Some(condition) => Pending::of(Step::Scheduled, condition),
            // Nothing dates an edit of the spec.
            None => {
                Pending::unreported(Step::Scheduled, metadata.creation_timestamp.filter(|_| generation <= 1))
            }
        });
        let statuses = status.placement_statuses.iter().flatten();
        let statuses =
            statuses.filter_map(|one| Some((one.cluster_name.clone().filter(|name| !name.is_empty())?, one)));
        let pending = statuses.clone().filter_map(|(name, one)| {
            Some((name, Pending::first(one.conditions.as_deref().unwrap_or_default(), generation)?))
        });
        let Spec { policy, strategy } = spec.unwrap_or_default();
        let (policy, strategy) = (policy.unwrap_or_default(), strategy.unwrap_or_default());
        let unavailable_period = strategy.rolling_update.and_then(|one| one.unavailable_period_seconds);
        Ok(Self {
            namespace,
            number_of_clusters: policy.number_of_clusters.map(|count| usize::try_from(count).unwrap_or(0)),
            policy: policy.intern()?,
            deleting: metadata.deletion_timestamp.is_some(),
            selected: statuses.map(|(name, _)| name).collect::<Vec<_>>().into(),
            fully_scheduled: current.is_some_and(Condition::holds),
            settled,
            scheduled_digest: BuildHasherDefault::<DefaultHasher>::new().hash_one(scheduled),
            scheduled_since: scheduled.and_then(|one| one.last_transition_time),
            unsettled: unsettled.map(Box::new),
            pending: pending.collect(),
            external: strategy.r#type.as_deref() == Some("External"),
            unavailable_period: SignedDuration::from_secs(unavailable_period.unwrap_or(60)),
        })
    }
}
