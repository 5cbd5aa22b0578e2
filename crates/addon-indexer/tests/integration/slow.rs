//! What a slow or busy hub must not stop, and what a large one must not be asked.

use std::time::Duration;

use anyhow::Result;
use hubside_testhub::{
    With, eventually, eventually_eq, ocm,
    proxy::{Calls, Fault, Verb},
};

use crate::scene::{HUB, LIFECYCLE, Scene, expect_count, get};

#[test]
fn a_rollout_on_a_slow_hub_lets_go_of_a_cluster_that_has_left() -> Result<()> {
    let scene = Scene::with_config("laggard", "ab", "ab")?;
    let service = scene.start(&["--rollout"])?;
    let selected = || Ok(get(&service, "/v1/addons/laggard/rollout")?["placements"][0]["selected"].take());
    eventually_eq("both are selected", &2, selected)?;
    // A confirmation takes three lists, and so far longer than the grace period.
    scene.proxy.inject(Calls::all().verb(Verb::List), Fault::Delay(Duration::from_millis(1200)));
    scene.choose("a")?;
    eventually_eq("b is no longer selected", &1, selected)
}

#[test]
fn refused_renewals_of_the_lease_do_not_keep_a_removal_back() -> Result<()> {
    let flags = ["--leader-elect", "--leader-elect-retry-period=100ms", "--removal-grace=5s"];
    let (scene, _service) = Scene::rolled_out("busy", "ab", &flags)?;
    scene.choose("a")?;
    eventually("b has lost the add-on", || {
        scene.proxy.inject(Calls::to("leases").writes().times(1), Fault::Status(429));
        // The next refusal comes before a whole grace period has passed.
        std::thread::sleep(Duration::from_secs(3));
        Ok(scene.deletes() > 0)
    })
}

#[test]
fn removals_of_many_addons_do_not_each_list_every_installation() -> Result<()> {
    let (scene, service) = Scene::rolled_out("crowd", "ab", &["--max-removals=5"])?;
    for name in ["crowd-1", "crowd-2", "crowd-3"] {
        HUB.create(&ocm::addon(name, &[&scene.placement]).with_annotation(LIFECYCLE, scene.name))?;
    }
    expect_count(&service, "installed", 8)?;
    scene.choose("a")?;
    eventually("all four are removed", || Ok(scene.deletes() >= 4))?;
    let lists = scene.whole_lists();
    assert!(lists.len() <= 1, "{lists:?}");
    Ok(())
}
