//! `--keep-offline`.

use anyhow::Result;
use hubside_testhub::{eventually, ocm};
use serde_json::{Value, json};

use crate::scene::{HUB, Scene, get};

const UNREACHABLE: &str = "cluster.open-cluster-management.io/unreachable";

#[test]
fn an_offline_cluster_keeps_its_addon_even_if_its_taint_arrives_last() -> Result<()> {
    let (scene, service) = Scene::rolled_out("away", "ab", &[])?;
    let set_taints = |taints: Value| {
        HUB.patch(ocm::CLUSTER, &scene.cluster('a'), &json!({ "spec": { "taints": taints } }))
    };
    let row = || get(&service, "/v1/addons/away/clusters/away-a");
    scene.proxy.stall_watches("managedclusters");
    set_taints(json!([{ "key": UNREACHABLE, "effect": "NoSelect" }]))?;
    scene.choose("")?;
    scene.expect_on("a")?;
    eventually("the removal is not confirmed", || Ok(row()?["lastFailure"].is_object()))?;

    scene.proxy.heal();
    let reason = format!("the cluster has the taint {UNREACHABLE}; kept while the cluster is offline");
    eventually("the taint is seen", || Ok(row()?["reason"].as_str().unwrap().ends_with(&reason)))?;
    scene.assert_writes(&["Delete b"]);

    set_taints(json!([]))?;
    scene.expect_on("")
}

#[test]
fn a_silent_cluster_without_a_taint_and_a_drained_one_keep_theirs_unless_that_is_switched_off() -> Result<()>
{
    let (scene, service) = Scene::rolled_out("braked", "abc", &[])?;
    HUB.patch_status(ocm::CLUSTER, &scene.cluster('a'), &ocm::cluster_status("Unknown"))?;
    let drained = json!({ "spec": { "taints": [{ "key": "hubside.io/cordoned", "effect": "NoSelect" }] } });
    HUB.patch(ocm::CLUSTER, &scene.cluster('b'), &drained)?;
    scene.choose("")?;
    scene.expect_on("ab")?;
    for (cluster, state) in [("a", "offline"), ("b", "drained")] {
        eventually("the query says why it stays", || {
            let reason =
                get(&service, &format!("/v1/addons/braked/clusters/braked-{cluster}"))?["reason"].take();
            Ok(reason.as_str().unwrap().ends_with(&format!("kept while the cluster is {state}")))
        })?;
    }
    drop(service);
    let _service = scene.start(&["--keep-offline=false"])?;
    scene.expect_on("")
}
