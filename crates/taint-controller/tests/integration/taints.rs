//! Taints, shards and dry runs.

use std::time::Duration;

use anyhow::Result;
use hubside_testhub::{
    Service, With, eventually, eventually_eq, ocm,
    proxy::{Calls, Fault},
    rule,
};
use serde_json::json;

use crate::{
    BINARY, HUB, UNAVAILABLE, UNREACHABLE, cluster, expect_taints, report, start, start_behind_proxy, taints,
};

#[test]
fn a_malformed_cluster_stops_no_other_and_is_handled_once_mended() -> Result<()> {
    let broken = json!({"spec": {"leaseDurationSeconds": "soon\n\u{1b}[31m"}});
    HUB.create(&cluster("malformed", "False").with(broken))?;
    HUB.create(&cluster("malformed-not", "False").with_label("shard", "malformed"))?;
    let service = start(HUB.command(BINARY), "malformed", &[])?;

    expect_taints(&HUB, "malformed-not", &[UNAVAILABLE])?;
    assert_eq!(service.count("hubside_cache_unreadable_objects", &[])?, 1);
    let line = service.wait_for_log("cannot read an object")?;
    assert!(line.contains("spec.leaseDurationSeconds") && line.contains("[31m"), "{line}");
    assert!(!service.log().contains('\u{1b}'));

    HUB.patch(ocm::CLUSTER, "malformed", &json!({"spec": {"leaseDurationSeconds": 60}}))?;
    expect_taints(&HUB, "malformed", &[UNAVAILABLE])?;
    assert_eq!(service.count("hubside_cache_unreadable_objects", &[])?, 0);
    Ok(())
}

#[test]
fn a_write_from_a_stale_cache_loses_no_foreign_taint() -> Result<()> {
    HUB.create(&cluster("racing", "True"))?;
    let (service, proxy) = start_behind_proxy("racing", &[])?;
    let refusal = proxy.inject(Calls::to("managedclusters").writes(), Fault::Status(500));
    report(&HUB, "racing", "False")?;
    service.wait_for_log("reconcile failed")?;

    let stall = proxy.stall_watches("managedclusters");
    HUB.patch(ocm::CLUSTER, "racing", &json!({"spec": {"taints": [{"key": "gpu", "effect": "NoSelect"}]}}))?;
    proxy.remove(refusal);
    eventually("a write conflicts", || {
        Ok(service.count("hubside_taint_writes_total", &[("result", "conflict")])? > 0)
    })?;
    proxy.remove(stall);
    expect_taints(&HUB, "racing", &["gpu", UNAVAILABLE])
}

#[test]
fn a_lost_race_is_a_conflict_also_when_a_webhook_refuses_it_first() -> Result<()> {
    HUB.create(&cluster("beaten", "True"))?;
    let (service, proxy) = start_behind_proxy("beaten", &[])?;
    let writes = |result| service.count("hubside_taint_writes_total", &[("result", result)]);
    expect_taints(&HUB, "beaten", &[])?;
    // OCM's webhook answers 400 to a patch that was made before another writer's taint got its time.
    proxy.inject(Calls::to("managedclusters").writes(), Fault::Status(400));
    let before = writes("conflict")?;
    let held = proxy.inject(Calls::to("managedclusters").writes(), Fault::Delay(Duration::from_mins(1)));
    proxy.clear_calls();
    report(&HUB, "beaten", "False")?;
    eventually("our write is on its way", || {
        Ok(!proxy.calls(&Calls::to("managedclusters").writes()).is_empty())
    })?;
    HUB.patch(
        ocm::CLUSTER,
        "beaten",
        &json!({"spec": {"taints": [{"key": UNAVAILABLE, "effect": "NoSelect"}]}}),
    )?;
    proxy.remove(held);
    eventually("it is counted", || Ok(writes("conflict")? + writes("error")? > before))?;
    assert_eq!(writes("error")?, 0);
    Ok(())
}

#[test]
fn shards_split_the_fleet_and_hand_a_cluster_over_without_a_write() -> Result<()> {
    for name in ["east", "west", "nobody"] {
        HUB.create(&cluster(name, "False"))?;
    }
    let (east, east_proxy) = start_behind_proxy("east", &[])?;
    let (west, west_proxy) = start_behind_proxy("west", &[])?;
    expect_taints(&HUB, "east", &[UNAVAILABLE])?;
    expect_taints(&HUB, "west", &[UNAVAILABLE])?;
    assert!(east.is_leader()? && west.is_leader()?, "each shard has its own Lease");

    HUB.patch(ocm::CLUSTER, "east", &json!({}).with_label("shard", "west"))?;
    let tainted = |service: &Service| service.count("hubside_taint_clusters", &[("taint", "unavailable")]);
    eventually_eq("the cluster changes sides", &[0, 2], || Ok([tainted(&east)?, tainted(&west)?]))?;
    report(&HUB, "east", "True")?;
    expect_taints(&HUB, "east", &[])?;

    let written = [east_proxy, west_proxy].map(|proxy| {
        proxy
            .calls(&Calls::to("managedclusters").writes())
            .into_iter()
            .map(|call| call.key)
            .collect::<Vec<_>>()
    });
    assert_eq!(written, [vec!["east"], vec!["west", "east"]]);
    assert!(taints(&HUB, "nobody")?.is_empty());
    Ok(())
}

#[test]
fn an_invalid_selector_ends_the_process_and_is_named() -> Result<()> {
    let service = Service::spawn(HUB.command(BINARY).args(["run", "--cluster-selector=tier in gold"]))?;
    assert_eq!(service.wait_for_exit()?.code(), Some(1));
    assert!(service.log().contains("tier in gold"));
    Ok(())
}

#[test]
fn a_dry_run_only_reads_says_each_write_once_and_settles_beside_a_real_controller() -> Result<()> {
    let read = ["get", "list", "watch"];
    let rules = [
        rule(ocm::CLUSTER.group(), &["managedclusters"], &read),
        rule("coordination.k8s.io", &["leases"], &read),
    ];
    let reader = HUB.account("dry-run", &rules)?;
    HUB.ensure_namespace("dry")?;
    HUB.create(&cluster("dry", "Unknown"))?;
    let dry = start(reader.command(BINARY), "dry", &["--dry-run", "--monitor-leases"])?;
    let differing = || dry.count("hubside_dry_run_differing_objects", &[]);
    dry.wait_for_log("it has no Lease")?;

    let reconciles = || dry.count("controller_runtime_reconcile_total", &[("controller", "taints")]);
    let before = reconciles()?;
    HUB.patch(ocm::CLUSTER, "dry", &json!({}).with_label("touched", "yes"))?;
    eventually("the cluster is looked at again", || Ok(reconciles()? > before))?;
    eventually_eq("each write is logged once", &(2, 2), || {
        Ok((differing()?, dry.log().matches("would write").count()))
    })?;

    let _real = start(HUB.command(BINARY), "dry", &["--monitor-leases"])?;
    expect_taints(&HUB, "dry", &[UNREACHABLE])?;
    eventually_eq("the dry run agrees", &0, differing)?;
    assert_eq!(dry.metrics()?.sum("rest_client_requests_total", &[("code", "403")]), None);
    Ok(())
}
