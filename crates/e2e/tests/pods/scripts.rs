//! A script goes through a rollout, like any other setting.

use anyhow::{Context, Result, ensure};
use hubside_e2e::chart::{INTERPRETER, text};
use hubside_e2e::program::refused;
use hubside_e2e::webhook::request;
use hubside_e2e::{Node, Release};
use hubside_testhub::{Kind, objects::key};
use serde_json::json;

use crate::caller::Caller;
use crate::hub::{self, POD, ready_pods, wait};

const SEVEN: &str = "function GetReplicas(object) return 7 end";

/// The flag that adds a script for the replicas of `kind`.
fn script(node: &Node, kind: &str, lua: &str) -> Result<String> {
    let name = kind.to_lowercase();
    let customization = json!({
        "apiVersion": "config.karmada.io/v1alpha1",
        "kind": "ResourceInterpreterCustomization",
        "metadata": { "name": name },
        "spec": {
            "target": { "apiVersion": "example.com/v1", "kind": kind },
            "customizations": { "replicaResource": { "luaScript": lua } },
        },
    });
    let file = node.write("script", customization.to_string())?;
    Ok(format!(r"--set-file=customizations.files.{name}\.json={}", file.display()))
}

fn two_pods_answer(caller: &Caller, release: &Release, kind: &str) -> Result<()> {
    let question =
        request("InterpretReplica", &Kind::new("example.com/v1", kind).named("shop/web"), json!({}))?;
    let pods = ready_pods(release)?;
    ensure!(pods.len() == 2, "{} pods are ready:\n{}", pods.len(), release.logs());
    for pod in pods {
        let only_this_pod = ["--connect-to", &format!("::{}:9443", text(&pod["status"]["podIP"]))];
        let answer = caller.interpret(&question, &only_this_pod).with_context(|| key(&pod))?;
        ensure!(answer["replicas"] == 7, "the script answered {answer}");
    }
    Ok(())
}

#[test]
fn every_pod_answers_an_added_script_once_the_upgrade_returns() -> Result<()> {
    let node = hub::shared()?;
    let release = hub::install_as(&node, "added", INTERPRETER, &[&script(&node, "First", SEVEN)?])?;
    let caller = Caller::start(&node, &release, None)?;

    release.upgrade(&[&script(&node, "Second", SEVEN)?])?;
    two_pods_answer(&caller, &release, "Second")?;
    release.uninstall()
}

#[test]
fn a_broken_script_fails_the_upgrade_and_the_old_scripts_stay() -> Result<()> {
    let node = hub::shared()?;
    let release = hub::install_as(&node, "broken", INTERPRETER, &[&script(&node, "First", SEVEN)?])?;
    let caller = Caller::start(&node, &release, None)?;

    let broken = script(&node, "First", "function GetReplicas(")?;
    let mut upgrade = release.helm("upgrade")?;
    refused(upgrade.arg(&release.folder).args(["--wait", "--timeout=10s", &broken]), "UPGRADE FAILED")?;
    wait("the new pod's status names the script", || {
        Ok(release
            .pods()?
            .iter()
            .any(|pod| pod["status"]["containerStatuses"].to_string().contains("first.json")))
    })?;

    node.delete(POD, &key(&ready_pods(&release)?[0]))?;
    wait("the old pod is replaced by one that starts", || Ok(ready_pods(&release)?.len() == 2))?;
    two_pods_answer(&caller, &release, "First")?;

    release.rollback()?;
    two_pods_answer(&caller, &release, "First")?;
    release.uninstall()
}
