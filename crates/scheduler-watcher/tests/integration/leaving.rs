//! The queue with default flags: what it holds while a cluster leaves, and what it never wakes.

use anyhow::Result;
use hubside_testhub::{
    Crds, Hub, Service, With, eventually, eventually_eq,
    kubefleet::{
        CLUSTER_PLACEMENT, MEMBER_CLUSTER, binding, binding_crds, heartbeat, member_cluster, pick_all,
        pick_fixed, pick_n, placement,
    },
    rule,
};
use serde_json::{Value, json};

use crate::support::{BINARY, drain, label, settled};

const ON_EAST: [&str; 3] = ["all", "fixed", "one"];

fn start(hub: &Hub, flags: &[&str]) -> Result<Service> {
    let watcher = Service::start(hub.command(BINARY).args(["run", "--leader-elect=false"]).args(flags))?;
    eventually("it leads", || Ok(watcher.http().get("/v1/queue")?.status == 200))?;
    Ok(watcher)
}

fn held(watcher: &Service) -> Result<Vec<String>> {
    let queue = watcher.http().get("/v1/queue")?.json()?;
    let names =
        queue["held"].as_array().unwrap().iter().map(|entry| entry["placement"].as_str().unwrap().to_owned());
    let mut names: Vec<_> = names.collect();
    names.sort();
    Ok(names)
}

#[test]
fn a_leaving_clusters_placements_are_held_whatever_wakes_them() -> Result<()> {
    let hub = Hub::with_crds(&[Crds::KubeFleet])?;
    hub.install_crds(&binding_crds())?;
    let finalizer = json!({"metadata": {"finalizers": ["example.com/hold"]}});
    hub.create(&member_cluster("east").with_label("env", "prod").with(finalizer))?;
    hub.create(&member_cluster("west").with_label("env", "dev"))?;
    let policies = [pick_all(&[("env", "prod")]), pick_fixed(&["east"]), pick_n(1, &[("env", "prod")])];
    for (name, policy) in ON_EAST.into_iter().zip(policies) {
        hub.create(&settled(name, &policy, &["east"]))?;
        hub.create(&binding(name, "east"))?;
    }
    hub.create(&settled("other", &pick_all(&[("env", "qa")]), &[]))?;

    let first = start(&hub, &["--leave-hold=1h"])?;
    assert_eq!(drain(&first, 0)?, ["all", "other"], "a new leader skips what is fulfilled");
    only_a_verdict_that_can_change_wakes_a_new_placement(&hub, &first)?;
    an_old_role_is_enough(&hub)?;

    hub.delete(MEMBER_CLUSTER, "east")?;
    hub.patch(MEMBER_CLUSTER, "west", &label("env", "qa"))?;
    assert_eq!(drain(&first, 60)?, ["other"]);
    first.http().post("/v1/queue", &json!({"placements": ON_EAST}))?;
    assert_eq!((drain(&first, 0)?.len(), held(&first)?), (0, ON_EAST.map(String::from).into()));
    assert_eq!(first.count("hubside_watcher_queue_depth", &[("state", "held")])?, 3);
    assert_eq!(first.metric("hubside_watcher_queue_oldest_waiting_seconds", &[])?.to_string(), "0");

    let second = start(&hub, &["--leave-hold=0s"])?;
    assert_eq!((drain(&second, 0)?, held(&second)?), (vec!["other".to_owned()], vec!["all".to_owned()]));
    second.http().post("/v1/queue", &json!({"placements": ON_EAST}))?;
    // Past the bound, only the placement that would gain a cluster is let through.
    hub.patch(MEMBER_CLUSTER, "west", &label("env", "prod"))?;
    let mut handed_out = Vec::new();
    eventually("the PickAll is handed out", || {
        handed_out.extend(drain(&second, 1)?);
        Ok(handed_out.contains(&"all".to_owned()))
    })?;
    assert_eq!(held(&second)?, ["fixed", "one"]);
    assert_eq!(held(&first)?, ON_EAST);

    let mut detached = heartbeat(0);
    detached["agentStatus"][0]["conditions"][0]["status"] = "False".into();
    hub.patch_status(MEMBER_CLUSTER, "east", &detached)?;
    eventually_eq("the agent's leaving ends the hold", &0, || Ok(held(&first)?.len()))?;
    let due = drain(&first, 0)?;
    assert!(ON_EAST.iter().all(|name| due.contains(&(*name).to_owned())), "{due:?}");
    Ok(())
}

fn only_a_verdict_that_can_change_wakes_a_new_placement(hub: &Hub, watcher: &Service) -> Result<()> {
    // Without a status of its own, the bindings cannot disagree with it.
    hub.create(&placement("new", &pick_n(1, &[])))?;
    hub.create(&settled("full", &pick_n(0, &[]), &[]))?;
    hub.create(&settled("last", &pick_all(&[("env", "none")]), &[]))?;
    assert_eq!(drain(watcher, 60)?, ["last"]);
    hub.create(&binding("lost", "gone"))?;
    hub.create(&settled("lost", &pick_n(1, &[]), &["gone"]))?;
    assert_eq!(drain(watcher, 60)?, ["lost"]);
    for name in ["new", "full", "last", "lost"] {
        hub.delete(CLUSTER_PLACEMENT, name)?;
    }
    eventually_eq("they are gone", &4, || watcher.count("hubside_watcher_placements", &[]))
}

fn an_old_role_is_enough(hub: &Hub) -> Result<()> {
    let read = |group, resources: &[&str]| -> Value { rule(group, resources, &["get", "list", "watch"]) };
    let mut rules = vec![
        read(MEMBER_CLUSTER.group(), &["memberclusters"]),
        read(CLUSTER_PLACEMENT.group(), &["clusterresourceplacements", "resourceplacements"]),
    ];
    let watcher =
        Service::start(hub.account("old", &rules)?.command(BINARY).args(["run", "--leader-elect=false"]))?;
    let knows_bindings = || watcher.count("hubside_watcher_bindings_watched", &[]);
    watcher.wait_for_log("clusterresourcebindings")?;
    assert_eq!(knows_bindings()?, 0);
    eventually_eq("no placement seems to have lost its bindings", &["all", "other"], || drain(&watcher, 0))?;
    assert_eq!(drain(&watcher, 3)?.len(), 0);

    rules.push(read(CLUSTER_PLACEMENT.group(), &["clusterresourcebindings"]));
    hub.set_rules("old", &rules)?;
    eventually_eq("a new role takes effect", &1, knows_bindings)
}
