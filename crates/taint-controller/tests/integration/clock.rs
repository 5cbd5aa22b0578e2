//! A step of the controller's wall clock, while the hub's and the agents' clocks stay right.

use std::time::Duration;

use anyhow::Result;
use hubside_testhub::{Clock, Service, With, eventually, eventually_eq, holds_for, ocm};
use k8s_openapi::jiff::Timestamp;

use crate::{BINARY, HUB, UNREACHABLE, cluster, expect_taints, leases::renew, start, taints};

const MARKS: &[(&str, &str)] = &[("action", "mark")];
/// Several probes of the hub, after each of which a mark could follow.
const LONG_ENOUGH: Duration = Duration::from_secs(6);

fn fleet(shard: &str, size: usize, flags: &[&str]) -> Result<(Vec<String>, Clock, Service)> {
    let names: Vec<_> = (0..size).map(|number| format!("{shard}-{number}")).collect();
    for name in &names {
        HUB.create(&ocm::lease(name))?;
        HUB.create(&cluster(name, "True").with_label("shard", shard))?;
    }
    let (clock, mut command) = (Clock::new()?, HUB.command(BINARY));
    clock.drive(&mut command);
    let flags = [&["--monitor-leases", "--leader-elect=false", "--taint-after=0s"], flags].concat();
    Ok((names, clock, start(command, shard, &flags)?))
}

/// How far ahead of the true time the mark of this cluster was dated, in minutes.
fn minutes_ahead(name: &str) -> Result<i64> {
    let cluster = HUB.object(ocm::CLUSTER, name)?;
    let marked: Timestamp =
        serde_json::from_value(cluster["status"]["conditions"][1]["lastTransitionTime"].clone())?;
    Ok(marked.duration_since(Timestamp::now()).as_mins())
}

#[test]
fn a_step_ahead_marks_no_live_cluster_and_a_step_back_hides_no_dead_one() -> Result<()> {
    let (names, clock, service) = fleet("ahead", 2, &["--brake-threshold=100%"])?;
    clock.set_offset(3600)?;
    holds_for(LONG_ENOUGH, "no live cluster is marked", || {
        names.iter().try_for_each(|name| renew(&HUB, name, 0))?;
        std::thread::sleep(Duration::from_millis(500));
        Ok(service.count("hubside_taint_writes_total", MARKS)? == 0)
    })?;

    clock.set_offset(-3600)?;
    HUB.patch(ocm::CLUSTER, &names[0], &serde_json::json!({"spec": {"leaseDurationSeconds": 1}}))?;
    expect_taints(&HUB, &names[0], &[UNREACHABLE])?;
    assert!(minutes_ahead(&names[0])? < -50, "the clock was not stepped");
    Ok(())
}

#[test]
fn a_step_back_releases_no_brake() -> Result<()> {
    let (names, clock, service) = fleet("back", 3, &["--brake-threshold=55%"])?;
    names.iter().try_for_each(|name| renew(&HUB, name, 125))?;
    let engaged = || service.count("hubside_taint_brake_engaged", &[]);
    eventually_eq("it is engaged", &1, engaged)?;
    names.iter().try_for_each(|name| renew(&HUB, name, 400))?;
    eventually("all are marked", || Ok(service.count("hubside_taint_writes_total", MARKS)? >= 3))?;

    clock.set_offset(-3600)?;
    holds_for(Duration::from_secs(4), "it holds", || {
        Ok(engaged()? == 1 && !taints(&HUB, &names[0])?.contains(&UNREACHABLE.to_owned()))
    })
}
