//! The main job.

use anyhow::Result;
use hubside_testhub::{
    With, eventually, eventually_eq, ocm,
    proxy::{Calls, Fault, Verb},
};
use serde_json::json;

use crate::scene::{HUB, INSTALLATIONS, LIFECYCLE, Scene, TIER, expect_count, get};

#[test]
fn installations_follow_the_decision_with_one_write_each_and_a_reason() -> Result<()> {
    let scene = Scene::new("follow", "abc", "ab")?;
    HUB.patch(
        ocm::CLUSTER,
        &scene.cluster('a'),
        &json!({}).with_annotation(TIER, "gold").with_annotation("x", "y"),
    )?;
    let service = scene.start(&[])?;
    scene.expect_on("ab")?;
    let created = scene.metadata('a')?;
    assert_eq!(created["annotations"], json!({ TIER: "gold" }));
    let owner = json!({
        "apiVersion": "addon.open-cluster-management.io/v1beta1", "kind": "ClusterManagementAddOn",
        "name": "follow", "uid": HUB.object(ocm::ADDON, "follow")?["metadata"]["uid"],
        "controller": true, "blockOwnerDeletion": true,
    });
    assert_eq!(created["ownerReferences"], json!([owner]));

    scene.choose("bc")?;
    scene.expect_on("bc")?;
    scene.assert_writes(&["Create a", "Create b", "Create c", "Delete a"]);
    service.wait_for_log("chosen by placement default/follow in decision follow-decision-1")?;
    service.wait_for_log("no decision of placement default/follow names the cluster")?;
    let deletes = [("action", "delete"), ("result", "success")];
    assert_eq!(service.count("hubside_addon_writes_total", &deletes)?, 1);

    let watches = scene.proxy.calls(&Calls::to(INSTALLATIONS).verb(Verb::Watch));
    assert!(watches[0].uri.contains("/v1alpha1/"), "{}", watches[0].uri);
    assert!(service.terminate()?.success());
    Ok(())
}

#[test]
fn an_annotation_that_left_while_we_were_down_goes_and_the_users_stays() -> Result<()> {
    const VALUES: &str = "addon.open-cluster-management.io/values";
    let (scene, service) = Scene::rolled_out("down", "a", &[])?;
    HUB.patch(ocm::INSTALLATION, &scene.key('a'), &json!({}).with_annotation(VALUES, "{}"))?;
    HUB.patch(ocm::CLUSTER, &scene.cluster('a'), &json!({}).with_annotation(TIER, "gold"))?;
    let annotations = || Ok(scene.metadata('a')?["annotations"].take());
    eventually_eq("it is copied", &json!({ TIER: "gold", VALUES: "{}" }), annotations)?;

    service.terminate()?;
    HUB.patch(ocm::CLUSTER, &scene.cluster('a'), &json!({ "metadata": { "annotations": null } }))?;
    let _service = scene.start(&[])?;
    eventually_eq("it is removed", &json!({ VALUES: "{}" }), annotations)
}

#[test]
fn a_missing_namespace_delays_only_its_own_cluster() -> Result<()> {
    let scene = Scene::new("late", "a", "ab")?;
    HUB.create(&ocm::cluster(&scene.cluster('b'), "True"))?;
    let service = scene.start(&[])?;
    scene.expect_on("a")?;
    service.wait_for_log("waiting for the cluster's namespace")?;
    HUB.ensure_namespace(&scene.cluster('b'))?;
    scene.expect_on("ab")
}

#[test]
fn a_batch_of_removals_shares_its_confirmation() -> Result<()> {
    let (scene, service) = Scene::rolled_out("batch", "abcdefghijklmnopqrst", &[])?;
    scene.choose("")?;
    scene.expect_on("")?;
    assert_eq!(scene.writes().len(), 20);
    // One, unless the machine is so slow that an answer ages.
    let asked = service.count("hubside_addon_confirmations_total", &[])?;
    assert!((1..=4).contains(&asked), "{asked}");
    Ok(())
}

#[test]
fn a_rollout_that_hangs_keeps_within_its_bound_and_holds_up_no_other_addon() -> Result<()> {
    let scene = Scene::new("large", "abcdef", "abcdef")?;
    let hang = scene.proxy.inject(Calls::to(INSTALLATIONS).writes().times(3), Fault::Hang);
    let service = scene.start(&["--workers=4"])?;
    eventually("the rollout has begun", || Ok(scene.writes().len() == 3))?;
    HUB.create(&ocm::placement("default/small"))?;
    HUB.create(&ocm::decision("default/small", 1, &scene.clusters("a")))?;
    HUB.create(&ocm::addon("small", &["default/small"]).with_annotation(LIFECYCLE, "large"))?;
    eventually("the other add-on is written", || Ok(scene.writes().len() > 3))?;
    assert!(scene.writes()[3].body.contains("small"), "{:?}", scene.writes());

    scene.proxy.remove(hang);
    expect_count(&service, "installed", 7)
}

#[test]
fn only_the_leader_writes_and_the_standby_answers_and_takes_over() -> Result<()> {
    let elect = ["--leader-elect", "--leader-elect-retry-period=100ms", "--removal-grace=1h"];
    let (scene, leader) = Scene::rolled_out("pair", "ab", &elect)?;
    let standby = scene.start(&elect)?;
    scene.choose("b")?;
    HUB.delete(ocm::INSTALLATION, &scene.key('b'))?;
    scene.expect_on("ab")?;
    for service in [&leader, &standby] {
        expect_count(service, "unwanted", 1)?;
    }
    let removal =
        |service| get(service, "/v1/addons/pair/clusters/pair-a").map(|mut answer| answer["removal"].take());
    assert_eq!(removal(&leader)?["held"], false);
    assert_eq!(removal(&standby)?, json!(null));
    scene.assert_writes(&["Create b"]);

    leader.terminate()?;
    eventually("the standby leads", || Ok(removal(&standby)?.is_object()))?;
    HUB.delete(ocm::INSTALLATION, &scene.key('b'))?;
    scene.expect_on("ab")
}

#[test]
fn a_removal_takes_few_reads_however_many_placements_the_addon_lists() -> Result<()> {
    let (scene, service) = Scene::rolled_out("many", "ab", &[])?;
    HUB.ensure_namespace("many")?;
    let mut placements: Vec<_> =
        (0..12).map(|number| format!("{}/many-{number}", ["default", "many"][number % 2])).collect();
    for placement in &placements {
        HUB.create(&ocm::placement(placement))?;
        HUB.create(&ocm::decision(placement, 1, &scene.clusters("a")))?;
    }
    // A namesake in another namespace, which the add-on does not list.
    HUB.create(&ocm::decision("many/many-0", 1, &scene.clusters("b")))?;
    placements.push(scene.placement.clone());
    scene.list_placements(&placements.iter().map(String::as_str).collect::<Vec<_>>())?;
    scene.choose("")?;
    scene.expect_on("a")?;
    let lists = ["placements", "placementdecisions"]
        .map(|kind| scene.proxy.calls(&Calls::to(kind).verb(Verb::List)).len());
    let lists = lists.iter().sum::<usize>() as u64;
    let confirmations = service.count("hubside_addon_confirmations_total", &[])?;
    assert!(lists <= 4 * confirmations, "{lists} lists for {confirmations} confirmations");
    Ok(())
}
