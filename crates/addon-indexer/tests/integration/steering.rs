//! A broken agent, and `pause`, `resume` and `undo`.

use std::process::{Command, Stdio};

use anyhow::Result;
use hubside_testhub::{
    Kind, Proxy, With, eventually, ocm,
    proxy::{Calls, Verb},
};
use serde_json::json;

use crate::scene::{BINARY, HUB, Scene, get, refusal, stdout};

const FLAGS: [&str; 2] = ["--rollout", "--health-soak=0s"];

impl Scene {
    fn command(&self, name: &str) -> Command {
        let mut command = HUB.command(BINARY);
        command.args([name, self.name, "--lifecycle", self.name]);
        command
    }

    /// Waits until the cluster has the hash, and lets its agent start with it.
    fn start_agent(&self, letter: char, hash: &str, available: &str) -> Result<()> {
        eventually("the cluster has the config", || Ok(self.given(hash)?.contains(letter)))?;
        HUB.report_health(&self.key(letter), available)?;
        HUB.deploy(&self.installation(letter)?, true)
    }

    fn publish(&self, config: &str, hash: &str) -> Result<()> {
        HUB.patch(ocm::ADDON, self.name, &ocm::rollout(config, &self.placement, &ocm::progressive(1, "1h")))?;
        HUB.publish_hash(self.name, hash)
    }
}

#[test]
fn a_broken_agent_halts_a_rollout_which_is_undone_and_paused() -> Result<()> {
    let scene = Scene::with_config("broken", "ab", "ab")?;
    let service = scene.start(&FLAGS)?;
    let nothing = "error: broken has nothing to go back to: no placement has a last known good config";
    assert_eq!(refusal(&mut scene.command("undo"))?, nothing);
    "ab".chars().try_for_each(|letter| scene.start_agent(letter, "1", "True"))?;
    scene.expect_message("2/2 completed")?;

    scene.publish("next", "2")?;
    scene.start_agent('a', "2", "False")?;
    service.wait_for_log("the agent is not available")?;
    let proxy = Proxy::start(&HUB)?;
    let mut watch = proxy.command(BINARY);
    let watch =
        watch.args(["rollout", "broken", "--watch"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    eventually("it watches", || Ok(proxy.open_watches("placementdecisions") == 1))?;
    HUB.backdate(&scene.key('a'))?;
    let (halted, reason) = (watch.wait_with_output()?, "broken-a (the agent is not available) timed out");
    assert!(halted.status.code() == Some(1) && String::from_utf8(halted.stdout)?.contains(reason));
    assert!(proxy.calls(&Calls::to("placementdecisions").verb(Verb::List)).len() <= 2);
    scene.expect_event("RolloutHalted", reason)?;

    let plan = stdout(scene.command("undo").arg("--dry-run"))?;
    insta::assert_snapshot!("undo", plan);
    assert_eq!(scene.annotations()?["hubside.io/rollout-record"], json!(null));
    assert_eq!(stdout(&mut scene.command("undo"))?, plan.replace("would be", "is"));
    scene.expect_given("1", "ab")?;
    scene
        .expect_event("RolloutUndone", "back from configmaps/default/next@2 to configmaps/default/main@1")?;
    let undone = scene.command("rollout").arg("--watch").output()?;
    assert_eq!(
        (undone.status.code(), &undone.stderr[..]),
        (Some(1), &b"error: the rollout of broken was undone\n"[..])
    );

    stdout(&mut scene.command("pause"))?;
    scene.expect_event("RolloutPaused", "no further cluster")?;
    scene.publish("fixed", "3")?;
    eventually("the new config is known, and paused", || {
        let report = get(&service, "/v1/addons/broken/rollout")?;
        Ok(report["state"] == "paused" && report["placements"][0]["configs"][0]["specHash"] == "3")
    })?;
    assert_eq!(scene.given("1")?, "ab");
    assert!(refusal(scene.command("resume").arg("--skip=nowhere"))?.contains(r#"cluster "nowhere""#));
    assert!(stdout(&mut scene.command("resume"))?.contains("gets configmaps/default/fixed@3 in its turn"));
    scene.expect_given("3", "a")?;
    scene.expect_event("RolloutResumed", "no longer paused")
}

#[test]
fn the_next_cluster_waits_for_a_heartbeat_after_the_soak() -> Result<()> {
    let scene = Scene::with_config("heartbeat", "ab", "ab")?;
    let service = scene.start(&["--rollout", "--health-soak=1s", "--leader-elect"])?;
    "ab".chars().try_for_each(|letter| scene.start_agent(letter, "1", "True"))?;
    scene.expect_message("2/2 completed")?;
    let reason =
        || Ok::<_, anyhow::Error>(get(&service, "/v1/addons/heartbeat/rollout")?["placements"][0].clone());
    eventually("the config is known to be good", || Ok(reason()?["state"] == "completed"))?;

    HUB.create(&ocm::lease(&scene.cluster('a')))?;
    scene.publish("next", "2")?;
    scene.start_agent('a', "2", "True")?;
    let awaited = "waiting for the next heartbeat of heartbeat-a";
    eventually("only the heartbeat is missing", || Ok(reason()?["reason"] == awaited))?;
    assert!(stdout(&mut scene.command("rollout"))?.contains(awaited));
    assert_eq!(scene.given("2")?, "a");

    HUB.patch(Kind::LEASE, &ocm::lease_key(&scene.cluster('a')), &ocm::renewal())?;
    scene.expect_given("2", "ab")
}

#[test]
fn a_config_that_cuts_its_cluster_off_is_undone_if_the_addon_asks() -> Result<()> {
    let scene = Scene::with_config("severed", "ab", "ab")?;
    HUB.patch(ocm::ADDON, scene.name, &json!({}).with_annotation("hubside.io/on-halt", "undo"))?;
    let _service = scene.start(&FLAGS)?;
    "ab".chars().try_for_each(|letter| scene.start_agent(letter, "1", "True"))?;
    scene.expect_message("2/2 completed")?;

    scene.publish("next", "2")?;
    scene.expect_given("2", "a")?;
    HUB.patch_status(ocm::CLUSTER, &scene.cluster('a'), &ocm::cluster_status("Unknown"))?;
    eventually("the loss is recorded", || Ok(scene.annotations()?["hubside.io/rollout-record"].is_string()))?;
    scene.choose("b")?;
    HUB.backdate(&scene.key('a'))?;
    scene.expect_event("RolloutHalted", "severed-a (the cluster is offline) timed out")?;
    scene.expect_given("1", "ab")
}
