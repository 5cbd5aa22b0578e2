//! `run --rollout`. The tests play an add-on's own manager and its agents.

use std::{process::Stdio, sync::LazyLock, time::Duration};

use anyhow::Result;
use hubside_testhub::{
    Account, Crds, Proxy, Service, With, eventually, eventually_eq, holds_for, ocm,
    proxy::{Calls, Fault, Verb},
    rule,
};
use serde_json::{Value, json};

use crate::scene::{BINARY, HUB, INSTALLATIONS, LIFECYCLE, Scene, get, stdout, writer_rules};

const MOMENT: Duration = Duration::from_millis(1500);

static ROLLER: LazyLock<Account> = LazyLock::new(|| {
    HUB.install_crds(&[Crds::definition(ocm::WORK, "Namespaced", &["v1"])]).unwrap();
    let rules = [
        rule(
            ocm::ADDON.group(),
            &["clustermanagementaddons/status", "managedclusteraddons/status"],
            &["patch"],
        ),
        rule(ocm::WORK.group(), &["manifestworks"], &["list", "watch"]),
        rule("coordination.k8s.io", &["leases"], &["watch"]),
    ];
    HUB.account("roller", &[writer_rules(), rules.into()].concat()).unwrap()
});

impl Scene {
    /// An add-on with one config and a window of one, and the permissions that `--rollout` adds.
    pub(crate) fn with_config(name: &'static str, clusters: &str, chosen: &str) -> Result<Self> {
        let scene =
            Self { proxy: Proxy::start_as(&HUB, &ROLLER.token)?, ..Self::new(name, clusters, chosen)? };
        HUB.patch(ocm::ADDON, name, &ocm::rollout("main", &scene.placement, &ocm::progressive(1, "1h")))?;
        // With the hash in place from the start, each cluster gets one hand-out.
        let entry = json!([{ "resource": "configmaps", "desiredConfig": { "namespace": "default", "name": "main", "specHash": "1" } }]);
        HUB.patch_status(ocm::ADDON, name, &json!({ "defaultconfigReferences": entry }))?;
        for cluster in scene.clusters(clusters) {
            HUB.create(&ocm::installation(&cluster, name))?;
        }
        Ok(scene)
    }

    pub(crate) fn installation(&self, letter: char) -> Result<Value> {
        HUB.object(ocm::INSTALLATION, &self.key(letter))
    }

    pub(crate) fn given(&self, hash: &str) -> Result<String> {
        let all = HUB.list_where(ocm::INSTALLATION, &format!("fieldSelector=metadata.name={}", self.name))?;
        let given = all.iter().filter(|found| ocm::config_hash(found, "desiredConfig") == hash);
        Ok(given.filter_map(|found| found["metadata"]["namespace"].as_str()?.chars().last()).collect())
    }

    pub(crate) fn expect_given(&self, hash: &str, letters: &str) -> Result<()> {
        eventually_eq("just these clusters have the config", &letters, || self.given(hash))
    }

    pub(crate) fn expect_message(&self, counts: &str) -> Result<()> {
        eventually(&format!("the placement's condition says {counts}"), || {
            let addon = HUB.object(ocm::ADDON, self.name)?;
            let message = addon["status"]["installProgressions"][0]["conditions"][0]["message"].as_str();
            Ok(message.is_some_and(|message| message.contains(counts)))
        })
    }

    fn status_writes(&self) -> usize {
        self.proxy.calls(&Calls::all().writes()).iter().filter(|call| call.uri.contains("/status")).count()
    }
}

fn expect_rollouts(service: &Service, state: &str) -> Result<()> {
    eventually_eq(&format!("one rollout is {state}"), &1, || {
        service.count("hubside_addon_rollouts", &[("state", state)])
    })
}

