//! A placement past the scheduler, on files: what `explain`, `stuck` and `check` say of each step.

use anyhow::Result;
use hubside_testhub::{
    Scratch, With,
    kubefleet::{binding, heartbeat, member_cluster, pick_all, pick_n, placement},
    objects::seconds_ago,
};
use serde_json::{Value, json};

use crate::support::{at_step, dated, on_files, settled, stdout, with_property};

const HOUR: i64 = 3600;

fn run(args: &str, objects: &[Value]) -> Result<String> {
    stdout(&mut on_files(&Scratch::new()?, &[("dump", objects)], &format!("{args} -f dump"))?)
}

fn json_of(args: &str, objects: &[Value]) -> Result<Value> {
    Ok(serde_json::from_str(&run(&format!("{args} -o json"), objects)?)?)
}

fn prod(name: &str) -> Value {
    member_cluster(name).with_label("env", "prod").with_label("ring", name)
}

fn external(selected: &[&str]) -> Value {
    settled("web", &pick_all(&[]), selected).with(json!({"spec": {"strategy": {"type": "External"}}}))
}

fn not_rolled_out(cluster: &str, age: i64) -> Value {
    let metadata = json!({"creationTimestamp": seconds_ago(age)});
    binding("web", cluster)
        .with(json!({"metadata": metadata, "spec": {"state": "Scheduled"}, "status": null}))
}

fn dropped(cluster: &str, age: i64) -> Value {
    at_step("web", cluster, "Available", "", age).with(json!({"spec": {"state": "Unscheduled"}}))
}

/// It has updated east in the stage `first`, and has waited for an approval since `age`. West is in `second`.
fn update_run(age: i64) -> Value {
    let stage = |name, ring| json!({"name": name, "labelSelector": {"matchLabels": {"ring": ring}}});
    let task = json!({"approvalRequestName": "v2-after-first", "conditions": [dated("ApprovalRequestCreated", "True", age)]});
    let east = json!({"clusterName": "east", "conditions": [dated("Started", "True", age)]});
    json!({
        "apiVersion": "placement.kubernetes-fleet.io/v1beta1", "kind": "ClusterStagedUpdateRun", "metadata": {"name": "v2"},
        "spec": {"placementName": "web", "stagedRolloutStrategyName": "rings", "state": "Run"},
        "status": {
            "conditions": [dated("Initialized", "True", age)],
            "stagedUpdateStrategySnapshot": {"stages": [stage("first", "east"), stage("second", "west")]},
            "stagesStatus": [
                {"stageName": "first", "clusters": [east], "afterStageTaskStatus": [task]},
                {"stageName": "second", "clusters": [{"clusterName": "west"}]},
            ],
        },
    })
}

fn ended(status: &str, age: i64) -> Value {
    let succeeded = dated("Succeeded", status, age).with(json!({"message": "a stage changed"}));
    update_run(age).with(json!({"status": {"conditions": [succeeded]}}))
}

