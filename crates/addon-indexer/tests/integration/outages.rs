//! An outage of the hub does not use up the grace period, and a slow hub does not stop removals.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::Result;
use hubside_testhub::{
    Signal, eventually,
    proxy::{Calls, Fault, Verb},
};

use crate::scene::{INSTALLATIONS, Scene, expect_count};

const GRACE: Duration = Duration::from_secs(3);
const FLAG: &str = "--removal-grace=3s";

/// Waits for the removal, which must not have been sent before `earliest`.
fn expect_removal_after(scene: &Scene, earliest: Instant) -> Result<()> {
    scene.expect_on("")?;
    let sent = scene.proxy.calls(&Calls::to(INSTALLATIONS).verb(Verb::Delete))[0].at;
    assert!(sent >= earliest, "{:?} early", earliest - sent);
    Ok(())
}

#[test]
fn a_hub_that_freezes_during_the_confirmation_gets_more_time() -> Result<()> {
    let (scene, _service) = Scene::rolled_out("hang", "a", &[FLAG])?;
    let reads = || Calls::to("clustermanagementaddons").verb(Verb::List);
    scene.proxy.inject(reads(), Fault::Hang);
    scene.choose("")?;
    eventually("the confirmation hangs", || Ok(!scene.proxy.calls(&reads()).is_empty()))?;
    scene.proxy.inject(Calls::all().verb(Verb::Get), Fault::Hang);
    sleep(2 * GRACE);
    let back = Instant::now();
    scene.proxy.heal();
    expect_removal_after(&scene, back + GRACE / 3)
}

#[test]
fn an_outage_that_ends_within_the_grace_period_restarts_it() -> Result<()> {
    let (scene, _service) = Scene::rolled_out("blip", "a", &[FLAG])?;
    let reads = || Calls::all().verb(Verb::Get);
    scene.proxy.inject(reads().times(2), Fault::Status(503));
    scene.choose("")?;
    let last_failure =
        eventually("two reads have failed", || Ok(scene.proxy.calls(&reads()).get(1).map(|call| call.at)))?;
    expect_removal_after(&scene, last_failure + GRACE)
}

#[test]
fn a_standby_that_takes_over_restarts_the_grace_period() -> Result<()> {
    let elect = ["--leader-elect", "--leader-elect-retry-period=100ms"];
    let (scene, leader) = Scene::rolled_out("relay", "a", &[elect[0], elect[1], "--removal-grace=1h"])?;
    let standby = scene.start(&[elect[0], elect[1], FLAG])?;
    scene.choose("")?;
    expect_count(&standby, "unwanted", 1)?;
    sleep(GRACE);
    let mut still_standby = Instant::now();
    leader.signal(Signal::TERM)?;
    eventually("the standby leads", || {
        let (asked, leads) = (Instant::now(), standby.is_leader()?);
        if !leads {
            still_standby = asked;
        }
        Ok(leads)
    })?;
    expect_removal_after(&scene, still_standby + GRACE)
}

#[test]
fn a_hub_that_is_always_slow_still_loses_its_unwanted_installation() -> Result<()> {
    let (scene, _service) = Scene::rolled_out("crawl", "a", &[])?;
    scene.proxy.slow_down(Duration::from_millis(2100));
    scene.choose("")?;
    scene.expect_on("")
}
