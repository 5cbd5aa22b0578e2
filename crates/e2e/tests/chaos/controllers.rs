//! The three controllers' flags and permissions.

use std::time::Duration;

use hubside_testhub::{Kind, kubefleet, ocm, rule};
use serde_json::Value;

/// Of the controllers' own Leases. It must agree with [`QUICK_ELECTION`].
pub(super) const LEASE_DURATION: Duration = Duration::from_secs(5);
const QUICK_ELECTION: &[&str] = &[
    "--leader-elect-lease-duration=5s",
    "--leader-elect-renew-deadline=4s",
    "--leader-elect-retry-period=1s",
];

pub(super) struct Controller {
    pub(super) name: &'static str,
    /// These come before `flags`, so that a scenario has only the protections that it asks for.
    pub(super) unprotected: &'static [&'static str],
    pub(super) flags: &'static [&'static str],
    /// The flags that time its election.
    pub(super) election: &'static [&'static str],
    pub(super) watches: &'static [Kind<'static>],
    /// What it writes most. The watcher writes nothing but its Lease.
    pub(super) writes: Kind<'static>,
    /// Counts its writes by result, if it makes any.
    pub(super) writes_metric: Option<&'static str>,
    /// How far behind a watch must be before trusting it would do harm.
    pub(super) harmful_lag: Duration,
    /// Beside reading what it watches, and the election: group, resource and verbs.
    pub(super) grants: &'static [(&'static str, &'static str, &'static [&'static str])],
}

const CLUSTERS: &str = "cluster.open-cluster-management.io";
const ADDONS: &str = "addon.open-cluster-management.io";

pub(super) const TAINT: Controller = Controller {
    name: "taint-controller",
    unprotected: &[
        "--monitor-leases=false",
        "--brake-threshold=none",
        "--taint-after=0s",
        "--untaint-after=0s",
        "--keep-taints=false",
    ],
    flags: &["--monitor-leases"],
    election: QUICK_ELECTION,
    watches: &[ocm::CLUSTER, Kind::LEASE],
    writes: ocm::CLUSTER,
    writes_metric: Some("hubside_taint_writes_total"),
    harmful_lag: Duration::from_secs(6),
    grants: &[
        (CLUSTERS, "managedclusters", &["patch"]),
        (CLUSTERS, "managedclusters/status", &["patch"]),
        ("coordination.k8s.io", "leases", &["patch"]),
        ("admissionregistration.k8s.io", "validatingadmissionpolicies", &["list"]),
        ("admissionregistration.k8s.io", "validatingadmissionpolicybindings", &["list"]),
        ("events.k8s.io", "events", &["create"]),
    ],
};

pub(super) const ADDON: Controller = Controller {
    name: "addon-indexer",
    unprotected: &["--lifecycle=addon-manager", "--max-removals=none", "--keep-offline=false"],
    flags: &["--removal-grace=1s", "--rollout=false"],
    election: QUICK_ELECTION,
    watches: &[ocm::DECISION, ocm::PLACEMENT, ocm::ADDON, ocm::INSTALLATION, ocm::CLUSTER],
    writes: ocm::INSTALLATION,
    writes_metric: Some("hubside_addon_writes_total"),
    harmful_lag: Duration::from_secs(3),
    grants: &[
        (ADDONS, "managedclusteraddons", &["create", "patch", "delete"]),
        (ADDONS, "clustermanagementaddons", &["patch"]),
        (ADDONS, "clustermanagementaddons/finalizers", &["update"]),
    ],
};

pub(super) const WATCHER: Controller = Controller {
    name: "scheduler-watcher",
    unprotected: &[],
    flags: &[],
    election: QUICK_ELECTION,
    watches: &[kubefleet::MEMBER_CLUSTER, kubefleet::CLUSTER_PLACEMENT, kubefleet::RESOURCE_PLACEMENT],
    writes: Kind::LEASE,
    writes_metric: None,
    harmful_lag: Duration::from_secs(3),
    grants: &[],
};

impl Controller {
    /// Its permissions, but for reading `revoked`.
    pub(super) fn rules(&self, revoked: Option<Kind>) -> Vec<Value> {
        let readable = self.watches.iter().filter(|kind| Some(**kind) != revoked);
        readable
            .map(|kind| rule(kind.group(), &[&kind.plural()], &["get", "list", "watch"]))
            .chain(self.grants.iter().map(|(group, resource, verbs)| rule(group, &[resource], verbs)))
            .chain([rule(Kind::LEASE.group(), &["leases"], &["get", "create", "update"])])
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_alert_reads_each_metric_in_which_a_fault_must_show() {
        let rules = include_str!("../../../../deploy/prometheus/rules.yaml");
        let writes = [TAINT, ADDON].into_iter().filter_map(|controller| controller.writes_metric);
        for metric in writes.chain(["hubside_watch_healthy", "leader_election_master_status"]) {
            assert!(rules.contains(&format!("{metric}{{")), "{metric}");
        }
    }
}
