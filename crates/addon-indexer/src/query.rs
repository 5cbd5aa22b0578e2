//! Answers questions about the indexes. The routes and the commands give the same answers.

mod hold;
mod installation;
mod tables;

use std::collections::{BTreeMap, BTreeSet};

use hubside_core::object::{Key, Object};
use serde::Serialize;
use smol_str::SmolStr;

use crate::{
    api::{Addon, Strategy, removal::Hold},
    index::fleet::Fleet,
    install::plan::{self, PairState},
    rollout::report::cluster::ClusterReport,
    settings::Management,
};

pub(crate) use installation::{LeaderState, Row};
pub(crate) use tables::Answer;

#[derive(Debug, thiserror::Error)]
#[error("there is no {what} {name:?}")]
pub(crate) struct Unknown {
    what: &'static str,
    name: String,
}

pub(crate) struct Query<'a> {
    pub(crate) fleet: &'a Fleet<'a>,
    pub(crate) leader: Option<LeaderState<'a>>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Summary {
    addon: SmolStr,
    management: Management,
    placements: Vec<Key>,
    /// Clusters by state.
    pub(crate) counts: BTreeMap<PairState, usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) hold: Option<Hold>,
    pub(crate) warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
pub(crate) struct AddonAnswer {
    #[serde(flatten)]
    summary: Summary,
    clusters: Vec<Row>,
}

#[derive(Debug, Serialize)]
pub(crate) struct ClusterAnswer {
    cluster: SmolStr,
    exists: bool,
    addons: Vec<Row>,
    warnings: BTreeSet<String>,
}

#[derive(Debug, Serialize)]
pub(crate) struct PlacementAnswer {
    placement: Key,
    exists: bool,
    addons: Vec<PlacementUser>,
    warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct PlacementUser {
    addon: SmolStr,
    management: Management,
    /// The clusters that would lose the add-on if the placement were deleted.
    would_uninstall: Vec<SmolStr>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Explanation {
    #[serde(flatten)]
    row: Row,
    management: Management,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) rollout: Option<ClusterReport>,
    warnings: Vec<String>,
}

impl Query<'_> {
    pub(crate) fn addons(&self) -> Vec<Summary> {
        self.fleet.addons.objects().map(|addon| self.summary(&addon.key.name)).collect()
    }

    pub(crate) fn addon(&self, addon: &SmolStr) -> Result<AddonAnswer, Unknown> {
        self.know_addon(addon)?;
        let pairs = self.fleet.clusters_concerned_with(addon).into_iter().map(|c| plan::pair(addon, &c));
        Ok(AddonAnswer { summary: self.summary(addon), clusters: self.rows(pairs) })
    }

    pub(crate) fn cluster(&self, cluster: &SmolStr) -> Result<ClusterAnswer, Unknown> {
        self.know_cluster(cluster)?;
        let installed = self.fleet.installations.in_namespace(cluster).map(|object| &object.key.name);
        let names: BTreeSet<_> =
            self.fleet.addons.objects().map(|addon| &addon.key.name).chain(installed).collect();
        Ok(ClusterAnswer {
            cluster: cluster.clone(),
            exists: self.fleet.cluster(cluster).is_some(),
            addons: self.rows(names.iter().map(|addon| plan::pair(addon, cluster))),
            warnings: names.iter().flat_map(|addon| self.warnings(addon)).collect(),
        })
    }

    pub(crate) fn placement(&self, placement: &Key) -> Result<PlacementAnswer, Unknown> {
        let exists = self.fleet.has_placement(placement);
        let user = |addon: &Object<Addon>| PlacementUser {
            addon: addon.key.name.clone(),
            management: self.fleet.management(&addon.key.name),
            would_uninstall: self.chosen_only_by(addon, placement),
        };
        let addons: Vec<_> = self.fleet.addons_listing(placement).map(user).collect();
        known(exists || !addons.is_empty(), "placement", placement)?;
        // An add-on that we cannot read may list it too.
        let unreadable = self.fleet.addons.objects().filter_map(|addon| unreadable("add-on", addon));
        let mut warnings: Vec<_> =
            unreadable.chain(self.unreadable_decisions(&placement.namespace)).collect();
        for addon in self.fleet.addons_listing(placement) {
            warnings.extend(
                addon.view.iter().filter_map(|view| self.untolerated(&addon.key.name, view, placement)),
            );
        }
        Ok(PlacementAnswer { placement: placement.clone(), exists, addons, warnings })
    }

    pub(crate) fn explain(&self, addon: &SmolStr, cluster: &SmolStr) -> Result<Explanation, Unknown> {
        self.know_addon(addon)?;
        self.know_cluster(cluster)?;
        Ok(Explanation {
            row: self.row(&plan::pair(addon, cluster), self.hold(addon).as_ref()),
            rollout: None,
            management: self.fleet.management(addon),
            warnings: self.warnings(addon),
        })
    }

