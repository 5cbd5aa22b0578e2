//! Decides which configs an add-on's status lists, and which an installation should have.

use std::{borrow::Cow, mem};

use hubside_core::object::Key;
use serde_json::Map;
use smol_str::SmolStr;

use crate::api::{Addon, AddonReference, AddonStatus, Config, Installation, ListedPlacement, Progression};

/// Each kind that `upper` names replaces all of that kind in `lower`. Sorted by kind, without repeats.
fn overridden(lower: &[Config], upper: &[Config]) -> Vec<Config> {
    let kept = lower.iter().filter(|config| upper.iter().all(|other| other.kind != config.kind));
    let mut configs: Vec<Config> = Vec::new();
    for config in kept.chain(upper) {
        if !configs.iter().any(|other| other.is_named(&config.kind, Some(&config.referent))) {
            configs.push(config.clone());
        }
    }
    configs.sort_by(|a, b| a.kind.cmp(&b.kind));
    configs
}

/// The list that an installation should have. Its own configs keep the hashes that its own status holds.
pub(super) fn wanted<'a>(inherited: &'a [Config], installation: &Installation) -> Cow<'a, [Config]> {
    if installation.own_configs.is_empty() {
        return Cow::Borrowed(inherited);
    }
    let hashed = |config: &Config| {
        let entry = installation.references.iter().find(|reference| reference.is_for(config));
        let desired = entry.and_then(|entry| entry.desired_config.as_ref());
        config.with_hash(desired.map(|desired| desired.spec_hash.clone()).unwrap_or_default())
    };
    Cow::Owned(overridden(inherited, &installation.own_configs.iter().map(hashed).collect::<Vec<_>>()))
}

/// The list that installations inherit from these entries of an add-on's status.
pub(super) fn inherited(entries: &[AddonReference]) -> Vec<Config> {
    let configs = entries.iter().filter_map(|entry| {
        Some(Config { kind: entry.kind.clone(), referent: entry.desired_config.clone()? })
    });
    overridden(&configs.collect::<Vec<_>>(), &[])
}

/// The last known good configs that a status lists for a placement.
pub(super) fn known_good(status: &AddonStatus, placement: &Key) -> Vec<Config> {
    let entries = status.progression(placement).into_iter().flat_map(|found| &found.config_references);
    let configs = entries.filter_map(|entry| {
        Some(Config { kind: entry.kind.clone(), referent: entry.last_known_good_config.clone()? })
    });
    overridden(&configs.collect::<Vec<_>>(), &[])
}

/// The add-on's status with the entries that its spec calls for. Installations inherit from this and not
/// from the stored status, which lacks a new placement until our write has landed.
pub(super) fn listed(addon: &Addon) -> AddonStatus {
    let old = &addon.status;
    let progression = |placement: &ListedPlacement| {
        let key = placement.key();
        let mut progression = old.progression(&key).cloned().unwrap_or_else(|| Progression {
            namespace: key.namespace,
            name: key.name,
            ..Progression::default()
        });
        let earlier = mem::take(&mut progression.config_references);
        progression.config_references = overridden(&addon.defaults, &placement.configs)
            .iter()
            .map(|config| entry(&earlier, config, || known_hash(old, config)))
            .collect();
        keep_known_good(earlier, &mut progression.config_references);
        progression
    };
    AddonStatus {
        defaults: addon
            .defaults
            .iter()
            .map(|config| entry(&old.defaults, config, SmolStr::default))
            .collect(),
        progressions: addon.listed.iter().map(progression).collect(),
    }
}

/// A config with a new name takes over the last known good one from the entry that it replaces.
fn keep_known_good(mut replaced: Vec<AddonReference>, entries: &mut [AddonReference]) {
    replaced.retain(|old| old.last_known_good_config.is_some() && !entries.contains(old));
    for entry in entries.iter_mut().filter(|entry| entry.last_known_good_config.is_none()) {
        if let Some(index) = replaced.iter().position(|old| old.kind == entry.kind) {
            entry.last_known_good_config = replaced.remove(index).last_known_good_config;
        }
    }
}

/// The entry for `config` among `old`, or else a new one.
fn entry(old: &[AddonReference], config: &Config, hash: impl FnOnce() -> SmolStr) -> AddonReference {
    let found = old.iter().find(|entry| config.is_named(&entry.kind, entry.desired_config.as_ref()));
    found.cloned().unwrap_or_else(|| AddonReference {
        kind: config.kind.clone(),
        desired_config: Some(config.with_hash(hash()).referent),
        last_applied_config: None,
        last_known_good_config: None,
        unknown: Map::new(),
    })
}

/// The hash that the status has for `config` anywhere. With it, a renamed placement changes no cluster,
/// and nor does naming the old config again after an undo.
fn known_hash(status: &AddonStatus, config: &Config) -> SmolStr {
    let placed = status.progressions.iter().flat_map(|progression| &progression.config_references);
    let entries = placed.chain(&status.defaults);
    let desired = entries.clone().map(|entry| (&entry.kind, entry.desired_config.as_ref()));
    let known_good = entries.map(|entry| (&entry.kind, entry.last_known_good_config.as_ref()));
    let same = desired.chain(known_good).filter(|(kind, referent)| config.is_named(kind, *referent));
    let mut hashes = same.filter_map(|(_, referent)| Some(&referent?.spec_hash));
    hashes.find(|hash| !hash.is_empty()).cloned().unwrap_or_default()
}
