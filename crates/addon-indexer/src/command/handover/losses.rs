//! Decides what would be lost without the stock manager, or to it.

use std::collections::BTreeMap;

use hubside_core::object::{Key, Object};
use serde::Serialize;
use smol_str::SmolStr;

use super::{
    objects::{AddonDetails, InstallationDetails, Objects},
    version::Ocm,
};
use crate::{
    api::{
        Addon, Annotation, Strategy,
        lifecycle::{self, Management},
    },
    index::fleet::Fleet,
    install::plan::{Plan, Write},
};

const HOSTING_CLUSTER: &str = "addon.open-cluster-management.io/hosting-cluster-name";
/// How v1beta1 shows `spec.installNamespace`.
const INSTALL_NAMESPACE: &str = "addon.open-cluster-management.io/v1alpha1-install-namespace";
const DEFAULT_NAMESPACE: &str = "open-cluster-management-agent-addon";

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
pub(super) fn without_stock_manager(objects: &Objects) -> Vec<Finding> {
    let templates = objects.addons.iter().filter(|addon| addon.view.iter().any(AddonDetails::is_template));
    let mut findings: Vec<_> = templates
        .map(|addon| Finding::about(&addon.key, "only the stock manager deploys a template add-on's agent"))
        .collect();
    let mut tokens = BTreeMap::<_, Vec<_>>::new();
    for installation in
        objects.installations.iter().filter(|object| object.view.iter().any(InstallationDetails::uses_token))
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
    findings.extend(of_unreadable(&objects.addons).chain(of_unreadable(&objects.installations)));
    findings
}

/// What stops when the stock manager lets go and the instance lacks `--rollout`.
pub(super) fn without_rollout(objects: &Objects, fleet: &Fleet, name: &SmolStr) -> Vec<Finding> {
    let details = objects.addons.iter().filter(|addon| addon.key.name == *name);
    let reason = if details.flat_map(|addon| &addon.view).any(AddonDetails::is_template) {
        Some("without --rollout, a new cluster would never get this template add-on's agent")
    } else {
        let declares_configs =
            fleet.addon(name).iter().flat_map(|addon| &addon.view).any(|view| view.declares_configs);
        declares_configs.then_some("without --rollout, nothing would roll out the add-on's configs")
    };
    let own = objects
        .installations
        .iter()
        .filter(|object| object.view.iter().any(InstallationDetails::has_own_configs));
    let own = own.map(|object| {
        Finding::about(&object.key, "without --rollout, nothing would roll out its own spec.configs")
    });
    reason.map(|reason| Finding::new(name, None, reason)).into_iter().chain(own).collect()
}

/// OCM 0.14 and 0.15 set every lifecycle but `self` back to `addon-manager`.
pub(super) fn of_version(ocm: Ocm, fleet: &Fleet, name: &SmolStr) -> Option<Finding> {
    let is_reset = |addon: &Addon| matches!(addon.lifecycle.as_deref(), Some(lifecycle::STOCK | "self"));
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
pub(super) fn to_annotation_sync(objects: &Objects, fleet: &Fleet, name: &SmolStr) -> Vec<Finding> {
    if Management::of(fleet.addon(name), fleet.lifecycle) != Management::Placed {
        return Vec::new();
    }
    let at_risk = |details: &Object<InstallationDetails>| {
        let cluster = &fleet.cluster(&details.key.namespace)?.view.as_ref().ok()?.annotations;
        let annotations =
            annotations_of(fleet, &details.key).iter().map(|own| (own.key.as_str(), own.value.as_str()));
        let mut own: BTreeMap<_, _> = annotations.collect();
        own.extend(
            details.view.as_ref().ok()?.install_namespace().map(|value| (INSTALL_NAMESPACE, value.as_str())),
        );
        own.retain(|&key, &mut value| {
            let is_default = key == INSTALL_NAMESPACE && ["", DEFAULT_NAMESPACE].contains(&value);
            !is_default && cluster.iter().all(|annotation| annotation.key != key)
        });
        let describe = |key| if key == INSTALL_NAMESPACE { "its install namespace" } else { key };
        let lost = own.into_keys().map(describe).collect::<Vec<_>>().join(" and ");
        (!lost.is_empty()).then(|| {
            let reason = format!(
                "the stock manager still erases {lost} when the cluster's add-on annotations next change"
            );
            Finding::about(&details.key, reason)
        })
    };
    objects.installations.iter().filter_map(at_risk).collect()
}

/// The writes of ours that take something away, or that move an agent.
pub(super) fn of_plan(fleet: &Fleet, pair: &Key, plan: &Plan) -> Option<Finding> {
    if plan.removes() {
        return Some(Finding::about(pair, "the installation would be removed"));
    }
    let Some(Write::Update(update)) = &plan.write else { return None };
    let is_set = |key: &SmolStr| annotations_of(fleet, pair).iter().any(|own| own.key == *key);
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

pub(super) fn of_unreadable<V>(objects: &[Object<V>]) -> impl Iterator<Item = Finding> {
    objects.iter().filter_map(|object| {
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
