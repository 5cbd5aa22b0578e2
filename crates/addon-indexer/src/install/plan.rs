//! Decides what one add-on needs on one cluster, and why.
//!
//! A pair is one add-on on one cluster. It is named by the key of its installation: the cluster is the
//! namespace, and the add-on the name.

pub(super) mod annotations;
mod owner;

use std::sync::Arc;

use hubside_core::object::{Key, Kind, Object};
use serde::Serialize;
use serde_json::{Value, json};
use smol_str::SmolStr;

use self::annotations::Edits;
use crate::{
    api::{Annotation, Cluster, HELM_VALUES, INSTALL_NAMESPACE, Installation, Owner, is_v1alpha1},
    index::fleet::Fleet,
    settings::Management,
};

pub(crate) fn pair(addon: &SmolStr, cluster: &SmolStr) -> Key {
    Key { namespace: cluster.clone(), name: addon.clone() }
}

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum PairState {
    /// The installation exists, and needs no write.
    Installed,
    /// Its owner reference or annotations need a patch.
    Outdated,
    /// It is wanted, and does not exist.
    Missing,
    /// It exists, and no placement chooses its cluster.
    Unwanted,
    /// It has a `deletionTimestamp`, and waits for its finalizers.
    Deleting,
    /// It does not exist, and is not ours to create.
    Absent,
}

impl PairState {
    pub(crate) const COUNTED: [Self; 5] =
        [Self::Installed, Self::Outdated, Self::Missing, Self::Unwanted, Self::Deleting];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Installed => "installed",
            Self::Outdated => "outdated",
            Self::Missing => "missing",
            Self::Unwanted => "unwanted",
            Self::Deleting => "deleting",
            Self::Absent => "absent",
        }
    }
}

/// Why a missing installation cannot be created, or an unwanted one removed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Obstacle {
    NoCluster,
    ClusterDeleting,
    ClusterUnreadable,
    /// This and the next count only under `--keep-offline`.
    ClusterOffline,
    ClusterDrained,
}

/// How the holds treat a removal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum RemovalKind {
    /// It counts against the limit.
    Plain,
    /// It always needs an approval, and so holds no other.
    Guarded(Guard),
    /// Its cluster is being deleted, so it is neither held nor counted.
    Detach,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Guard {
    OwnConfigs,
    OwnNamespace,
    OwnValues,
    /// We did not see its `ManagedCluster` go, so a restore may have yet to bring it.
    NoCluster,
}

impl Guard {
    pub(crate) const ALL: [Self; 4] =
        [Self::OwnConfigs, Self::OwnNamespace, Self::OwnValues, Self::NoCluster];

    pub(crate) fn describe(self) -> &'static str {
        match self {
            Self::OwnConfigs => "the installation has its own configs",
            Self::OwnNamespace => "the installation has its own install namespace",
            Self::OwnValues => "the installation has its own Helm values",
            Self::NoCluster => "the ManagedCluster does not exist",
        }
    }
}

#[derive(Debug, PartialEq)]
pub(crate) enum Write {
    /// The metadata, but for the name, of the installation to create.
    Create(Metadata),
    Update(Metadata),
}

/// The part of an installation that we write.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Metadata {
    pub(crate) owners: Option<Vec<Owner>>,
    pub(crate) annotations: Edits,
}

impl Metadata {
    /// Our fields, as a merge patch or the start of a new installation at this version.
    pub(crate) fn to_json(&self, kind: Kind) -> Value {
        let (mut object, mut annotations) = (json!({ "metadata": {} }), self.annotations.clone());
        if is_v1alpha1(kind)
            && let Some(namespace) = annotations.remove(INSTALL_NAMESPACE)
        {
            object["spec"] = json!({ "installNamespace": namespace });
        }
        if let Some(owners) = &self.owners {
            object["metadata"]["ownerReferences"] = json!(owners);
        }
        if !annotations.is_empty() {
            object["metadata"]["annotations"] = json!(annotations);
        }
        object
    }
}

/// What one installation needs. A removal is not among the writes: see [`Plan::removal`].
#[derive(Debug, PartialEq)]
pub(crate) struct Plan {
    pub(crate) management: Management,
    pub(crate) state: PairState,
    pub(crate) write: Option<Write>,
    pub(crate) obstacle: Option<Obstacle>,
    /// Set if the installation is on its way out: through the grace period, the holds and the confirmation.
    pub(crate) removal: Option<RemovalKind>,
}

