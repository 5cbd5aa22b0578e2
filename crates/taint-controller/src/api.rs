//! The fields that we read.

use std::fmt;

use hubside_core::{
    cache::Watch,
    client::Filter,
    object::{Kind, View, or_default},
};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use smol_str::SmolStr;

pub(crate) const CLUSTER: Kind = Kind {
    group: "cluster.open-cluster-management.io",
    version: "v1",
    name: "ManagedCluster",
    plural: "managedclusters",
    namespaced: false,
};
pub(crate) const AVAILABLE: &str = "ManagedClusterConditionAvailable";
const ACCEPTED: &str = "HubAcceptedManagedCluster";
/// In the namespace that is named after the cluster.
pub(crate) const LEASE_NAME: &str = "managed-cluster-lease";
const DEFAULT_LEASE_SECONDS: i32 = 60;

/// Selects by name, because a Lease that has lost its label is a heartbeat all the same.
pub(crate) fn heartbeat_leases(namespace: &str) -> Filter {
    Filter {
        namespace: namespace.to_owned(),
        fields: format!("metadata.name={LEASE_NAME}"),
        ..Filter::default()
    }
}

pub(crate) fn watch_leases(namespace: &str) -> Watch {
    Watch::new(Kind::LEASE).filter(heartbeat_leases(namespace))
}

#[derive(Debug, Deserialize)]
#[serde(from = "WholeCluster")]
pub(crate) struct Cluster {
    /// The Available condition, and its place in the list.
    pub(crate) available: Option<(Availability, usize)>,
    /// Whether the hub has ever accepted it, whatever it says now.
    pub(crate) was_accepted: bool,
    pub(crate) lease_duration: SignedDuration,
    pub(crate) taints: Box<[Taint]>,
}

impl View for Cluster {
    const PAGE_SIZE: u32 = 100;
}

impl Cluster {
    pub(crate) fn availability(&self) -> Option<Availability> {
        self.available.map(|(availability, _)| availability)
    }

    pub(crate) fn own_taints(&self) -> impl Iterator<Item = OwnTaint> {
        self.taints.iter().filter_map(|taint| taint.own)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) enum Availability {
    True,
    False,
    Unknown,
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "Box<RawValue>")]
pub(crate) struct Taint {
    pub(crate) own: Option<OwnTaint>,
    /// Whole, because a patch has to send the list back with every field.
    pub(crate) json: Box<RawValue>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum OwnTaint {
    Unavailable,
    Unreachable,
}

impl OwnTaint {
    pub(crate) const EFFECT: &str = "NoSelect";

    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::Unavailable => "cluster.open-cluster-management.io/unavailable",
            Self::Unreachable => "cluster.open-cluster-management.io/unreachable",
        }
    }
}

impl fmt::Display for OwnTaint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl TryFrom<Box<RawValue>> for Taint {
    type Error = serde_json::Error;

    fn try_from(json: Box<RawValue>) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Identity {
            key: Option<String>,
            value: Option<SmolStr>,
            effect: Option<SmolStr>,
        }

        let Identity { key, value, effect } = serde_json::from_str(json.get())?;
        let plain = value.unwrap_or_default().is_empty() && effect.as_deref() == Some(OwnTaint::EFFECT);
        let mut ours = [OwnTaint::Unavailable, OwnTaint::Unreachable].into_iter();
        Ok(Self { own: ours.find(|own| plain && key.as_deref() == Some(own.key())), json })
    }
}

#[derive(Deserialize)]
struct WholeCluster {
    #[serde(default, deserialize_with = "or_default")]
    spec: ClusterSpec,
    #[serde(default, deserialize_with = "or_default")]
    status: ClusterStatus,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClusterSpec {
    lease_duration_seconds: Option<i32>,
    #[serde(default, deserialize_with = "or_default")]
    taints: Box<[Taint]>,
}

#[derive(Default, Deserialize)]
struct ClusterStatus {
    #[serde(default, deserialize_with = "or_default")]
    conditions: Vec<Condition>,
}

#[derive(Deserialize)]
struct Condition {
    r#type: Option<String>,
    status: Option<SmolStr>,
}

impl From<WholeCluster> for Cluster {
    fn from(WholeCluster { spec, status }: WholeCluster) -> Self {
        let place_of =
            |name| status.conditions.iter().position(|found| found.r#type.as_deref() == Some(name));
        let availability = |place: usize| match status.conditions[place].status.as_deref() {
            Some("True") => Availability::True,
            Some("False") => Availability::False,
            _ => Availability::Unknown,
        };
        let seconds =
            spec.lease_duration_seconds.filter(|seconds| *seconds != 0).unwrap_or(DEFAULT_LEASE_SECONDS);
        Self {
            available: place_of(AVAILABLE).map(|place| (availability(place), place)),
            was_accepted: place_of(ACCEPTED).is_some(),
            lease_duration: SignedDuration::from_secs(seconds.into()),
            taints: spec.taints,
        }
    }
}

#[derive(Debug, Deserialize)]
pub(crate) struct Lease {
    #[serde(default, deserialize_with = "or_default")]
    pub(crate) spec: LeaseSpec,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct LeaseSpec {
    #[serde(default, deserialize_with = "time")]
    pub(crate) renew_time: Option<Timestamp>,
}

impl View for Lease {}

/// A time that we cannot represent, such as the last day of the year 9999, is as good as none.
fn time<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<Timestamp>, D::Error> {
    Ok(Option::<String>::deserialize(from)?.and_then(|text| text.parse().ok()))
}

/// A cluster named `c` with this Available status, for tests.
#[cfg(test)]
pub(crate) fn sample(
    available: Option<&str>,
    spec: &serde_json::Value,
) -> hubside_core::object::Object<Cluster> {
    use serde_json::json;

    let available = available.map(|status| json!({"type": AVAILABLE, "status": status}));
    let conditions: Vec<_> =
        [json!({"type": ACCEPTED, "status": "False"})].into_iter().chain(available).collect();
    let metadata = json!({"name": "c", "uid": "u", "resourceVersion": "7"});
    let cluster = json!({"metadata": metadata, "spec": spec, "status": {"conditions": conditions}});
    hubside_core::object::Object::from_value(&cluster).unwrap()
}
