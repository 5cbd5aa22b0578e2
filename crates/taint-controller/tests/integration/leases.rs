//! `--monitor-leases`.

use std::time::Duration;

use anyhow::Result;
use hubside_testhub::{
    Hub, Kind, Proxy, With, eventually, eventually_eq, holds_for,
    objects::seconds_ago,
    ocm,
    proxy::{Calls, Fault, Verb},
};
use serde_json::{Value, json};

use crate::{
    BINARY, HUB, UNREACHABLE, cluster, events, expect_taints, report, start, start_behind_proxy, taints,
};

const MARKS: [(&str, &str); 1] = [("action", "mark")];

/// A renewal that was made `seconds` ago.
pub(crate) fn renewed_ago(seconds: i64) -> Value {
    json!({"spec": {"renewTime": seconds_ago(seconds).replace('Z', ".000000Z")}})
}

pub(crate) fn renew(hub: &Hub, name: &str, seconds_ago: i64) -> Result<()> {
    hub.patch(Kind::LEASE, &ocm::lease_key(name), &renewed_ago(seconds_ago)).map(drop)
}

/// A shard of clusters whose Leases, of one second, ran out an hour ago.
fn create_dead(shard: &str, count: u64) -> Result<()> {
    for number in 0..count {
        let name = format!("{shard}-{number}");
        HUB.create(&ocm::lease(&name).with(renewed_ago(3600)))?;
        let spec = json!({"spec": {"leaseDurationSeconds": 1}});
        HUB.create(&cluster(&name, "True").with_label("shard", shard).with(spec))?;
    }
    Ok(())
}

#[test]
fn a_silent_cluster_gets_a_lease_a_mark_an_event_and_a_taint() -> Result<()> {
    let _service = start(HUB.command(BINARY), "silent", &["--monitor-leases"])?;
    HUB.ensure_namespace("silent")?;
    HUB.create(&cluster("silent", "True").with(json!({"spec": {"leaseDurationSeconds": 1}})))?;

    let conditions = eventually("it is Unknown", || {
        let conditions = HUB.object(ocm::CLUSTER, "silent")?["status"]["conditions"].take();
        Ok((conditions[1]["status"] == "Unknown").then_some(conditions))
    })?;
    assert_eq!(conditions[0], ocm::cluster_status("True")["conditions"][0]);
    assert_eq!(conditions[1]["reason"], "ManagedClusterLeaseUpdateStopped");
    expect_taints(&HUB, "silent", &[UNREACHABLE])?;
    eventually_eq("an Event is recorded", &["AvailableUnknown"], || events("silent"))?;

    renew(&HUB, "silent", -3600)?;
    HUB.patch(ocm::CLUSTER, "silent", &json!({"spec": {"leaseDurationSeconds": 60}}))?;
    report(&HUB, "silent", "True")?;
    expect_taints(&HUB, "silent", &[])
}

#[test]
fn the_events_of_a_mass_outage_outlive_a_sigterm() -> Result<()> {
    const DEAD: u64 = 40;
    create_dead("backlog", DEAD)?;
    let proxy = Proxy::start(&HUB)?;
    // Two at a time, these would take 60 s, and a stopping service has 20.
    proxy.inject(Calls::to("events"), Fault::Delay(Duration::from_secs(3)));
    let service = start(proxy.command(BINARY), "backlog", &["--monitor-leases"])?;
    for number in 0..DEAD {
        expect_taints(&HUB, &format!("backlog-{number}"), &[UNREACHABLE])?;
    }

    assert!(service.terminate()?.success());
    for number in 0..DEAD {
        assert_eq!(events(&format!("backlog-{number}"))?, ["AvailableUnknown"], "cluster {number}");
    }
    Ok(())
}

#[test]
fn a_stalled_watch_of_leases_marks_nothing_whether_or_not_the_hub_can_be_asked() -> Result<()> {
    HUB.create(&ocm::lease("stalled"))?;
    HUB.create(&cluster("stalled", "Unknown"))?;
    let (service, proxy) = start_behind_proxy("stalled", &["--monitor-leases"])?;
    let confirmations = |result| service.count("hubside_taint_confirmations_total", &[("result", result)]);

    // The last heartbeat that the watch shows is overdue. Then the agent comes back.
    renew(&HUB, "stalled", 3600)?;
    eventually_eq("the watch shows it", &1, || service.count("hubside_taint_expired_leases", &[]))?;
    proxy.stall_watches("leases");
    let no_reads =
        proxy.inject(Calls::to("leases").verb(Verb::Get).containing("/stalled/"), Fault::Status(500));
    renew(&HUB, "stalled", 0)?;
    report(&HUB, "stalled", "True")?;

    eventually("confirming fails", || Ok(confirmations("error")? > 3))?;
    proxy.remove(no_reads);
    eventually("the watch is found behind", || Ok(confirmations("stale")? > 0))?;
    assert_eq!(service.count("hubside_taint_expired_leases", &[])?, 0);
    assert_eq!(service.count("hubside_taint_writes_total", &MARKS)?, 0);
    expect_taints(&HUB, "stalled", &[])
}

