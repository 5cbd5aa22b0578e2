//! A cluster: a `ManagedCluster`.

use std::{collections::BTreeMap, sync::Arc};

use hubside_core::{
    intern::Pool,
    object::{Kind, View, or_default},
    ocm::{self, NO_SELECT, OFFLINE_TAINTS, Taint},
};
use serde::Deserialize;
use smol_str::SmolStr;

use super::installation::{Annotation, prefixed};

static TAINTS: Pool<[SmolStr]> = Pool::new();

#[derive(Debug, Deserialize, PartialEq)]
#[serde(from = "Whole")]
pub(crate) struct Cluster {
    /// Tells a taint that came and went from none at all.
    pub(crate) generation: i64,
    pub(crate) annotations: Arc<[Annotation]>,
    /// The keys of the taints for which a placement may drop it.
    pub(crate) taints: Arc<[SmolStr]>,
}

impl Cluster {
    pub(crate) fn is_offline(&self) -> bool {
        self.taints.iter().any(|taint| OFFLINE_TAINTS.contains(&taint.as_str()))
    }
}

impl View for Cluster {
    const KIND: Kind = ocm::CLUSTER;
}

#[derive(Deserialize)]
struct Whole {
    metadata: Metadata,
    #[serde(default, deserialize_with = "or_default")]
    spec: Spec,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(default, deserialize_with = "or_default")]
    generation: i64,
    #[serde(default, deserialize_with = "or_default")]
    annotations: BTreeMap<SmolStr, Option<SmolStr>>,
}

#[derive(Default, Deserialize)]
struct Spec {
    #[serde(default, deserialize_with = "or_default")]
    taints: Vec<Taint>,
}

impl From<Whole> for Cluster {
    fn from(Whole { metadata, spec }: Whole) -> Self {
        let evicts =
            |taint: &Taint| taint.effect == NO_SELECT || OFFLINE_TAINTS.contains(&taint.key.as_str());
        let taints: Vec<_> = spec.taints.into_iter().filter(evicts).map(|taint| taint.key).collect();
        Self {
            generation: metadata.generation,
            annotations: prefixed(metadata.annotations, &[]),
            taints: TAINTS.share(taints),
        }
    }
}
