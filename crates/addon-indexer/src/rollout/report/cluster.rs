//! One cluster's configs, where each came from, and why it waits.

use hubside_core::object::Key;
use serde::Serialize;
use smol_str::SmolStr;

use crate::{
    api::{Config, Installation, Reference},
    rollout::{
        addon::Member,
        configs,
        gate::Soak,
        pacer::ClusterState,
        report::{Phase, Snapshot},
    },
};

#[derive(Debug, Serialize)]
pub(crate) struct ClusterReport {
    /// The placement that wins the cluster.
    placement: Option<Key>,
    /// `None` if no placement selects it.
    state: Option<ClusterState>,
    pub(crate) reason: String,
    /// The configs that it should have.
    pub(crate) configs: Vec<ConfigReport>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ConfigReport {
    #[serde(flatten)]
    pub(crate) config: Config,
    /// `default`, `placement` or `installation`; or `earlier`, if no placement selects the cluster.
    pub(crate) source: &'static str,
    pub(crate) handed_out: bool,
    pub(crate) applied: bool,
}

impl Snapshot<'_> {
    /// `None` if there is nothing to say: the cluster has no configs, and is to get none.
    pub(crate) fn cluster(&self, cluster: &SmolStr) -> Option<ClusterReport> {
        let installation = self.installation(cluster);
        let references = installation.map_or(&[][..], |installation| &installation.references);
        let member = self.rollout.members.get(cluster);
        let placement = member.map(|member| &self.rollout.placements[member.placement]);
        let wanted = match (placement, installation) {
            (Some(placement), Some(installation)) => {
                configs::wanted(&placement.configs, installation).into_owned()
            }
            (Some(placement), None) => placement.configs.clone(),
            (None, _) => references.iter().filter_map(Reference::desired).collect(),
        };
        let report = |config: Config| {
            let entry = references.iter().find(|reference| reference.desires(&config));
            ConfigReport {
                source: member.map_or("earlier", |member| self.source(&config, member, installation)),
                handed_out: entry.is_some(),
                applied: entry.is_some_and(Reference::is_applied),
                config,
            }
        };
        (!wanted.is_empty() || !references.is_empty()).then(|| ClusterReport {
            placement: placement.and_then(|placement| placement.key.clone()),
            state: member.map(|member| member.entry.state),
            reason: member.map_or_else(
                || "no placement selects the cluster, so it keeps the configs that it has".to_owned(),
                |member| self.cluster_reason(cluster, member),
            ),
            configs: wanted.into_iter().map(report).collect(),
        })
    }

    fn source(&self, config: &Config, member: &Member, installation: Option<&Installation>) -> &'static str {
        let names_kind = |configs: &[Config]| configs.iter().any(|other| other.kind == config.kind);
        let listed = self.view.listed.get(member.placement);
        if installation.is_some_and(|installation| names_kind(&installation.own_configs)) {
            "installation"
        } else if listed.is_some_and(|listed| names_kind(&listed.configs)) {
            "placement"
        } else {
            "default"
        }
    }

    fn cluster_reason(&self, cluster: &SmolStr, member: &Member) -> String {
        let (cause, left) = (self.cause(cluster), member.standing.due.map(|due| self.time_until(due)));
        match (member.entry.state, left) {
            (ClusterState::Done, _) => "it has applied its configs".to_owned(),
            (ClusterState::Soaking, _) if member.standing.soak == Soak::AwaitsHeartbeat => {
                "it has soaked, and is done with the cluster's next heartbeat".to_owned()
            }
            (ClusterState::Soaking, Some(left)) => {
                format!("it has applied its configs, and soaks for another {left}")
            }
            (ClusterState::Soaking, None) => format!("it soaks once it has recovered: {cause}"),
            (ClusterState::UnderWay, Some(left)) if member.standing.trouble.is_some() => {
                format!("it has {left} left to get healthy: {cause}")
            }
            (ClusterState::UnderWay, Some(left)) => {
                format!("it has {left} left to apply its configs: {cause}")
            }
            (ClusterState::UnderWay, None) => format!("it is applying its configs: {cause}"),
            (ClusterState::TimedOut, _) => {
                format!("it has not got through within the deadline: {cause}")
            }
            (ClusterState::Offline, _) => "it is offline, and is passed over until it returns".to_owned(),
            (ClusterState::Skipped, _) => {
                "it is skipped or deleted, and holds up no other cluster".to_owned()
            }
            (ClusterState::NotInstalled, _) => "it gets its configs once the add-on is installed".to_owned(),
            (ClusterState::Waiting, _) if self.rollout.is_admitted(cluster) => "it is its turn".to_owned(),
            (ClusterState::Waiting, _) => {
                let phase = Phase::of(&self.rollout.placements[member.placement], Some(self.addon), self.now);
                format!(
                    "it waits, as the rollout is {}: {}",
                    phase.name(),
                    self.reason(member.placement, phase)
                )
            }
        }
    }
}
