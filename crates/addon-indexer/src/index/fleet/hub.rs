//! What we know of the hub besides its objects.

use std::collections::BTreeSet;

use hubside_core::cache::Store;
use smol_str::SmolStr;

use super::Event;
use crate::api::{Installation, Versions};

#[derive(Debug)]
pub(crate) struct Hub {
    pub(crate) versions: Versions,
    /// Whether its OCM copies clusters' annotations to their installations.
    pub(crate) copies_annotations: bool,
    /// The clusters that we saw being deleted, and that still have installations.
    pub(crate) detached: BTreeSet<SmolStr>,
}

impl Default for Hub {
    fn default() -> Self {
        Self { versions: Versions::BOTH, copies_annotations: true, detached: BTreeSet::new() }
    }
}

impl Hub {
    /// Catches up with a change that the stores already show.
    pub(crate) fn update(&mut self, event: Event, installations: &Store<Installation>) {
        let (cluster, is_gone) = match event {
            Event::Cluster(change) => (change.key().name, change.new.is_none()),
            Event::Installation(change) if change.new.is_none() => {
                let cluster = change.key().namespace;
                let is_gone = self.detached.contains(&cluster);
                (cluster, is_gone)
            }
            _ => return,
        };
        if is_gone && installations.in_namespace(&cluster).next().is_some() {
            self.detached.insert(cluster);
        } else {
            self.detached.remove(&cluster);
        }
    }
}
