//! Decides which pairs of add-on and cluster a change can matter to, so that work follows the change and
//! not the size of the fleet.

use std::collections::BTreeSet;

use hubside_core::{cache::Change, object::Key, ocm::Decision};
use smol_str::SmolStr;

use crate::{
    api::{Addon, Annotation, Cluster, Installation, Placement},
    index::fleet::{Event, Fleet, clusters_of, differs, placement_of},
    install::plan::pair,
};

#[derive(Debug, Default)]
pub(crate) struct Affected {
    pub(crate) pairs: BTreeSet<Key>,
    /// The annotations of the pairs' cluster that have just changed or gone, as they were.
    pub(crate) former: Vec<Annotation>,
    /// Whether the pair's installation has just gone.
    pub(crate) vanished: bool,
}

impl FromIterator<Key> for Affected {
    fn from_iter<I: IntoIterator<Item = Key>>(pairs: I) -> Self {
        Self { pairs: pairs.into_iter().collect(), ..Self::default() }
    }
}

pub(crate) fn by(fleet: &Fleet, event: Event) -> Affected {
    match event {
        Event::Addon(change)
            if differs(change, |addon| {
                (addon.generation, &addon.lifecycle, addon.strategy, &addon.placements)
            }) =>
        {
            by_addon(fleet, change)
        }
        Event::Installation(change)
            if differs(change, |view| (&view.owners, &view.annotations, view.own_configs.is_empty())) =>
        {
            by_installation(change)
        }
        Event::Placement(change) if differs(change, |view| view) => by_placement(fleet, change),
        Event::Decision(change) if differs(change, |view| view) => by_decision(fleet, change),
        Event::Cluster(change) if differs(change, |view| view) => by_cluster(fleet, change),
        _ => Affected::default(),
    }
}

pub(crate) fn everywhere(fleet: &Fleet, addon: &SmolStr) -> Affected {
    fleet.clusters_concerned_with(addon).iter().map(|cluster| pair(addon, cluster)).collect()
}

fn by_addon(fleet: &Fleet, change: &Change<Addon>) -> Affected {
    let name = change.key().name;
    let listed_before = change.old.iter().flat_map(|old| &old.view).flat_map(|view| &view.placements);
    let mut affected = everywhere(fleet, &name);
    affected.pairs.extend(fleet.clusters_named_by(listed_before).iter().map(|cluster| pair(&name, cluster)));
    affected
}

fn by_installation(change: &Change<Installation>) -> Affected {
    Affected { vanished: change.new.is_none(), ..Affected::from_iter([change.key()]) }
}

fn by_placement(fleet: &Fleet, change: &Change<Placement>) -> Affected {
    let placement = change.key();
    if !is_listed(fleet, &placement) {
        return Affected::default();
    }
    users_on(fleet, &placement, &fleet.clusters_named_by([&placement])).collect()
}

fn by_decision(fleet: &Fleet, change: &Change<Decision>) -> Affected {
    let [before, after] = [&change.old, &change.new].map(|decision| {
        let decision = decision.as_ref()?;
        let placement = placement_of(decision).filter(|placement| is_listed(fleet, placement))?;
        Some((placement, clusters_of(decision).cloned().collect::<BTreeSet<_>>()))
    });
    let moves = match (before, after) {
        (Some((old, before)), Some((new, after))) if old == new => vec![(new, &before ^ &after)],
        // A relabelled decision concerns its old placement too.
        (before, after) => before.into_iter().chain(after).collect(),
    };
    moves.iter().flat_map(|(placement, clusters)| users_on(fleet, placement, clusters)).collect()
}

fn by_cluster(fleet: &Fleet, change: &Change<Cluster>) -> Affected {
    let cluster = change.key().name;
    let mut affected: Affected =
        fleet.addons.objects().map(|addon| pair(&addon.key.name, &cluster)).collect();
    if let [Some(old), Some(new)] =
        [&change.old, &change.new].map(|object| object.as_ref()?.view.as_ref().ok())
    {
        affected.former =
            old.annotations.iter().filter(|old| !new.annotations.contains(old)).cloned().collect();
    }
    affected
}

fn is_listed(fleet: &Fleet, placement: &Key) -> bool {
    fleet.addons_listing(placement).next().is_some()
}

fn users_on(fleet: &Fleet, placement: &Key, clusters: &BTreeSet<SmolStr>) -> impl Iterator<Item = Key> {
    let addons = fleet.addons_listing(placement);
    addons.flat_map(|addon| clusters.iter().map(|cluster| pair(&addon.key.name, cluster)))
}
