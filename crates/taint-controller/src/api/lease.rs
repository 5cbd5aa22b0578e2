//! The Lease that a cluster's agent renews as its heartbeat.

use hubside_core::{
    cache::Watch,
    client::Filter,
    object::{Key, Kind, View, or_default},
};
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;

pub(crate) const NAME: &str = "managed-cluster-lease";

/// The Lease is in the namespace that is named after the cluster.
pub(crate) fn key(cluster: &str) -> Key {
    Key::new(cluster, NAME)
}

/// Selects by name, because a Lease that has lost its label is still a heartbeat.
pub(crate) fn filter() -> Filter {
    Filter { fields: format!("metadata.name={NAME}"), ..Filter::default() }
}

pub(crate) fn watch() -> Watch {
    Watch::new(Kind::LEASE).filter(filter())
}

#[derive(Debug, Deserialize)]
pub(crate) struct Lease {
    #[serde(default, deserialize_with = "or_default")]
    pub(crate) spec: LeaseSpec,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct LeaseSpec {
    #[serde(default, deserialize_with = "hubside_core::clock::lenient")]
    pub(crate) renew_time: Option<Timestamp>,
}

impl View for Lease {
    const KIND: Kind = Kind::LEASE;
}
