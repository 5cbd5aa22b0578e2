//! The life of a release: Karmada's registration must follow it by itself.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use hubside_e2e::chart::items;
use hubside_e2e::drill::{Agent, Drill, Hub, Outcome, time_until, wait};
use hubside_testhub::objects::{key, micro_now};
use hubside_testhub::{Api, Kind, Process, With};
use serde_json::{Value, json};

use crate::drills::jobs::has_been;
use crate::hub::{Karmada, time_to_succeed};
use crate::member::Pods;
use crate::objects::{
    CRAWLER, DEPLOYMENT, STATEFUL_SET, WORKER_POOL, custom, divided, image, job, new_image, only, policy,
    script, workload,
};
use crate::{LIMIT, WATCH};

pub(crate) const INSTALL: Drill<Karmada> = Drill {
    name: "karmada-install",
    incident: "After one install and no other step, a Job that admission changed is updated",
    story: install,
};

fn install(hub: &Karmada, outcome: &mut Outcome) -> Result<()> {
    let import = job("install/import", json!({}));
    hub.east_admits(&import, &[("/spec/template/spec/nodeSelector", json!({ "pool": "batch" }))])?;
    hub.propagate(&import, only("east"))?;
    hub.applied(&import)?;

    hub.edit(&import, &json!({ "spec": { "activeDeadlineSeconds": 600 } }))?;
    let has_deadline = |job: &Value| job["spec"]["activeDeadlineSeconds"] == 600;
    outcome.recovered(time_until(LIMIT, || Ok(hub.east.has(&import, has_deadline))));
    outcome.expect_no_harm();
    Ok(())
}

pub(crate) const UPGRADE: Drill<Karmada> = Drill {
    name: "karmada-upgrade",
    incident: "Upgrades add a script and renew the CA, under steady updates",
    story: upgrade,
};

fn upgrade(hub: &Karmada, outcome: &mut Outcome) -> Result<()> {
    let (start, failed_before) = (Instant::now(), hub.plane.failed_calls());
    let (web, database) =
        (workload(DEPLOYMENT, "upgrade/web", 4), workload(STATEFUL_SET, "upgrade/database", 4));
    let pool = custom(WORKER_POOL, "upgrade/workers");
    let updates = [divide_and_update(hub, &web)?, divide_and_update(hub, &database)?];

    hub.add_script(WORKER_POOL)?;
    let pool_updates = divide_and_update(hub, &pool)?;
    hub.renew_authority()?;
    // A stale CA shows only on a new connection.
    hub.plane.restart_manager(hub.node())?;
    sleep(WATCH);
    drop((updates, pool_updates));

    outcome.recovered(time_to_catch_up(hub, &[&web, &database, &pool]));
    outcome.lost(hub.plane.failed_calls() - failed_before, "calls");
    outcome.lost(changed_shares(hub, &[&web, &database, &pool], start), "shares of replicas");
    outcome.expect_no_harm();
    hub.remove(&pool)
}

pub(crate) const ROLLBACK: Drill<Karmada> = Drill {
    name: "karmada-rollback",
    incident: "The release is rolled back to before a script that divides a workload",
    story: rollback,
};

fn rollback(hub: &Karmada, outcome: &mut Outcome) -> Result<()> {
    let (start, crawler) = (Instant::now(), custom(CRAWLER, "rollback/crawler"));
    hub.add_script(CRAWLER)?;
    let updates = divide_and_update(hub, &crawler)?;

    if let Some(release) = hub.release()? {
        let helm = Process::spawn(release.helm("rollback")?.args(["--wait", "--timeout=20m"]))?;
        wait("a pod without the script runs", || {
            Ok(release.pods()?.iter().filter(|pod| pod["status"]["phase"] == "Running").count() > 2)
        })?;
        sleep(WATCH);
        outcome.expect(helm.exit_status().is_none(), "the rollback stalls while the kind is claimed");

        hub.create(&script(CRAWLER))?;
        hub.run(&["unregister", "--kind", "example.com/v1/Crawler"])?;
        outcome.recovered(time_to_succeed(&helm));
    }
    drop(updates);

    outcome.expect(time_to_catch_up(hub, &[&crawler]).is_some(), "its updates arrive");
    outcome.lost(changed_shares(hub, &[&crawler], start), "shares of replicas");
    outcome.expect_no_harm();
    Ok(())
}

pub(crate) const UNINSTALL: Drill<Karmada> = Drill {
    name: "karmada-uninstall",
    incident: "The release is uninstalled, and a Deployment then goes down",
    story: uninstall,
};

