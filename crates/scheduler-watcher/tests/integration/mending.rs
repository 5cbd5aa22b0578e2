//! `move` and `rerun` on a real hub. The test plays the hub agent.

use std::{
    io::Write,
    process::{Output, Stdio},
    thread,
};

use anyhow::Result;
use hubside_testhub::{
    Crds, Hub, Kind, With, eventually,
    kubefleet::{
        CLUSTER_BINDING, CLUSTER_PLACEMENT, binding, binding_crds, heartbeat, member_cluster, pick_all,
        pick_fixed, pick_n, policy_snapshot,
    },
    objects::{condition, key},
    rule,
};
use serde_json::{Value, json};

use crate::support::{BINARY, at_step, settled};

const WORK: Kind = Kind::new(CLUSTER_PLACEMENT.api_version, "Work");
const EVICTION: Kind = Kind::new(CLUSTER_PLACEMENT.api_version, "ClusterResourcePlacementEviction");
const BUDGET: Kind = Kind::new(CLUSTER_PLACEMENT.api_version, "ClusterResourcePlacementDisruptionBudget");
const PARENT: &str = "kubernetes-fleet.io/parent-resource-binding";

/// Whether the command succeeded, its rows, and what it said.
fn outcome(output: Output) -> Result<(bool, Value, String)> {
    let rows = serde_json::from_slice(&output.stdout).unwrap_or_default();
    Ok((output.status.success(), rows, String::from_utf8(output.stderr)?))
}

fn run(hub: &Hub, args: &str) -> Result<(bool, Value, String)> {
    outcome(hub.command(BINARY).args(args.split(' ')).arg("--output=json").stdin(Stdio::null()).output()?)
}

#[test]
fn placements_are_moved_and_mended() -> Result<()> {
    let hub = Hub::with_crds(&[Crds::KubeFleet])?;
    let kinds = [(WORK, "Namespaced"), (EVICTION, "Cluster"), (BUDGET, "Cluster")];
    let more = kinds.map(|(kind, scope)| Crds::definition(kind, scope, &["v1beta1"]));
    hub.install_crds(&[binding_crds(), more.into()].concat())?;
    let cluster =
        |name, age| member_cluster(name).with_label("name", name).with(json!({"status": heartbeat(age)}));
    for (name, age) in [("dead", 3600), ("east", -3600), ("west", -3600)] {
        hub.create(&cluster(name, age))?;
    }
    let placements: [(_, _, &[&str]); 6] = [
        ("all", pick_all(&[]), &["dead", "east", "west"]),
        ("fixed", pick_fixed(&["dead"]), &["dead"]),
        ("guarded", pick_n(2, &[]), &["dead", "east"]),
        ("picky", pick_n(1, &[("name", "dead")]), &["dead"]),
        ("web", pick_n(2, &[]), &["dead", "west"]),
        ("shop/one", pick_n(1, &[]), &["dead"]),
    ];
    for (name, policy, clusters) in placements {
        hub.create(&settled(name, &policy, clusters))?;
        hub.create(&policy_snapshot(name, 0))?;
        clusters.iter().try_for_each(|cluster| hub.create(&binding(name, cluster)).map(drop))?;
    }
    hub.create(&BUDGET.named("guarded").with(json!({"spec": {"minAvailable": "100%"}})))?;
    hub.create(&BUDGET.named("web").with(json!({"spec": {"maxUnavailable": 1}})))?;

    move_previews_and_writes_nothing_unasked(&hub)?;
    move_reports_a_refusal(&hub)?;
    move_follows_the_placement_to_its_new_cluster(&hub)?;
    rerun_mends_the_work_of_a_lost_binding(&hub)?;
    a_user_of_one_namespace_gets_answers(&hub)
}

fn move_previews_and_writes_nothing_unasked(hub: &Hub) -> Result<()> {
    let (succeeded, rows, said) = run(hub, "move dead --dry-run")?;
    let cells = |row: &Value| json!([row["placement"], row["verdict"], row["to"], row["budget"]]);
    let want = json!([
        ["all", "nowhere", [], null],
        ["fixed", "unevictable", [], null],
        ["guarded", "blocked", ["west"], "guarded"],
        ["picky", "nowhere", [], null],
        ["web", "moves", ["east"], null],
        ["shop/one", "unevictable", [], null],
    ]);
    assert_eq!(
        (succeeded, rows.as_array().unwrap().iter().map(cells).collect::<Value>()),
        (true, want),
        "{said}"
    );
    assert_eq!(run(hub, "move west --dry-run")?.1[1]["verdict"], "fits");
    for (args, complaint) in [("move dead", "nothing was moved"), ("move absent", "no MemberCluster absent")]
    {
        let (succeeded, _, said) = run(hub, args)?;
        assert!(!succeeded && said.contains(complaint), "{said}");
    }
    // With no hub agent, the eviction must not be left to fire later.
    let (succeeded, rows, _) = run(hub, "move dead --yes --timeout=1s")?;
    assert!(!succeeded && rows[4]["error"].as_str().unwrap().contains("has not answered"), "{rows}");
    assert_eq!(hub.list(EVICTION)?.len(), 0);
    Ok(())
}

