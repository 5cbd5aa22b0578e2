//! scheduler-watcher beside KubeFleet's real hub agent.

/// The stories.
mod drills {
    pub(crate) mod dead;
    pub(crate) mod leaving;
    pub(crate) mod staged;
    pub(crate) mod stuck;
}
mod agent;
mod hub;
mod members;
mod operator;

use std::process::ExitCode;
use std::time::Duration;

use hubside_e2e::drill;

use crate::drills::{dead, leaving, staged, stuck};
use crate::hub::KubeFleet;

/// How long a drill watches for harm.
const WATCH: Duration = Duration::from_secs(25);
/// A recovery that takes longer counts as none.
const LIMIT: Duration = Duration::from_secs(90);

fn main() -> ExitCode {
    drill::main::<KubeFleet>(&[&[
        // These need a fleet in which nothing else goes on.
        &[stuck::HEALTHY],
        &[leaving::RESTART],
        &[
            leaving::BUSY,
            leaving::NEVER_ENDS,
            stuck::VERSION_SELECTOR,
            stuck::STORAGE_SELECTOR,
            stuck::BINDING_LOST,
            stuck::APPLY_FAILS,
            staged::NO_RUN,
            staged::DROPPED,
            dead::UNNOTICED,
            dead::BLOCKS_ROLLOUT,
        ],
        // The hub agent stays bridged from here on.
        &[leaving::BRIDGED],
    ]])
}
