//! Puts a plan into words, for the log and for queries.

use hubside_core::object::Key;
use smol_str::SmolStr;

use crate::{
    api::Addon,
    index::fleet::{Fleet, placement_of},
    install::plan::{Metadata, Obstacle, PairState, Plan, RemovalKind, Write},
    settings::Management,
};

/// How many placements or clusters a reason names. There may be hundreds.
const MOST_NAMED: usize = 5;

/// Why the add-on is on the cluster or is not, and what we would change.
pub(crate) fn of_plan(fleet: &Fleet, pair: &Key, plan: &Plan) -> String {
    let obstacle = plan.obstacle.map(|obstacle| match obstacle {
        Obstacle::NoCluster => "waiting for its ManagedCluster to exist",
        Obstacle::ClusterDeleting => "the cluster is being deleted",
        Obstacle::ClusterUnreadable => "the ManagedCluster is unreadable",
        Obstacle::ClusterOffline => "kept while the cluster is offline",
        Obstacle::ClusterDrained => "kept while the cluster is drained",
    });
    let finalizers =
        (plan.state == PairState::Deleting).then_some("finalizers hold the deleted installation");
    let guard = plan.removal.and_then(|kind| match kind {
        RemovalKind::Guarded(guard) => Some(guard.describe()),
        RemovalKind::Detach => Some("the cluster is being deleted"),
        RemovalKind::Plain => None,
    });
    let mut parts = vec![of_presence(fleet, pair)];
    parts.extend(obstacle.or(finalizers).or(guard).map(str::to_owned));
    if let Some(Write::Update(update)) = &plan.write {
        parts.push(of_update(update));
    }
    parts.join("; ")
}

/// Why the add-on is wanted on the cluster, or is not, or why we do not manage it.
pub(crate) fn of_presence(fleet: &Fleet, pair: &Key) -> String {
    let addon = match fleet.addon(&pair.name).map(|addon| &addon.view) {
        None => return "there is no ClusterManagementAddOn of this name".into(),
        Some(Err(error)) => {
            return format!("the add-on is unreadable, so nothing is written for it: {error}");
        }
        Some(Ok(addon)) => addon,
    };
    match fleet.management(&pair.name) {
        Management::Placed => of_placements(fleet, addon, &pair.namespace),
        Management::Manual => "the install strategy is not Placements, so users install and remove it".into(),
        Management::Unmanaged => of_lifecycle(addon),
        _ => "the add-on is being deleted, and its installations are left to the garbage collector".into(),
    }
}

fn of_lifecycle(addon: &Addon) -> String {
    match &addon.lifecycle {
        None => "not managed here: the add-on has no lifecycle annotation".into(),
        Some(value) if addon.is_self_managed() => {
            format!("not managed: the lifecycle {value:?} leaves the add-on to its own manager")
        }
        Some(value) => format!("not managed here: the add-on has the lifecycle {value:?}"),
    }
}

fn of_placements(fleet: &Fleet, addon: &Addon, cluster: &SmolStr) -> String {
    let choices = fleet.choices(addon, cluster);
    let choices: Vec<String> = choices
        .map(|(placement, decision)| format!("placement {placement} in decision {}", decision.name))
        .collect();
    if !choices.is_empty() {
        return format!("chosen by {}", choices.join(", and by "));
    }
    if addon.placements.is_empty() {
        return "the add-on lists no placement".into();
    }
    let why_not = |placement: &Key| {
        let naming = fleet.decisions_naming(cluster).find(|d| placement_of(d).as_ref() == Some(placement));
        match naming {
            Some(decision) => {
                format!("placement {placement} does not exist, so its decision {} is void", decision.key.name)
            }
            None if !fleet.has_placement(placement) => format!("placement {placement} does not exist"),
            None if !fleet.is_decided(placement) => {
                format!("placement {placement} has no decision")
            }
            None => format!("no decision of placement {placement} names the cluster"),
        }
    };
    let mut causes: Vec<_> = addon.placements.iter().take(MOST_NAMED).map(why_not).collect();
    if addon.placements.len() > MOST_NAMED {
        causes.push(format!("none of the other {} chose it", addon.placements.len() - MOST_NAMED));
    }
    let cluster = fleet.cluster(cluster).and_then(|cluster| cluster.view.as_ref().ok());
    let taints = cluster.map(|cluster| cluster.taints.join(" and ")).unwrap_or_default();
    let tainted = if taints.is_empty() { "" } else { "; the cluster has the taint " };
    format!("{}{tainted}{taints}", causes.join(", and "))
}

/// Names annotations but not their values, which may be long or secret.
pub(crate) fn of_update(update: &Metadata) -> String {
    let owner = update.owners.iter().map(|_| "the owner reference is missing or wrong".to_owned());
    let annotations = update.annotations.iter().map(|(key, value)| match value {
        Some(_) => format!("the annotation {key} differs from the cluster's"),
        None => format!("the annotation {key} has left the cluster"),
    });
    owner.chain(annotations).collect::<Vec<_>>().join(", and ")
}

pub(crate) fn names(all: &[impl ToString], separator: &str) -> String {
    let shown = all.iter().take(MOST_NAMED).map(ToString::to_string).collect::<Vec<_>>().join(separator);
    match all.len().saturating_sub(MOST_NAMED) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
