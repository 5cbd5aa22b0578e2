//! What becomes of a cluster's add-ons when it is drained, which depends on who manages each.

use std::collections::HashSet;

use hubside_core::{
    cache::Watch,
    cli::warn,
    client::{Filter, Program},
    instance,
    object::{Exists, Key, Object},
    ocm::{INSTALLATION, older},
    source::Source,
};
use serde::Deserialize;

use crate::api::{
    addon::{Addon, STOCK_LIFECYCLE},
    cluster::Cluster,
};

const ADDON_INDEXER: Program = Program { name: "addon-indexer", version: "" };

/// What we read of the settings that an addon-indexer publishes.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Indexer {
    lifecycle: String,
    keep_offline: bool,
}

/// What happens to an installation once no placement of its add-on has the cluster.
pub(super) enum Fate {
    Stays(&'static str),
    Removed(&'static str),
}

#[derive(Default)]
pub(super) struct Addons {
    all: Vec<Object<Addon>>,
    installed: HashSet<Key>,
    indexers: Vec<Indexer>,
}

impl Addons {
    pub(super) async fn read(source: &Source, clusters: &[Object<Cluster>]) -> anyhow::Result<Self> {
        let namespace = if let [only] = clusters { only.key.name.to_string() } else { String::new() };
        let installations = Watch::new(older(INSTALLATION)).or_else(INSTALLATION).optional();
        let installed =
            source.list::<Exists>(&installations.filter(Filter { namespace, ..Filter::default() })).await?;
        let indexers = instance::find(source, ADDON_INDEXER).await.unwrap_or_else(|error| {
            warn(&format!("taking addon-indexer to run with its defaults: {error:#}"));
            Vec::new()
        });
        Ok(Self {
            all: source.list(&Watch::of::<Addon>().optional()).await?,
            installed: installed.into_iter().map(|found| found.key).collect(),
            indexers: indexers.into_iter().map(|found| found.settings).collect(),
        })
    }

    /// The add-ons that `cluster` has, by name.
    pub(super) fn on<'a>(&'a self, cluster: &'a str) -> impl Iterator<Item = (&'a Key, &'a Addon)> {
        let installed = self
            .all
            .iter()
            .filter(move |addon| self.installed.contains(&Key::new(cluster, addon.key.name.clone())));
        installed.filter_map(|addon| Some((&addon.key, addon.view.as_ref().ok()?)))
    }

    pub(super) fn fate(&self, addon: &Addon) -> Fate {
        let indexer = self.indexers.iter().find(|indexer| indexer.lifecycle == addon.lifecycle());
        match (addon.lifecycle(), indexer.map(|indexer| indexer.keep_offline)) {
            (STOCK_LIFECYCLE, Some(true)) => Fate::Stays("stays, unless the stock manager still runs"),
            (STOCK_LIFECYCLE, _) => Fate::Removed("is removed by the stock manager"),
            (_, Some(false)) => Fate::Removed("is removed by addon-indexer"),
            ("hubside", _) | (_, Some(true)) => Fate::Stays("stays: addon-indexer keeps it"),
            _ => Fate::Stays("stays, unless its own manager removes it"),
        }
    }
}