#[test]
fn many_expiries_are_confirmed_together() -> Result<()> {
    const CLUSTERS: u64 = 80;
    create_dead("many", CLUSTERS)?;
    let service = start(HUB.command(BINARY), "many", &["--monitor-leases"])?;
    eventually_eq("all are tainted", &CLUSTERS, || {
        service.count("hubside_taint_clusters", &[("taint", "unreachable")])
    })?;
    assert!(service.count("hubside_taint_confirmations_total", &[])? < CLUSTERS / 2);
    Ok(())
}

#[test]
fn a_dead_cluster_is_marked_on_a_slow_hub_even_if_the_probe_may_not_write() -> Result<()> {
    create_dead("slow", 2)?;
    let proxy = Proxy::start(&HUB)?;
    proxy.slow_down(Duration::from_millis(2200));
    proxy.inject(Calls::to("leases").writes(), Fault::Status(403));
    let _service = start(proxy.command(BINARY), "slow", &["--monitor-leases", "--leader-elect=false"])?;
    expect_taints(&HUB, "slow-1", &[UNREACHABLE])
}

#[test]
fn probes_use_up_no_quota() -> Result<()> {
    create_dead("quota", 1)?;
    let (quota, name) = (Kind::new("v1", "ResourceQuota"), "count/leases.coordination.k8s.io");
    let status = json!({"hard": {name: "5"}, "used": {name: "1"}});
    HUB.create(
        &quota.named("quota-0/leases").with(json!({"spec": {"hard": {name: "5"}}, "status": status})),
    )?;
    let (_service, proxy) = start_behind_proxy("quota", &["--monitor-leases", "--leader-elect=false"])?;
    expect_taints(&HUB, "quota-0", &[UNREACHABLE])?;
    assert!(!proxy.calls(&Calls::to("leases").writes()).is_empty(), "it probed with writes");
    assert_eq!(HUB.object(quota, "quota-0/leases")?["status"], status);
    Ok(())
}

#[test]
fn probes_go_on_when_our_rate_limit_is_used_up() -> Result<()> {
    let flags = ["--monitor-leases", "--leader-elect=false", "--kube-api-qps=0.01", "--kube-api-burst=9"];
    let (_service, proxy) = start_behind_proxy("limited", &flags)?;
    let probes = Calls::to("leases").containing("/namespaces/default/");
    eventually("there are more probes than tokens", || Ok(proxy.calls(&probes).len() > 9))
}

#[test]
fn a_standby_queues_nothing_and_marks_nothing_when_it_takes_over_after_writes_were_refused() -> Result<()> {
    let flags = [
        "--monitor-leases",
        "--leader-elect-lease-duration=6s",
        "--leader-elect-renew-deadline=5s",
        "--leader-elect-retry-period=200ms",
    ];
    HUB.create(&ocm::lease("refused"))?;
    HUB.create(&cluster("refused", "True"))?;
    let (leader, leader_proxy) = start_behind_proxy("refused", &flags)?;
    eventually("the first replica leads", || leader.is_leader())?;
    let (standby, standby_proxy) = start_behind_proxy("refused", &flags)?;
    expect_taints(&HUB, "refused", &[])?;
    let queued = standby.count("workqueue_adds_total", &[])?;

    standby_proxy.refuse_writes();
    leader_proxy.refuse_writes();
    renew(&HUB, "refused", 296)?;
    standby.wait_for_log("cannot write the Lease")?;
    eventually_eq("it has expired", &1, || standby.count("hubside_taint_expired_leases", &[]))?;
    standby_proxy.heal();
    eventually("the standby leads", || standby.is_leader())?;
    holds_for(Duration::from_secs(3), "it is not tainted", || Ok(taints(&HUB, "refused")?.is_empty()))?;
    assert_eq!(queued, 0);
    Ok(())
}
