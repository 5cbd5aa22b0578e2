//! `--monitor-leases`.

use anyhow::Result;
use hubside_testhub::{
    Hub, Kind, With, eventually, eventually_eq,
    objects::seconds_ago,
    ocm,
    proxy::{Calls, Fault, Verb},
};
use serde_json::{Value, json};

use crate::{BINARY, HUB, UNREACHABLE, cluster, expect_taints, report, start, start_behind_proxy};

const MARKS: [(&str, &str); 1] = [("action", "mark")];

/// A renewal that was made `seconds` ago.
pub(crate) fn renewed_ago(seconds: i64) -> Value {
    json!({"spec": {"renewTime": seconds_ago(seconds).replace('Z', ".000000Z")}})
}

pub(crate) fn renew(hub: &Hub, name: &str, seconds_ago: i64) -> Result<()> {
    hub.patch(Kind::LEASE, &ocm::lease_key(name), &renewed_ago(seconds_ago)).map(drop)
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
    let events =
        || HUB.list_where(Kind::new("events.k8s.io/v1", "Event"), "fieldSelector=regarding.name=silent");
    eventually_eq("an Event is recorded", &[json!("AvailableUnknown")], || {
        Ok(events()?.into_iter().map(|mut event| event["reason"].take()).collect::<Vec<_>>())
    })?;

    renew(&HUB, "silent", -3600)?;
    HUB.patch(ocm::CLUSTER, "silent", &json!({"spec": {"leaseDurationSeconds": 60}}))?;
    report(&HUB, "silent", "True")?;
    expect_taints(&HUB, "silent", &[])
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
    for number in 0..CLUSTERS {
        let name = format!("many-{number}");
        HUB.create(&ocm::lease(&name).with(renewed_ago(3600)))?;
        HUB.create(
            &cluster(&name, "True")
                .with_label("shard", "many")
                .with(json!({"spec": {"leaseDurationSeconds": 1}})),
        )?;
    }
    let service = start(HUB.command(BINARY), "many", &["--monitor-leases"])?;
    eventually_eq("all are tainted", &CLUSTERS, || {
        service.count("hubside_taint_clusters", &[("taint", "unreachable")])
    })?;
    assert!(service.count("hubside_taint_confirmations_total", &[])? < CLUSTERS / 2);
    Ok(())
}
