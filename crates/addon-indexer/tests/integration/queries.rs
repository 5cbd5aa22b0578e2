//! Each query, as a route and as a command that reads the hub.

use anyhow::Result;
use hubside_testhub::{command, eventually_eq, free_port, ocm};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::scene::{BINARY, HUB, Scene, expect_count, get, refusal, stdout};

/// Other tests' objects come and go, and may cause warnings.
fn without_warnings(mut answer: Value) -> Value {
    answer.as_object_mut().unwrap().remove("warnings");
    answer
}

#[test]
fn routes_and_commands_give_the_same_answers() -> Result<()> {
    let (scene, service) = Scene::rolled_out("ask", "abc", &["--removal-grace=1h"])?;
    HUB.create(&ocm::placement("default/ask-too"))?;
    HUB.create(&ocm::decision("default/ask-too", 1, &scene.clusters("b")))?;
    scene.list_placements(&["default/ask", "default/ask-too"])?;
    scene.choose("abd")?;
    let counts = json!({ "installed": 2, "outdated": 0, "missing": 1, "unwanted": 1, "deleting": 0 });
    eventually_eq("the totals are right", &counts, || Ok(get(&service, "/v1/addons/ask")?["counts"].take()))?;
    expect_count(&service, "missing", 1)?;
    let ask = |arguments: &[&str]| -> Result<Value> {
        let text = stdout(HUB.command(BINARY).args(arguments).args(["--lifecycle=ask", "-o", "json"]))?;
        Ok(serde_json::from_str(&text)?)
    };

    let placement = without_warnings(ask(&["placement", "default/ask"])?);
    let users = json!([{ "addon": "ask", "management": "placed", "wouldUninstall": ["ask-a"] }]);
    assert_eq!(placement, json!({ "placement": "default/ask", "exists": true, "addons": users }));
    let route = |path| get(&service, path).map(without_warnings);
    eventually_eq("the route agrees", &placement, || route("/v1/placements/default/ask"))?;

    let explanation = without_warnings(ask(&["explain", "ask", "ask-a"])?);
    assert_eq!(
        explanation["chosenBy"],
        json!([{ "placement": "default/ask", "decision": "default/ask-decision-1" }])
    );
    assert_eq!(route("/v1/addons/ask/clusters/ask-a")?, explanation);

    let cluster = without_warnings(ask(&["cluster", "ask-b"])?);
    assert_eq!([&cluster["addons"][0]["addon"], &cluster["addons"][0]["state"]], ["ask", "installed"]);
    assert_eq!(route("/v1/clusters/ask-b")?, cluster);

    let (addon, mut served) = (without_warnings(ask(&["addon", "ask"])?), route("/v1/addons/ask")?);
    let states: Vec<_> = addon["clusters"].as_array().unwrap().iter().map(|row| &row["state"]).collect();
    assert_eq!(states, ["installed", "installed", "unwanted", "missing"]);
    let removal = served["clusters"][2].as_object_mut().unwrap().remove("removal").unwrap();
    let due_in = removal["due"].as_str().unwrap().parse::<Timestamp>()?.duration_since(Timestamp::now());
    assert!((SignedDuration::from_mins(55)..SignedDuration::from_mins(61)).contains(&due_in), "{removal}");
    assert_eq!(served, addon);

    for all in [ask(&["addon"])?, get(&service, "/v1/addons")?] {
        assert_eq!(
            all.as_array().unwrap().iter().find(|row| row["addon"] == "ask").unwrap()["counts"],
            counts
        );
    }
    for (path, status) in
        [("addons/no", 404), ("clusters/no", 404), ("placements/a/b", 404), ("addons/%ff", 400)]
    {
        let reply = service.http().get(&format!("/v1/{path}"))?;
        assert!(reply.status == status && reply.json()?["message"].is_string(), "{path}: {reply:?}");
    }
    Ok(())
}

#[test]
fn a_command_that_fails_names_the_cause_in_one_line() -> Result<()> {
    assert_eq!(refusal(HUB.command(BINARY).args(["addon", "nope"]))?, r#"error: there is no add-on "nope""#);

    let forbidden = refusal(HUB.account("nobody", &[])?.command(BINARY).arg("addon"))?;
    assert!(forbidden.contains(r#"cannot list resource "clustermanagementaddons""#), "{forbidden}");

    let context = refusal(HUB.command(BINARY).args(["addon", "--context=elsewhere"]))?;
    assert!(context.contains("elsewhere"), "{context}");

    let mut config: Value = serde_json::from_slice(&std::fs::read(HUB.kubeconfig())?)?;
    config["clusters"][0]["cluster"]["server"] = format!("https://127.0.0.1:{}", free_port()?).into();
    let closed = HUB.scratch().write("closed-port", config.to_string())?;
    let unreachable = refusal(command(BINARY).args(["addon", "--kubeconfig"]).arg(closed))?;
    assert!(unreachable.contains("cannot reach the hub"), "{unreachable}");
    Ok(())
}
