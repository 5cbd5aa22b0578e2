//! interpreter-service beside the real Karmada, with two members in push mode.

/// The stories.
mod drills {
    pub(crate) mod custom_kind;
    pub(crate) mod jobs;
    pub(crate) mod outage;
    pub(crate) mod registration;
    pub(crate) mod retain;
    pub(crate) mod waiters;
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

use crate::drills::{custom_kind, jobs, outage, registration, retain, waiters};
use crate::hub::Karmada;

/// How long a drill watches for harm.
const WATCH: Duration = Duration::from_secs(25);
/// A recovery that takes longer counts as none.
const LIMIT: Duration = Duration::from_secs(90);

fn main() -> ExitCode {
    drill::main::<Karmada>(&[&[
        &[
            registration::INSTALL,
            jobs::FAILS,
            retain::JOB_REPLACED,
            retain::JOB_OVERRIDDEN,
            retain::CLAIM_OVERRIDDEN,
            retain::POD_RESIZED,
            retain::JOB_QUEUED,
            retain::POD_MIRRORED,
            retain::POD_GATED,
            retain::CLAIM_GROWS,
            waiters::ROLLOUT_STALLS,
            waiters::STATEFUL_SET_DOWN,
            waiters::DEPLOYMENT_DOWN,
        ],
        // One of these restarts Karmada's manager, which would hide a lost update of those above.
        &[
            jobs::FAILS_OVER,
            jobs::RERUN,
            waiters::HELM_DEPLOYMENT,
            waiters::HELM_STATEFUL_SET,
            waiters::HELM_POD,
            waiters::HELM_JOB,
            custom_kind::DIVIDED,
        ],
        &[outage::OUTAGE],
        &[registration::UPGRADE],
        &[registration::ROLLBACK],
        &[registration::UNINSTALL],
        &[registration::REINTERPRET],
    ]])
}
