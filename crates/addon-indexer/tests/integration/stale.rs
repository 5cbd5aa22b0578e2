//! Nothing harmful is done on a cache that is behind, or on objects that we cannot read.

use std::time::Duration;

use anyhow::Result;
use hubside_testhub::{
    With, eventually, eventually_eq, ocm,
    proxy::{Calls, Fault, Verb},
};
use serde_json::json;

use crate::scene::{HUB, INSTALLATIONS, LIFECYCLE, Scene, expect_count, expect_unconfirmed, get};

#[test]
fn a_stalled_watch_of_decisions_removes_nothing() -> Result<()> {
    let (scene, service) = Scene::rolled_out("stall", "ab", &[])?;
    scene.proxy.stall_watches("placementdecisions");
    HUB.create(&ocm::placement("default/stall-new"))?;
    HUB.create(&ocm::decision("default/stall-new", 1, &scene.clusters("a")))?;
    scene.list_placements(&["default/stall-new"])?;
    expect_unconfirmed(&service, "stale")?;
    expect_count(&service, "unwanted", 2)?;
    service.wait_for_log("our copy of PlacementDecision default/stall-new-decision-1 is not the hub's")?;
    scene.assert_writes(&[]);

    scene.proxy.heal();
    scene.expect_on("a")?;
    scene.assert_writes(&["Delete b"]);
    Ok(())
}

#[test]
fn a_stalled_watch_of_placements_removes_nothing() -> Result<()> {
    let (scene, service) = Scene::rolled_out("unseen", "a", &[])?;
    scene.proxy.stall_watches("placements");
    HUB.create(&ocm::placement("default/unseen-new"))?;
    HUB.create(&ocm::decision("default/unseen-new", 1, &scene.clusters("a")))?;
    scene.list_placements(&["default/unseen-new"])?;
    expect_unconfirmed(&service, "stale")?;
    scene.proxy.heal();
    expect_count(&service, "installed", 1)?;
    scene.assert_writes(&[]);
    Ok(())
}

#[test]
fn a_stalled_watch_of_addons_neither_removes_nor_fights_the_garbage_collector() -> Result<()> {
    let (scene, service) = Scene::rolled_out("orphan", "abc", &[])?;
    scene.proxy.stall_watches("clustermanagementaddons");
    HUB.delete_with(ocm::ADDON, scene.name, "Orphan")?;
    HUB.patch(ocm::INSTALLATION, &scene.key('a'), &json!({ "metadata": { "ownerReferences": null } }))?;
    HUB.delete(ocm::INSTALLATION, &scene.key('b'))?;
    scene.choose("ab")?;
    for state in ["outdated", "missing", "unwanted"] {
        expect_count(&service, state, 1)?;
    }
    expect_unconfirmed(&service, "stale")?;
    expect_unconfirmed(&service, "stale")?;
    scene.proxy.heal();
    expect_count(&service, "unwanted", 0)?;
    scene.assert_writes(&[]);
    Ok(())
}

#[test]
fn a_removal_waits_while_we_cannot_ask() -> Result<()> {
    let (scene, service) = Scene::rolled_out("mute", "a", &[])?;
    scene.proxy.inject(Calls::to("placementdecisions").verb(Verb::List), Fault::Status(500));
    scene.choose("")?;
    expect_unconfirmed(&service, "error")?;
    scene.assert_writes(&[]);
    let failure = get(&service, "/v1/addons/mute/clusters/mute-a")?["lastFailure"].take();
    assert!(
        failure["error"].as_str().unwrap().starts_with("not confirmed: the hub answered 500"),
        "{failure}"
    );
    scene.proxy.heal();
    scene.expect_on("")
}

#[test]
fn a_removal_spares_a_later_installation_of_the_same_name() -> Result<()> {
    let (scene, service) = Scene::rolled_out("twin", "a", &[])?;
    scene.proxy.stall_watches(INSTALLATIONS);
    HUB.delete(ocm::INSTALLATION, &scene.key('a'))?;
    let twin = HUB.create(&ocm::installation(&scene.cluster('a'), scene.name))?;
    scene.choose("")?;
    let conflicts = || service.count("hubside_addon_writes_total", &[("result", "conflict")]);
    eventually_eq("the hub has refused", &1, conflicts)?;
    assert_eq!(scene.metadata('a')?["uid"], twin["metadata"]["uid"]);
    Ok(())
}

