//! A hub of its own, whose CRDs come and go and know only v1alpha1.

use anyhow::Result;
use hubside_testhub::{Crds, Hub, Service, eventually, ocm};
use serde_json::json;

use crate::scene::{BINARY, expect_count, refusal};

#[test]
fn it_waits_for_the_crds_speaks_v1alpha1_and_outlasts_a_reinstalled_crd() -> Result<()> {
    let hub = Hub::start()?;
    let missing = refusal(hub.command(BINARY).arg("addon"))?;
    assert!(missing.contains("clustermanagementaddons.addon.open-cluster-management.io"), "{missing}");

    let service =
        Service::spawn(hub.command(BINARY).args(["run", "--leader-elect=false", "--removal-grace=3s"]))?;
    service.wait_for_log("is its CRD installed?")?;
    assert!(!service.is_ready()?);
    assert_eq!(service.http().get("/v1/addons")?.status, 503);

    hub.install_crds(&Crds::OldOcm.definitions())?;
    hub.ensure_namespace("east")?;
    for object in [
        ocm::cluster("east", "True"),
        ocm::placement("default/all"),
        ocm::decision("default/all", 1, &["east"]),
        ocm::addon("mesh", &["default/all"]),
    ] {
        hub.create(&object)?;
    }
    let installed = eventually("it is installed", || hub.get(ocm::INSTALLATION, "east/mesh"))?;
    assert_eq!(installed["metadata"]["ownerReferences"][0]["apiVersion"], ocm::ADDON.api_version);

    a_status_report_causes_no_plan(&hub, &service)?;

    let installed = hub.object(ocm::INSTALLATION, "east/mesh")?;
    hub.remove_crd(ocm::PLACEMENT)?;
    eventually("it has been blind for a while", || {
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
