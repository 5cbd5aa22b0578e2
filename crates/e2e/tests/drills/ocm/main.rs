//! Drills beside OCM's own hub controllers, for taint-controller and addon-indexer. See `docs/drills.md`.

mod addons;
mod agents;
mod fleet;
mod hub;
mod manifests;
mod outages;
mod removals;
mod rollouts;
mod take_over;

use std::process::ExitCode;

use hubside_e2e::drill;

fn main() -> ExitCode {
    // The brake looks at a whole hub, so drills that engage it take turns. A hub's fleet only grows.
    drill::main(&[
        &[
            &[outages::PAIR_CUT_OFF],
            &[outages::ONE_DIES],
            &[outages::HUB_AWAY],
            &[outages::CUT_OFF],
            &[outages::TWO_STEPS],
        ],
        &[&[take_over::BACK_AND_AGAIN], &[take_over::PODS_CANNOT_START]],
        &[&[removals::PLACED_BY_LABEL], &[removals::PLACEMENT_AWAY]],
        &[&[rollouts::FLEET_CUT_OFF], &[take_over::NAMESPACE_DELETED]],
        &[
            &[
                removals::TYPO,
                removals::RELABELLED,
                removals::RESTORE,
                removals::REPLACED,
                removals::HELM_VALUES,
            ],
            &[
                rollouts::CRASH,
                rollouts::LATE_CRASH,
                rollouts::CANARY_CUT_OFF,
                rollouts::CANARY_CUT_OFF_LATE,
                rollouts::JOIN,
            ],
        ],
    ])
}