#[test]
fn an_unreadable_decision_or_addon_removes_nothing_and_stops_no_other() -> Result<()> {
    let (scene, service) = Scene::rolled_out("garbled", "ab", &[])?;
    HUB.create(&ocm::placement("default/garbled-other"))?;
    HUB.create(&ocm::decision("default/garbled-other", 1, &scene.clusters("a")))?;
    HUB.create(&ocm::addon("bystander", &["default/garbled-other"]).with_annotation(LIFECYCLE, scene.name))?;
    expect_count(&service, "installed", 3)?;

    scene.set_decision(&json!({ "decisions": "garbled" }))?;
    HUB.delete(ocm::PLACEMENT, "default/garbled-other")?;
    expect_unconfirmed(&service, "error")?;
    service.wait_for_log("PlacementDecision default/garbled-decision-1 is unreadable: status.decisions")?;
    eventually_eq("the other add-on is removed", &None, || {
        HUB.get(ocm::INSTALLATION, "garbled-a/bystander")
    })?;
    expect_count(&service, "unwanted", 2)?;

    HUB.patch(ocm::ADDON, scene.name, &json!({ "spec": { "installStrategy": { "placements": 7 } } }))?;
    expect_count(&service, "unwanted", 0)?;
    scene.choose("a")?;
    assert_eq!(get(&service, "/v1/addons/garbled")?["management"], "unreadable");
    assert_eq!(scene.installed()?, "ab");

    scene.list_placements(&[&scene.placement])?;
    scene.expect_on("a")
}

#[test]
fn a_listed_placement_that_is_no_name_is_just_missing() -> Result<()> {
    let (scene, _service) = Scene::rolled_out("odd", "a", &[])?;
    let long = format!("default/{}", "x".repeat(64));
    HUB.create(&ocm::placement(&long))?;
    scene.list_placements(&["default/", "default/a,b=c", "../odd", "default/odd\n", &long])?;
    scene.expect_on("")
}

#[test]
fn decisions_that_churn_behind_a_lagging_watch_do_not_hold_up_a_removal() -> Result<()> {
    let (scene, _service) = Scene::rolled_out("churn", "abc", &[])?;
    scene.proxy.lag_watches("placementdecisions", Duration::from_secs(1));
    let mut orders = ["ab", "ba"].into_iter().cycle();
    eventually_eq("c has lost the add-on", &"ab", || {
        scene.choose(orders.next().unwrap())?;
        scene.installed()
    })?;
    scene.assert_writes(&["Delete c"]);
    Ok(())
}

#[test]
fn a_cluster_that_returns_while_the_watch_catches_up_keeps_its_addon() -> Result<()> {
    let (scene, service) = Scene::rolled_out("back", "ab", &[])?;
    let lists = || Calls::to("placementdecisions").verb(Verb::List);
    let expect_lists =
        |count| eventually("the list is sent", || Ok(scene.proxy.calls(&lists()).len() >= count));
    let [first, second] = [(); 2].map(|()| scene.proxy.inject(lists().times(1), Fault::Hang));
    scene.choose("a")?;
    expect_lists(1)?;

    // The first list is ahead of the watch, and does not name b.
    let stall = scene.proxy.stall_watches("placementdecisions");
    scene.choose("aa")?;
    scene.proxy.remove(first);
    eventually("the list is answered", || Ok(scene.proxy.calls(&lists())[0].status.is_some()))?;
    std::thread::sleep(Duration::from_secs(1));
    scene.proxy.remove(stall);
    expect_lists(2)?;

    scene.proxy.stall_watches("placementdecisions");
    scene.choose("ab")?;
    scene.proxy.remove(second);
    eventually("it is not confirmed", || {
        Ok(service.count("hubside_addon_confirmations_total", &[("result", "stale")])? > 0)
    })?;
    scene.proxy.heal();
    expect_count(&service, "unwanted", 0)?;
    scene.assert_writes(&[]);
    Ok(())
}
