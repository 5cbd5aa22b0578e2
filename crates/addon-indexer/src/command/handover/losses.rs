//! Decides what would be lost without the stock manager, or to it.

use std::collections::BTreeMap;

use hubside_core::object::{Key, Object};
use serde::Serialize;
use smol_str::SmolStr;

use super::registration::Registration;
use crate::{
    api::{
        ADDON_GROUP, Addon, Annotation, HOSTING_CLUSTER, INSTALL_NAMESPACE, Installation, STOCK, Strategy,
    },
    index::fleet::{Fleet, Stores},
    install::plan::{Plan, Write},
    release::Ocm,
    settings::Management,
};

#[derive(Serialize)]
pub(super) struct Finding {
    pub(super) addon: SmolStr,
    /// `None` if it concerns the whole add-on.
    pub(super) cluster: Option<SmolStr>,
    pub(super) reason: String,
}

impl Finding {
    pub(super) fn new(addon: &SmolStr, cluster: Option<&SmolStr>, reason: impl Into<String>) -> Self {
        Self { addon: addon.clone(), cluster: cluster.cloned(), reason: reason.into() }
    }

    /// About an add-on or an installation.
    fn about(key: &Key, reason: impl Into<String>) -> Self {
        Self::new(&key.name, Some(&key.namespace).filter(|cluster| !cluster.is_empty()), reason)
    }
}

/// What only the stock manager does: template add-ons and token registration.
pub(super) fn without_stock_manager(stores: &Stores, registrations: &[Object<Registration>]) -> Vec<Finding> {
    let templates = stores.addons.objects().filter(|addon| addon.view.iter().any(is_template));
    let mut findings: Vec<_> = templates
        .map(|addon| Finding::about(&addon.key, "only the stock manager deploys a template add-on's agent"))
        .collect();
    let mut tokens = BTreeMap::<_, Vec<_>>::new();
    for installation in registrations.iter().filter(|object| object.view.iter().any(Registration::uses_token))
    {
        tokens.entry(&installation.key.name).or_default().push(&installation.key.namespace);
    }
    findings.extend(tokens.into_iter().map(|(addon, clusters)| {
        let reason = format!(
            "only the stock manager keeps the accounts for token registration, which {} of its installations use",
            clusters.len()
        );
        Finding::new(addon, clusters.first().copied(), reason)
    }));
    findings.extend(
        of_unreadable(stores.addons.objects().map(AsRef::as_ref)).chain(of_unreadable(registrations.iter())),
    );
    findings
}

/// Whether the stock manager renders its agent from an `AddOnTemplate`.
fn is_template(addon: &Addon) -> bool {
    addon.supported_kinds.iter().any(|kind| kind.group == ADDON_GROUP && kind.resource == "addontemplates")
}

/// What stops when the stock manager lets go and the instance has `--rollout=false`.
pub(super) fn without_rollout(fleet: &Fleet, name: &SmolStr) -> Vec<Finding> {
    let reason = fleet.addon_view(name).and_then(|addon| {
        if is_template(addon) {
            Some("with --rollout=false, a new cluster would never get this template add-on's agent")
        } else {
            addon
                .declares_configs()
                .then_some("with --rollout=false, nothing would roll out the add-on's configs")
        }
    });
    let own = fleet
        .installations_of(name)
        .filter(|object| object.view.iter().any(|view| !view.own_configs.is_empty()));
    let own = own.map(|object| {
        Finding::about(&object.key, "with --rollout=false, nothing would roll out its own spec.configs")
    });
    reason.map(|reason| Finding::new(name, None, reason)).into_iter().chain(own).collect()
}

