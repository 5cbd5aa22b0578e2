//! Reads what steers each placement from the add-on, and decides the record that the add-on should carry.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use hubside_core::object::Key;
use smol_str::{SmolStr, ToSmolStr};

use crate::{
    api::{
        Addon, Config,
        steering::{Loss, Notes, Record},
    },
    rollout::{addon::Rollout, configs, placement::PlacementRollout},
};

/// Annotations hold 256 KiB in all. Further clusters count for as long as they have their installation.
const MOST_LOSSES: usize = 500;

/// What the add-on says of one placement, besides its strategy.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Terms {
    /// The configs that the spec calls for.
    pub(super) desired: Vec<Config>,
    /// Empty if no rollout has completed.
    pub(super) known_good: Vec<Config>,
    pub(super) is_paused: bool,
    pub(super) is_undone: bool,
    pub(super) skipped: BTreeSet<SmolStr>,
    pub(super) lost: BTreeMap<SmolStr, Loss>,
    /// `None` if the agents' health does not count.
    pub(super) health_soak: Option<Duration>,
}

impl Terms {
    pub(super) fn new(addon: &Addon, key: Option<&Key>, desired: Vec<Config>, health_soak: Duration) -> Self {
        let steering = &addon.steering;
        let notes = key.and_then(|key| steering.record.get(&key.to_smolstr()));
        let recorded = notes.map(|notes| notes.known_good.clone()).filter(|configs| !configs.is_empty());
        let known_good =
            recorded.or_else(|| Some(configs::known_good(&addon.status, key?))).unwrap_or_default();
        let current = notes.filter(|notes| notes.configs == desired).cloned().unwrap_or_default();
        let mut terms = Self {
            desired,
            known_good,
            is_paused: steering.is_paused,
            is_undone: false,
            skipped: current.skipped,
            lost: current.lost,
            health_soak: (!steering.ignores_health).then_some(health_soak),
        };
        terms.is_undone = current.undone && terms.can_undo();
        terms
    }

    pub(super) fn can_undo(&self) -> bool {
        !self.known_good.is_empty() && self.known_good != self.desired
    }
}

/// The record that fits the rollout now, after `edit` has changed each placement's notes.
pub(super) fn decide(
    addon: &Addon,
    rollout: &Rollout,
    edit: impl Fn(&PlacementRollout, &mut Notes),
) -> Record {
    let (mut record, listed) = (Record::new(), configs::listed(addon));
    for placement in &rollout.placements {
        let (Some(key), terms) = (&placement.key, &placement.terms) else { continue };
        let stored = configs::known_good(&addon.status, key);
        let is_outdated = placement.is_proven() && stored == terms.desired;
        let is_in_status = stored == terms.known_good && configs::known_good(&listed, key) == stored;
        let lost = placement.lost.iter().take(MOST_LOSSES);
        let mut notes = Notes {
            known_good: if is_outdated || is_in_status { Vec::new() } else { terms.known_good.clone() },
            configs: terms.desired.clone(),
            undone: terms.is_undone,
            skipped: terms.skipped.clone(),
            lost: lost.map(|(cluster, loss)| (cluster.clone(), loss.clone())).collect(),
        };
        edit(placement, &mut notes);
        // Of a placement that is listed twice, the later entry wins every cluster.
        record.insert(key.to_smolstr(), notes);
    }
    record.retain(|_, notes| !notes.is_empty());
    record
}
