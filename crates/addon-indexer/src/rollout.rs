//! The controller that rolls out add-ons' configs and reports their progress, under `--rollout`.
//!
//! It also watches add-ons and installations with their status, and `ManifestWork`s. It writes only status.
//!
//! `tracker` feeds each change to the add-on's `addon::Rollout`, which finds the `placement` that wins the
//! cluster and tells that placement's `pacer`. The pacer says whose turn it is. `update` and `addon_status`
//! then decide the writes, and `reconcile` makes them, a hand-out only after `confirm` has asked the hub.

mod addon;
mod addon_status;
mod configs;
mod confirm;
mod pacer;
mod placement;
mod progress;
mod reconcile;
pub(crate) mod report;
mod stores;
mod strategy;
#[cfg(test)]
mod tests;
mod tracker;
mod update;

pub(crate) use reconcile::start;
pub(crate) use report::writes::pending_writes;
pub(crate) use stores::Stores;
pub(crate) use tracker::Tracker;
