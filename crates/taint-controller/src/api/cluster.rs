//! `ManagedCluster`.

use hubside_core::{
    cache::Watch,
    client::Filter,
    clock,
    object::{Kind, View, or_default},
    ocm::{AVAILABLE, CLUSTER, CORDONED, Taint, UNHEALTHY, lease},
};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::taint::{HealthTaint, StoredTaint};

/// The annotation with the `--reason` of `cordon` or `drain`.
pub(crate) const CORDON_REASON: &str = "hubside.io/cordon-reason";
/// The annotation that `release-brake` writes: the `renewTime` of the Lease then. A renewal makes it void.
pub(crate) const BRAKE_RELEASED: &str = "hubside.io/brake-released";
const ACCEPTED: &str = "HubAcceptedManagedCluster";
const FIRST_TAINT_WITHIN: SignedDuration = SignedDuration::from_secs(20);

/// The clusters that match the label `selector`, or all.
pub(crate) fn filter(selector: Option<&str>) -> Filter {
    Filter { labels: selector.unwrap_or_default().to_owned(), ..Filter::default() }
}

pub(crate) fn watch(selector: Option<&str>) -> Watch {
    Watch::of::<Cluster>().filter(filter(selector))
}

#[derive(Debug, Deserialize)]
#[serde(from = "WholeCluster")]
pub(crate) struct Cluster {
    pub(crate) available: Option<Available>,
    /// Whether the hub has ever accepted the cluster, even if it is denied now.
    pub(crate) was_accepted: bool,
    /// Whether the admin denies its agent now, which then falls silent through no fault of the hub's.
    pub(crate) is_shut_out: bool,
    /// Whether it still has the taint that it got for having no Available condition when it was made.
    pub(crate) has_first_taint: bool,
    lease_seconds: i32,
    pub(crate) taints: Box<[StoredTaint]>,
    pub(crate) annotations: Annotations,
}

#[derive(Debug, Default, Deserialize)]
pub(crate) struct Annotations {
    #[serde(rename = "hubside.io/cordon-reason")]
    pub(crate) cordon_reason: Option<Box<str>>,
    #[serde(rename = "hubside.io/brake-released")]
    pub(crate) brake_released: Option<Box<str>>,
}

impl View for Cluster {
    const KIND: Kind = CLUSTER;
}

impl Cluster {
    pub(crate) fn availability(&self) -> Option<Availability> {
        self.available.map(|available| available.status)
    }

    pub(crate) fn health_taints(&self) -> impl Iterator<Item = HealthTaint> {
        self.taints.iter().filter_map(|taint| HealthTaint::of(&taint.fields))
    }

    pub(crate) fn health_taint(&self, which: HealthTaint) -> Option<&Taint> {
        self.taints.iter().map(|taint| &taint.fields).find(|taint| HealthTaint::of(taint) == Some(which))
    }

    /// Whether it has the taint that says that we hold back OCM's.
    pub(crate) fn is_held(&self) -> bool {
        self.taints.iter().any(|taint| taint.fields.key == UNHEALTHY)
    }

    pub(crate) fn cordon(&self) -> Option<&Taint> {
        self.taints.iter().map(|taint| &taint.fields).find(|taint| taint.key == CORDONED)
    }

    /// `count` of the cluster's lease durations.
    pub(crate) fn lease_durations(&self, count: i32) -> SignedDuration {
        SignedDuration::from_secs(i64::from(self.lease_seconds) * i64::from(count))
    }
}

/// The Available condition.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Available {
    pub(crate) status: Availability,
    /// `lastTransitionTime`, by the clock of whoever wrote it.
    pub(crate) changed: Option<Timestamp>,
    /// The position in `status.conditions`, for a JSON Patch.
    pub(crate) index: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) enum Availability {
    True,
    False,
    Unknown,
}

#[derive(Deserialize)]
struct WholeCluster {
    metadata: Metadata,
    #[serde(default, deserialize_with = "or_default")]
    spec: ClusterSpec,
    #[serde(default, deserialize_with = "or_default")]
    status: ClusterStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    #[serde(default, deserialize_with = "clock::lenient")]
    creation_timestamp: Option<Timestamp>,
    #[serde(default, deserialize_with = "or_default")]
    annotations: Annotations,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClusterSpec {
    hub_accepts_client: Option<bool>,
    lease_duration_seconds: Option<i32>,
    #[serde(default, deserialize_with = "or_default")]
    taints: Box<[StoredTaint]>,
}

#[derive(Default, Deserialize)]
struct ClusterStatus {
    #[serde(default, deserialize_with = "or_default")]
    conditions: Vec<Condition>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Condition {
    r#type: Option<String>,
    status: Option<SmolStr>,
    #[serde(default, deserialize_with = "clock::lenient")]
    last_transition_time: Option<Timestamp>,
}

impl From<WholeCluster> for Cluster {
    fn from(WholeCluster { metadata, spec, status }: WholeCluster) -> Self {
        let find = |name| {
            status.conditions.iter().enumerate().find(|(_, found)| found.r#type.as_deref() == Some(name))
        };
        let available = find(AVAILABLE).map(|(index, condition)| Available {
            status: match condition.status.as_deref() {
                Some("True") => Availability::True,
                Some("False") => Availability::False,
                _ => Availability::Unknown,
            },
            changed: condition.last_transition_time,
            index,
        });
        let has_first_taint = spec.taints.iter().any(|StoredTaint { fields, .. }| {
            let times =
                (metadata.creation_timestamp, fields.time_added, available.and_then(|found| found.changed));
            let (Some(created), Some(added), Some(changed)) = times else { return false };
            HealthTaint::of(fields) == Some(HealthTaint::Unreachable)
                && added < changed
                && (SignedDuration::ZERO..=FIRST_TAINT_WITHIN).contains(&added.duration_since(created))
        });
        Self {
            available,
            is_shut_out: spec.hub_accepts_client != Some(true),
            has_first_taint,
            was_accepted: find(ACCEPTED).is_some(),
            lease_seconds: lease::seconds(spec.lease_duration_seconds),
            taints: spec.taints,
            annotations: metadata.annotations,
        }
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use hubside_core::object::Object;
    use serde_json::{Value, json};

    use super::*;

    /// The time `second` seconds after the epoch.
    pub(crate) fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    /// An accepted cluster named `c` with this Available status.
    pub(crate) fn sample(available: Option<&str>, spec: &Value) -> Object<Cluster> {
        let available = available.map(|status| json!({"type": AVAILABLE, "status": status}));
        let conditions: Vec<_> =
            [json!({"type": ACCEPTED, "status": "False"})].into_iter().chain(available).collect();
        let metadata = json!({"name": "c", "uid": "u", "resourceVersion": "7"});
        let mut spec = spec.clone();
        spec["hubAcceptsClient"] = spec["hubAcceptsClient"].as_bool().unwrap_or(true).into();
        let cluster = json!({"metadata": metadata, "spec": spec, "status": {"conditions": conditions}});
        Object::from_value(&cluster).unwrap()
    }
}
