//! `claim-retain`.

use serde_json::Value;

use super::{Copies, merge::merge, owners::Owners};

/// A growth is passed on even while the claim is not bound. The member then refuses it, and Karmada tries
/// again. Nothing else would make Karmada come back to it.
pub(in crate::native) fn retain(copies: &Copies) -> Option<Value> {
    let observed = &copies.observed["spec"];
    // Every claim that a member stores has resources.
    observed.get("resources")?;
    let owners = Owners::of_spec(&copies.observed, "/f:accessModes");
    let merged = merge(&copies.spec_with_observed(&["volumeName"]), observed, &owners);
    let is_doubtful = merged.keeps_doubtful && copies.is_adoption();
    (!is_doubtful).then_some(merged.spec)
}