fn answer_eviction(hub: &Hub, status: &str) -> Result<()> {
    let eviction = eventually("there is an eviction", || Ok(hub.list(EVICTION)?.pop()))?;
    assert_eq!(eviction["spec"], json!({"placementName": "web", "clusterName": "dead"}));
    let executed = condition("Executed", status).with(json!({"message": "the agent's words"}));
    hub.patch_status(EVICTION, &key(&eviction), &json!({"conditions": [executed]})).map(drop)
}

fn move_reports_a_refusal(hub: &Hub) -> Result<()> {
    hub.delete(CLUSTER_PLACEMENT, "guarded")?;
    let (succeeded, _, said) = thread::scope(|scope| {
        let moving = scope.spawn(|| run(hub, "move dead --yes"));
        answer_eviction(hub, "False")?;
        moving.join().unwrap()
    })?;
    assert!(
        !succeeded && said.contains("web: the eviction was not carried out: the agent's words"),
        "{said}"
    );
    Ok(())
}

fn move_follows_the_placement_to_its_new_cluster(hub: &Hub) -> Result<()> {
    let mut command = hub.command(BINARY);
    command.args(["move", "dead", "--output=json"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let log = hub.scratch().write("move.log", "")?;
    let mut moving = command.stderr(std::fs::File::create(&log)?).spawn()?;
    moving.stdin.take().unwrap().write_all(b"Y\r\n")?;
    answer_eviction(hub, "True")?;
    hub.delete(CLUSTER_BINDING, "web-dead")?;
    hub.create(&at_step("web", "east", "Available", "pods are starting", 0))?;
    eventually("it reports progress", || Ok(std::fs::read_to_string(&log)?.contains("pods are starting")))?;
    hub.patch_status(CLUSTER_BINDING, "web-east", &binding("web", "east")["status"])?;
    let (succeeded, rows, _) = outcome(moving.wait_with_output()?)?;
    assert!(succeeded && rows[3]["moved"] == true, "{rows}");
    assert_eq!(hub.list(EVICTION)?.len(), 0);
    Ok(())
}

fn rerun_mends_the_work_of_a_lost_binding(hub: &Hub) -> Result<()> {
    let work = |key, parent| {
        WORK.named(key).with_label("kubernetes-fleet.io/parent-CRP", "all").with_label(PARENT, parent)
    };
    hub.create(&work("fleet-member-east/all-work", "lost"))?;
    hub.create(&work("fleet-member-west/all-work", "all-west"))?;
    let namesake = work("fleet-member-east/shop.all-work", "other");
    hub.create(&namesake.with_label("kubernetes-fleet.io/parent-placement-namespace", "shop"))?;
    let set_step = |step, message| {
        hub.patch_status(CLUSTER_BINDING, "all-east", &at_step("all", "east", step, message, 0)["status"])
    };
    set_step("WorkSynchronized", r#"works "all-work" already exists"#)?;
    let stuck = run(hub, "stuck --settle=0s")?.1[0]["also"][0].take();
    assert_eq!([&stuck["cause"], &stuck["command"]], ["orphaned-work", "scheduler-watcher rerun all"]);

    let parent =
        || anyhow::Ok(hub.object(WORK, "fleet-member-east/all-work")?["metadata"]["labels"][PARENT].take());
    let mended = json!(["fleet-member-east/all-work"]);
    assert_eq!(
        (run(hub, "rerun all --dry-run")?.1[0]["mendedWorks"].take(), parent()?),
        (mended.clone(), json!("lost"))
    );
    let (succeeded, rows, said) = thread::scope(|scope| {
        let rerun = scope.spawn(|| run(hub, "rerun all --wait=2m"));
        eventually("the Work is handed over", || Ok(parent()? == "all-east"))?;
        set_step("Applied", "no quota")?;
        rerun.join().unwrap()
    })?;
    assert!(succeeded && rows[0]["further"] == true && rows[0]["mendedWorks"] == mended, "{rows} {said}");

    let (succeeded, rows, said) = run(hub, "rerun all")?;
    assert!(!succeeded && rows[0]["further"] == false && said.contains("no quota"), "{rows} {said}");
    Ok(())
}

fn a_user_of_one_namespace_gets_answers(hub: &Hub) -> Result<()> {
    let rules =
        [rule(CLUSTER_PLACEMENT.group(), &["resourceplacements", "resourcebindings"], &["get", "list"])];
    let user = hub.account("tenant", &rules)?;
    let ask = |args: &str| outcome(user.command(BINARY).args(args.split(' ')).arg("--output=json").output()?);
    hub.delete(hubside_testhub::kubefleet::RESOURCE_BINDING, "shop/one-dead")?;
    hub.create(&at_step("shop/one", "dead", "Applied", "no quota", 3600))?;

    let (succeeded, rows, said) = ask("explain shop/one")?;
    assert!(succeeded && said.contains("listing memberclusters"), "{said}");
    assert_eq!(
        [&rows[0]["cluster"], &rows[0]["fits"], &rows[0]["step"]],
        [&json!("dead"), &Value::Null, &json!("applied")]
    );
    for (args, warns) in [("stuck --settle=0s", true), ("stuck --settle=0s -n shop", false)] {
        let (succeeded, rows, said) = ask(args)?;
        assert!(succeeded && rows[0]["cause"] == "step-failed", "{rows} {said}");
        assert_eq!(said.contains("listing clusterresourceplacements"), warns, "{said}");
    }
    Ok(())
}
