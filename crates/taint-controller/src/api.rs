//! The fields of the hub's objects that we read.

pub(crate) mod addon;
pub(crate) mod cluster;
pub(crate) mod install;
pub(crate) mod placement;
pub(crate) mod taint;
