//! What `pause`, `resume` and `undo` would write, and which clusters that touches.

use anyhow::ensure;
use serde_json::Value;
use smol_str::SmolStr;

use crate::{
    api::steering,
    rollout::{
        addon::Member, configs, pacer::ClusterState, placement::PlacementRollout, record, report::Snapshot,
        update::describe,
    },
};

pub(crate) struct Plan {
    /// A merge patch of the add-on.
    pub(crate) patch: Value,
    /// A cluster, its state, and what happens to it.
    pub(crate) rows: Vec<[String; 3]>,
    pub(crate) warnings: Vec<String>,
    /// What the add-on is afterwards.
    pub(crate) outcome: &'static str,
}

/// The question whose answer is the plan of an undo.
pub(crate) fn undo(snapshot: &Snapshot) -> anyhow::Result<Plan> {
    snapshot.undo()
}

impl Snapshot<'_> {
    pub(crate) fn pause(&self) -> Plan {
        let rows = self.rows(|_, member, placement| match member.entry.state {
            ClusterState::Waiting | ClusterState::Offline if !placement.terms.is_undone => {
                Some(format!("does not get {}", describe(&placement.configs)))
            }
            ClusterState::UnderWay | ClusterState::Soaking => Some("goes on, and may still fail".to_owned()),
            _ => None,
        });
        self.plan(steering::patch(Some(true), None), rows, "paused")
    }

    pub(crate) fn resume(&self, skipped: &[SmolStr]) -> anyhow::Result<Plan> {
        let addon = &self.rollout.addon;
        for cluster in skipped {
            let is_paced = |member: &Member| self.rollout.placements[member.placement].key.is_some();
            ensure!(
                self.rollout.members.get(cluster).is_some_and(is_paced)
                    || self.rollout.placements.iter().any(|listed| listed.terms.skipped.contains(cluster)),
                "no placement of {addon} rolls out to a cluster {cluster:?}"
            );
        }
        let record = record::decide(self.view, self.rollout, |placement, notes| {
            let wins = |cluster: &&SmolStr| {
                let member = self.rollout.members.get(*cluster);
                member.is_some_and(|member| self.rollout.placements[member.placement].key == placement.key)
            };
            notes.skipped.extend(skipped.iter().filter(wins).cloned());
        });
        let rows = self.rows(|cluster, member, placement| match member.entry.state {
            _ if skipped.contains(cluster) => Some("no longer holds up the rollout".to_owned()),
            ClusterState::Waiting => Some(format!("gets {} in its turn", describe(&placement.configs))),
            _ => None,
        });
        let patch = steering::patch(Some(false), (!skipped.is_empty()).then_some(&record));
        let mut plan = self.plan(patch, rows, "resumed");
        for (index, placement) in self.rollout.placements.iter().enumerate() {
            let failed = self.clusters(index, None, ClusterState::TimedOut);
            if placement.terms.is_undone {
                plan.warnings.push(format!("{addon} stays undone until its configs change"));
            } else if placement.pacer.halt().is_some()
                && let Some(cluster) = failed.into_iter().find(|cluster| !skipped.contains(cluster))
            {
                plan.warnings.push(format!("{cluster} still counts as failed; --skip {cluster} excuses it"));
            }
        }
        Ok(plan)
    }

    fn undo(&self) -> anyhow::Result<Plan> {
        let (addon, placements) = (&self.rollout.addon, &self.rollout.placements);
        ensure!(
            placements.iter().any(|placement| placement.terms.can_undo()),
            "{addon} has nothing to go back to: {}",
            if placements.iter().all(|placement| placement.terms.known_good.is_empty()) {
                "no placement has a last known good config"
            } else {
                "its configs are the last known good ones"
            }
        );
        let record = record::decide(self.view, self.rollout, |placement, notes| {
            notes.undone = placement.terms.can_undo();
        });
        let mut rows = self.rows(|cluster, _, PlacementRollout { terms, .. }| {
            let installation = self.installation(cluster)?;
            let known_good = configs::wanted(&terms.known_good, installation);
            (terms.can_undo() && !installation.has(&known_good))
                .then(|| format!("goes back to {}", describe(&known_good)))
        });
        rows.sort_by_key(|[_, state, _]| state != ClusterState::TimedOut.name());
        let mut plan =
            self.plan(steering::patch(None, Some(&record)), rows, "undone until its configs change");
        for PlacementRollout { terms, .. } in placements {
            let edited = terms.known_good.iter().filter(|good| {
                terms.desired.iter().any(|new| new != *good && new.is_named(&good.kind, Some(&good.referent)))
            });
            plan.warnings.extend(edited.map(|config| {
                format!("{config} was edited in place, and agents render from the object: put its content back too")
            }));
        }
        Ok(plan)
    }

    fn rows(
        &self,
        effect: impl Fn(&SmolStr, &Member, &PlacementRollout) -> Option<String>,
    ) -> Vec<[String; 3]> {
        let rows = self.rollout.members.iter().filter_map(|(cluster, member)| {
            let effect = effect(cluster, member, &self.rollout.placements[member.placement])?;
            Some([cluster.to_string(), member.entry.state.name().to_owned(), effect])
        });
        rows.collect()
    }

    fn plan(&self, patch: Value, rows: Vec<[String; 3]>, outcome: &'static str) -> Plan {
        let addon = &self.rollout.addon;
        let is_ours = self.fleet.instance_of(addon).is_some_and(|settings| settings.rollout);
        let warning = format!("no known instance rolls out {addon}, and OCM's add-on manager ignores this");
        Plan { patch, rows, warnings: Vec::from_iter((!is_ours).then_some(warning)), outcome }
    }
}
