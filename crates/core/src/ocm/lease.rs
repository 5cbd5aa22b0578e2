//! The Lease that a cluster's agent renews as its heartbeat.

use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;

use crate::{
    cache::Watch,
    client::Filter,
    object::{Key, Kind, View, or_default},
};

/// The name of every cluster's Lease.
pub const NAME: &str = "managed-cluster-lease";
const DEFAULT_SECONDS: i32 = 60;

/// The Lease is in the namespace that is named after the cluster.
pub fn key(cluster: &str) -> Key {
    Key::new(cluster, NAME)
}

/// Selects by name, because a Lease that has lost its label is still a heartbeat.
pub fn filter() -> Filter {
    Filter { fields: format!("metadata.name={NAME}"), ..Filter::default() }
}

/// The Leases of all clusters.
pub fn watch() -> Watch {
    Watch::new(Kind::LEASE).filter(filter())
}

/// The time between renewals, from a cluster's `leaseDurationSeconds`.
pub fn seconds(of_cluster: Option<i32>) -> i32 {
    of_cluster.filter(|seconds| *seconds != 0).unwrap_or(DEFAULT_SECONDS)
}

/// A cluster's Lease.
#[derive(Debug, Deserialize)]
pub struct Lease {
    /// Its spec.
    #[serde(default, deserialize_with = "or_default")]
    pub spec: LeaseSpec,
}

/// The spec of a [`Lease`].
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LeaseSpec {
    /// The last renewal, by the agent's clock.
    #[serde(default, deserialize_with = "crate::clock::lenient")]
    pub renew_time: Option<Timestamp>,
}

impl View for Lease {
    const KIND: Kind = Kind::LEASE;
}
