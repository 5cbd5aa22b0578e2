//! The taint controller: keeps each cluster's health taints in step with its Available condition.
//!
//! [`decide`] applies OCM's rule, and holds a change back for as long as [`history`] or [`brake`] say.

mod announce;
pub(crate) mod brake;
pub(crate) mod decide;
pub(crate) mod history;
pub(crate) mod hold;
pub(crate) mod patch;
mod reconcile;

pub(crate) use reconcile::{ACTIONS, Tainter};
