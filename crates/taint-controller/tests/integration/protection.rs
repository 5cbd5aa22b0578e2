//! The delays and kept taints.

use std::time::{Duration, Instant};

use anyhow::Result;
use hubside_testhub::{command, eventually, eventually_eq, holds_for, objects::seconds_ago, ocm};
use serde_json::{Value, json};

use crate::{
    BINARY, HUB, UNAVAILABLE, UNREACHABLE, cluster, expect_taints, explain::answer, report, start, taints,
};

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
    let rows: Value =
        serde_json::from_str(&answer(HUB.command(BINARY).args(["explain", "delayed", "-o", "json"]))?)?;
    assert_eq!(rows[0]["holds"][0]["flag"], "--keep-taints");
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
    holds_for(Duration::from_secs(1), "we do not write back", || Ok(taints(&HUB, "overridden")?.is_empty()))?;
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
        let output = command(BINARY)
            .args(["run", "--monitor-leases=false", "--brake-threshold", threshold])
            .output()?;
        assert!(!output.status.success() && String::from_utf8(output.stderr)?.contains(cause), "{threshold}");
    }
    Ok(())
}
