//! The fields of OCM's objects that we read.

pub(crate) mod addon;
pub(crate) mod cluster;
pub(crate) mod lease;
pub(crate) mod placement;
pub(crate) mod taint;
