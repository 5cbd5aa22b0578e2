//! A hub that shows us a past: after a restore of etcd, or through an API server that lags.

use std::time::Duration;

use anyhow::Result;
use hubside_testhub::{
    Crds, Hub, Kind, Proxy, Service, With, eventually_eq, ocm,
    proxy::{Calls, Fault, Verb},
};
use serde_json::json;

use crate::scene::{BINARY, HUB, INSTALLATIONS, LIFECYCLE, Scene, expect_count};

#[test]
fn what_a_restore_brings_back_stays_even_if_the_revision_has_caught_up() -> Result<()> {
    let (hub, clusters) = (Hub::with_crds(&[Crds::Ocm])?, ["a", "b", "c", "d"]);
    for cluster in clusters {
        hub.ensure_namespace(cluster)?;
        hub.create(&ocm::cluster(cluster, "True"))?;
    }
    hub.create(&ocm::placement("default/all"))?;
    hub.create(&ocm::decision("default/all", 1, &clusters))?;
    hub.create(&ocm::addon("mesh", &["default/all"]).with_annotation(LIFECYCLE, "hubside"))?;
    let balancer = Proxy::start(&hub)?;
    let flags =
        ["--leader-elect=false", "--removal-grace=200ms", "--lifecycle=hubside", "--max-removals=none"];
    let service = Service::start(balancer.command(BINARY).arg("run").args(flags))?;
    let installed = || Ok(hub.list(ocm::INSTALLATION)?.len());
    eventually_eq("all have the add-on", &4, installed)?;

    let snapshot = hub.snapshot()?;
    hub.patch_status(ocm::DECISION, &ocm::decision_key("default/all", 1), &ocm::decision_status(&["a"]))?;
    eventually_eq("three have lost it", &1, installed)?;
    expect_count(&service, "unwanted", 0)?;
    let lost_future = hub.revision()?;

    balancer.inject(Calls::all(), Fault::Hang);
    hub.restore(&snapshot)?;
    while hub.revision()? <= lost_future {
        hub.patch(
            Kind::NAMESPACE,
            "a",
            &json!({"metadata": {"labels": {"at": hub.revision()?.to_string()}}}),
        )?;
    }
    balancer.clear_calls();
    balancer.heal();
    for cluster in clusters {
        hub.patch_status(ocm::INSTALLATION, &format!("{cluster}/mesh"), &json!({"namespace": "agent"}))?;
    }
    expect_count(&service, "installed", 4)?;
    assert_eq!((installed()?, balancer.calls(&Calls::to(INSTALLATIONS).verb(Verb::Delete)).len()), (4, 0));
    Ok(())
}

#[test]
fn a_decision_from_the_past_installs_nothing_at_start() -> Result<()> {
    let scene = Scene::new("past", "abcd", "abcd")?;
    let when_it_named_all = HUB.revision()?;
    scene.choose("a")?;
    scene.proxy.inject(Calls::to("placementdecisions"), Fault::StaleList(when_it_named_all));
    scene.proxy.lag_watches("placementdecisions", Duration::from_secs(3));
    let service = scene.start(&[])?;
    expect_count(&service, "installed", 1)?;
    scene.assert_writes(&["Create a"]);
    Ok(())
}
