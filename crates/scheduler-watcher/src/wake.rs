//! From an update of a cluster to the placements that need a cycle, on the stream and in the queue.
//!
//! `reasons` says why an update matters, `index` finds the placements that it may concern, and `decide`
//! judges each. `state` joins them to the watches, the `stream` and the leader's `queue`, in which `hold` keeps
//! back the placements of a leaving cluster. `audit` holds the `bindings` against the statuses.

mod aside;
pub(crate) mod audit;
mod bindings;
mod clock;
pub(crate) mod decide;
mod gauges;
pub(crate) mod hold;
pub(crate) mod index;
pub(crate) mod queue;
pub(crate) mod reasons;
pub(crate) mod state;
pub(crate) mod stream;
#[cfg(test)]
mod tests;
