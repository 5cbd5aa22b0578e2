//! `--max-removals`, across restarts and failovers, with only the permissions that the manual lists.

use anyhow::Result;
use hubside_testhub::{
    Service, With, eventually, eventually_eq, ocm,
    proxy::{Calls, Fault, Verb},
};
use serde_json::json;

use crate::scene::{BINARY, HUB, INSTALLATIONS, Scene, expect_count, get};

const RECORD: &str = "hubside.io/removal-record";
const APPROVAL: &str = "hubside.io/approve-removals";

fn expect_held(service: &Service, count: u64) -> Result<()> {
    eventually_eq("so many removals are held", &count, || service.count("hubside_addon_removals_held", &[]))
}

/// The clusters whose installation has a record that contains `text`.
fn recorded_on(scene: &Scene, text: &str) -> Result<String> {
    let has_record = |letter: &char| {
        let record = scene.metadata(*letter).map(|mut metadata| metadata["annotations"][RECORD].take());
        record.is_ok_and(|record| record.as_str().is_some_and(|record| record.contains(text)))
    };
    Ok(scene.installed()?.chars().filter(has_record).collect())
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
    eventually_eq("the hold is stored", &"c", || recorded_on(&scene, "heldSince"))?;
    drop(service);

    // A large hub does not answer a list by name in time.
    scene.proxy.inject(Calls::to(INSTALLATIONS).containing("fieldSelector=metadata"), Fault::Hang);
    // The two that wait would be within the limit by themselves.
    scene.choose("efg")?;
    let service = scene.start(&flags)?;
    expect_held(&service, 2)?;
    assert_eq!(scene.installed()?, "cdefg");

    let approval = get(&service, "/v1/addons/drip")?["hold"]["approval"].take();
    let approval = approval.as_str().unwrap();
    let warnings = HUB.command(BINARY).args(["addon", "drip", "--lifecycle=drip"]).output()?.stderr;
    let warnings = String::from_utf8(warnings)?;
    assert!(warnings.contains(&format!("drip --overwrite {APPROVAL}={approval}\n")), "{warnings}");
    HUB.patch(ocm::ADDON, scene.name, &json!({}).with_annotation(APPROVAL, approval))?;
    scene.expect_on("efg")?;

    scene.choose("fg")?;
    expect_held(&service, 1)?;
    assert_eq!(scene.deletes(), 4, "the approval that was left on the add-on approves nothing more");
    Ok(())
}

#[test]
fn a_standby_takes_over_the_count_although_its_cache_lacks_the_record() -> Result<()> {
    let flags = ["--max-removals=2", "--leader-elect", "--leader-elect-retry-period=100ms"];
    let (scene, leader) = Scene::rolled_out("heir", "abcd", &flags)?;
    let standby = scene.start(&flags)?;
    expect_count(&standby, "installed", 4)?;
    scene.proxy.stall_watches(INSTALLATIONS);
    scene.choose("cd")?;
    scene.expect_on("cd")?;
    scene.choose("d")?;
    leader.terminate()?;
    standby.wait_for_log("our copy of ManagedClusterAddOn")?;
    scene.proxy.heal();
    expect_held(&standby, 1)?;
    assert_eq!(scene.installed()?, "cd");
    Ok(())
}

#[test]
fn the_record_comes_first_avoids_a_cluster_that_refuses_it_and_goes_with_the_window() -> Result<()> {
    let (scene, service) = Scene::rolled_out("note", "abc", &["--max-removals=1", "--removal-window=2s"])?;
    let patches = || Calls::to(INSTALLATIONS).verb(Verb::Patch);
    scene.proxy.inject(patches().containing("note-a"), Fault::Status(500));
    let everywhere = scene.proxy.inject(patches(), Fault::Status(500));
    scene.choose("ab")?;
    eventually("the query says why it waits", || {
        let error = get(&service, "/v1/addons/note/clusters/note-c")?["lastFailure"]["error"].take();
        Ok(error.as_str().is_some_and(|error| error.contains("cannot write the removal record")))
    })?;
    assert_eq!(scene.deletes(), 0);
    scene.proxy.remove(everywhere);
    scene.expect_on("ab")?;
    eventually_eq("the record has gone", &"", || recorded_on(&scene, ""))?;
    scene.choose("a")?;
    scene.proxy.heal();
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
    let _raised = scene.start(&["--max-removals=3"])?;
    scene.expect_on("")
}
