//! `--max-removals`, across restarts and failovers, with only the permissions that the manual lists.

use anyhow::Result;
use hubside_testhub::{
    Service, With, eventually, eventually_eq,
    objects::seconds_ago,
    ocm,
    proxy::{Calls, Fault, Verb},
};
use serde_json::json;

use crate::scene::{BINARY, HUB, Scene, expect_count, get};

const RECORD: &str = "hubside.io/removal-record";
const APPROVAL: &str = "hubside.io/approve-removals";

fn expect_held(service: &Service, count: u64) -> Result<()> {
    eventually_eq("so many removals are held", &count, || service.count("hubside_addon_removals_held", &[]))
}

#[test]
fn a_slow_drop_out_is_held_across_kills_until_that_very_hold_is_approved() -> Result<()> {
    let flags = ["--max-removals=2"];
    let (scene, service) = Scene::rolled_out("drip", "abcdefg", &flags)?;
    scene.choose("bcdefg")?;
    scene.expect_on("bcdefg")?;
    drop(service);

    let service = scene.start(&flags)?;
    scene.choose("cdefg")?;
    scene.expect_on("cdefg")?;
    scene.choose("defg")?;
    expect_held(&service, 1)?;
    scene.expect_hold(1, &["OverLimit"])?;
    drop(service);

    // The two that wait would be within the limit by themselves.
    scene.choose("efg")?;
    let service = scene.start(&flags)?;
    expect_held(&service, 2)?;
    assert_eq!(scene.installed()?, "cdefg");

    let approval = scene.expect_hold(2, &["OverLimit"])?["approval"].take();
    assert_eq!(get(&service, "/v1/addons/drip")?["hold"]["approval"], approval);
    let approval = approval.as_str().unwrap();
    let warnings = HUB.command(BINARY).args(["addon", "drip", "--lifecycle=drip"]).output()?.stderr;
    let warnings = String::from_utf8(warnings)?;
    assert!(warnings.contains(&format!("drip --overwrite {APPROVAL}={approval}\n")), "{warnings}");
    HUB.patch(ocm::ADDON, scene.name, &json!({}).with_annotation(APPROVAL, approval))?;
    scene.expect_on("efg")?;

    scene.choose("fg")?;
    scene.expect_on("fg")?;
    HUB.patch(ocm::ADDON, scene.name, &json!({}).with_annotation(APPROVAL, approval))?;
    scene.choose("")?;
    expect_held(&service, 2)?;
    assert_eq!(
        scene.deletes(),
        5,
        "the approved ones did not count, and their approval covers no other hold"
    );
    Ok(())
}

#[test]
fn a_standby_takes_over_the_count_although_its_cache_lacks_the_record() -> Result<()> {
    let flags = ["--max-removals=2", "--leader-elect", "--leader-elect-retry-period=100ms"];
    let (scene, leader) = Scene::rolled_out("heir", "abcd", &flags)?;
    let standby = scene.start(&flags)?;
    expect_count(&standby, "installed", 4)?;
    // The leader has recorded two removals, of which the standby's watch shows nothing.
    scene.proxy.stall_watches("clustermanagementaddons");
    let removed = json!({ "removed": { "5d0c1f3e": seconds_ago(0), "c41b77a9": seconds_ago(0) } });
    HUB.patch(ocm::ADDON, scene.name, &json!({}).with_annotation(RECORD, &removed.to_string()))?;
    leader.terminate()?;
    scene.choose("bcd")?;
    eventually("the hub refuses its record", || {
        Ok(standby.count("hubside_addon_writes_total", &[("action", "record"), ("result", "conflict")])? > 0)
    })?;
    scene.proxy.heal();
    scene.expect_hold(1, &["OverLimit"])?;
    assert_eq!(scene.installed()?, "abcd");
    Ok(())
}

#[test]
fn the_record_comes_first_and_goes_with_the_window() -> Result<()> {
    let (scene, service) = Scene::rolled_out("note", "abc", &["--max-removals=1", "--removal-window=2s"])?;
    scene.proxy.inject(Calls::to("clustermanagementaddons").verb(Verb::Patch), Fault::Status(500));
    scene.choose("ab")?;
    eventually("the query says why it waits", || {
        let error = get(&service, "/v1/addons/note/clusters/note-c")?["lastFailure"]["error"].take();
        Ok(error.as_str().is_some_and(|error| error.contains("cannot write the removal record")))
    })?;
    assert_eq!(scene.deletes(), 0);
    scene.proxy.heal();
    scene.expect_on("ab")?;
    eventually("the record has gone", || Ok(scene.annotations()?[RECORD].is_null()))?;
    scene.choose("a")?;
    scene.expect_on("a")
}

#[test]
fn a_mistyped_placement_cannot_empty_the_fleet() -> Result<()> {
    let (scene, service) = Scene::rolled_out("typo", "abc", &["--max-removals=2"])?;
    scene.list_placements(&["default/tpyo"])?;
    expect_held(&service, 3)?;
    service.wait_for_log("holding back removals")?;
    assert_eq!(get(&service, "/v1/addons/typo")?["clusters"][0]["removal"]["held"], true);
    assert_eq!(scene.deletes(), 0);

    scene.choose("a")?;
    scene.list_placements(&[&scene.placement])?;
    scene.expect_on("a")?;
    expect_held(&service, 0)?;
    assert_eq!(scene.deletes(), 2);

    service.terminate()?;
    let none_allowed = scene.start(&["--max-removals=0"])?;
    scene.choose("")?;
    expect_held(&none_allowed, 1)?;
    none_allowed.terminate()?;
    let _off = scene.start(&["--max-removals=none"])?;
    scene.expect_on("")?;
    eventually("the hold is taken off", || Ok(scene.annotations()?["hubside.io/hold"].is_null()))
}