fn uninstall(hub: &Karmada, outcome: &mut Outcome) -> Result<()> {
    let web = workload(DEPLOYMENT, "uninstall/web", 2);
    let conditions = |deployment: &Value| items(&deployment["status"]["conditions"]).count();
    hub.propagate(&web, only("east"))?;
    wait("it is available", || Ok(hub.read(&web)?["status"]["availableReplicas"] == 2))?;
    outcome.expect(conditions(&hub.read(&web)?) > 0, "it has conditions while we run");

    hub.uninstall()?;
    hub.east.set(&web, Pods::Unready);
    hub.edit(&web, &new_image("app:2"))?;
    outcome.recovered(time_until(LIMIT, || {
        let is_down = hub.read(&web)?["status"]["availableReplicas"].is_null();
        Ok(is_down && hub.east.has(&web, |web| image(web) == "app:2"))
    }));

    outcome.falsely_reported(hub.registrations()?, "registrations");
    outcome.falsely_reported(hub.list(DEPLOYMENT)?.iter().map(conditions).sum(), "conditions");
    outcome.expect_no_harm();
    Ok(())
}

pub(crate) const REINTERPRET: Drill<Karmada> = Drill {
    name: "karmada-reinterpret",
    incident: "Objects are stuck from before the install, under Lazy policies with a pending edit",
    story: reinterpret,
};

fn reinterpret(hub: &Karmada, outcome: &mut Outcome) -> Result<()> {
    hub.uninstall()?;
    let start = Instant::now();
    let resources = json!({ "requests": { "cpu": "500m" } });
    let sidecar =
        json!({ "name": "proxy", "image": "proxy:1", "restartPolicy": "Always", "resources": resources });
    let meshed = workload(DEPLOYMENT, "reinterpret/meshed", 2)
        .with(json!({ "spec": { "template": { "spec": { "initContainers": [sidecar] } } } }));
    let report = job("reinterpret/report", json!({}));
    for object in [&meshed, &report] {
        hub.propagate(object, only("east"))?;
        hub.applied(object)?;
        let edit =
            policy("PropagationPolicy", object, only("west").with(json!({ "activationPreference": "Lazy" })));
        hub.edit(&edit, &edit)?;
    }
    hub.east.fails(&report)?;
    let counts_sidecar = || {
        hub.binding(&meshed)
            .is_some_and(|it| it["spec"]["replicaRequirements"]["resourceRequest"]["cpu"] == "1500m")
    };

    hub.install()?;
    sleep(WATCH / 5);
    ensure!(!counts_sidecar(), "the Deployment is not stuck");
    let asked = Instant::now();
    if hub.side.is_ours() {
        hub.run(&["reinterpret", "--namespace=reinterpret", "--yes"])?;
    }
    let freed = time_until(LIMIT, || Ok(counts_sidecar() && has_been(hub, &report, "Failed")));
    outcome.recovered(freed.map(|_| asked.elapsed()));
    sleep(WATCH);

    outcome
        .lost(hub.east.deletions(&meshed, start) + hub.east.deletions(&report, start), "workloads in east");
    outcome.expect_no_harm();
    Ok(())
}

/// Divides `object` over both members, and annotates it every other second until the result is dropped.
fn divide_and_update(hub: &Karmada, object: &Value) -> Result<Agent> {
    hub.propagate(object, divided())?;
    hub.applied(object)?;
    let (api, path) = (Api::clone(hub), Kind::of(object)?.path(&key(object)));
    Ok(Agent::every(Duration::from_secs(2), move || {
        api.request("PATCH", &path, &json!({}).with_annotation("example.com/updated", &micro_now())).map(drop)
    }))
}

/// How long it took until both members had the last update of each object.
fn time_to_catch_up(hub: &Karmada, objects: &[&Value]) -> Option<Duration> {
    let updated = |object: &Value| object["metadata"]["annotations"]["example.com/updated"].clone();
    time_until(LIMIT, || {
        let latest = objects.iter().map(|object| hub.read(object)).collect::<Result<Vec<_>>>()?;
        Ok(latest.iter().all(|object| {
            [&hub.east, &hub.west]
                .iter()
                .all(|member| member.has(object, |copy| updated(copy) == updated(object)))
        }))
    })
}

/// How many of the members' copies have ever had other than 2 replicas.
fn changed_shares(hub: &Karmada, objects: &[&Value], start: Instant) -> usize {
    let copies =
        objects.iter().flat_map(|object| [&hub.east, &hub.west].map(|member| member.versions(object, start)));
    copies
        .filter(|versions| {
            versions.iter().any(|copy| copy.as_ref().is_none_or(|copy| copy["spec"]["replicas"] != 2))
        })
        .count()
}
