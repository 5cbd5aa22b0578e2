//! Which clusters each placement would gain or lose through a change to one cluster.

use hubside_core::{
    cli::Table,
    object::{Key, Object},
};
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use crate::{
    api::{
        Cluster, Placement,
        names::{Name, list},
    },
    command::fleet::Fleet,
    follow::aborts::why_it_aborts,
    schedule::{
        cycle::{self, Clusters},
        filter::{Verdict, refusals, verdict},
    },
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Change {
    placement: Name,
    gains: Vec<Name>,
    loses: Vec<Name>,
    notes: Vec<String>,
    aborts_update_runs: Vec<Key>,
}

/// The fleet before and after the change.
pub(super) struct WhatIf<'a> {
    fleet: &'a Fleet,
    old: Option<&'a Cluster>,
    new: Option<&'a Cluster>,
    before: Clusters<'a>,
    after: Clusters<'a>,
    now: Timestamp,
}

impl<'a> WhatIf<'a> {
    /// `new` is `None` for a cluster that is removed.
    pub(super) fn new(
        fleet: &'a Fleet,
        old: &'a Object<Cluster>,
        new: Option<&'a Object<Cluster>>,
        now: Timestamp,
    ) -> Self {
        let others = || fleet.clusters.iter().flatten().filter(|one| one.key != old.key);
        let complete = fleet.clusters.is_some();
        let mut after = Clusters::new(others().chain(new), complete);
        if new.is_none() {
            after.mark_gone(old.key.name.clone().into());
        }
        let before = Clusters::new(others().chain([old]), complete);
        Self {
            fleet,
            old: old.view.as_ref().ok(),
            new: new.and_then(|new| new.view.as_ref().ok()),
            before,
            after,
            now,
        }
    }

    /// The placements with something to report, in order of name. `woken` is in that order too.
    pub(super) fn changes(&self, woken: &[&Name]) -> Vec<Change> {
        let changes =
            self.fleet.placements.iter().filter_map(|object| {
                self.change(object, woken.binary_search(&&Name::from(&object.key)).is_ok())
            });
        let mut changes: Vec<_> = changes.collect();
        changes.sort_unstable_by(|one, other| one.placement.cmp(&other.placement));
        changes
    }

    fn change(&self, object: &'a Object<Placement>, is_woken: bool) -> Option<Change> {
        let placement = object.view.as_ref().ok().filter(|placement| !placement.deleting)?;
        let followed = self.fleet.related.follow(&object.key, placement);
        let (bound, mut notes) = (&followed.bound, Vec::new());
        // A placement that the scheduler is still working on is compared with where it would end up.
        let before = if placement.settled {
            cycle::names(bound)
        } else {
            cycle::run(placement, &self.before, bound, self.now).bound_after(bound)
        };
        let mut after = before.clone();
        if is_woken || !placement.settled {
            let outcome = cycle::run(placement, &self.after, bound, self.now);
            after = outcome.bound_after(bound);
            notes.extend(outcome.problem.map(|problem| problem.to_string()));
            if outcome.ranking.is_some() && self.fleet.clusters.is_none() {
                notes.push("the other clusters are unknown, so it may pick differently".to_owned());
            }
        }
        if let (Some(old), Some(new)) = (self.old, self.new)
            && after.contains(&new.name)
            && !new.is_leaving()
            && verdict(placement, old, self.now) == Verdict::Fits
            && let Some(why) = refusals(placement, new, self.now).first()
        {
            notes.push(format!("{} stays bound until the policy changes, though {why}", new.name));
        }
        let gains: Vec<_> = after.difference(&before).cloned().collect();
        let loses: Vec<_> = before.difference(&after).cloned().collect();
        let mut aborts_update_runs = Vec::new();
        // A run that the old labels abort already is not this change's doing.
        for (key, run) in
            followed.runs().filter(|(_, run)| why_it_aborts(run, &[], &[], self.old, &self.before).is_none())
        {
            if let Some(why) = why_it_aborts(run, &gains, &loses, self.new, &self.after) {
                notes.push(format!("it aborts update run {key} for good, as {why}"));
                aborts_update_runs.push(key.clone());
            }
        }
        if placement.external && followed.runs.is_none() && before != after {
            notes.push("that aborts any update run that is under way".to_owned());
        }
        let placement = Name::from(&object.key);
        (before != after || !notes.is_empty()).then_some(Change {
            placement,
            gains,
            loses,
            notes,
            aborts_update_runs,
        })
    }
}

pub(super) fn table(changes: &[Change]) -> Table {
    let cells =
        |one: &Change| [one.placement.to_string(), list(&one.gains), list(&one.loses), one.notes.join("; ")];
    Table::new(["PLACEMENT", "GAINS", "LOSES", "NOTE"], changes.iter().map(cells))
}
