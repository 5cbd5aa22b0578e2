//! Two replicas and one Lease.

use std::time::{Duration, Instant};

use anyhow::Result;
use hubside_testhub::{
    Kind, Proxy, Service, Signal, eventually,
    proxy::{Call, Calls},
};
use serde_json::json;

use crate::{HUB, UNAVAILABLE, cluster, expect_taints, report, start_behind_proxy};

const LEASE: Duration = Duration::from_secs(6);
const QUICK: &[&str] = &[
    "--leader-elect-lease-duration=6s",
    "--leader-elect-renew-deadline=5s",
    "--leader-elect-retry-period=200ms",
];

/// A leader and a standby, both ready.
fn pair(name: &str, flags: &[&str]) -> Result<[(Service, Proxy); 2]> {
    HUB.create(&cluster(name, "True"))?;
    let leader = start_behind_proxy(name, flags)?;
    eventually("the first replica leads", || leader.0.is_leader())?;
    let standby = start_behind_proxy(name, flags)?;
    expect_taints(&HUB, name, &[])?;
    Ok([leader, standby])
}

fn expect_takeover(standby: &Service, name: &str) -> Result<()> {
    report(&HUB, name, "False")?;
    expect_taints(&HUB, name, &[UNAVAILABLE])?;
    assert!(standby.is_leader()?);
    Ok(())
}

#[test]
fn only_the_leader_writes_and_after_sigterm_nobody_waits_for_the_lease() -> Result<()> {
    let [(leader, _proxy), (standby, standby_proxy)] =
        pair("handover", &["--leader-elect-lease-duration=1h"])?;
    for (available, want) in [("False", &[UNAVAILABLE][..]), ("True", &[])] {
        report(&HUB, "handover", available)?;
        expect_taints(&HUB, "handover", want)?;
    }
    assert!(standby.is_ready()? && !standby.is_leader()?);
    assert_eq!(standby_proxy.calls(&Calls::all().writes()).len(), 0);

    assert!(leader.terminate()?.success());
    expect_takeover(&standby, "handover")
}

#[test]
fn after_sigkill_the_standby_waits_for_the_lease_to_expire() -> Result<()> {
    let [(leader, leader_proxy), (standby, _proxy)] = pair("killed", QUICK)?;
    leader.kill();
    let renewals = leader_proxy.calls(&Calls::to("leases").writes());
    let renewed: Instant =
        renewals.iter().rfind(|call| call.status.is_some_and(|code| code < 300)).unwrap().at;
    expect_takeover(&standby, "killed")?;
    assert!(renewed.elapsed() >= LEASE);
    Ok(())
}

#[test]
fn a_leader_that_is_cut_off_exits() -> Result<()> {
    let [(leader, leader_proxy), (standby, _proxy)] = pair("cut-off", QUICK)?;
    leader_proxy.cut_off();
    assert_eq!(leader.wait_for_exit()?.code(), Some(1));
    assert!(leader.log().contains("could not renew the Lease"));
    expect_takeover(&standby, "cut-off")
}

#[test]
fn a_leader_that_was_paused_past_its_lease_writes_nothing_more() -> Result<()> {
    let [(leader, leader_proxy), (standby, _proxy)] = pair("paused", QUICK)?;
    leader.signal(Signal::STOP)?;
    expect_takeover(&standby, "paused")?;
    leader_proxy.clear_calls();
    leader.signal(Signal::CONT)?;
    assert_eq!(leader.wait_for_exit()?.code(), Some(1));
    assert_eq!(leader_proxy.calls(&Calls::all().writes()).len(), 0);
    Ok(())
}

#[test]
fn a_leader_renews_without_a_read_and_outlives_an_edit_and_a_deletion_of_its_lease() -> Result<()> {
    let (leader, proxy) = start_behind_proxy("edited", &["--leader-elect-retry-period=200ms"])?;
    eventually("it leads", || leader.is_leader())?;
    let renew_twice = || {
        proxy.clear_calls();
        let renewals = || proxy.calls(&Calls::to("leases").writes());
        eventually("it renews", || {
            Ok(renewals().iter().filter(|call| call.status == Some(200)).count() >= 2)
        })?;
        anyhow::Ok(renewals().remove(0).key)
    };
    let lease = renew_twice()?;
    assert!(proxy.calls(&Calls::to("leases")).iter().all(Call::is_write));

    HUB.patch(Kind::LEASE, &lease, &json!({"metadata": {"labels": {"team": "a"}}}))?;
    renew_twice()?;
    assert_eq!(HUB.object(Kind::LEASE, &lease)?["metadata"]["labels"]["team"], "a");
    HUB.delete(Kind::LEASE, &lease)?;
    renew_twice()?;
    assert!(leader.is_leader()?);
    Ok(())
}