/// OCM 0.14 and 0.15 set every lifecycle but `self` back to `addon-manager`.
pub(super) fn of_version(ocm: Ocm, fleet: &Fleet, name: &SmolStr) -> Option<Finding> {
    let is_reset = |addon: &Addon| matches!(addon.lifecycle.as_deref(), Some(STOCK | "self"));
    let reason = match ocm {
        Ocm::Release { major: 0, minor: minor @ (14 | 15) } => {
            format!("OCM 0.{minor} undoes the lifecycle annotation at once; 0.16 or later is needed")
        }
        Ocm::Release { major: 0, minor: minor @ ..14 } => format!("OCM 0.{minor} is too old; 0.16 or later is needed"),
        Ocm::LacksV1beta1 | Ocm::Unknown if fleet.addons.objects().flat_map(|addon| &addon.view).all(is_reset) => {
            "every add-on has the lifecycle addon-manager or self, as on OCM 0.14 and 0.15, which undo a hand-over; to \
             rule that out, remove this add-on's lifecycle annotation and check again"
                .to_owned()
        }
        _ => return None,
    };
    Some(Finding::new(name, None, reason))
}

/// The stock annotation sync ignores the lifecycle, and erases each prefixed annotation that the cluster lacks.
/// With the chart's policy, `is_guarded`, it cannot erase Helm values or an install namespace.
pub(super) fn to_annotation_sync(fleet: &Fleet, name: &SmolStr, is_guarded: bool) -> Vec<Finding> {
    if fleet.management(name) != Management::Placed {
        return Vec::new();
    }
    let at_risk = |details: &Object<Installation>| {
        let cluster = &fleet.cluster(&details.key.namespace)?.view.as_ref().ok()?.annotations;
        let erased = annotations_of(fleet, &details.key).iter().filter(|own| {
            let is_kept = own.is_default() || (is_guarded && own.is_setting());
            !is_kept && Annotation::find(cluster, &own.key).is_none()
        });
        let describe = |key| if key == INSTALL_NAMESPACE { "its install namespace" } else { key };
        let lost = erased.map(|own| describe(own.key.as_str())).collect::<Vec<_>>().join(" and ");
        (!lost.is_empty()).then(|| {
            let reason = format!(
                "the stock manager still erases {lost} when the cluster's add-on annotations next change"
            );
            Finding::about(&details.key, reason)
        })
    };
    fleet.installations_of(name).filter_map(at_risk).collect()
}

/// The writes of ours that take something away, or that move an agent.
pub(super) fn of_plan(fleet: &Fleet, pair: &Key, plan: &Plan) -> Option<Finding> {
    if plan.removal.is_some() {
        return Some(Finding::about(pair, "the installation would be removed"));
    }
    let Some(Write::Update(update)) = &plan.write else { return None };
    let is_set =
        |key: &SmolStr| annotations_of(fleet, pair).iter().any(|own| own.key == *key && !own.is_default());
    let key = update.annotations.keys().find(|key| *key == HOSTING_CLUSTER || is_set(key))?;
    Some(Finding::about(
        pair,
        format!("{key} would follow the cluster's annotation; --copy-annotations=false prevents that"),
    ))
}

/// A decision that does not parse may hide a removal or an installation.
pub(super) fn of_placements(fleet: &Fleet, name: &SmolStr, addon: &Addon) -> Option<Finding> {
    let mut namespaces = addon.placements.iter().map(|placement| &placement.namespace);
    let decision = namespaces.find_map(|namespace| fleet.unreadable_decisions(namespace).next());
    let decision = decision.filter(|_| addon.strategy == Strategy::Placements)?;
    Some(Finding::new(
        name,
        None,
        format!("cannot tell, because the decision {} is unreadable", decision.key),
    ))
}

pub(super) fn of_unreadable<'a, V: 'a>(
    objects: impl Iterator<Item = &'a Object<V>>,
) -> impl Iterator<Item = Finding> {
    objects.filter_map(|object| {
        let cause = object.view.as_ref().err()?;
        Some(Finding::about(&object.key, format!("cannot tell, because it is unreadable: {cause}")))
    })
}

fn annotations_of<'a>(fleet: &'a Fleet, pair: &Key) -> &'a [Annotation] {
    fleet
        .installation(pair)
        .and_then(|object| object.view.as_ref().ok())
        .map_or(&[], |view| &view.annotations)
}
