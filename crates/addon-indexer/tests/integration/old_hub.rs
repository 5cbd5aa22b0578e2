//! Hubs of their own, on which v1beta1 is missing or broken.

use anyhow::Result;
use hubside_testhub::{Crds, Hub, Kind, Service, With, eventually, eventually_eq, free_port, objects, ocm};
use serde_json::json;

use crate::scene::{BINARY, TIER, expect_count, refusal, stdout};

const STOCK: &str = "--lifecycle=addon-manager";

#[test]
fn it_waits_for_the_crds_speaks_v1alpha1_and_outlasts_a_reinstalled_crd() -> Result<()> {
    let hub = Hub::start()?;
    let missing = refusal(hub.command(BINARY).arg("addon"))?;
    assert!(missing.contains("clustermanagementaddons.addon.open-cluster-management.io"), "{missing}");

    let service = Service::spawn(hub.command(BINARY).args([
        "run",
        "--leader-elect=false",
        "--removal-grace=3s",
        STOCK,
        "--max-removals=none",
        "--rollout=false",
    ]))?;
    service.wait_for_log("is its CRD installed?")?;
    assert!(!service.is_ready()?);
    assert_eq!(service.http().get("/v1/addons")?.status, 503);

    hub.install_crds(&Crds::OldOcm.definitions())?;
    hub.ensure_namespace("east")?;
    for object in [
        ocm::cluster("east", "True").with_annotation(TIER, "gold"),
        ocm::placement("default/all"),
        ocm::decision("default/all", 1, &["east"]),
        ocm::addon("mesh", &["default/all"]),
    ] {
        hub.create(&object)?;
    }
    let installed = eventually("it is installed", || hub.get(ocm::INSTALLATION, "east/mesh"))?;
    assert_eq!(installed["metadata"]["ownerReferences"][0]["apiVersion"], ocm::ADDON.api_version);
    assert!(installed["metadata"]["annotations"].is_null(), "an OCM without v1beta1 copies no annotations");

    a_status_report_causes_no_plan(&hub, &service)?;

    let installed = hub.object(ocm::INSTALLATION, "east/mesh")?;
    hub.remove_crd(ocm::PLACEMENT)?;
    eventually("three confirmations have failed", || {
        Ok(service.count("hubside_addon_confirmations_total", &[("result", "error")])? >= 3)
    })?;
    hub.install_crds(&Crds::OldOcm.definitions())?;
    hub.create(&ocm::placement("default/all"))?;
    expect_count(&service, "installed", 1)?;
    assert_eq!(hub.object(ocm::INSTALLATION, "east/mesh")?, installed);
    Ok(())
}

/// Here, because on the shared hub other tests cause plans too.
fn a_status_report_causes_no_plan(hub: &Hub, service: &Service) -> Result<()> {
    expect_count(service, "installed", 1)?;
    let plans = || service.count("hubside_addon_evaluations_total", &[]);
    let before = plans()?;
    hub.patch_status(ocm::INSTALLATION, "east/mesh", &json!({ "healthy": true }))?;
    // It comes after the report on the same watch, and causes one plan.
    hub.create(&ocm::installation("east", "marker"))?;
    eventually("the marker is seen", || Ok(service.http().get("/v1/addons/marker")?.status == 200))?;
    assert_eq!(plans()?, before + 1);
    assert_eq!(service.count("hubside_addon_writes_total", &[])?, 1);
    Ok(())
}

#[test]
fn it_works_while_the_conversion_webhook_is_down() -> Result<()> {
    let hub = Hub::with_crds(&[Crds::Ocm])?;
    for cluster in ["east", "west"] {
        hub.ensure_namespace(cluster)?;
        hub.create(&ocm::cluster(cluster, "True"))?;
    }
    hub.create(&ocm::placement("default/all"))?;
    hub.create(&ocm::decision("default/all", 1, &["east"]))?;
    hub.create(&ocm::addon("mesh", &["default/all"]))?;
    let start = || {
        Service::start(hub.command(BINARY).args([
            "run",
            "--leader-elect=false",
            "--removal-grace=200ms",
            STOCK,
            "--max-removals=none",
        ]))
    };
    let choose = |clusters: &[&str]| {
        hub.patch_status(
            ocm::DECISION,
            &ocm::decision_key("default/all", 1),
            &ocm::decision_status(clusters),
        )?;
        let want: Vec<_> = clusters.iter().map(|cluster| format!("{cluster}/mesh")).collect();
        eventually_eq("the installations follow", &want, || {
            Ok(hub.list(ocm::INSTALLATION)?.iter().map(objects::key).collect::<Vec<_>>())
        })
    };
    let running = start()?;
    choose(&["east"])?;
    let owners = || {
        Ok::<_, anyhow::Error>(
            hub.object(ocm::INSTALLATION, "east/mesh")?["metadata"]["ownerReferences"].take(),
        )
    };
    let at_v1beta1 = owners()?;

    let webhook = json!({ "spec": { "conversion": { "strategy": "Webhook", "webhook": {
        "conversionReviewVersions": ["v1"],
        "clientConfig": { "url": format!("https://127.0.0.1:{}/convert", free_port()?) },
    }}}});
    for plural in ["clustermanagementaddons", "managedclusteraddons"] {
        hub.patch(Kind::CRD, &format!("{plural}.{}", ocm::ADDON.group()), &webhook)?;
        let path = format!("/apis/{}/v1beta1/{plural}?limit=1", ocm::ADDON.group());
        eventually("v1beta1 fails", || Ok(hub.http().get(&path)?.status == 500))?;
    }
    choose(&["east", "west"])?;
    choose(&["east"])?;
    drop(running);

    let started_meanwhile = start()?;
    choose(&["east", "west"])?;
    choose(&["east"])?;
    expect_count(&started_meanwhile, "installed", 1)?;
    assert_eq!(owners()?, at_v1beta1, "a version that is still served is not rewritten");
    assert!(stdout(hub.command(BINARY).args(["addon", "mesh"]))?.contains("installed"));
    Ok(())
}
