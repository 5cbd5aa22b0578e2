//! A decision: a `PlacementDecision`, which names some of the clusters that a placement chose.

use hubside_core::object::{View, or_default};
use serde::Deserialize;
use smol_str::SmolStr;

pub(crate) const PLACEMENT_LABEL: &str = "cluster.open-cluster-management.io/placement";

#[derive(Debug, Deserialize, PartialEq)]
#[serde(from = "Whole")]
pub(crate) struct Decision {
    /// The placement's name, from the label. Nothing else ties a decision to its placement.
    pub(crate) placement: Option<SmolStr>,
    /// Sorted.
    pub(crate) clusters: Box<[SmolStr]>,
}

impl View for Decision {
    const PAGE_SIZE: u32 = 100;
}

#[derive(Deserialize)]
struct Whole {
    metadata: Metadata,
    #[serde(default, deserialize_with = "or_default")]
    status: Status,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(default, deserialize_with = "or_default")]
    labels: Labels,
}

#[derive(Default, Deserialize)]
struct Labels {
    #[serde(rename = "cluster.open-cluster-management.io/placement")]
    placement: Option<SmolStr>,
}

#[derive(Default, Deserialize)]
struct Status {
    #[serde(default, deserialize_with = "or_default")]
    decisions: Vec<Chosen>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Chosen {
    cluster_name: SmolStr,
}

impl From<Whole> for Decision {
    fn from(Whole { metadata, status }: Whole) -> Self {
        let mut clusters: Vec<SmolStr> =
            status.decisions.into_iter().map(|chosen| chosen.cluster_name).collect();
        clusters.sort();
        clusters.dedup();
        Self { placement: metadata.labels.placement, clusters: clusters.into() }
    }
}
