//! Decides what one add-on needs on one cluster, and why.
//!
//! A pair is one add-on on one cluster. It is named by the key of its installation: the cluster is the
//! namespace, and the add-on the name.

pub(super) mod annotations;
mod owner;

use hubside_core::object::{Key, Kind, Object};
use serde::Serialize;
use serde_json::{Value, json};
use smol_str::SmolStr;

use self::annotations::Edits;
use crate::{
    api::{Annotation, Cluster, INSTALL_NAMESPACE, Installation, Owner, is_v1alpha1},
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
    /// Under `--keep-offline`.
    ClusterOffline,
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
    pub(crate) fn removes(&self, annotation: &str) -> bool {
        self.annotations.get(annotation) == Some(&None)
    }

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

/// What one installation needs. A removal is not among the writes: see [`Plan::removes`].
#[derive(Debug, PartialEq)]
pub(crate) struct Plan {
    pub(crate) management: Management,
    pub(crate) state: PairState,
    pub(crate) write: Option<Write>,
    pub(crate) obstacle: Option<Obstacle>,
}

impl Plan {
    /// Whether the installation is on its way out: through the grace period, the limit and the confirmation.
    pub(crate) fn removes(&self) -> bool {
        self.state == PairState::Unwanted && self.obstacle.is_none()
    }
}

/// `departed` are the annotations that we saw leave the cluster.
pub(crate) fn decide(fleet: &Fleet, pair: &Key, departed: &[SmolStr]) -> Plan {
    let (addon, management) = (fleet.addon(&pair.name).map(AsRef::as_ref), fleet.management(&pair.name));
    let installation = fleet.installation(pair);
    let state = match installation {
        Some(installation) if installation.deleting => PairState::Deleting,
        Some(_) => PairState::Installed,
        None => PairState::Absent,
    };
    let mut plan = Plan { management, state, write: None, obstacle: None };
    let Some(addon @ Object { view: Ok(view), .. }) = addon.filter(|_| management.writes()) else {
        return plan;
    };

    let placed = management == Management::Placed;
    let wanted = placed && fleet.choices(view, &pair.namespace).next().is_some();
    let cluster = fleet.cluster(&pair.namespace);
    match installation.map(|installation| &installation.view) {
        None if wanted => {
            plan.state = PairState::Missing;
            match annotations_to_start_with(cluster) {
                Ok(annotations) => {
                    let owners = Some(vec![owner::reference(&pair.name, &addon.uid, fleet.versions)]);
                    let copied = if fleet.settings.copy_annotations { annotations } else { &[] };
                    let annotations = annotations::decide(copied, &[], &[]);
                    plan.write = Some(Write::Create(Metadata { owners, annotations }));
                }
                Err(obstacle) => plan.obstacle = Some(obstacle),
            }
        }
        None | Some(Err(_)) => {}
        Some(Ok(Installation { owners, annotations, .. })) => {
            let source = cluster
                .filter(|_| placed && fleet.settings.copy_annotations)
                .and_then(|cluster| cluster.view.as_ref().ok());
            let update = Metadata {
                owners: owner::decide(owners, &pair.name, &addon.uid, fleet.versions),
                annotations: source
                    .map(|source| annotations::decide(&source.annotations, annotations, departed))
                    .unwrap_or_default(),
            };
            plan.write = (update != Metadata::default()).then_some(Write::Update(update));
            plan.state = match state {
                PairState::Installed if placed && !wanted => PairState::Unwanted,
                PairState::Installed if plan.write.is_some() => PairState::Outdated,
                state => state,
            };
            if plan.state == PairState::Unwanted && fleet.settings.keep_offline {
                plan.obstacle = cluster.and_then(|cluster| match &cluster.view {
                    Ok(view) => view.is_offline().then_some(Obstacle::ClusterOffline),
                    Err(_) => Some(Obstacle::ClusterUnreadable),
                });
            }
        }
    }
    plan
}

fn annotations_to_start_with(cluster: Option<&Object<Cluster>>) -> Result<&[Annotation], Obstacle> {
    let cluster = cluster.ok_or(Obstacle::NoCluster)?;
    if cluster.deleting {
        return Err(Obstacle::ClusterDeleting);
    }
    cluster.view.as_ref().map(|view| &*view.annotations).or(Err(Obstacle::ClusterUnreadable))
}
