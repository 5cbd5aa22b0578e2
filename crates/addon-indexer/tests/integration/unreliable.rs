//! Writes that fail, lose their reply or are overtaken.

use std::time::Duration;

use anyhow::Result;
use hubside_testhub::{
    With, eventually, eventually_eq, ocm,
    proxy::{Calls, Fault},
};
use serde_json::json;

use crate::scene::{HUB, INSTALLATIONS, Scene, TIER, expect_count, get};

#[test]
fn a_lost_reply_costs_no_installation_and_the_writes_stop() -> Result<()> {
    let scene = Scene::new("lost", "ab", "ab")?;
    scene.proxy.inject(Calls::to(INSTALLATIONS).writes(), Fault::LoseReply);
    let service = scene.start(&[])?;
    scene.expect_on("ab")?;
    let kept = scene.metadata('b')?;
    scene.choose("b")?;
    scene.expect_on("b")?;
    for (state, count) in [("installed", 1), ("unwanted", 0), ("missing", 0)] {
        expect_count(&service, state, count)?;
    }
    assert_eq!(scene.metadata('b')?, kept);
    Ok(())
}

#[test]
fn a_failing_write_backs_off_shows_in_the_query_and_delays_no_other() -> Result<()> {
    let (scene, service) = Scene::rolled_out("refused", "ab", &[])?;
    scene.proxy.inject(Calls::to(INSTALLATIONS).writes().containing("refused-a"), Fault::Status(500));
    scene.choose("")?;
    scene.expect_on("a")?;
    let failure = eventually("it has failed eight times", || {
        let failure = get(&service, "/v1/addons/refused")?["clusters"][0]["lastFailure"].take();
        Ok((failure["count"].as_u64() >= Some(8)).then_some(failure))
    })?;
    assert_eq!(failure["action"], "delete");
    assert!(failure["error"].as_str().unwrap().contains("500"), "{failure}");
    let tries = scene.proxy.calls(&Calls::to(INSTALLATIONS).writes().containing("refused-a"));
    assert!(tries[7].at - tries[0].at >= Duration::from_millis(300));
    scene.proxy.heal();
    scene.expect_on("")
}

#[test]
fn a_racing_writer_loses_nothing() -> Result<()> {
    let (scene, _service) = Scene::rolled_out("race", "a", &[])?;
    let ours = scene.metadata('a')?["ownerReferences"][0].take();
    let theirs = json!({ "apiVersion": "v1", "kind": "ConfigMap", "name": "theirs", "uid": "1" });
    let patch = |owners| {
        HUB.patch(ocm::INSTALLATION, &scene.key('a'), &json!({ "metadata": { "ownerReferences": owners } }))
    };

    let hang = scene.proxy.inject(Calls::to(INSTALLATIONS).writes(), Fault::Hang);
    patch(json!(null))?;
    eventually("our write is under way", || Ok(scene.writes().len() == 1))?;
    patch(json!([theirs]))?;
    scene.proxy.remove(hang);
    eventually_eq("both owners are there", &json!([theirs, ours]), || {
        Ok(scene.metadata('a')?["ownerReferences"].take())
    })?;

    // A status report also makes our write conflict, but causes no new plan that would repeat it.
    let hang = scene.proxy.inject(Calls::to(INSTALLATIONS).writes(), Fault::Hang);
    let before = scene.writes().len();
    HUB.patch(ocm::CLUSTER, &scene.cluster('a'), &json!({}).with_annotation(TIER, "gold"))?;
    eventually("our write is under way", || Ok(scene.writes().len() > before))?;
    HUB.patch_status(ocm::INSTALLATION, &scene.key('a'), &json!({ "healthy": true }))?;
    scene.proxy.remove(hang);
    eventually("the annotation is copied", || Ok(scene.metadata('a')?["annotations"][TIER] == "gold"))
}

#[test]
fn what_was_deleted_while_the_watch_was_down_is_noticed() -> Result<()> {
    let (scene, _service) = Scene::rolled_out("gap", "ab", &[])?;
    for resource in [INSTALLATIONS, "placementdecisions"] {
        scene.proxy.stall_watches(resource);
    }
    HUB.delete(ocm::INSTALLATION, &scene.key('a'))?;
    HUB.delete(ocm::DECISION, &ocm::decision_key(&scene.placement, 1))?;
    HUB.create(&ocm::decision(&scene.placement, 2, &scene.clusters("a")))?;
    for resource in [INSTALLATIONS, "placementdecisions"] {
        eventually("the watch is ended", || Ok(scene.proxy.expire_watches(resource) > 0))?;
    }
    scene.proxy.heal();
    scene.expect_on("a")?;
    scene.assert_writes(&["Create a", "Delete b"]);
    Ok(())
}
