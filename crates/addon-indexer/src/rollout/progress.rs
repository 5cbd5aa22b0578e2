//! Decides an installation's `Progressing` condition from its works and its health.

use std::collections::BTreeMap;

use smol_str::{SmolStr, format_smolstr};

use crate::{
    api::{ConditionView, ConfigKind, Installation, PROGRESSING, Reference, Referent, Work},
    rollout::gate::Trouble,
};

pub(super) const COMPLETED: &str = "Completed";

/// `references` are the entries that the installation has, or is being handed.
pub(super) fn decide(
    installation: &Installation,
    references: &[Reference],
    works: &[&Work],
    trouble: Option<Trouble>,
) -> ConditionView {
    let mut own_kinds = installation.own_configs.iter().map(|config| &config.kind);
    if let Some(kind) = own_kinds.find(|kind| !installation.supported_kinds.contains(kind)) {
        let (group, resource) = (&kind.group, &kind.resource);
        let message =
            format_smolstr!("Configuration with gvr {group}/{resource} is not supported for this addon");
        return progressing("False", "ConfigurationUnsupported".into(), message);
    }
    let hosted = installation.hosting_cluster().map(|_| "HostingManifestApplied");
    let mut needed = ["ManifestApplied"].into_iter().chain(hosted);
    if let Some(absent) = needed.find(|r#type| installation.condition(r#type).is_none()) {
        let message = format_smolstr!("Waiting for ManagedClusterAddOn {absent} condition");
        return progressing("False", format_smolstr!("WaitingFor{absent}"), message);
    }
    let desired = hashes(references);
    let message = if works.is_empty() {
        "progressing... no addon works"
    } else if desired.is_none() || works.iter().any(|work| work.hashes.as_deref() != desired.as_deref()) {
        "progressing... mca and work configs mismatch"
    } else if works.iter().any(|work| !work.ready) {
        "progressing... work is not ready"
    } else if let Some(trouble) = trouble {
        trouble.message()
    } else {
        return progressing("False", COMPLETED.into(), SmolStr::new_static("completed with no errors."));
    };
    progressing("True", PROGRESSING.into(), SmolStr::new_static(message))
}

fn progressing(status: &str, reason: SmolStr, message: SmolStr) -> ConditionView {
    ConditionView { r#type: PROGRESSING.into(), status: status.into(), reason, message }
}

/// The key and the value by which a work's annotation names a config.
pub(super) fn hash(kind: &ConfigKind, config: &Referent) -> (SmolStr, SmolStr) {
    (format_smolstr!("{kind}/{}/{}", config.namespace, config.name), config.spec_hash.clone())
}

/// What the annotation of a work that was rendered from these configs holds, sorted by key.
fn hashes(references: &[Reference]) -> Option<Vec<(SmolStr, SmolStr)>> {
    let pairs = references.iter().map(|entry| Some(hash(&entry.kind, entry.desired_config.as_ref()?)));
    Some(pairs.collect::<Option<BTreeMap<_, _>>>()?.into_iter().collect())
}
