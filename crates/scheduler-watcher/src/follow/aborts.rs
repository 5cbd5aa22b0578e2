//! Which changes abort an update run. KubeFleet works its stages out again at each step, and gives up for good
//! if a cluster has come, gone, or moved.

use crate::{
    api::{Cluster, Stage, UpdateRun, names::Name},
    schedule::cycle::Clusters,
};

/// Why `run` aborts, if its placement gains and loses these clusters, and `changed` has its new labels.
pub(crate) fn why_it_aborts(
    run: &UpdateRun,
    gains: &[Name],
    loses: &[Name],
    changed: Option<&Cluster>,
    clusters: &Clusters,
) -> Option<String> {
    let stage_of =
        |name: &Name| run.stages.iter().find(|one| one.clusters.iter().any(|(one, _)| one == name));
    if !run.is_under_way() {
        return None;
    }
    if let Some(gained) = gains.iter().find(|name| stage_of(name).is_none()) {
        return Some(format!("{gained} is in none of its stages"));
    }
    if let Some((lost, stage)) = loses.iter().find_map(|name| Some((name, stage_of(name)?))) {
        return Some(format!("its stage {} loses {lost}", stage.name));
    }
    let changed = changed?;
    let (name, stage) = (&changed.name, stage_of(&changed.name)?);
    let selects =
        |one: &Stage| one.selector.as_ref().is_some_and(|one| matches!(one.unmet(changed), Ok(None)));
    if !selects(stage) {
        return Some(format!("its stage {} no longer selects {name}", stage.name));
    }
    if let Some(other) = run.stages.iter().find(|one| one.name != stage.name && selects(one)) {
        return Some(format!("its stages {} and {} both select {name}", stage.name, other.name));
    }
    let label = stage.sorting_label.as_ref()?;
    let known = stage.clusters.iter().filter_map(|(name, _)| clusters.get(name));
    let order: Option<Vec<_>> =
        known.map(|cluster| Some((cluster.label(label)?.parse::<i64>().ok()?, &cluster.name))).collect();
    (!order.is_some_and(|order| order.is_sorted()))
        .then(|| format!("the label {label} no longer gives the order of its stage {}", stage.name))
}
