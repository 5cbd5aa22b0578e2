//! The taint controller: keeps each cluster's health taints in step with its Available condition.

pub(crate) mod decide;
pub(crate) mod patch;
mod reconcile;

pub(crate) use reconcile::{ACTIONS, Tainter};
