//! Bad objects, broken watches and a CRD that comes and goes.

use anyhow::Result;
use hubside_testhub::{
    Crds, Hub, Lines, Process, Proxy, Service, With, command, eventually, eventually_eq,
    kubefleet::{CLUSTER_PLACEMENT, MEMBER_CLUSTER, RESOURCE_PLACEMENT, member_cluster, pick_all},
};
use serde_json::{Value, json};

use crate::support::{BINARY, answer_path, drain, label, next_event, settled};

struct Scene {
    hub: Hub,
    proxy: Proxy,
    watcher: Service,
    lines: Lines,
}

impl Scene {
    fn expect(&self, cluster: &str, reasons: &[&str], placements: &[&str]) -> Result<()> {
        let wanted = json!({"cluster": cluster, "reasons": reasons, "placements": placements});
        assert_eq!(next_event(&self.lines)?, wanted);
        Ok(())
    }

    fn settles_on(&self, placements: u64, unfulfilled: u64) -> Result<()> {
        let count = |name| self.watcher.count(name, &[]);
        eventually_eq("the placements are seen", &(placements, unfulfilled), || {
            Ok((count("hubside_watcher_placements")?, count("hubside_watcher_unfulfilled_placements")?))
        })
    }

    fn claim_all(&self) -> Result<Vec<Value>> {
        let reply = self.watcher.http().post("/v1/claims", &json!({"max": 10}))?.json()?;
        for claim in reply["claims"].as_array().unwrap() {
            self.watcher.http().post(&answer_path(claim, "done"), &json!({}))?;
        }
        Ok(reply["claims"].as_array().unwrap().clone())
    }
}

#[test]
fn nothing_is_missed_through_bad_objects_and_broken_watches() -> Result<()> {
    let hub = Hub::with_crds(&[Crds::KubeFleet])?;
    hub.remove_crd(RESOURCE_PLACEMENT)?;
    for name in ["east", "west"] {
        hub.create(&member_cluster(name))?;
    }
    hub.create(&settled("dev", &pick_all(&[("env", "dev")]), &[]))?;
    hub.create(&settled("prod", &pick_all(&[("env", "prod")]), &["east"]))?;
    let proxy = Proxy::start(&hub)?;
    let watcher =
        Service::start(proxy.command(BINARY).args(["run", "--leader-elect=false", "--leaving=start"]))?;
    let scene = Scene { lines: watcher.http().lines("/v1/changes")?, hub, proxy, watcher };
    eventually_eq("a start queues all", &["dev", "prod"], || drain(&scene.watcher, 0))?;

    only_the_scheduled_condition_queues_a_placement(&scene)?;
    what_cannot_be_read_is_woken(&scene)?;
    a_relist_reveals_what_the_watch_missed(&scene)?;
    a_crd_may_come_and_go(&scene)?;
    a_leaving_cluster_wakes_all_when_the_flag_says(&scene)?;
    tail_outlives_the_watcher(&scene)
}

fn tail_outlives_the_watcher(scene: &Scene) -> Result<()> {
    let tail = Process::spawn(command(BINARY).args(["tail", "--server", scene.watcher.http().url()]))?;
    tail.wait_for_log("following")?;
    scene.watcher.kill();
    tail.wait_for_log("changes are missed")?;

    let port = scene.watcher.port();
    let flags = ["run", "--leader-elect=false", &format!("--listen=127.0.0.1:{port}")];
    let _restarted = Service::spawn_on(scene.hub.command(BINARY).args(flags), port)?;
    eventually("it follows again", || Ok(tail.log().matches("following").count() == 2))?;
    scene.hub.create(&MEMBER_CLUSTER.named("north").with_label("zone", "a"))?;
    tail.wait_for_log("north  labels  wakes nothing").map(drop)
}

fn only_the_scheduled_condition_queues_a_placement(scene: &Scene) -> Result<()> {
    scene.hub.patch_status(CLUSTER_PLACEMENT, "dev", &json!({"observedResourceIndex": "7"}))?;
    let mut status = scene.hub.object(CLUSTER_PLACEMENT, "prod")?["status"].take();
    status["conditions"][0]["lastTransitionTime"] = "2025-01-01T00:00:00Z".into();
    scene.hub.patch_status(CLUSTER_PLACEMENT, "prod", &status)?;
    assert_eq!(drain(&scene.watcher, 60)?, ["prod"]);
    Ok(())
}

