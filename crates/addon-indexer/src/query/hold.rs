//! Whether `--max-removals` holds back an add-on's removals, and how to approve them.

use k8s_openapi::jiff::Timestamp;
use serde::Serialize;
use smol_str::SmolStr;

use super::Query;
use crate::{
    api::{Addon, removal::Approval},
    index::fleet::record_of,
    install::plan,
};

#[derive(Debug, Serialize)]
pub(super) struct Hold {
    since: Timestamp,
    removals: usize,
    /// The value of the annotation that approves it.
    approval: Approval,
}

impl Query<'_> {
    /// The leader knows its hold. A standby or a command reads it from the removal record.
    pub(super) fn hold(&self, addon: &SmolStr) -> Option<Hold> {
        let approval = if let Some(leader) = &self.leader {
            leader.pending.removals(addon)?.hold()?
        } else {
            let since =
                self.fleet.record_holders(addon).filter_map(|holder| record_of(holder)?.held_since).max()?;
            let installations = self.fleet.installations_of(addon);
            let removals =
                installations.filter(|object| plan::decide(self.fleet, &object.key, &[]).removes()).count();
            Approval { removals, since }
        };
        (approval.removals > 0).then_some(Hold {
            since: approval.since,
            removals: approval.removals,
            approval,
        })
    }
}

impl Hold {
    pub(super) fn warning(&self, name: &str, addon: &Addon) -> String {
        let given = match addon.approval.as_deref().map(Approval::parse) {
            None => "",
            Some(None) => " Its present approval is not of the form COUNT@TIME.",
            Some(Some(given)) if given.since != self.since => " Its present approval is for another hold.",
            Some(Some(given)) if given.removals < self.removals => " Its present approval is for fewer.",
            Some(Some(_)) => " Its present approval covers them, once the leader sees it.",
        };
        let command = self.approval.command(name);
        format!(
            "{name}: --max-removals holds back {} of its removals.{given} To approve them: {command}",
            self.removals
        )
    }
}
