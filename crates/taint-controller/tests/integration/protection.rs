//! The brake, the delays and kept taints.

use std::time::{Duration, Instant};

use anyhow::Result;
use hubside_testhub::{
    Service, With, command, eventually, eventually_eq, holds_for, objects::seconds_ago, ocm,
};
use serde_json::{Value, json};

use crate::{
    BINARY, HUB, UNAVAILABLE, UNREACHABLE, cluster, expect_taints, explain::answer, leases::renew, report,
    start, taints,
};

const BRIEFLY: Duration = Duration::from_secs(1);

fn explain(cluster: &str, flags: &[&str]) -> Result<Value> {
    let json = answer(HUB.command(BINARY).args(["explain", cluster, "--output=json"]).args(flags))?;
    Ok(serde_json::from_str::<Value>(&json)?[0].take())
}

#[test]
fn the_brake_holds_a_silent_fleet_across_a_restart_until_it_is_released() -> Result<()> {
    let flags = ["--monitor-leases", "--leader-elect=false", "--brake-threshold=55%"];
    let [alone, cut_off @ .., live] = ["brake-0", "brake-1", "brake-2", "brake-3", "brake-4"];
    for name in [alone, live].into_iter().chain(cut_off) {
        HUB.create(&ocm::lease(name))?;
        HUB.create(&cluster(name, "True").with_label("shard", "brake"))?;
    }
    let service = start(HUB.command(BINARY), "brake", &flags)?;
    let engaged = |service: &Service| service.count("hubside_taint_brake_engaged", &[]);
    renew(&HUB, alone, 3600)?;
    expect_taints(&HUB, alone, &[UNREACHABLE])?;

    // Two lease durations of silence engage it, before any Lease has expired.
    cut_off.iter().try_for_each(|name| renew(&HUB, name, 125))?;
    eventually_eq("it is engaged", &1, || engaged(&service))?;
    cut_off.iter().try_for_each(|name| renew(&HUB, name, 3600))?;
    let marks = [("action", "mark"), ("result", "success")];
    eventually_eq("they are marked", &4, || service.count("hubside_taint_writes_total", &marks))?;
    report(&HUB, live, "False")?;
    expect_taints(&HUB, live, &[UNAVAILABLE])?;
    HUB.create(&ocm::CLUSTER.named("brake-new").with_label("shard", "brake"))?;
    expect_taints(&HUB, "brake-new", &[UNREACHABLE])?;
    let row = explain(cut_off[0], &["--brake-threshold=55%", "--selector=shard=brake"])?;
    assert_eq!([&row["wanted"], &row["holds"][0]["flag"]], [&json!([]), &json!("--brake-threshold")]);
    assert!(row["holds"][0]["since"].is_string(), "{row}");

    assert!(service.terminate()?.success());
    let service = start(HUB.command(BINARY), "brake", &flags)?;
    eventually_eq("it is engaged again", &1, || engaged(&service))?;
    let held = || Ok(taints(&HUB, cut_off[1])?.is_empty() && taints(&HUB, cut_off[2])?.is_empty());

    // One agent returns. The brake lets go, and the others get two durations.
    renew(&HUB, cut_off[0], 0)?;
    report(&HUB, cut_off[0], "True")?;
    eventually_eq("it lets go", &0, || engaged(&service))?;
    holds_for(BRIEFLY, "the others are not tainted", held)?;

    let release = |flag| answer(HUB.command(BINARY).args(["release-brake", "-l", "shard=brake", flag]));
    assert_eq!(release("--dry-run")?, "brake-2 released (dry run)\nbrake-3 released (dry run)\n");
    assert_eq!(release("--dry-run=false")?, "brake-2 released\nbrake-3 released\n");
    expect_taints(&HUB, cut_off[1], &[UNREACHABLE])?;
    expect_taints(&HUB, cut_off[2], &[UNREACHABLE])?;
    assert!(taints(&HUB, cut_off[0])?.is_empty());
    assert_eq!(service.count("hubside_taint_overrides_total", &[])?, 0);
    Ok(())
}

#[test]
fn delays_go_by_our_clock_and_an_outage_keeps_its_first_taint() -> Result<()> {
    let flags = ["--taint-after=3s", "--untaint-after=2s", "--keep-taints"];
    HUB.create(&cluster("delayed", "True"))?;
    let _service = start(HUB.command(BINARY), "delayed", &flags)?;
    // Every report claims that it has been so for years.
    let time_until = |available, want: &[&str]| -> Result<Duration> {
        let reported = Instant::now();
        report(&HUB, "delayed", available)?;
        expect_taints(&HUB, "delayed", want).map(|()| reported.elapsed())
    };
    assert!(time_until("False", &[UNAVAILABLE])? >= Duration::from_secs(3));
    time_until("Unknown", &[UNAVAILABLE, UNREACHABLE])?;
    assert_eq!(explain("delayed", &flags)?["holds"][0]["flag"], "--keep-taints");
    assert!(time_until("True", &[])? >= Duration::from_secs(2));
    Ok(())
}

#[test]
fn a_stock_controller_that_overrides_a_delay_is_reported_and_not_fought() -> Result<()> {
    HUB.create(&cluster("overridden", "True"))?;
    let flags = ["--taint-after=1h", "--untaint-after=1h", "--leader-elect=false"];
    let ours = start(HUB.command(BINARY), "overridden", &flags)?;
    // Without protection flags, our own binary writes what the stock controller does.
    let _stock = start(HUB.command(BINARY), "overridden", &["--leader-elect=false"])?;
    for (overrides, (available, want)) in (1..).zip([("False", &[UNAVAILABLE][..]), ("True", &[])]) {
        report(&HUB, "overridden", available)?;
        expect_taints(&HUB, "overridden", want)?;
        eventually_eq("it is counted", &overrides, || ours.count("hubside_taint_overrides_total", &[]))?;
    }
    eventually("it is logged", || Ok(ours.log().matches("overrode a protection").count() == 2))?;
    assert_eq!(ours.count("hubside_taint_writes_total", &[])?, 0);
    Ok(())
}

#[test]
fn explain_gives_a_delay_its_time() -> Result<()> {
    let mut down = ocm::cluster("waiting", "False");
    let since = seconds_ago(0);
    down["status"]["conditions"][1]["lastTransitionTime"] = json!(since);
    let file = HUB.scratch().write("waiting.json", down.to_string())?;
    let table = answer(command(BINARY).args(["explain", "--taint-after=1h", "-f"]).arg(file))?;
    let until = since.parse::<k8s_openapi::jiff::Timestamp>()? + Duration::from_hours(1);
    assert!(
        table.contains(&format!("Available is False; --taint-after holds the taint until {until}")),
        "{table}"
    );
    Ok(())
}

#[test]
fn a_brake_that_cannot_work_is_refused() -> Result<()> {
    for (threshold, cause) in
        [("55%", "needs --monitor-leases"), ("0.55", "such as 55%"), ("NaN%", "0% to 100%")]
    {
        let output = command(BINARY).args(["run", "--brake-threshold", threshold]).output()?;
        assert!(!output.status.success() && String::from_utf8(output.stderr)?.contains(cause), "{threshold}");
    }
    Ok(())
}
