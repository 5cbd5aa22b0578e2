//! `role-retain`: each cluster works out the rules of an aggregated `ClusterRole` from its own roles.

use crate::{
    api::request::Request,
    native::{
        Outcome,
        path::{Edit, Source},
    },
};

pub(in crate::native) fn retain(request: &Request<'_>) -> Outcome {
    let (mut edit, observed) = (Edit::of(request)?, Source::observed(request)?);
    let present = |object: &Source<'_>, name| {
        object.any(name).map(|json| json.is_some_and(|json| json.get() != "null"))
    };
    if present(&edit.desired, "aggregationRule")? && present(&observed, "aggregationRule")? {
        if present(&observed, "rules")? {
            edit.set("rules", &observed.any("rules")?)?;
        } else if present(&edit.desired, "rules")? {
            edit.remove("rules")?;
        }
    }
    Ok(edit.finish())
}
