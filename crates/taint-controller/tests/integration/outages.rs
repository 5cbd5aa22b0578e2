//! A hub that lacks the CRD, hangs, is full or restarts. That would disturb other tests, so it is a hub of its own.

use std::{thread::sleep, time::Duration};

use anyhow::Result;
use hubside_testhub::{Crds, Hub, Service, eventually, eventually_eq, holds_for, ocm};

use crate::{AS_OCM, BINARY, UNAVAILABLE, UNREACHABLE, expect_taints, leases::renew, report, taints};

#[test]
fn the_service_outlasts_whatever_happens_to_the_hub() -> Result<()> {
    let hub = Hub::start()?;
    let service = Service::spawn(
        hub.command(BINARY).arg("run").args(AS_OCM).args(["--monitor-leases", "--leader-elect=false"]),
    )?;

    service.wait_for_log("does not serve managedclusters.cluster.open-cluster-management.io")?;
    assert_eq!(service.http().get("/healthz")?.status, 200);
    assert!(service.http().get("/readyz")?.body.contains("managedclusters."));
    hub.install_crds(&Crds::Ocm.definitions())?;
    service.wait_until_ready()?;

    // Its Lease runs out while no agent could reach the hub.
    hub.create(&ocm::lease("east"))?;
    hub.create(&ocm::cluster("east", "True"))?;
    expect_taints(&hub, "east", &[])?;
    renew(&hub, "east", 296)?;
    hub.freeze_api_server()?;
    sleep(Duration::from_secs(5));
    hub.thaw_api_server()?;
    service.wait_for_log("agents get time to renew")?;
    assert_eq!(service.count("hubside_taint_expired_leases", &[])?, 1);
    holds_for(Duration::from_secs(2), "it is not tainted", || Ok(taints(&hub, "east")?.is_empty()))?;

    // A Lease that has been written since is judged at once.
    renew(&hub, "east", 3600)?;
    expect_taints(&hub, "east", &[UNREACHABLE])?;

    // The same on a full etcd, which still serves reads.
    renew(&hub, "east", 0)?;
    report(&hub, "east", "True")?;
    expect_taints(&hub, "east", &[])?;
    renew(&hub, "east", 294)?;
    hub.raise_nospace_alarm()?;
    eventually_eq("it has expired", &1, || service.count("hubside_taint_expired_leases", &[]))?;
    hub.disarm_nospace_alarm()?;
    holds_for(Duration::from_secs(4), "it is not tainted", || Ok(taints(&hub, "east")?.is_empty()))?;
    eventually("the outage is counted", || Ok(service.count("hubside_taint_hub_outages_total", &[])? >= 2))?;
    assert_eq!(service.count("hubside_taint_unmarked_expired_leases", &[])?, 1);

    hub.restart_api_server()?;
    renew(&hub, "east", 0)?;
    report(&hub, "east", "False")?;
    expect_taints(&hub, "east", &[UNAVAILABLE])?;

    hub.remove_crd(ocm::CLUSTER)?;
    eventually("it is unready again", || Ok(!service.is_ready()?))?;
    assert!(service.terminate()?.success());
    Ok(())
}
