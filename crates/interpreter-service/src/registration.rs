//! How Karmada learns what we answer: a webhook configuration, and a few scripts stored beside it.
//!
//! `plan` decides what to register, `manifest` turns that into Karmada's objects, and `registered` reads them.
//! While serving, `keeper` does all three: each replica publishes an `offer`, and they register what suits all.

pub(crate) mod binding;
pub(crate) mod definitions;
pub(crate) mod keeper;
pub(crate) mod leftovers;
pub(crate) mod manifest;
pub(crate) mod offer;
pub(crate) mod plan;
pub(crate) mod registered;
pub(crate) mod replicas;
pub(crate) mod trust;

use hubside_core::client::{Error, Reply};

/// The label on our objects in Karmada. Its value is the configuration's name.
pub(crate) const LABEL: &str = "hubside.io/registration";
/// The annotation in which the configuration lists the claims that a script answers.
pub(crate) const SCRIPTED: &str = "hubside.io/scripted";

/// Takes it for success that the object is gone, or is no longer the version that the write was meant for.
pub(crate) fn unless_gone(written: Result<Reply, Error>) -> Result<(), Error> {
    match written {
        Err(error) if !error.is_not_found() && !error.is_conflict() => Err(error),
        _ => Ok(()),
    }
}
