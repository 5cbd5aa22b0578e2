//! The path from a dry run to managing some of the add-ons.

use anyhow::Result;
use hubside_testhub::{
    Kind, Proxy, Service, With, command, eventually, eventually_eq, objects, ocm, proxy::Calls,
};
use serde_json::json;

use crate::scene::{BINARY, HUB, LIFECYCLE, Scene, TIER, expect_count, reader_rules};

#[test]
fn a_dry_run_needs_only_to_read_and_says_each_write_once() -> Result<()> {
    let scene = Scene::new("dry", "abc", "ab")?;
    for letter in ['b', 'c'] {
        HUB.create(&ocm::installation(&scene.cluster(letter), scene.name))?;
    }
    let proxy = Proxy::start_as(&HUB, &HUB.account("dry", &reader_rules())?.token)?;
    let dry = Service::start(scene.run(&mut proxy.command(BINARY)).args(["--dry-run", "--leader-elect"]))?;
    let differing = || dry.count("hubside_dry_run_differing_objects", &[]);
    eventually_eq("three differ", &3, differing)?;
    let said = |letter, action: &str| {
        let is_about = |line: &&str| line.contains(&scene.key(letter)) && line.contains(action);
        dry.log().lines().filter(|line| line.contains("would write")).filter(is_about).count()
    };
    eventually("each is logged", || Ok(said('a', "create") * said('b', "update") * said('c', "delete") > 0))?;
    scene.list_placements(&[&scene.placement, &scene.placement])?;
    HUB.create(&ocm::cluster(&scene.cluster('d'), "True").with_annotation(TIER, "gold"))?;
    HUB.ensure_namespace(&scene.cluster('d'))?;
    scene.choose("abd")?;
    eventually_eq("four differ", &4, differing)?;
    assert_eq!([said('a', "create"), said('b', "update"), said('c', "delete")], [1, 1, 1]);
    assert_eq!(scene.installed()?, "bc");

    let _real = scene.start(&[])?;
    scene.expect_on("abd")?;
    eventually_eq("the gauge settles beside another manager", &0, differing)?;
    assert!(proxy.calls(&Calls::all().writes()).is_empty());
    assert!(proxy.calls(&Calls::to("leases")).is_empty());
    Ok(())
}

#[test]
fn two_shards_each_hold_a_lease_and_an_addon_can_change_sides() -> Result<()> {
    let (blue, blue_service) = Scene::rolled_out("blue", "ab", &["--leader-elect"])?;
    let (green, green_service) = Scene::rolled_out("green", "a", &["--leader-elect"])?;
    assert!(blue_service.is_leader()? && green_service.is_leader()?);
    let leases: Vec<_> = HUB.list(Kind::LEASE)?.iter().map(objects::key).collect();
    for shard in ["blue", "green"] {
        let stem = format!("default/hubside-addon-indexer-{shard}-");
        assert!(leases.iter().any(|lease| lease.starts_with(&stem)), "{leases:?}");
    }

    let kept = blue.metadata('a')?;
    let with_configs = json!({ "spec": { "supportedConfigs": [{ "resource": "configmaps" }] } });
    HUB.patch(ocm::ADDON, "blue", &with_configs.with_annotation(LIFECYCLE, "green"))?;
    expect_count(&green_service, "installed", 3)?;
    expect_count(&blue_service, "installed", 0)?;
    green_service.wait_for_log("the add-on declares configs")?;
    blue.choose("a")?;
    blue.expect_on("a")?;
    assert_eq!(blue.metadata('a')?, kept);
    blue.assert_writes(&[]);
    green.assert_writes(&["Delete b"]);
    Ok(())
}

#[test]
fn a_limit_that_would_guard_nothing_by_mistake_is_refused() -> Result<()> {
    for (flag, cause) in [("--removal-window=0", "one at a time"), ("--max-removals=200%", "up to 100%")] {
        let output = command(BINARY).args(["run", flag]).output()?;
        assert!(
            output.status.code() == Some(2) && String::from_utf8(output.stderr)?.contains(cause),
            "{flag}"
        );
    }
    Ok(())
}

#[test]
fn a_lifecycle_that_means_self_managed_is_refused() -> Result<()> {
    for value in ["self", ""] {
        let output = command(BINARY).args(["run", "--lifecycle", value]).output()?;
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8(output.stderr)?.contains("their own manager installs"), "{value:?}");
    }
    Ok(())
}
