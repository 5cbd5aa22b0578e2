//! A decision: a `PlacementDecision`, which names some of the clusters that a placement chose.

use std::sync::Arc;

use serde::Deserialize;
use smol_str::SmolStr;

use crate::{
    intern::Pool,
    object::{Kind, View, or_default},
};

// A hub has many placements that pick much the same clusters, so names and whole lists are stored once.
static NAMES: Pool<SmolStr> = Pool::new();
static LISTS: Pool<[Arc<SmolStr>]> = Pool::new();

/// The view of a `PlacementDecision`.
#[derive(Debug, Deserialize, PartialEq)]
#[serde(from = "Whole")]
pub struct Decision {
    /// The placement's name, from the label. Nothing else ties a decision to its placement.
    pub placement: Option<SmolStr>,
    /// 0 without the label. An index that is no number sorts last, so that it is never taken for the canaries.
    pub group_index: u32,
    /// Empty without the label.
    pub group_name: SmolStr,
    /// Whether it has `status.decisions`, even an empty one. One restored from a backup has not.
    pub has_status: bool,
    clusters: Arc<[Arc<SmolStr>]>,
}

impl Decision {
    /// Sorted, without repeats.
    pub fn clusters(&self) -> impl Iterator<Item = &SmolStr> {
        self.clusters.iter().map(Arc::as_ref)
    }

    /// Whether it names `cluster`.
    pub fn names(&self, cluster: &str) -> bool {
        self.clusters.binary_search_by(|name| name.as_str().cmp(cluster)).is_ok()
    }
}

impl View for Decision {
    const KIND: Kind = super::DECISION;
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
    #[serde(rename = "cluster.open-cluster-management.io/decision-group-index")]
    group_index: Option<SmolStr>,
    #[serde(rename = "cluster.open-cluster-management.io/decision-group-name")]
    group_name: Option<SmolStr>,
}

#[derive(Default, Deserialize)]
struct Status {
    decisions: Option<Vec<Chosen>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Chosen {
    cluster_name: SmolStr,
}

impl From<Whole> for Decision {
    fn from(Whole { metadata, status }: Whole) -> Self {
        let has_status = status.decisions.is_some();
        let mut clusters: Vec<SmolStr> =
            status.decisions.into_iter().flatten().map(|chosen| chosen.cluster_name).collect();
        clusters.sort();
        clusters.dedup();
        let Labels { placement, group_index, group_name } = metadata.labels;
        Self {
            placement,
            has_status,
            group_index: group_index.map_or(0, |index| index.parse().unwrap_or(u32::MAX)),
            group_name: group_name.unwrap_or_default(),
            clusters: LISTS.share(clusters.into_iter().map(|name| NAMES.share(name)).collect::<Vec<_>>()),
        }
    }
}
