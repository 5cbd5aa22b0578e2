//! What the trials of whole services share. The trials are in `tests/`, and the benchmark in `src/bin/`.
//!
//! Nothing here builds a service: xtask does, and names the folder in `TEST_BINARIES`.

mod binaries;
pub mod changes;
pub mod chart;
pub mod drill;
pub mod image;
pub mod node;
pub mod program;
pub mod webhook;

pub use crate::binaries::Binaries;
pub use crate::node::{Node, Release};
