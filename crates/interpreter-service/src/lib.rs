//! Answers Karmada's resource interpreter webhook, natively and from Lua.
//!
//! It watches no cluster and writes to none: it reads a certificate and a folder of scripts.

mod answer;
mod customizations;
mod dependency;
mod error;
mod interpret;
mod label;
mod lua;
mod native;
mod operation;
mod patch;
mod registry;
mod request;
mod typed;
