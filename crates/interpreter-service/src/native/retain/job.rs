//! `job-retain`.

use serde_json::Value;

use super::{Copies, merge::merge, owners::Owners, pod::may_have_dropped_gate};

/// With `keeps_parallelism`, a label has left that to the member.
pub(in crate::native) fn retain(copies: &Copies, keeps_parallelism: bool) -> Option<Value> {
    let (template, mut observed) = (&copies.desired["spec"], copies.observed["spec"].clone());
    // Every Job that a member stores has a pod spec.
    observed.pointer("/template/spec")?;
    // Karmada takes the TTL out. A member that deleted a finished Job would be sent it again.
    observed.as_object_mut()?.remove("ttlSecondsAfterFinished");
    let mut members = vec!["suspend"];
    members.extend((template["manualSelector"] != true).then_some("selector"));
    members.extend(keeps_parallelism.then_some("parallelism"));

    let owners = Owners::of_spec(&copies.observed, "/f:template/f:spec/f:restartPolicy");
    let mut merged = merge(&copies.spec_with_observed(&members), &observed, &owners);
    // A suspended Job's scheduling can be changed, so the member would accept a wrong guess.
    let is_suspended = observed["suspend"] == true;
    let [wanted, own] = [template, &observed].map(|spec| &spec["template"]["spec"]);
    let may_have_dropped_deadline = template["activeDeadlineSeconds"].is_null()
        && !observed["activeDeadlineSeconds"].is_null()
        && !owners.is_karmadas()
        && copies.is_template_edited() != Some(false);
    if merged.overrules_member
        || (merged.keeps_doubtful && (is_suspended || copies.is_adoption()))
        || (is_suspended && may_have_dropped_gate(copies, &owners, wanted, own))
        || may_have_dropped_deadline
    {
        return None;
    }

    if (template["suspend"] == true) != is_suspended {
        // If the template was edited and nothing else differs, the edit was this one.
        let is_edit = copies.is_template_edited() == Some(true) && !merged.has_change;
        match (is_edit, owners.field("suspend").is_members()) {
            (true, false) => merged.spec["suspend"] = (!is_suspended).into(),
            (false, true) => {}
            _ => return None,
        }
    }
    Some(merged.spec)
}
