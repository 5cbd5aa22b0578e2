//! Decides which owner references an installation should carry.

use hubside_core::ocm::ADDON;
use smol_str::format_smolstr;

use crate::api::{ADDON_GROUP, Owner, Versions};

/// The references that `current` should become, or `None` when no write is needed or possible.
pub(crate) fn decide(current: &[Owner], addon: &str, uid: &str, versions: Versions) -> Option<Vec<Owner>> {
    let version = |owner: &Owner| {
        let version = owner.api_version.strip_prefix(ADDON_GROUP)?.strip_prefix('/')?;
        (owner.kind == ADDON.name && owner.name == addon).then(|| versions.serves(version))
    };
    let names_addon = |owner: &Owner| version(owner).is_some();
    // Any served version will do, or two managers on different versions would fight for ever.
    let is_right = |owner: &Owner| {
        version(owner) == Some(true)
            && owner.uid == uid
            && owner.controller == Some(true)
            && owner.block_owner_deletion == Some(true)
    };
    // The API server refuses a second controller.
    let is_rival = |owner: &Owner| !names_addon(owner) && owner.controller == Some(true);
    if current.iter().any(|owner| is_right(owner) || is_rival(owner)) {
        return None;
    }
    let mut owners: Vec<Owner> = current.iter().filter(|owner| !names_addon(owner)).cloned().collect();
    let place = current.iter().position(names_addon).unwrap_or(owners.len());
    owners.insert(place, reference(addon, uid, versions));
    Some(owners)
}

pub(crate) fn reference(addon: &str, uid: &str, versions: Versions) -> Owner {
    Owner {
        api_version: format_smolstr!("{ADDON_GROUP}/{}", versions.newest()),
        kind: ADDON.name.into(),
        name: addon.into(),
        uid: uid.into(),
        controller: Some(true),
        block_owner_deletion: Some(true),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_reference_changes_and_a_second_pass_is_quiet() {
        let versions = Versions::BOTH;
        let ours = || reference("mesh", "1", versions);
        let with_version =
            |version| Owner { api_version: format_smolstr!("{ADDON_GROUP}/{version}"), ..ours() };
        let stale = || Owner { uid: "0".into(), controller: None, ..ours() };
        let other = || Owner { kind: "ConfigMap".into(), controller: None, ..ours() };
        let namesake = || Owner { api_version: "example.com/v1beta1".into(), controller: None, ..ours() };
        let cases = [
            ("none", vec![], Some(vec![ours()])),
            ("right", vec![other(), ours()], None),
            ("appended", vec![other()], Some(vec![other(), ours()])),
            ("replaced in place", vec![stale(), other()], Some(vec![ours(), other()])),
            ("stale twice", vec![other(), stale(), stale()], Some(vec![other(), ours()])),
            ("not blocking", vec![Owner { block_owner_deletion: None, ..ours() }], Some(vec![ours()])),
            ("another served version", vec![with_version("v1alpha1")], None),
            ("a version that is not served", vec![with_version("v9")], Some(vec![ours()])),
            ("same kind in another group", vec![namesake()], Some(vec![namesake(), ours()])),
            ("another controller", vec![stale(), Owner { controller: Some(true), ..other() }], None),
        ];
        for (name, current, want) in cases {
            let got = decide(&current, "mesh", "1", versions);
            assert_eq!(got, want, "{name}");
            assert_eq!(got.and_then(|next| decide(&next, "mesh", "1", versions)), None, "{name}, again");
        }
    }
}
