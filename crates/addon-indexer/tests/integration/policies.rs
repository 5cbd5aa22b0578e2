//! The chart's admission policies, in a real API server.

use anyhow::Result;
use hubside_testhub::{
    Api, Kind, With, command, eventually, ocm, rule,
    tools::{HELM, KUBECTL},
    workspace,
};
use serde_json::{Value, json};

use crate::scene::{BINARY, HUB, INSTALLATIONS, LIFECYCLE, Scene, stdout};

const DEPLOYMENT: Kind = Kind::new("apps/v1", "Deployment");
const VALUES: &str = "addon.open-cluster-management.io/values";
const NAMESPACE: &str = "addon.open-cluster-management.io/v1alpha1-install-namespace";

/// Installs the policies and the Deployment of a release that is named after the scene, in `default`.
fn install(scene: &Scene) -> Result<()> {
    let chart = workspace::root().join("charts/addon-indexer");
    let values = format!("--set=lifecycle={0},fullnameOverride={0},certificate.mode=none", scene.name);
    let only = ["--show-only=templates/policies.yaml", "--show-only=templates/controller.yaml"];
    let rendered = stdout(
        command(HELM.path()?).args(["template", scene.name, "-ndefault", &values]).arg(chart).args(only),
    )?;
    let file = HUB.scratch().write(&format!("{}.yaml", scene.name), rendered)?;
    let cache = HUB.scratch().path().join(scene.name);
    stdout(HUB.command(KUBECTL.path()?).args(["create", "-f"]).arg(file).arg("--cache-dir").arg(cache))
        .map(drop)
}

/// Why the hub would refuse these annotations, or nothing.
fn objection(api: &Api, kind: Kind, key: &str, annotations: &Value) -> Result<String> {
    let body = json!({ "metadata": { "annotations": annotations } }).to_string();
    let path = format!("{}?dryRun=All", kind.path(key));
    let reply = api.http().send("PATCH", &path, "application/merge-patch+json", body.as_bytes())?;
    Ok(if reply.status == 200 { String::new() } else { reply.body })
}

#[test]
fn a_hand_back_is_refused_only_during_a_hold_while_we_are_ready_and_unless_it_is_meant() -> Result<()> {
    let (scene, _service) = Scene::rolled_out("tether", "ab", &["--max-removals=1"])?;
    install(&scene)?;
    let set_ready = |count: u8| {
        HUB.patch_status(DEPLOYMENT, "default/tether", &json!({ "replicas": 2, "readyReplicas": count }))
    };
    let refusal = |annotations: Value| objection(&HUB, ocm::ADDON, scene.name, &annotations);
    let expect_refusal = |is_wanted: bool| {
        eventually("the policy has caught up", || {
            Ok(refusal(json!({ LIFECYCLE: null }))?.contains("hubside.io/hand-back=true") == is_wanted)
        })
    };
    set_ready(1)?;
    scene.choose("")?;
    expect_refusal(true)?;
    assert_ne!(refusal(json!(null))?, "", "a replace that drops every annotation");
    assert_ne!(refusal(json!({ LIFECYCLE: "addon-manager" }))?, "");
    assert_eq!(refusal(json!({ LIFECYCLE: null, "hubside.io/hand-back": "true" }))?, "");
    assert_eq!(refusal(json!({ LIFECYCLE: "another-instance" }))?, "");
    let options = json!({ "apiVersion": "v1", "kind": "DeleteOptions", "dryRun": ["All"] });
    HUB.request("DELETE", &ocm::ADDON.path(scene.name), &options)?;

    set_ready(0)?;
    expect_refusal(false)?;
    set_ready(2)?;
    expect_refusal(true)?;
    scene.choose("ab")?;
    expect_refusal(false)
}

#[test]
fn the_stock_manager_cannot_erase_the_settings_of_our_installations() -> Result<()> {
    let (scene, other) = (Scene::new("kept", "ab", "ab")?, Scene::new("unkept", "a", "a")?);
    let create = |scene: &Scene, letter, key, value| {
        HUB.create(&ocm::installation(&scene.cluster(letter), scene.name).with_annotation(key, value))
    };
    create(&scene, 'a', VALUES, "{}")?;
    create(&scene, 'b', NAMESPACE, "open-cluster-management-agent-addon")?;
    create(&other, 'a', VALUES, "{}")?;
    let losses = || -> Result<bool> {
        let output = HUB.command(BINARY).args(["handover", "kept", "--lifecycle=kept", "-ojson"]).output()?;
        Ok(serde_json::from_slice::<Value>(&output.stdout)?["losses"].to_string().contains("erases"))
    };
    assert!(losses()?);
    install(&scene)?;
    assert!(!losses()?);

    let account = HUB
        .account("addon-manager-controller-sa", &[rule(ocm::ADDON.group(), &[INSTALLATIONS], &["patch"])])?;
    let stock = HUB.with_token(&account.token);
    let refusal =
        |api: &Api, key: String, annotations: Value| objection(api, ocm::INSTALLATION, &key, &annotations);
    eventually("the erasing is refused", || {
        Ok(refusal(&stock, scene.key('a'), json!(null))?.contains("keeps its Helm values"))
    })?;
    assert_ne!(refusal(&stock, scene.key('a'), json!({ VALUES: "[]" }))?, "");
    assert_eq!(refusal(&stock, scene.key('a'), json!({ "a": "b" }))?, "");
    assert_eq!(refusal(&stock, scene.key('b'), json!({ NAMESPACE: null, VALUES: "[]" }))?, "");
    assert_eq!(refusal(&stock, other.key('a'), json!(null))?, "", "not handed over to this release");
    assert_eq!(refusal(&HUB, scene.key('a'), json!(null))?, "", "the user's own edit");

    HUB.patch(ocm::INSTALLATION, &scene.key('b'), &json!({}).with_annotation(NAMESPACE, "own"))?;
    assert_ne!(refusal(&stock, scene.key('b'), json!(null))?, "");
    Ok(())
}
