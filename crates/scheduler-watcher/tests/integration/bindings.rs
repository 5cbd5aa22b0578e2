//! Bindings on a real hub: the queue, `stuck` and `rerun`. The test plays the scheduler.

use std::{process::Output, thread};

use anyhow::Result;
use hubside_testhub::{
    Crds, Hub, Service, With, eventually, eventually_eq,
    kubefleet::{
        CLUSTER_BINDING, CLUSTER_PLACEMENT, CLUSTER_SNAPSHOT, MEMBER_CLUSTER, RESOURCE_BINDING,
        RESOURCE_SNAPSHOT, binding, binding_crds, member_cluster, pick_all, pick_all_where, pick_n,
        placement, policy_snapshot,
    },
    rule,
};
use serde_json::{Value, json};

use crate::support::{BINARY, complaint, drain, label, next_event, settled, stdout};

const GENERATION: &str = "kubernetes-fleet.io/CRP-generation";

fn json_of(hub: &Hub, args: &str) -> Result<Value> {
    Ok(serde_json::from_str(&stdout(hub.command(BINARY).args(args.split(' ')).arg("--output=json"))?)?)
}

fn column(rows: &Value, name: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

fn generation(hub: &Hub, snapshot: &str) -> Result<Value> {
    let kind = if snapshot.contains('/') { RESOURCE_SNAPSHOT } else { CLUSTER_SNAPSHOT };
    Ok(hub.object(kind, snapshot)?["metadata"]["annotations"][GENERATION].take())
}

#[test]
fn stuck_placements_are_woken_listed_and_rerun() -> Result<()> {
    let hub = Hub::with_crds(&[Crds::KubeFleet])?;
    hub.install_crds(&binding_crds())?;
    hub.create(&member_cluster("east").with_label("env", "prod"))?;
    hub.create(&member_cluster("west"))?;
    for (key, policy) in [("web", pick_all(&[("env", "prod")])), ("shop/one", pick_n(1, &[("env", "prod")]))]
    {
        for object in [settled(key, &policy, &["east"]), policy_snapshot(key, 0), binding(key, "east")] {
            hub.create(&object)?;
        }
    }
    let flags = ["run", "--leader-elect=false"];
    let watcher = Service::start(hub.command(BINARY).args(flags))?;
    eventually_eq("a start queues the PickAll", &["web"], || drain(&watcher, 0))?;
    assert_eq!(json_of(&hub, "stuck")?, json!([]));
    assert_eq!(column(&json_of(&hub, "explain web")?, "reason")[0], "selected");

    a_file_is_explained_with_the_bindings_on_the_hub(&hub)?;
    a_disagreement_wakes_the_placement(&hub, &watcher)?;
    the_commands_say_when_they_may_not_read_bindings(&hub)?;
    rerun_respells_the_generation_and_reports(&hub, &watcher)?;
    rerun_spares_a_leaving_cluster(&hub)
}

fn a_file_is_explained_with_the_bindings_on_the_hub(hub: &Hub) -> Result<()> {
    let picks = |policy: Value| {
        let file = hub.scratch().write("draft.json", placement("shop/one", &policy).to_string())?;
        anyhow::Ok(column(&json_of(hub, &format!("explain {}", file.display()))?, "picked"))
    };
    // From nothing west would win the tie, by its name.
    assert_eq!(picks(pick_n(1, &[]))?, json!([true, false]));
    let elsewhere =
        json!({"labelSelector": {"matchExpressions": [{"key": "env", "operator": "DoesNotExist"}]}});
    let policy = pick_all_where(&elsewhere);
    assert_eq!(picks(policy)?, json!([false, true]));

    let long_name = "x".repeat(64);
    hub.create(&placement(&long_name, &pick_n(1, &[])))?;
    let odd = placement("odd", &pick_n(1, &[])).with(json!({"metadata": {"name": "../a%b"}}));
    let odd = hub.scratch().write("odd.json", odd.to_string())?;
    for argument in [&long_name, odd.to_str().unwrap()] {
        assert_eq!(column(&json_of(hub, &format!("explain {argument}"))?, "picked"), json!([false, true]));
    }
    hub.delete(CLUSTER_PLACEMENT, &long_name)?;

    let old = hub.scratch().write("east.json", hub.object(MEMBER_CLUSTER, "east")?.to_string())?;
    let changes = json_of(hub, &format!("check {} --removed", old.display()))?["changes"].take();
    assert_eq!(column(&changes, "loses"), json!([["east"], ["east"]]));
    Ok(())
}

fn a_disagreement_wakes_the_placement(hub: &Hub, watcher: &Service) -> Result<()> {
    hub.delete(CLUSTER_BINDING, "web-east")?;
    let unscheduled = json!({"spec": {"state": "Unscheduled"}});
    hub.patch(RESOURCE_BINDING, "shop/one-east", &unscheduled)?;
    let mut woken = Vec::new();
    eventually_eq("both are woken", &["shop/one", "web"], || {
        woken.extend(drain(watcher, 1)?);
        woken.retain(|name| !name.starts_with('x'));
        woken.sort();
        Ok(woken.clone())
    })?;

    // KubeFleet would not wake the PickN, whose status says that it is fulfilled.
    let lines = watcher.http().lines("/v1/changes")?;
    hub.patch(MEMBER_CLUSTER, "west", &label("zone", "b"))?;
    assert_eq!(next_event(&lines)?["placements"], json!(["shop/one", "web"]));

    let stuck = json_of(hub, "stuck --settle=10ms")?;
    assert_eq!(column(&stuck, "placement"), json!(["shop/one", "web"]));
    assert_eq!(column(&stuck, "gains"), json!([["east"], ["east"]]));
    let east = json_of(hub, "explain web")?[0].take();
    assert_eq!(
        (&east["bound"], &east["reason"]),
        (&json!(false), &json!("not selected; the status lists it, but it has no live binding"))
    );
    eventually_eq("the gauge counts them", &2, || {
        watcher.count("hubside_watcher_stuck_placements", &[("cause", "needs-cycle")])
    })
}

fn the_commands_say_when_they_may_not_read_bindings(hub: &Hub) -> Result<()> {
    let rules = [
        rule(MEMBER_CLUSTER.group(), &["memberclusters"], &["list"]),
        rule(
            CLUSTER_PLACEMENT.group(),
            &["clusterresourceplacements", "resourceplacements"],
            &["get", "list"],
        ),
    ];
    let reader = hub.account("reader", &rules)?;
    for (args, want) in [("explain web", "listed in the status"), ("stuck", "no placement is stuck")] {
        let Output { status, stdout, stderr } = reader.command(BINARY).args(args.split(' ')).output()?;
        let (printed, said) = (String::from_utf8(stdout)?, String::from_utf8(stderr)?);
        assert!(
            status.success() && printed.contains(want) && !printed.contains("selected"),
            "{args}: {printed}{said}"
        );
        assert!(
            said.contains("warning: listing clusterresourcebindings: the hub answered 403"),
            "{args}: {said}"
        );
    }
    let denied = reader.command(BINARY).args(["rerun", "web"]).output()?;
    assert!(!denied.status.success() && String::from_utf8(denied.stdout)?.contains("403"));
    Ok(())
}

fn rerun_respells_the_generation_and_reports(hub: &Hub, watcher: &Service) -> Result<()> {
    let before = hub.object(CLUSTER_SNAPSHOT, "web-0")?;
    let dry = json_of(hub, "rerun web --dry-run")?[0].take();
    assert_eq!((&dry["rerun"], &dry["gains"]), (&json!(false), &json!(["east"])));
    assert_eq!(hub.object(CLUSTER_SNAPSHOT, "web-0")?, before);

    // One bad name stops no other, and a scheduler that does nothing is reported.
    let args = ["rerun", "absent", "./x", "shop/one", "shop/one", "--wait=10ms", "--output=json"];
    let output = hub.command(BINARY).args(args).output()?;
    let rows: Value = serde_json::from_slice(&output.stdout)?;
    assert_eq!((output.status.code(), column(&rows, "rerun")), (Some(1), json!([false, false, true])));
    assert_eq!(rows[2]["result"], "nothing has changed yet; is the hub agent running?");
    assert_eq!(generation(hub, "shop/one-0")?, "01");

    let report = thread::scope(|scope| {
        let rerun = scope.spawn(|| json_of(hub, "rerun web --wait=2m"));
        eventually("the snapshot is patched", || Ok(generation(hub, "web-0")? == "01"))?;
        hub.create(&binding("web", "east"))?;
        rerun.join().unwrap()
    })?;
    assert_eq!(
        (&report[0]["gains"], &report[0]["result"]),
        (&json!(["east"]), &json!("the bindings changed"))
    );
    assert_eq!(json_of(hub, "rerun web")?[0]["result"], "nothing changed");
    assert_eq!(generation(hub, "web-0")?, "1");

    eventually_eq("the gauge falls", &1, || {
        watcher.count("hubside_watcher_stuck_placements", &[("cause", "needs-cycle")])
    })?;
    let (lines, mut turn) = (watcher.http().lines("/v1/changes")?, 0);
    eventually("the mended placement is left alone", || {
        turn += 1;
        hub.patch(MEMBER_CLUSTER, "west", &label("turn", &turn.to_string()))?;
        Ok(next_event(&lines)?["placements"] == json!(["shop/one"]))
    })
}

fn rerun_spares_a_leaving_cluster(hub: &Hub) -> Result<()> {
    hub.patch(MEMBER_CLUSTER, "east", &json!({"metadata": {"finalizers": ["example.com/hold"]}}))?;
    hub.delete(MEMBER_CLUSTER, "east")?;
    let refused = hub.command(BINARY).args(["rerun", "web"]).output()?;
    assert!(String::from_utf8(refused.stderr)?.contains("would unbind the leaving cluster east"));
    assert_eq!(generation(hub, "web-0")?, "1");
    let forced = hub.command(BINARY).args(["rerun", "web", "--force", "--wait=0s"]).output()?;
    assert!(!forced.status.success(), "no scheduler has run");
    assert_eq!(generation(hub, "web-0")?, "01");
    assert!(complaint(hub.command(BINARY).arg("rerun"))?.contains("<PLACEMENT>"));
    Ok(())
}
