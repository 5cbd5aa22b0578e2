//! Pods that are evicted, deleted or killed, and an API server that stops answering.

use anyhow::{Context, Result, ensure};
use hubside_e2e::chart::{CHARTS, INTERPRETER, TAINT};
use hubside_e2e::{Node, Release};
use hubside_testhub::{ApiError, Kind, Signal, objects::key};
use serde_json::Value;

use crate::caller::Caller;
use crate::hub::{self, POD, ready_pods, wait};

#[test]
fn a_drain_leaves_one_pod_of_each_default_install() -> Result<()> {
    let node = hub::start()?;
    let webhook = node.install(INTERPRETER, &[])?;
    let caller = Caller::start(&node, &webhook, None)?;
    let mut releases = vec![webhook];
    for chart in CHARTS.into_iter().filter(|chart| *chart != INTERPRETER) {
        releases.push(node.install(chart, &[])?);
    }
    let load = caller.load(&releases[0])?;

    node.kubectl(&["cordon", "node"])?;
    for release in &releases {
        let pods = ready_pods(release)?;
        ensure!(pods.len() == 2, "{} has {} replicas", release.name, pods.len());
        wait("the budget lets one pod go", || evict(&node, &pods[0]))?;
        ensure!(!evict(&node, &pods[1])?, "both pods of {} were evicted", release.name);
    }
    for release in &releases {
        wait("the evicted pod is gone", || {
            Ok(release.pods()?.iter().filter(|pod| pod["status"]["phase"] == "Running").count() == 1)
        })?;
        if release.chart != INTERPRETER {
            release.leader()?;
        }
    }
    load.none_failed()
}

/// What `kubectl drain` does for each pod. False if a budget forbids it.
fn evict(node: &Node, pod: &Value) -> Result<bool> {
    let eviction = Kind::new("policy/v1", "Eviction").named(&key(pod));
    match node.request("POST", &format!("{}/eviction", POD.path(&key(pod))), &eviction) {
        Err(error) if ApiError::status_of(&error) == Some(429) => Ok(false),
        other => other.map(|_| true),
    }
}

#[test]
fn a_leader_is_replaced_however_it_ends() -> Result<()> {
    let node = hub::start()?;
    // No standby waits this long, so a successor shows that the Lease was given up.
    let release = node.install(TAINT, &["--set=leaderElection.leaseDuration=1h"])?;
    let deleted = release.leader()?;
    node.delete(POD, &format!("{}/{deleted}", release.namespace))?;
    wait("another pod leads", || Ok(release.leader()? != deleted))?;

    release.uninstall()?;
    release.upgrade(&[])?;
    release.leader().context("after an uninstall and a new install")?;

    // Whichever process led, none is left that knows it.
    let before = restarts(&release)?;
    node.signal(TAINT.name, Signal::KILL)?;
    wait("both containers have restarted", || Ok(restarts(&release)? >= before + 2))?;
    release.leader().context("after SIGKILL")?;

    wait("both pods are ready", || Ok(ready_pods(&release)?.len() == 2))?;
    let running = node.processes(TAINT.name)?;
    let survivors = || {
        Ok::<_, anyhow::Error>(node.processes(TAINT.name)?.iter().filter(|id| running.contains(id)).count())
    };
    node.signal("kube-apiserver", Signal::STOP)?;
    wait("the leader gives up", || Ok(survivors()? < 2))?;
    node.signal("kube-apiserver", Signal::CONT)?;
    release.leader().context("after the API server was frozen")?;
    ensure!(survivors()? == 1, "the standby restarted too");
    Ok(())
}

fn restarts(release: &Release) -> Result<u64> {
    Ok(hub::containers(release)?.iter().map(|(_, restarts)| restarts).sum())
}