/// Incidents that began `age` seconds ago, each on the cluster west: its cause, its step, and a part of its command.
fn incidents(age: i64) -> Vec<(&'static str, &'static str, Option<&'static str>, Vec<Value>)> {
    let (both, east) = (|| settled("web", &pick_all(&[]), &["east", "west"]), || binding("web", "east"));
    let failed = json!([{"kind": "Deployment", "namespace": "shop", "name": "web", "condition": {"message": "quota"}}]);
    let unapplied = at_step("web", "west", "Applied", "it failed", age)
        .with(json!({"status": {"failedPlacements": failed}}));
    let waits = |run| vec![external(&["east", "west"]), east(), not_rolled_out("west", age), run];
    let only_east = json!({"spec": {"policy": pick_all(&[("ring", "east")])}});
    let mut retried = both();
    retried["status"]["placementStatuses"][1]["conditions"][2] = dated("Overridden", "False", age);
    vec![
        ("step-failed", "applied", None, vec![both(), east(), unapplied]),
        (
            "step-failed",
            "overridden",
            None,
            vec![retried, east(), at_step("web", "west", "Overridden", "bad path", 1)],
        ),
        (
            "rollout-blocked",
            "rollout-started",
            None,
            vec![both(), east(), at_step("web", "west", "RolloutStarted", "not yet", age)],
        ),
        (
            "awaits-approval",
            "rollout-started",
            Some("kubectl patch clusterapprovalrequests v2-after-first"),
            waits(update_run(age)),
        ),
        (
            "awaits-update-run",
            "rollout-started",
            Some(r#""stagedRolloutStrategyName":"rings""#),
            waits(ended("True", age)),
        ),
        ("awaits-update-run", "rollout-started", Some("kubectl create -f -"), waits(ended("False", age))),
        (
            "awaits-update-run",
            "rollout-started",
            Some("kubectl patch clusterstagedupdateruns v2"),
            waits(update_run(age).with(json!({"spec": {"state": "Stop"}}))),
        ),
        (
            "not-removed",
            "removed",
            Some("kubectl delete clusterresourcebindings.placement.kubernetes-fleet.io web-west"),
            vec![external(&["east"]).with(only_east), east(), dropped("west", age), ended("True", HOUR)],
        ),
    ]
}

#[test]
fn explain_and_stuck_name_the_step_once_it_has_waited_for_long() -> Result<()> {
    for age in [HOUR, 5] {
        for (cause, step, command, mut objects) in incidents(age) {
            objects.extend([prod("east"), prod("west")]);
            let (rows, stuck) = (json_of("explain web", &objects)?, json_of("stuck", &objects)?);
            assert_eq!((&rows[0]["step"], &rows[1]["step"]), (&Value::Null, &json!(step)), "{rows}");
            assert!(rows[1]["since"].is_string() && rows[1]["message"].is_string(), "{rows}");
            if age < HOUR {
                assert_eq!(stuck, json!([]), "{cause} began moments ago");
                continue;
            }
            assert_eq!(
                (&stuck[0]["cause"], &stuck[0]["clusters"]),
                (&json!(cause), &json!(["west"])),
                "{stuck}"
            );
            let printed = stuck[0]["command"].as_str();
            assert_eq!(printed.is_some(), command.is_some(), "{stuck}");
            assert!(printed.zip(command).is_none_or(|(printed, part)| printed.contains(part)), "{stuck}");
        }
    }
    Ok(())
}

#[test]
fn explain_says_what_a_cluster_waits_for() -> Result<()> {
    let west = |number: usize| {
        let objects = [incidents(HOUR).remove(number).3, vec![prod("east"), prod("west")]].concat();
        anyhow::Ok(json_of("explain web", &objects)?[1].take())
    };
    assert_eq!(west(0)?["message"], "it failed: Deployment shop/web: quota");
    let staged = west(3)?;
    assert_eq!(
        [&staged["updateRun"], &staged["stage"], &staged["approval"]],
        ["v2", "second", "v2-after-first"]
    );
    let dropped = west(7)?;
    assert!(
        dropped["workload"] == true && dropped["message"].as_str().unwrap().contains("still there"),
        "{dropped}"
    );
    Ok(())
}

#[test]
fn a_long_rollout_that_moves_is_not_stuck() -> Result<()> {
    let objects = [
        settled("web", &pick_n(2, &[]), &["east", "west"]),
        at_step("web", "east", "Available", "starting", 20),
        at_step("web", "west", "RolloutStarted", "not yet", HOUR),
        dropped("north", HOUR),
    ];
    let objects = [objects.to_vec(), ["east", "north", "west"].map(prod).to_vec()].concat();
    assert_eq!(run("stuck", &objects)?, "no placement is stuck\n");
    assert_eq!(json_of("stuck --after 10s", &objects)?[0]["cause"], "step-failed");
    Ok(())
}

#[test]
fn a_dead_cluster_is_the_one_cause_of_the_rollout_that_it_blocks() -> Result<()> {
    let mut objects = vec![
        settled("web", &pick_n(2, &[]), &["dead", "east"]),
        at_step("web", "dead", "Applied", "being applied", HOUR),
        at_step("web", "east", "RolloutStarted", "not yet", HOUR),
        prod("dead").with(json!({"status": heartbeat(HOUR)})),
        prod("east"),
    ];
    let stuck = json_of("stuck", &objects)?[0].take();
    assert_eq!(
        [&stuck["cause"], &stuck["command"], &stuck["also"]],
        [&json!("dead-cluster"), &Value::Null, &json!([])]
    );

    objects.push(prod("spare"));
    let east = json_of("explain web --context=eu", &objects)?[1].take();
    assert_eq!(east["message"], "not yet; it is held up by the dead dead");
    assert_eq!(east["command"], "scheduler-watcher move dead --context=eu");
    assert!(run("stuck", &objects)?.ends_with("\nTo get further:\n  scheduler-watcher move dead\n"));
    Ok(())
}

#[test]
fn an_aborted_cycle_and_an_overdue_leave_are_stuck() -> Result<()> {
    let leaving = |name, age, finalizer| {
        prod(name)
            .with(json!({"metadata": {"deletionTimestamp": seconds_ago(age), "finalizers": [finalizer]}}))
    };
    let version = json!({"status": {"properties": {"k8s.io/k8s-version": {"value": "v1.33.2"}}}});
    let objects = [
        placement("aborts", &with_property("k8s.io/k8s-version", "Ge", "1")),
        settled("left", &pick_n(1, &[]), &["slow"]),
        binding("left", "slow"),
        settled("it's; odd", &pick_n(1, &[]), &["east"]),
        prod("east").with(version),
        leaving("recent", 600, "kubernetes-fleet.io/membercluster-finalizer"),
        leaving("slow", 24 * HOUR, "kubernetes-fleet.io/membercluster-finalizer"),
        leaving("unused", 24 * HOUR, "example.com/hold"),
    ];
    let rows = json_of("stuck", &objects)?;
    let rows: Value = rows
        .as_array()
        .unwrap()
        .iter()
        .map(|row| json!([row["placement"], row["cause"], row["command"]]))
        .collect();
    let want = json!([
        ["aborts", "cycle-aborts", null],
        ["it's; odd", "needs-cycle", r"scheduler-watcher rerun 'it'\''s; odd'"],
        ["left", "leave-overdue", "scheduler-watcher rerun left --force"],
        [
            "",
            "leave-overdue",
            r#"kubectl patch memberclusters unused --type=merge -p '{"metadata":{"finalizers":null}}'"#
        ],
    ]);
    assert_eq!(rows, want);
    Ok(())
}

#[test]
fn check_names_the_update_run_that_a_change_aborts() -> Result<()> {
    let web = external(&["east", "west"]).with(json!({"spec": {"policy": pick_all(&[("env", "prod")])}}));
    let mut sorted = update_run(HOUR);
    sorted["status"]["stagedUpdateStrategySnapshot"]["stages"][1]["sortingLabelKey"] = "order".into();
    let west = || prod("west").with_label("order", "1");
    let cases = [
        (member_cluster("north"), prod("north"), update_run(HOUR), Some("north is in none of its stages")),
        (member_cluster("north"), prod("north"), ended("True", HOUR), None),
        (west(), west().with_label("ring", "east"), update_run(HOUR), Some("second no longer selects west")),
        (west(), west().with_label("order", "x"), sorted.clone(), Some("no longer gives the order")),
        (west(), west().with_label("order", "2"), sorted, None),
    ];
    for (old, new, run, why) in cases {
        let dump = [web.clone(), binding("web", "east"), binding("web", "west"), prod("east"), west(), run];
        let files = [("dump", &dump[..]), ("old", &[old]), ("new", &[new])];
        let printed = stdout(&mut on_files(&Scratch::new()?, &files, "check old new -f dump -o json")?)?;
        let aborts =
            serde_json::from_str::<Value>(&printed)?["changes"][0]["abortsUpdateRuns"] == json!(["v2"]);
        assert!(aborts == why.is_some() && printed.contains(why.unwrap_or_default()), "{printed}");
    }
    Ok(())
}

#[test]
fn kubefleet_wakes_nothing_when_a_deletion_starts() -> Result<()> {
    let new = prod("east").with(json!({"metadata": {"deletionTimestamp": seconds_ago(1)}}));
    let files = [
        ("dump", &[settled("web", &pick_all(&[]), &["east"])][..]),
        ("old", &[prod("east")]),
        ("new", &[new]),
    ];
    let cases = [
        ("new", "wakes nothing"),
        ("new --leaving start", "wakes 1 of 1 placements; upstream would wake 0"),
        ("--removed", "upstream would wake 1"),
    ];
    for (args, want) in cases {
        let printed = stdout(&mut on_files(&Scratch::new()?, &files, &format!("check -f dump old {args}"))?)?;
        assert!(printed.contains(want), "{args}: {printed}");
    }
    Ok(())
}
