//! What is never removed unasked, under the default limit, and how an operator sees and ends a hold.

use std::{io::Write, process::Stdio};

use anyhow::Result;
use hubside_testhub::{With, eventually, eventually_eq, ocm};
use serde_json::{Value, json};

use crate::scene::{BINARY, HUB, LIFECYCLE, Scene, expect_count, refusal, stdout};

const DEFAULT_LIMIT: &str = "--max-removals=20%";
const VALUES: &str = "addon.open-cluster-management.io/values";

#[test]
fn a_typo_is_held_and_shown_long_before_the_grace_period_ends_and_approve_ends_both() -> Result<()> {
    let (scene, _service) =
        Scene::rolled_out("slip", "abc", &[DEFAULT_LIMIT, "--removal-grace=1h", "--leader-elect"])?;
    let command = |arguments: &[&str]| {
        let mut command = HUB.command(BINARY);
        command.args(arguments);
        command
    };
    assert_eq!(refusal(&mut command(&["approve", "slip", "--yes"]))?, "error: no removal of slip is held");
    scene.choose("")?;
    scene.expect_hold(3, &["NoClusterLeft", "OverLimit"])?;
    scene.expect_event("RemovalsHeld", "addon-indexer approve slip")?;

    // The commands learn the instance's lifecycle from its Lease.
    let status: Vec<Value> = serde_json::from_str(&stdout(&mut command(&["status", "-ojson"]))?)?;
    let line = status.iter().find(|line| line["addon"] == "slip").unwrap();
    assert_eq!(
        json!([line["manager"], line["installations"], line["hold"]["removals"]]),
        json!(["addon-indexer", 3, 3])
    );
    assert!(line["leader"].is_string(), "{line}");
    assert!(stdout(&mut command(&["explain", "slip", "slip-a"]))?.contains("held for an approval"));

    scene.choose("abc")?;
    eventually_eq("the annotations are gone", &json!({ LIFECYCLE: "slip" }), || scene.annotations())?;
    scene.assert_writes(&[]);

    scene.choose("a")?;
    scene.expect_hold(2, &["OverLimit"])?;
    let answer = |text: &str| {
        let mut asking = command(&["approve", "slip"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        asking.stdin.take().unwrap().write_all(text.as_bytes())?;
        asking.wait_with_output()
    };
    let declined = answer("")?;
    let shown = String::from_utf8(declined.stdout)?;
    assert!(
        shown.contains("slip-b") && shown.contains("over the limit of 1") && !shown.contains("slip-a"),
        "{shown}"
    );
    assert!(!declined.status.success() && scene.annotations()?["hubside.io/approve-removals"].is_null());
    assert!(answer("y\n")?.status.success());
    scene.expect_on("a")?;
    eventually_eq("the approval is spent", &json!({ LIFECYCLE: "slip" }), || scene.annotations())?;
    scene.expect_event("RemovalsApproved", "2")
}

#[test]
fn a_restore_in_alphabetical_order_removes_nothing() -> Result<()> {
    let scene = Scene::new("backup", "a", "a")?;
    scene.list_placements(&["default/backup-late"])?;
    for cluster in scene.clusters("bc") {
        HUB.ensure_namespace(&cluster)?;
        HUB.create(&ocm::installation(&cluster, scene.name))?;
    }
    let service = scene.start(&["--max-removals=50"])?;
    scene.expect_hold(2, &["PlacementMissing", "NoClusterLeft", "ClusterUnknown"])?;
    for cluster in scene.clusters("bc") {
        HUB.create(&ocm::CLUSTER.named(&cluster))?;
    }
    HUB.create(&ocm::decision("default/backup-late", 1, &["none"]).with(json!({ "status": null })))?;
    HUB.create(&ocm::placement("default/backup-late"))?;
    scene.expect_hold(2, &["PlacementUndecided", "NoClusterLeft"])?;
    let decision = ocm::decision_key("default/backup-late", 1);
    HUB.patch_status(ocm::DECISION, &decision, &ocm::decision_status(&scene.clusters("bc")))?;
    expect_count(&service, "installed", 2)?;
    scene.expect_event("HoldEnded", "")?;
    assert_eq!(scene.deletes(), 0);
    Ok(())
}

#[test]
fn own_settings_hold_only_their_installation_and_a_detached_cluster_needs_no_approval() -> Result<()> {
    let (scene, _service) = Scene::rolled_out("own", "abcdef", &[DEFAULT_LIMIT])?;
    for letter in ['a', 'c'] {
        HUB.patch(ocm::INSTALLATION, &scene.key(letter), &json!({}).with_annotation(VALUES, "{}"))?;
    }
    // A cluster's values reach the other installations, and do not replace the user's.
    for letter in ['a', 'b'] {
        HUB.patch(ocm::CLUSTER, &scene.cluster(letter), &json!({}).with_annotation(VALUES, "[]"))?;
    }
    eventually("b has its cluster's values", || Ok(scene.metadata('b')?["annotations"][VALUES] == "[]"))?;
    scene.choose("cdef")?;
    scene.expect_on("acdef")?;
    scene.expect_hold(1, &["OwnSettings"])?;
    assert_eq!(scene.metadata('a')?["annotations"][VALUES], "{}");

    HUB.patch(
        ocm::CLUSTER,
        &scene.cluster('c'),
        &json!({ "metadata": { "finalizers": ["example.com/hold"] } }),
    )?;
    for letter in ['c', 'd'] {
        HUB.delete(ocm::CLUSTER, &scene.cluster(letter))?;
    }
    scene.choose("ef")?;
    scene.expect_on("aef")?;
    scene.expect_hold(1, &["OwnSettings"]).map(drop)
}

#[test]
fn a_hold_survives_a_replace_and_leaves_with_the_addon() -> Result<()> {
    let (scene, _service) = Scene::rolled_out("swap", "ab", &[DEFAULT_LIMIT])?;
    scene.choose("")?;
    let hold = scene.expect_hold(2, &["NoClusterLeft", "OverLimit"])?;
    let stripped = json!({ "hubside.io/hold": null, "hubside.io/removal-record": null });
    HUB.patch(ocm::ADDON, scene.name, &json!({ "metadata": { "annotations": stripped } }))?;
    assert_eq!(scene.expect_hold(2, &["NoClusterLeft", "OverLimit"])?, hold);

    let back =
        json!({}).with_annotation(LIFECYCLE, "addon-manager").with_annotation("hubside.io/hand-back", "true");
    HUB.patch(ocm::ADDON, scene.name, &back)?;
    eventually_eq("nothing of ours is left", &json!({ LIFECYCLE: "addon-manager" }), || scene.annotations())?;
    assert_eq!(scene.deletes(), 0);
    Ok(())
}

#[test]
fn an_addon_that_nobody_serves_gets_a_warning_event() -> Result<()> {
    let scene = Scene::with_config("warned", "a", "a")?;
    let (stray, served) = (Scene::new("stray", "", "")?, Scene::new("served", "", "")?);
    let _other = served.start(&["--leader-elect"])?;
    let service = scene.start(&["--rollout=false"])?;
    service.wait_for_log("are left to others")?;
    scene.expect_event("ConfigsNotRolledOut", "--rollout=false")?;
    stray.expect_event("LifecycleUnclaimed", r#"This instance has "warned""#)?;
    // It comes before the stray one in each scan.
    assert!(
        !service.log().contains(r#"lifecycle "served""#)
            && !service.log().contains(r#"lifecycle \"served\""#)
    );
    Ok(())
}
