//! What 0.2.0 stored: a removal record on an installation, and an approval on the add-on.

use anyhow::Result;
use hubside_testhub::{With, eventually_eq, objects::seconds_ago, ocm};
use serde_json::{Value, json};

use crate::scene::{HUB, Scene};

const RECORD: &str = "hubside.io/removal-record";
/// As 0.2.0 wrote them under `--max-removals=2`, after two removals and with two more held.
const HELD: &str = r#"{"heldSince":"2026-03-02T09:30:00.25Z","removed":{"5d0c1f3e":"2026-03-02T09:29:52Z","c41b77a9":"2026-03-02T09:29:57Z"}}"#;
const APPROVAL: &str = "2@2026-03-02T09:30:00.25Z";

/// The add-on is on a, b, c and d. Only the `chosen` want it, and a carries the record.
fn left_behind(name: &'static str, chosen: &str, record: &str) -> Result<Scene> {
    let scene = Scene::new(name, "abcd", chosen)?;
    for cluster in scene.clusters("abcd") {
        HUB.create(&ocm::installation(&cluster, name))?;
    }
    HUB.patch(ocm::INSTALLATION, &scene.key('a'), &json!({}).with_annotation(RECORD, record))?;
    Ok(scene)
}

fn approve(scene: &Scene) -> Result<Value> {
    HUB.patch(ocm::ADDON, scene.name, &json!({}).with_annotation("hubside.io/approve-removals", APPROVAL))
}

#[test]
fn a_hold_goes_on_under_its_old_approval_and_moves_to_the_addon() -> Result<()> {
    let scene = left_behind("midhold", "ab", HELD)?;
    // The new limit is higher than the old one, as 20% is on a large fleet.
    let service = scene.start(&["--max-removals=9"])?;
    assert_eq!(scene.expect_hold(2, &["OverLimit"])?["approval"], APPROVAL);
    eventually_eq("the record has moved", &Value::Null, || {
        Ok(scene.metadata('a')?["annotations"][RECORD].take())
    })?;
    let moved: Value = serde_json::from_str(scene.annotations()?[RECORD].as_str().unwrap())?;
    assert_eq!(moved, serde_json::from_str::<Value>(HELD)?.with(json!({ "limit": 3 })));
    drop(service);

    let service = scene.start(&["--max-removals=9"])?;
    service.wait_for_log("holding back removals")?;
    assert_eq!(scene.installed()?, "abcd");
    approve(&scene)?;
    scene.expect_on("ab")
}

#[test]
fn an_approval_given_before_the_upgrade_is_honoured() -> Result<()> {
    let scene = left_behind("approved", "ab", HELD)?;
    approve(&scene)?;
    let _service = scene.start(&["--max-removals=2", "--removal-grace=1h"])?;
    scene.expect_on("ab")
}

#[test]
fn recent_removals_still_count() -> Result<()> {
    let record = json!({ "removed": { "5d0c1f3e": seconds_ago(5), "c41b77a9": seconds_ago(3) } });
    let scene = left_behind("counted", "abc", &record.to_string())?;
    let _service = scene.start(&["--max-removals=2"])?;
    scene.expect_hold(1, &["OverLimit"])?;
    assert_eq!(scene.deletes(), 0);
    Ok(())
}
