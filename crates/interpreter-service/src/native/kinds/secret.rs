//! Secret.

use smol_str::SmolStr;

use crate::{
    api::request::Request,
    native::{
        Outcome,
        path::{Edit, Source},
    },
};

/// The member cluster fills in a service account's token.
pub(crate) fn retain(request: &Request<'_>) -> Outcome {
    let mut edit = Edit::of(request)?;
    // Karmada takes a type that it cannot read for some other type.
    let secret_type: Option<SmolStr> = edit.desired.get("type").ok().flatten();
    if secret_type.as_deref() == Some("kubernetes.io/service-account-token")
        && let Some(data) = Source::observed(request)?.string_map("data")?
    {
        edit.set("data", &data)?;
    }
    Ok(edit.finish())
}
