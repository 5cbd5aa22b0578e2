//! kubectl and Helm wait on the hub. Each must end with success exactly when it would on every member.

use std::fs;
use std::thread::sleep;

use anyhow::Result;
use hubside_e2e::chart::text;
use hubside_e2e::drill::{Drill, Hub, Outcome, wait};
use hubside_testhub::objects::{condition, seconds_ago};
use hubside_testhub::{Process, Scratch, With};
use serde_json::{Value, json};

use crate::WATCH;
use crate::hub::{Karmada, has_succeeded, time_to_succeed};
use crate::member::Pods;
use crate::objects::{
    DEPLOYMENT, STATEFUL_SET, divided, duplicated, image, job, new_image, only, pod, policy, workload,
};

pub(crate) const ROLLOUT_STALLS: Drill<Karmada> = Drill {
    name: "karmada-rollout-stalls",
    incident: "A divided StatefulSet gets a new image, and no member updates a pod",
    story: rollout_stalls,
};

fn rollout_stalls(hub: &Karmada, outcome: &mut Outcome) -> Result<()> {
    let members = [&hub.east, &hub.west];
    let database = workload(STATEFUL_SET, "rollout-stalls/database", 4)
        .with(json!({ "spec": { "updateStrategy": { "type": "RollingUpdate" } } }));
    hub.propagate(&database, divided())?;
    wait("it runs", || Ok(members.iter().all(|member| hub.health_is(&database, member, "Healthy"))))?;

    let set = |pods| members.iter().for_each(|member| member.set(&database, pods));
    set(Pods::Outdated);
    hub.edit(&database, &new_image("app:2"))?;
    let waiter = hub.waiter(&["rollout", "status"], &database)?;
    wait("both see it", || {
        Ok(members.iter().all(|member| member.has(&database, |set| image(set) == "app:2")))
    })?;

    waits_until(outcome, &waiter, || {
        set(Pods::Ready);
        Ok(())
    })
}

pub(crate) const STATEFUL_SET_DOWN: Drill<Karmada> = Drill {
    name: "karmada-rollout-statefulset-down",
    incident: "A duplicated StatefulSet is ready in one member, and down in the other",
    story: |hub, outcome| one_is_down(hub, outcome, &workload(STATEFUL_SET, "statefulset-down/database", 2)),
};

pub(crate) const DEPLOYMENT_DOWN: Drill<Karmada> = Drill {
    name: "karmada-rollout-deployment-down",
    incident: "A duplicated Deployment is ready in one member, and down in the other",
    story: |hub, outcome| one_is_down(hub, outcome, &workload(DEPLOYMENT, "deployment-down/web", 2)),
};

fn one_is_down(hub: &Karmada, outcome: &mut Outcome, workload: &Value) -> Result<()> {
    hub.west.set(workload, Pods::Unready);
    hub.propagate(workload, duplicated())?;
    let waiter = hub.waiter(&["rollout", "status"], workload)?;
    wait("east is healthy", || Ok(hub.health_is(workload, &hub.east, "Healthy")))?;

    waits_until(outcome, &waiter, || {
        hub.west.set(workload, Pods::Ready);
        Ok(())
    })
}

pub(crate) const HELM_DEPLOYMENT: Drill<Karmada> = Drill {
    name: "karmada-helm-deployment",
    incident: "Helm waits for a duplicated Deployment",
    story: |hub, outcome| helm_workload(hub, outcome, &workload(DEPLOYMENT, "helm-deployment/web", 2)),
};

pub(crate) const HELM_STATEFUL_SET: Drill<Karmada> = Drill {
    name: "karmada-helm-statefulset",
    incident: "Helm waits for a duplicated StatefulSet",
    story: |hub, outcome| {
        helm_workload(hub, outcome, &workload(STATEFUL_SET, "helm-statefulset/database", 2))
    },
};

fn helm_workload(hub: &Karmada, outcome: &mut Outcome, workload: &Value) -> Result<()> {
    hub.west.set(workload, Pods::Unready);
    let helm = helm_install(hub, workload, duplicated())?;
    waits_until(outcome, &helm, || {
        hub.west.set(workload, Pods::Ready);
        Ok(())
    })
}