#[test]
fn a_config_goes_out_one_cluster_at_a_time_halts_and_completes() -> Result<()> {
    let scene = Scene::with_config("paced", "abc", "abc")?;
    let service = scene.start(&["--rollout"])?;
    let command = |arguments: &[&str]| {
        let mut command = HUB.command(BINARY);
        command.args(arguments).args(["--lifecycle", "paced"]);
        command
    };
    scene.expect_given("1", "a")?;
    HUB.deploy(&scene.installation('a')?, true)?;
    scene.expect_given("1", "ab")?;
    HUB.deploy(&scene.installation('b')?, false)?;
    service.wait_for_log("work is not ready")?;

    let watch =
        command(&["rollout", "paced", "--watch"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    HUB.backdate(&scene.key('b'))?;
    let halted = watch.wait_with_output()?;
    let reason = "paced-b (work is not ready) timed out, and maxFailures allows 0";
    assert!(
        String::from_utf8(halted.stdout)?
            .ends_with(&format!("default/paced: halted, 1 of 3 done: {reason}\n"))
    );
    assert_eq!(
        (halted.status.code(), &halted.stderr[..]),
        (Some(1), &b"error: the rollout of paced has halted\n"[..])
    );
    expect_rollouts(&service, "halted")?;
    assert_eq!(service.count("hubside_addon_rollout_clusters", &[("state", "timedOut")])?, 1);

    let report = get(&service, "/v1/addons/paced/rollout")?;
    let counts = json!({ "done": 1, "soaking": 0, "underWay": 0, "timedOut": 1, "waiting": 1, "notInstalled": 0, "offline": 0, "skipped": 0 });
    assert_eq!(report["placements"][0]["counts"], counts);
    assert_eq!(
        serde_json::from_str::<Value>(&stdout(&mut command(&["rollout", "paced", "-o", "json"]))?)?,
        report
    );
    let explained = get(&service, "/v1/addons/paced/clusters/paced-c")?["rollout"].take();
    assert_eq!(explained["reason"], format!("it waits, as the rollout is halted: {reason}"));
    assert!(stdout(&mut command(&["explain", "paced", "paced-c"]))?.contains(reason));
    assert_eq!(service.http().get("/v1/addons/absent/rollout")?.status, 404);

    // A preview takes the clusters and the hashes from the hub, and writes nothing.
    let edit =
        ocm::ADDON.named("paced").with(ocm::rollout("main", &scene.placement, &ocm::progressive(2, "None")));
    let file = HUB.scratch().write("paced.json", edit.to_string())?;
    let preview = stdout(command(&["rollout", "paced", "-o", "json"]).arg("-f").arg(file))?;
    let waves =
        json!([{ "placement": "default/paced", "number": 1, "group": null, "clusters": ["paced-c"] }]);
    assert_eq!(serde_json::from_str::<Value>(&preview)?["waves"], waves);
    assert_eq!(scene.given("1")?, "ab");

    HUB.deploy(&scene.installation('b')?, true)?;
    scene.expect_given("1", "abc")?;
    let overdue = command(&["rollout", "paced", "--watch", "--timeout=1s"]).output()?;
    assert_eq!(overdue.stderr, b"error: the rollout has not completed within 1s\n");
    let watch = command(&["rollout", "paced", "--watch"]).stdout(Stdio::piped()).spawn()?;
    HUB.deploy(&scene.installation('c')?, true)?;
    assert!(watch.wait_with_output()?.status.success());
    scene.expect_message("3/3 completed")?;
    assert_eq!(service.count("hubside_addon_foreign_writes_total", &[])?, 0);

    let writes = scene.status_writes();
    HUB.patch(ocm::INSTALLATION, &scene.key('a'), &json!({}).with_label("a", "b"))?;
    HUB.deploy(&scene.installation('a')?, true)?;
    holds_for(MOMENT, "nothing is written at rest", || Ok(scene.status_writes() == writes))?;

    HUB.edit_status(ocm::INSTALLATION, &scene.key('a'), |status| {
        status["conditions"][0]["status"] = json!("Unknown");
    })?;
    service.wait_for_log("is a second manager running?")?;
    assert_eq!(service.count("hubside_addon_foreign_writes_total", &[("kind", ocm::INSTALLATION.name)])?, 1);
    eventually("the condition is put right", || {
        Ok(scene.installation('a')?["status"]["conditions"][0]["status"] == "True")
    })
}

#[test]
fn nothing_is_handed_out_on_caches_that_are_behind() -> Result<()> {
    let scene = Scene::with_config("behind", "abc", "bc")?;
    let refusal = scene.proxy.inject(Calls::to(INSTALLATIONS).writes(), Fault::Status(500));
    let service = scene.start(&["--rollout", "--removal-grace=1h"])?;
    let hand_outs = Calls::to(INSTALLATIONS).writes();
    eventually("a hand-out has failed", || {
        Ok(scene.proxy.calls(&hand_outs).iter().any(|call| call.body.contains("desiredConfig")))
    })?;

    // The failed hand-out keeps its place against a cluster that sorts before it, seen or not.
    scene.choose("abc")?;
    scene.expect_message("0/3")?;
    scene.proxy.remove(refusal);
    scene.expect_given("1", "b")?;
    holds_for(MOMENT, "the window holds", || Ok(scene.given("1")? == "b"))?;

    // The add-on is handed back, and our watch does not say so.
    scene.expect_message("1/3")?;
    scene.proxy.stall_watches("clustermanagementaddons");
    HUB.patch(ocm::ADDON, scene.name, &json!({}).with_annotation(LIFECYCLE, "another"))?;
    // Longer than a confirmation lasts.
    std::thread::sleep(Duration::from_millis(2100));
    HUB.deploy(&scene.installation('b')?, true)?;
    service.wait_for_log("our copy of ClusterManagementAddOn behind is not the hub's")?;
    assert_eq!(scene.given("1")?, "b");
    Ok(())
}

#[test]
fn progress_is_written_while_a_hand_out_waits_for_the_hub() -> Result<()> {
    let scene = Scene::with_config("queued", "abc", "abc")?;
    HUB.patch(ocm::ADDON, scene.name, &ocm::rollout("main", &scene.placement, &ocm::progressive(2, "1h")))?;
    let service = scene.start(&["--rollout", "--workers=1"])?;
    scene.expect_given("1", "ab")?;

    scene.proxy.inject(Calls::to("clustermanagementaddons").verb(Verb::List), Fault::Hang);
    // Longer than a confirmation lasts.
    std::thread::sleep(Duration::from_millis(2100));
    HUB.deploy(&scene.installation('a')?, true)?;
    eventually("the hand-out to c asks the hub", || Ok(scene.proxy.has_hit()))?;
    HUB.deploy(&scene.installation('b')?, true)?;
    eventually("b is done", || Ok(ocm::config_hash(&scene.installation('b')?, "lastAppliedConfig") == "1"))?;
    // Had b waited behind c, that request would have run into its deadline.
    assert_eq!(service.count("hubside_addon_confirmations_total", &[("result", "error")])?, 0);
    Ok(())
}

#[test]
fn one_plain_list_confirms_the_installations_of_all_addons() -> Result<()> {
    let (scene, other) =
        (Scene::with_config("first", "ab", "ab")?, Scene::with_config("second", "ab", "ab")?);
    HUB.patch(ocm::ADDON, other.name, &json!({}).with_annotation(LIFECYCLE, scene.name))?;
    let _service = scene.start(&["--rollout"])?;
    scene.expect_given("1", "a")?;
    other.expect_given("1", "a")?;

    // The first fills the one cache, which both controllers share.
    let lists = scene.whole_lists();
    assert!(matches!(&lists[..], [_, list] if !list.uri.contains("metadata.name")), "{lists:?}");
    assert_eq!(scene.proxy.open_watches(INSTALLATIONS), 1);
    Ok(())
}

#[test]
fn a_dry_run_and_a_run_without_the_flag_write_no_status() -> Result<()> {
    let scene = Scene::with_config("unrolled", "ab", "ab")?;
    let plain = scene.start(&[])?;
    let reply = plain.http().get("/v1/addons/unrolled/rollout")?;
    assert!(reply.status == 404 && reply.body.contains("--rollout"), "{}", reply.body);
    assert!(scene.proxy.calls(&Calls::to("manifestworks")).is_empty());
    assert!(!plain.metrics()?.0.contains("hubside_addon_rollout"));

    let dry_run = scene.start(&["--rollout", "--dry-run"])?;
    dry_run.wait_for_log("it is its turn for configmaps/default/main@1")?;
    dry_run.wait_for_log("Configured is False")?;
    assert_eq!(scene.status_writes(), 0);
    HUB.delete(ocm::ADDON, scene.name)?;
    eventually_eq("nothing differs", &0, || dry_run.count("hubside_dry_run_differing_objects", &[]))
}

#[test]
fn with_the_stock_lifecycle_it_warns_of_the_stock_manager() -> Result<()> {
    // It gets no further than its first list, so that it leaves the other tests' add-ons alone.
    let proxy = Proxy::start(&HUB)?;
    proxy.inject(Calls::all(), Fault::Status(503));
    let service = Service::spawn(proxy.command(BINARY).args([
        "run",
        "--leader-elect=false",
        "--lifecycle=addon-manager",
    ]))?;
    service.wait_for_log("if OCM's add-on manager is running").map(drop)
}