    fn know_addon(&self, addon: &SmolStr) -> Result<(), Unknown> {
        let installed = self.fleet.installations_of(addon).next().is_some();
        known(installed || self.fleet.addon(addon).is_some(), "add-on", addon)
    }

    fn know_cluster(&self, cluster: &SmolStr) -> Result<(), Unknown> {
        let is_known = self.fleet.cluster(cluster).is_some()
            || self.fleet.installations.in_namespace(cluster).next().is_some()
            || self
                .fleet
                .decisions
                .objects()
                .flat_map(|decision| &decision.view)
                .any(|view| view.names(cluster));
        known(is_known, "cluster", cluster)
    }

    fn rows(&self, pairs: impl Iterator<Item = Key>) -> Vec<Row> {
        let mut holds = BTreeMap::new();
        pairs
            .map(|pair| {
                self.row(
                    &pair,
                    holds.entry(pair.name.clone()).or_insert_with(|| self.hold(&pair.name)).as_ref(),
                )
            })
            .filter(|row| row.state != PairState::Absent)
            .collect()
    }

    pub(crate) fn summary(&self, addon: &SmolStr) -> Summary {
        let mut counts: BTreeMap<PairState, usize> = PairState::COUNTED.map(|state| (state, 0)).into();
        for cluster in self.fleet.clusters_concerned_with(addon) {
            counts.entry(self.plan(&plan::pair(addon, &cluster)).state).and_modify(|count| *count += 1);
        }
        Summary {
            addon: addon.clone(),
            management: self.fleet.management(addon),
            placements: self.fleet.addon_view(addon).map(|view| view.placements.clone()).unwrap_or_default(),
            counts,
            hold: self.hold(addon),
            warnings: self.warnings(addon),
        }
    }

    /// Counts an add-on with another lifecycle value too: whoever manages it will remove it just the same.
    fn chosen_only_by(&self, addon: &Object<Addon>, placement: &Key) -> Vec<SmolStr> {
        let Ok(view) = &addon.view else { return Vec::new() };
        if view.strategy != Strategy::Placements || addon.deleting || view.is_self_managed() {
            return Vec::new();
        }
        let would_go = |cluster: &SmolStr| {
            let installation = self.fleet.installation(&plan::pair(&addon.key.name, cluster));
            installation.is_some_and(|installation| !installation.deleting)
                && self.fleet.choices(view, cluster).all(|(chooser, _)| chooser == *placement)
        };
        self.fleet.clusters_named_by([placement]).into_iter().filter(would_go).collect()
    }

    fn warnings(&self, addon: &SmolStr) -> Vec<String> {
        let mut warnings =
            Vec::from_iter(self.fleet.addon(addon).and_then(|addon| unreadable("add-on", addon)));
        let Some(view) = self.fleet.addon_view(addon) else { return warnings };
        warnings.extend(
            self.fleet
                .instance_of(addon)
                .and_then(|settings| settings.warning(view))
                .map(|warning| format!("{addon}: {warning}")),
        );
        warnings.extend(self.hold(addon).map(|hold| hold::warning(addon, view, &hold)));
        if view.strategy == Strategy::Other {
            warnings.push(format!("{addon}: the strategy type is unknown, and is taken as Manual"));
        }
        let missing = view.placements.iter().filter(|placement| !self.fleet.has_placement(placement));
        warnings.extend(missing.map(|placement| format!("{addon}: placement {placement} does not exist")));
        warnings
            .extend(view.placements.iter().filter_map(|placement| self.untolerated(addon, view, placement)));
        let namespaces: BTreeSet<_> = view.placements.iter().map(|placement| &placement.namespace).collect();
        warnings.extend(namespaces.into_iter().flat_map(|namespace| self.unreadable_decisions(namespace)));
        warnings
    }

    /// Warns if the placement takes the add-on off a cluster that goes offline.
    fn untolerated(&self, name: &SmolStr, addon: &Addon, placement: &Key) -> Option<String> {
        let taints = self.fleet.placement(placement)?.view.as_ref().ok()?.untolerated.join(" and ");
        let removes = addon.strategy == Strategy::Placements
            && !addon.is_self_managed()
            && !self.fleet.instance_of(name).is_some_and(|settings| settings.keep_offline);
        (removes && !taints.is_empty()).then(|| {
            format!("{name}: placement {placement} drops a cluster that goes offline: it does not tolerate {taints} for ever")
        })
    }

    fn unreadable_decisions<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = String> {
        let warnings = self.fleet.unreadable_decisions(namespace).filter_map(|d| unreadable("decision", d));
        warnings.map(|warning| format!("{warning}; nothing is removed for its placement until it is mended"))
    }
}

fn known(is_known: bool, what: &'static str, name: &impl ToString) -> Result<(), Unknown> {
    if is_known { Ok(()) } else { Err(Unknown { what, name: name.to_string() }) }
}

fn unreadable<V>(what: &str, object: &Object<V>) -> Option<String> {
    object.view.as_ref().err().map(|cause| format!("{what} {} is unreadable: {cause}", object.key))
}