pub(crate) const HELM_POD: Drill<Karmada> =
    Drill { name: "karmada-helm-pod", incident: "Helm waits for a Pod", story: helm_pod };

fn helm_pod(hub: &Karmada, outcome: &mut Outcome) -> Result<()> {
    let server = pod("helm-pod/server");
    let helm = helm_install(hub, &server, only("east"))?;
    let state = json!({ "running": { "startedAt": seconds_ago(0) } });
    let container = json!({ "name": "app", "image": "app:1", "imageID": "", "ready": true, "restartCount": 0, "state": state });
    let conditions =
        ["PodScheduled", "Initialized", "ContainersReady", "Ready"].map(|kind| condition(kind, "True"));
    let running = json!({ "phase": "Running", "conditions": conditions, "containerStatuses": [container] });
    waits_until(outcome, &helm, || hub.east.reports(&server, &running))
}

pub(crate) const HELM_JOB: Drill<Karmada> = Drill {
    name: "karmada-helm-job",
    incident: "Helm and kubectl wait for a suspended Job",
    story: helm_job,
};

/// Helm 4.2 waits on any cluster until a Job has started. So the node, with its real Job controller, sets the standard.
fn helm_job(hub: &Karmada, outcome: &mut Outcome) -> Result<()> {
    let batch = job("helm-job/batch", json!({ "suspend": true }));
    hub.node().ensure_namespace("helm-job")?;
    let on_node = Process::spawn(hub.node().command("helm")?.args(install_arguments(hub, &batch)?))?;
    let on_hub = helm_install(hub, &batch, only("east"))?;
    let kubectl = hub.waiter(&["wait", "--for=condition=Suspended"], &batch)?;

    let suspended = condition("Suspended", "True").with(json!({ "reason": "JobSuspended" }));
    waits_until(outcome, &kubectl, || hub.east.reports(&batch, &json!({ "conditions": [suspended] })))?;

    sleep(WATCH);
    let verdict = |helm: &Process| match helm.exit_status() {
        Some(status) => format!("ends with {status}"),
        None => "still waits".to_owned(),
    };
    let (on_hub, on_node) = (verdict(&on_hub), verdict(&on_node));
    outcome.note(format!("Helm {on_hub} on the hub, and {on_node} on a plain cluster"));
    outcome.expect(on_hub == on_node, "Helm does as on a plain cluster");
    Ok(())
}

/// Starts `helm install --wait`, and waits until the members have `object`.
fn helm_install(hub: &Karmada, object: &Value, spec: Value) -> Result<Process> {
    hub.create(&policy("PropagationPolicy", object, spec))?;
    let helm = Process::spawn(&mut hub.command("helm", &install_arguments(hub, object)?)?)?;
    hub.applied(object).map_err(|error| error.context(helm.log_tail()))?;
    Ok(helm)
}

/// Helm's arguments for a new chart of this one object.
fn install_arguments(hub: &Karmada, object: &Value) -> Result<Vec<String>> {
    let chart = Scratch::new()?;
    chart.write("Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}")?;
    fs::create_dir(chart.path().join("templates"))?;
    chart.write("templates/app.yaml", format!("{object:#}"))?;
    let (chart, namespace) = (hub.node().share(chart.path())?, text(&object["metadata"]["namespace"]));
    Ok(["install", "app", &chart.to_string_lossy(), "--wait", "--timeout=20m", "-n", namespace]
        .map(str::to_owned)
        .into())
}

/// `waiter` must go on until the members `recover`, and then end with success.
pub(crate) fn waits_until(
    outcome: &mut Outcome,
    waiter: &Process,
    recover: impl FnOnce() -> Result<()>,
) -> Result<()> {
    sleep(WATCH);
    outcome.falsely_reported(has_succeeded(waiter).into(), "early successes");
    recover()?;
    let recovery = time_to_succeed(waiter);
    outcome.recovered(recovery);
    if let (None, Some(line)) = (recovery, waiter.log().lines().last()) {
        outcome.note(line);
    }
    outcome.expect_no_harm();
    Ok(())
}
