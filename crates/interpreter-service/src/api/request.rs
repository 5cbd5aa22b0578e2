//! One request, whether it came over the wire or from files.

use serde_json::value::RawValue;

use super::{error::Error, fix::Fixes, operation::Operation};

/// The API version of requests, customizations and the webhook's configuration.
pub(crate) const API_VERSION: &str = "config.karmada.io/v1alpha1";
/// The path that Karmada posts requests to.
pub(crate) const ROUTE: &str = "/interpret";

/// The objects stay as the JSON text that they arrived in, so a handler parses only what it reads.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    /// `v1` or `apps/v1`.
    pub(crate) api_version: &'a str,
    pub(crate) kind: &'a str,
    pub(crate) operation: Operation,
    /// Always a JSON object.
    pub(crate) object: &'a RawValue,
    /// The member cluster's copy of the object, for Retain.
    pub(crate) observed: Option<&'a RawValue>,
    /// For `ReviseReplica`.
    pub(crate) replicas: i32,
    /// The list of `{clusterName, status, ...}`, for `AggregateStatus`. It may be empty.
    pub(crate) aggregated_status: Option<&'a RawValue>,
    /// The fixes to answer with.
    pub(crate) fixes: Fixes,
}

impl<'a> Request<'a> {
    /// The observed object, without which Retain cannot be answered.
    pub(crate) fn require_observed(&self) -> Result<&'a RawValue, Error> {
        self.observed.ok_or_else(|| Error::invalid("Retain needs request.observedObject"))
    }
}
