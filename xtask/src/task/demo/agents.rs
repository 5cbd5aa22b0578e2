//! The clusters of the demo, and a thread that sends their heartbeats as their agents would.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use hubside_testhub::{Api, Kind, With, kubefleet, ocm};
use serde_json::json;

pub(super) const RENEWAL: Duration = Duration::from_millis(500);
const CLUSTERS: [&str; 2] = ["east", "west"];
/// It joins later, and taint-controller makes its Lease.
pub(super) const JOINING: &str = "north";
pub(super) const MEMBERS: [&str; 2] = ["member-1", "member-2"];

/// KubeFleet's agents report less often.
const RENEWALS_PER_HEARTBEAT: u64 = 120;

/// The thread ends when this is dropped.
pub(super) struct Agents {
    east_is_silent: Arc<AtomicBool>,
}

impl Agents {
    pub(super) fn start(hub: &Api) -> Result<Self> {
        for name in CLUSTERS {
            hub.create(&ocm::lease(name))?;
            hub.create(&ocm::cluster(name, "True").with(json!({ "spec": { "leaseDurationSeconds": 1 } })))?;
        }
        for name in MEMBERS {
            hub.create(&kubefleet::member_cluster(name))?;
        }
        let east_is_silent = Arc::new(AtomicBool::new(false));
        let (hub, shared) = (hub.clone(), Arc::downgrade(&east_is_silent));
        thread::spawn(move || {
            for round in 1.. {
                let Some(east_is_silent) = shared.upgrade() else { return };
                report(&hub, round, east_is_silent.load(Ordering::Relaxed));
                thread::sleep(RENEWAL);
            }
        });
        Ok(Self { east_is_silent })
    }

    pub(super) fn silence_east(&self, silent: bool) {
        self.east_is_silent.store(silent, Ordering::Relaxed);
    }
}

/// Failures are ignored: with `--keep`, the user may have deleted a cluster.
fn report(hub: &Api, round: u64, east_is_silent: bool) {
    for name in CLUSTERS.into_iter().chain([JOINING]).filter(|name| !(east_is_silent && *name == "east")) {
        let _ = hub.patch(Kind::LEASE, &ocm::lease_key(name), &ocm::renewal());
    }
    if round.is_multiple_of(RENEWALS_PER_HEARTBEAT) {
        for name in MEMBERS {
            let _ = hub.patch_status(kubefleet::MEMBER_CLUSTER, name, &kubefleet::heartbeat(0));
        }
    }
}
