//! A cluster: a `ManagedCluster`.

use std::{collections::BTreeMap, sync::Arc};

use hubside_core::{
    intern::Pool,
    object::{Kind, View, or_default},
    ocm::{self, NO_SELECT, OFFLINE_TAINTS, Taint, lease},
};
use k8s_openapi::jiff::Timestamp;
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
    /// Whether Available is False or Unknown, or it has one of OCM's two taints. A brake may hold those back.
    pub(crate) is_offline: bool,
    /// Since when Available has not been True.
    pub(crate) offline_since: Option<Timestamp>,
    pub(crate) lease_seconds: i32,
}

impl Cluster {
    pub(crate) fn is_drained(&self) -> bool {
        self.taints.iter().any(|taint| taint == ocm::CORDONED)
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
    #[serde(default, deserialize_with = "or_default")]
    status: Status,
}

#[derive(Default, Deserialize)]
struct Status {
    #[serde(default, deserialize_with = "or_default")]
    conditions: Vec<Condition>,
}

#[derive(Deserialize)]
struct Condition {
    #[serde(default, deserialize_with = "or_default")]
    r#type: SmolStr,
    #[serde(default, deserialize_with = "or_default")]
    status: SmolStr,
    #[serde(default, deserialize_with = "or_default", rename = "lastTransitionTime")]
    since: SmolStr,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(default, deserialize_with = "or_default")]
    generation: i64,
    #[serde(default, deserialize_with = "or_default")]
    annotations: BTreeMap<SmolStr, Option<SmolStr>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    lease_duration_seconds: Option<i32>,
    #[serde(default, deserialize_with = "or_default")]
    taints: Vec<Taint>,
}

impl From<Whole> for Cluster {
    fn from(Whole { metadata, spec, status }: Whole) -> Self {
        let evicts =
            |taint: &Taint| taint.effect == NO_SELECT || OFFLINE_TAINTS.contains(&taint.key.as_str());
        let taints: Vec<SmolStr> = spec.taints.into_iter().filter(evicts).map(|taint| taint.key).collect();
        let down =
            status.conditions.iter().find(|found| found.r#type == ocm::AVAILABLE && found.status != "True");
        Self {
            generation: metadata.generation,
            annotations: prefixed(metadata.annotations, &[]),
            is_offline: taints.iter().any(|taint| OFFLINE_TAINTS.contains(&taint.as_str())) || down.is_some(),
            offline_since: down.and_then(|down| down.since.parse().ok()),
            lease_seconds: lease::seconds(spec.lease_duration_seconds),
            taints: TAINTS.share(taints),
        }
    }
}