fn what_cannot_be_read_is_woken(scene: &Scene) -> Result<()> {
    scene.hub.create(&settled("broken", &json!({"tolerations": "all\n\u{1b}[31m"}), &[]))?;
    scene.settles_on(3, 1)?;
    scene.hub.patch(MEMBER_CLUSTER, "east", &label("env", "prod"))?;
    scene.expect("east", &["labels"], &["broken", "prod"])?;
    assert!(!scene.watcher.wait_for_log("cannot read an object")?.contains('\u{1b}'));

    // A deleted placement leaves the queue.
    scene.hub.delete(CLUSTER_PLACEMENT, "broken")?;
    scene.settles_on(2, 0)?;
    assert_eq!(drain(&scene.watcher, 0)?, ["prod"]);

    for taints in [json!(7), json!([])] {
        scene.hub.patch(MEMBER_CLUSTER, "west", &json!({"spec": {"taints": taints}}))?;
        scene.expect("west", &["unreadable"], &["dev", "prod"])?;
    }
    scene.hub.patch_status(
        MEMBER_CLUSTER,
        "west",
        &json!({"resourceUsage": {"available": {"cpu": "1e999999999"}}}),
    )?;
    scene.expect("west", &["available"], &[])?;
    drain(&scene.watcher, 0).map(drop)
}

fn a_relist_reveals_what_the_watch_missed(scene: &Scene) -> Result<()> {
    let stall = scene.proxy.stall_watches("memberclusters");
    scene.hub.delete(MEMBER_CLUSTER, "east")?;
    scene.hub.create(&member_cluster("east").with_label("env", "dev"))?;
    scene.hub.delete(MEMBER_CLUSTER, "west")?;
    assert_eq!(scene.proxy.expire_watches("memberclusters"), 1);
    scene.expect("east", &["leaving"], &["dev", "prod"])?;
    scene.proxy.remove(stall);
    let appeared = next_event(&scene.lines)?;
    assert_eq!((&appeared["cluster"], &appeared["placements"]), (&json!("east"), &json!(["dev"])));
    scene.expect("west", &["leaving"], &["dev", "prod"])?;
    // No version that we hold is as late as the deletion of west.
    let versions: Vec<_> = scene.claim_all()?.iter().map(|claim| claim["resourceVersion"].clone()).collect();
    assert_eq!(versions, ["", ""]);
    Ok(())
}

fn a_crd_may_come_and_go(scene: &Scene) -> Result<()> {
    scene.hub.install_crds(&Crds::KubeFleet.definitions())?;
    scene.hub.create(&settled("shop/db", &pick_all(&[]), &[]))?;
    scene.settles_on(3, 0)?;
    assert_eq!(drain(&scene.watcher, 0)?, ["shop/db"]);
    scene.hub.remove_crd(RESOURCE_PLACEMENT)?;
    scene.settles_on(2, 0)?;
    assert!(scene.watcher.is_ready()?);
    Ok(())
}

fn a_leaving_cluster_wakes_all_when_the_flag_says(scene: &Scene) -> Result<()> {
    let flags = ["run", "--leader-elect=false", "--wake=upstream"];
    let other = Service::start(scene.hub.command(BINARY).args(flags))?;
    let other_lines = other.http().lines("/v1/changes")?;
    let finalizers = |names: Value| json!({"metadata": {"finalizers": names}});
    scene.hub.patch(
        MEMBER_CLUSTER,
        "east",
        &finalizers(json!(["example.com/hold"])).with_label("zone", "a"),
    )?;
    scene.expect("east", &["labels"], &["dev"])?;
    assert_eq!(next_event(&other_lines)?["placements"], json!(["dev", "prod"]));

    scene.hub.delete(MEMBER_CLUSTER, "east")?;
    scene.expect("east", &["leaving"], &["dev", "prod"])?;
    let ignored = || other.count("hubside_watcher_updates_ignored_total", &[]);
    eventually("the other ignores it", || Ok(ignored()? == 1))?;
    let last = scene.hub.object(MEMBER_CLUSTER, "east")?;
    scene.hub.patch(MEMBER_CLUSTER, "east", &finalizers(Value::Null))?;
    scene.expect("east", &["leaving"], &["dev", "prod"])?;
    assert_eq!(next_event(&other_lines)?["reasons"], json!(["leaving"]));

    let revision = |version: &Value| version.as_str().unwrap().parse::<u64>().unwrap();
    assert!(
        revision(&scene.claim_all()?[0]["resourceVersion"]) > revision(&last["metadata"]["resourceVersion"])
    );
    Ok(())
}
