//! Which instance looks after which cluster, by what the leaders have published.

use std::collections::HashSet;

use hubside_core::{
    instance::{self, Instance},
    object::Key,
    source::Source,
};

use super::fleet;
use crate::{PROGRAM, settings::Settings};

pub(super) struct Shard {
    pub(super) instance: Instance<Settings>,
    /// `None` for every cluster.
    members: Option<HashSet<Key>>,
}

impl Shard {
    pub(super) fn has(&self, cluster: &Key) -> bool {
        self.members.as_ref().is_none_or(|members| members.contains(cluster))
    }
}

/// Those that have a leader come first.
pub(super) async fn read(source: &Source) -> anyhow::Result<Vec<Shard>> {
    let mut shards = Vec::new();
    for instance in instance::find::<Settings>(source, PROGRAM).await? {
        let mut members = None;
        if let Some(selector) = &instance.settings.cluster_selector {
            let clusters = fleet::clusters(source, Some(selector)).await?;
            members = Some(clusters.into_iter().map(|cluster| cluster.key).collect());
        }
        shards.push(Shard { instance, members });
    }
    Ok(shards)
}

pub(super) fn of<'a>(shards: &'a [Shard], cluster: &Key) -> Option<&'a Shard> {
    shards.iter().find(|shard| shard.has(cluster))
}
