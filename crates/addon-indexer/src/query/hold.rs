//! Which of an add-on's removals are held, why, and how to approve them.

use smol_str::SmolStr;

use super::Query;
use crate::{
    api::{
        Addon,
        removal::{self, Approval, Cause, Hold, Reason},
    },
    index::fleet::record_of,
    install::{plan::RemovalKind, reason},
};

impl Query<'_> {
    /// The leader knows its hold. A standby or a command reads it from the add-on.
    pub(crate) fn hold(&self, addon: &SmolStr) -> Option<Hold> {
        if let Some(leader) = &self.leader {
            return leader.pending.removals(addon)?.hold().cloned();
        }
        let view = self.fleet.addon_view(addon)?;
        view.hold().or_else(|| self.unmigrated_hold(addon))
    }

    /// A hold that is still recorded on an installation, because no leader has moved it yet.
    fn unmigrated_hold(&self, addon: &SmolStr) -> Option<Hold> {
        let since =
            self.fleet.record_holders(addon).filter_map(|holder| record_of(holder)?.held_since).max()?;
        let installations = self.fleet.installations_of(addon);
        let removals = installations.filter(|found| self.plan(&found.key).removal.is_some()).count();
        let causes = vec![Cause { reason: Reason::OverLimit, message: "they are over the limit".into() }];
        let lifecycle = self.fleet.instance_of(addon)?.lifecycle.clone();
        (removals > 0).then(|| Hold::new(since, removals, lifecycle, causes))
    }

    /// The clusters in the hold, each with why it is to lose the add-on.
    pub(crate) fn held_rows(&self, addon: &SmolStr, hold: &Hold) -> impl Iterator<Item = (&SmolStr, String)> {
        self.fleet.installations_of(addon).filter_map(move |installation| {
            let (pair, plan) = (&installation.key, self.plan(&installation.key));
            includes(hold, plan.removal).then(|| (&pair.namespace, reason::of_plan(self.fleet, pair, &plan)))
        })
    }
}

pub(super) fn includes(hold: &Hold, removal: Option<RemovalKind>) -> bool {
    match removal {
        None | Some(RemovalKind::Detach) => false,
        Some(RemovalKind::Plain) => hold.causes.iter().any(|cause| cause.reason.holds_all()),
        Some(RemovalKind::Guarded(_)) => true,
    }
}

pub(super) fn warning(name: &str, addon: &Addon, hold: &Hold) -> String {
    let given = match addon.approval.as_deref().map(Approval::parse) {
        None => "",
        Some(None) => " Its present approval is not of the form COUNT@TIME.",
        Some(Some(given)) if given.since != hold.since => " Its present approval is for another hold.",
        Some(Some(given)) if given.removals < hold.removals => " Its present approval is for fewer.",
        Some(Some(_)) => " Its present approval covers them, once the leader sees it.",
    };
    format!("{name}: {}.{given} {}", hold.summary(), removal::how_to_approve(name, hold.approval))
}