/// `followed` are the annotations that the installation had from its cluster, and that we saw change or leave there.
pub(crate) fn decide(fleet: &Fleet, pair: &Key, followed: &[SmolStr]) -> Plan {
    let (addon, management) = (fleet.addon(&pair.name).map(Arc::as_ref), fleet.management(&pair.name));
    let installation = fleet.installation(pair);
    let state = match installation {
        Some(installation) if installation.deleting => PairState::Deleting,
        Some(_) => PairState::Installed,
        None => PairState::Absent,
    };
    let mut plan = Plan { management, state, write: None, obstacle: None, removal: None };
    let managed = addon.zip(fleet.instance_of(&pair.name)).filter(|_| management.writes());
    let Some((addon @ Object { view: Ok(view), .. }, settings)) = managed else {
        return plan;
    };

    let placed = management == Management::Placed;
    let wanted = placed && fleet.choices(view, &pair.namespace).next().is_some();
    let cluster = fleet.cluster(&pair.namespace);
    let copies = settings.copy_annotations.unwrap_or(fleet.hub.copies_annotations);
    match installation.map(|installation| &installation.view) {
        None if wanted => {
            plan.state = PairState::Missing;
            match annotations_to_start_with(cluster) {
                Ok(annotations) => {
                    let owners = Some(vec![owner::reference(&pair.name, &addon.uid, fleet.hub.versions)]);
                    let source = if copies { annotations } else { &[] };
                    let annotations = annotations::decide(source, &[], &[]);
                    plan.write = Some(Write::Create(Metadata { owners, annotations }));
                }
                Err(obstacle) => plan.obstacle = Some(obstacle),
            }
        }
        None | Some(Err(_)) => {}
        Some(Ok(installation @ Installation { owners, annotations, .. })) => {
            let source = cluster.filter(|_| placed && copies).and_then(|cluster| cluster.view.as_ref().ok());
            let update = Metadata {
                owners: owner::decide(owners, &pair.name, &addon.uid, fleet.hub.versions),
                annotations: source
                    .map(|source| annotations::decide(&source.annotations, annotations, followed))
                    .unwrap_or_default(),
            };
            plan.write = (update != Metadata::default()).then_some(Write::Update(update));
            plan.state = match state {
                PairState::Installed if placed && !wanted => PairState::Unwanted,
                PairState::Installed if plan.write.is_some() => PairState::Outdated,
                state => state,
            };
            if plan.state == PairState::Unwanted {
                match removal(fleet, &pair.namespace, installation, settings.keep_offline) {
                    Ok(kind) => plan.removal = Some(kind),
                    Err(obstacle) => plan.obstacle = Some(obstacle),
                }
            }
        }
    }
    plan
}

fn removal(
    fleet: &Fleet,
    name: &SmolStr,
    installation: &Installation,
    keep_offline: bool,
) -> Result<RemovalKind, Obstacle> {
    let cluster = fleet.cluster(name);
    if cluster.map_or_else(|| fleet.hub.detached.contains(name), |cluster| cluster.deleting) {
        return Ok(RemovalKind::Detach);
    }
    match cluster.filter(|_| keep_offline).map(|cluster| &cluster.view) {
        Some(Err(_)) => return Err(Obstacle::ClusterUnreadable),
        Some(Ok(view)) if view.is_offline => return Err(Obstacle::ClusterOffline),
        Some(Ok(view)) if view.is_drained() => return Err(Obstacle::ClusterDrained),
        _ => {}
    }
    let own = |key| Annotation::find(&installation.annotations, key).filter(|found| found.is_setting());
    let is_copy = |own: &Annotation| {
        let source = cluster
            .iter()
            .flat_map(|cluster| &cluster.view)
            .find_map(|view| Annotation::find(&view.annotations, &own.key));
        own.copied || source.is_some_and(|source| source.value == own.value)
    };
    let applies = |guard: &Guard| match guard {
        Guard::OwnConfigs => !installation.own_configs.is_empty(),
        Guard::OwnNamespace => own(INSTALL_NAMESPACE).is_some(),
        Guard::OwnValues => own(HELM_VALUES).is_some_and(|values| !is_copy(values)),
        Guard::NoCluster => cluster.is_none(),
    };
    Ok(Guard::ALL.into_iter().find(applies).map_or(RemovalKind::Plain, RemovalKind::Guarded))
}

fn annotations_to_start_with(cluster: Option<&Object<Cluster>>) -> Result<&[Annotation], Obstacle> {
    let cluster = cluster.ok_or(Obstacle::NoCluster)?;
    if cluster.deleting {
        return Err(Obstacle::ClusterDeleting);
    }
    cluster.view.as_ref().map(|view| &*view.annotations).or(Err(Obstacle::ClusterUnreadable))
}
