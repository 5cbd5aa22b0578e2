//! The labels of a `Work` that tie it to its binding.

use hubside_core::object::or_default;
use serde::Deserialize;
use smol_str::SmolStr;

/// The namespace of a cluster's Works is this and the cluster's name.
pub(crate) const NAMESPACE_PREFIX: &str = "fleet-member-";
pub(crate) const BINDING_LABEL: &str = "kubernetes-fleet.io/parent-resource-binding";
/// The hash of the overrides that the Work was made with.
pub(crate) const OVERRIDES_ANNOTATION: &str = "kubernetes-fleet.io/parent-resource-override-snapshot-hash";

#[derive(Debug, Deserialize)]
pub(crate) struct Work {
    metadata: Metadata,
}

#[derive(Debug, Deserialize)]
struct Metadata {
    #[serde(default, deserialize_with = "or_default")]
    labels: Labels,
}

#[derive(Debug, Default, Deserialize)]
struct Labels {
    #[serde(rename = "kubernetes-fleet.io/parent-resource-binding")]
    binding: Option<SmolStr>,
    #[serde(rename = "kubernetes-fleet.io/parent-placement-namespace")]
    placement_namespace: Option<SmolStr>,
}

impl Work {
    pub(crate) fn binding(&self) -> &str {
        self.metadata.labels.binding.as_deref().unwrap_or_default()
    }

    /// Empty for a `ClusterResourcePlacement`.
    pub(crate) fn placement_namespace(&self) -> &str {
        self.metadata.labels.placement_namespace.as_deref().unwrap_or_default()
    }
}
