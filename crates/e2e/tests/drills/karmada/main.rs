//! interpreter-service beside the real Karmada, with two members in push mode.

/// The stories.
mod drills {
    pub(crate) mod jobs;
}
mod control_plane;
mod hub;
mod member;
mod objects;
mod server;
mod service;

use std::process::ExitCode;
use std::time::Duration;

use hubside_e2e::drill;

use crate::drills::{jobs, };
use crate::hub::Karmada;

/// How long a drill watches for harm.
const WATCH: Duration = Duration::from_secs(25);
/// A recovery that takes longer counts as none.
const LIMIT: Duration = Duration::from_secs(90);

fn main() -> ExitCode {
    drill::main::<Karmada>(&[&[
        &[
            jobs::FAILS,
        ],
        // One of these restarts Karmada's manager, which would hide a lost update of those above.
        &[
            jobs::FAILS_OVER,
            jobs::RERUN,
        ],
    ]])
}
