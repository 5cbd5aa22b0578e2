//! How Karmada learns what we answer: a webhook configuration, and a few scripts stored beside it.
//!
//! `plan` decides what to register, `manifest` turns that into Karmada's objects, and `registered` reads them.

pub(crate) mod manifest;
pub(crate) mod plan;
pub(crate) mod registered;

/// The label on our objects in Karmada. Its value is the configuration's name.
pub(crate) const LABEL: &str = "hubside.io/registration";
