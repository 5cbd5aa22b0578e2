//! A work: a `ManifestWork` that an add-on's own manager rendered. Its manifests may hold Secrets, and are
//! never parsed or kept.

use std::{collections::BTreeMap, sync::Arc};

use hubside_core::{
    cache::Watch,
    client::Filter,
    intern::Pool,
    object::{Kind, View, or_default},
};
use serde::Deserialize;
use smol_str::SmolStr;

pub(crate) const ADDON_LABEL: &str = "open-cluster-management.io/addon-name";

static HASHES: Pool<[(SmolStr, SmolStr)]> = Pool::new();

#[derive(Debug, Deserialize, PartialEq)]
#[serde(from = "Whole")]
pub(crate) struct Work {
    pub(crate) addon: SmolStr,
    /// In hosted mode, the namespace of its installation.
    pub(crate) hosted_for: Option<SmolStr>,
    /// The hash of each config that it was rendered from, sorted by key. `None` matches no list of configs.
    pub(crate) hashes: Option<Arc<[(SmolStr, SmolStr)]>>,
    pub(crate) ready: bool,
}

impl View for Work {
    const KIND: Kind = Kind {
        group: "work.open-cluster-management.io",
        version: "v1",
        name: "ManifestWork",
        plural: "manifestworks",
        namespaced: true,
    };
}

impl Work {
    /// The works that pass a label selector. A hub without the CRD has none.
    pub(crate) fn watch(labels: String) -> Watch {
        Watch::of::<Self>().filter(Filter { labels, ..Filter::default() }).optional()
    }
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
    generation: i64,
    #[serde(default, deserialize_with = "or_default")]
    labels: Labels,
    #[serde(default, deserialize_with = "or_default")]
    annotations: Annotations,
}

#[derive(Default, Deserialize)]
struct Labels {
    #[serde(rename = "open-cluster-management.io/addon-name")]
    addon: Option<SmolStr>,
    #[serde(rename = "open-cluster-management.io/addon-namespace")]
    hosted_for: Option<SmolStr>,
}

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(rename = "open-cluster-management.io/config-spec-hash")]
    hashes: Option<String>,
}

/// A status that cannot be read is not ready. An unreadable work would belong to no installation, which
/// could then complete without it.
#[derive(Default, Deserialize)]
struct Status {
    #[serde(default)]
    conditions: serde_json::Value,
}

impl From<Whole> for Work {
    fn from(Whole { metadata, status }: Whole) -> Self {
        let holds = |r#type: &str| {
            let found = status.conditions.as_array().into_iter().flatten().find(|c| c["type"] == r#type);
            found.is_some_and(|condition| {
                condition["status"] == "True"
                    && condition["observedGeneration"].as_i64().unwrap_or(0) == metadata.generation
            })
        };
        let ready = holds("Applied") && holds("Available");
        let text = metadata.annotations.hashes.as_deref().unwrap_or("{}");
        let hashes = serde_json::from_str::<BTreeMap<SmolStr, SmolStr>>(text).ok();
        Self {
            addon: metadata.labels.addon.unwrap_or_default(),
            hosted_for: metadata.labels.hosted_for,
            hashes: hashes
                .filter(|hashes| hashes.values().all(|hash| !hash.is_empty()))
                .map(|hashes| HASHES.share(Vec::from_iter(hashes))),
            ready,
        }
    }
}
