//! The node as a hub, and what the tests ask about its pods.

use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, Result};
use hubside_e2e::chart::{Chart, items, text};
use hubside_e2e::program::output;
use hubside_e2e::{Node, Release};
use hubside_testhub::{Crds, Kind, Outcome, kubefleet, ocm, within};
use parking_lot::Mutex;
use serde_json::Value;

pub(crate) const CONFIG_MAP: Kind = Kind::new("v1", "ConfigMap");
pub(crate) const DEPLOYMENT: Kind = Kind::new("apps/v1", "Deployment");
pub(crate) const POD: Kind = Kind::new("v1", "Pod");
pub(crate) const SECRET: Kind = Kind::new("v1", "Secret");
pub(crate) const SERVICE_ACCOUNT: Kind = Kind::new("v1", "ServiceAccount");
pub(crate) const RBAC: &str = "rbac.authorization.k8s.io/v1";
/// The account of OCM's stock taint controller.
pub(crate) const STOCK: &str = "open-cluster-management-hub/registration-controller-sa";

/// A node of the test's own, with OCM's and KubeFleet's kinds.
pub(crate) fn start() -> Result<Node> {
    let node = Node::start()?;
    install_upstreams(&node)?;
    Ok(node)
}

/// One node for the tests that run at the same time, and keep to releases and objects of their own.
pub(crate) fn shared() -> Result<Arc<Node>> {
    static RUNNING: Mutex<Weak<Node>> = Mutex::new(Weak::new());
    let mut running = RUNNING.lock();
    let node = running.upgrade().map_or_else(|| start().map(Arc::new), Ok)?;
    *running = Arc::downgrade(&node);
    Ok(node)
}

pub(crate) fn install_upstreams(node: &Node) -> Result<()> {
    let work = Crds::definition(ocm::WORK, "Namespaced", &["v1"]);
    node.install_crds(
        &[Crds::Ocm.definitions(), Crds::KubeFleet.definitions(), kubefleet::binding_crds(), vec![work]]
            .concat(),
    )?;
    node.apply(&SERVICE_ACCOUNT.named(STOCK)).map(drop)
}

/// Installs a release that is named, and has a namespace, after its test.
pub(crate) fn install_as<'a>(
    node: &'a Node,
    test: &str,
    chart: Chart,
    flags: &[&str],
) -> Result<Release<'a>> {
    let mut release = node.release(chart)?;
    release.name = format!("{test}-{}", chart.name);
    test.clone_into(&mut release.namespace);
    release.upgrade(flags)?;
    Ok(release)
}

/// Waits for what involves the kubelet, which takes up to 90 s to update a volume even on an idle machine.
pub(crate) fn wait<O: Outcome>(what: &str, mut poll: impl FnMut() -> Result<O>) -> Result<O::Value> {
    within(Duration::from_mins(5), what, || {
        std::thread::sleep(Duration::from_millis(200));
        poll()
    })
}

pub(crate) fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

/// The pods that are ready, and not ending.
pub(crate) fn ready_pods(release: &Release) -> Result<Vec<Value>> {
    let is_ready = |condition: &Value| condition["type"] == "Ready" && condition["status"] == "True";
    let mut pods = release.pods()?;
    pods.retain(|pod| {
        pod["metadata"]["deletionTimestamp"].is_null() && items(&pod["status"]["conditions"]).any(is_ready)
    });
    Ok(pods)
}

/// What tells one set of running containers from another: each pod's name and restarts.
pub(crate) fn containers(release: &Release) -> Result<Vec<(String, u64)>> {
    let restarts =
        |pod: &Value| pod["status"]["containerStatuses"][0]["restartCount"].as_u64().unwrap_or_default();
    Ok(release.pods()?.iter().map(|pod| (name(pod).to_owned(), restarts(pod))).collect())
}

/// Makes the kubelet update the pods' volumes now, rather than within 90 s.
pub(crate) fn refresh_volumes(node: &Node, release: &Release) -> Result<()> {
    let (selector, mark) =
        (format!("-lhubside/job={}", release.name), format!("test/refresh={}", fastrand::u64(..)));
    node.kubectl(&["annotate", "pods", "--overwrite", "-n", &release.namespace, &selector, &mark]).map(drop)
}

/// Runs the line of the notes that has `marker`, up to any redirection. It must warn of nothing.
pub(crate) fn follow_notes(node: &Node, release: &Release, marker: &str) -> Result<String> {
    let notes = release.notes()?;
    let line = notes.lines().find(|line| line.starts_with("  kubectl") && line.contains(marker));
    let line = line.with_context(|| format!("no command with {marker:?} in:\n{notes}"))?;
    let command = format!("exec 2>&1; {}", line.split(" > ").next().unwrap_or_default());
    let printed = output(node.command("sh")?.args(["-c", &command]))?;
    anyhow::ensure!(!printed.contains("403"), "`{line}` met a refusal:\n{printed}");
    Ok(printed)
}
