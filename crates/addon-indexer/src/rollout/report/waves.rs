//! The order in which the clusters that still wait will get their configs.

use std::collections::BTreeMap;

use hubside_core::object::Key;
use serde::Serialize;
use smol_str::SmolStr;

use crate::rollout::{pacer::ClusterState, report::Snapshot, strategy::Stage};

/// Clusters that go together. A window slides, so its waves are exact only if they finish together.
#[derive(Debug, PartialEq, Serialize)]
pub(crate) struct Wave {
    pub(crate) placement: Option<Key>,
    /// From 1 in each placement, as placements roll out side by side.
    pub(crate) number: usize,
    pub(crate) group: Option<String>,
    pub(crate) clusters: Vec<SmolStr>,
}

impl Snapshot<'_> {
    pub(crate) fn waves(&self) -> Vec<Wave> {
        let mut waves = Vec::new();
        let placements = self.rollout.placements.iter().enumerate();
        for (index, placement) in placements.filter(|(_, placement)| placement.pacer.strategy.is_ok()) {
            let mut stages = BTreeMap::<&Stage, Vec<SmolStr>>::new();
            for (cluster, member) in
                self.rollout.members.iter().filter(|(_, member)| member.placement == index)
            {
                if matches!(member.entry.state, ClusterState::Waiting | ClusterState::NotInstalled) {
                    stages.entry(&member.entry.stage).or_default().push(cluster.clone());
                }
            }
            let batches = stages.iter().flat_map(|(stage, clusters)| {
                clusters.chunks(placement.pacer.window(stage).max(1)).map(move |clusters| (*stage, clusters))
            });
            waves.extend(batches.zip(1..).map(|((stage, clusters), number)| Wave {
                placement: placement.key.clone(),
                number,
                group: (*stage != Stage::Rest).then(|| stage.to_string()),
                clusters: clusters.to_vec(),
            }));
        }
        waves
    }
}
