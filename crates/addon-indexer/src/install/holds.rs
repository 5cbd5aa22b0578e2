//! Decides why an add-on's removals need an approval.

use std::time::Duration;

use hubside_core::{cli::format_duration, object::Key};
use smol_str::SmolStr;

use crate::{
    api::{
        Addon,
        removal::{Approval, Cause, Reason},
    },
    index::fleet::Fleet,
    install::{plan::Guard, reason::names},
};

/// What a review reads of the hub.
#[derive(Default)]
pub(crate) struct Situation {
    pub(crate) lifecycle: SmolStr,
    /// Those that are not being deleted.
    pub(crate) installations: usize,
    /// Whether a placement still chooses one of them. One that is only kept, as on an offline cluster, does not count.
    pub(crate) any_stays: bool,
    pub(crate) missing: Vec<Key>,
    pub(crate) undecided: Vec<Key>,
    pub(crate) approval: Option<Approval>,
}

/// The removals that count against the limit.
pub(super) struct Tally {
    pub(super) waiting: usize,
    pub(super) recent: usize,
    pub(super) limit: usize,
    pub(super) window: Duration,
}

impl Situation {
    pub(crate) fn of(fleet: &Fleet, name: &SmolStr, addon: &Addon) -> Self {
        let present = || fleet.installations_of(name).filter(|installation| !installation.deleting);
        let (existing, missing): (Vec<_>, _) =
            addon.placements.iter().cloned().partition(|key| fleet.has_placement(key));
        Self {
            lifecycle: fleet.instance_of(name).map(|settings| settings.lifecycle.clone()).unwrap_or_default(),
            installations: present().count(),
            any_stays: present().any(|found| fleet.choices(addon, &found.key.namespace).next().is_some()),
            missing,
            undecided: existing.into_iter().filter(|key| !fleet.is_decided(key)).collect(),
            approval: addon.approval.as_deref().and_then(Approval::parse),
        }
    }

    /// The causes that hold all of the add-on's removals.
    pub(super) fn causes(&self, Tally { waiting, recent, limit, window }: &Tally) -> Vec<Cause> {
        let mut causes = Vec::new();
        let mut add = |reason, message| causes.push(Cause { reason, message });
        if !self.missing.is_empty() {
            add(Reason::PlacementMissing, format!("placement {} does not exist", names(&self.missing, ", ")));
        }
        if !self.undecided.is_empty() {
            add(
                Reason::PlacementUndecided,
                format!("placement {} has no decision yet", names(&self.undecided, ", ")),
            );
        }
        if !self.any_stays {
            add(Reason::NoClusterLeft, "the add-on would be left on no cluster".to_owned());
        }
        if *waiting > 0 && waiting + recent > *limit {
            let earlier = match recent {
                0 => String::new(),
                recent => format!(" and {recent} in the last {}", format_duration(*window)),
            };
            add(Reason::OverLimit, format!("{waiting} now{earlier} is over the limit of {limit}"));
        }
        causes
    }
}

/// The causes that hold only these clusters' removals.
pub(super) fn causes_of(guarded: &[(&SmolStr, Guard)]) -> Vec<Cause> {
    let cause = |guard: Guard| {
        let clusters: Vec<_> =
            guarded.iter().filter(|(_, own)| *own == guard).map(|(cluster, _)| cluster).collect();
        let reason = if guard == Guard::NoCluster { Reason::ClusterUnknown } else { Reason::OwnSettings };
        let message = format!("on {}, {}", names(&clusters, ", "), guard.describe());
        (!clusters.is_empty()).then_some(Cause { reason, message })
    };
    Guard::ALL.into_iter().filter_map(cause).collect()
}
