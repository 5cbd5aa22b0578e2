//! Each controller does its whole job with no more than its chart allows it.

use anyhow::{Result, ensure};
use hubside_testhub::{Crds, Http, Hub, Kind, With, eventually, kubefleet, ocm};
use serde_json::json;

use super::Cluster;
use super::pod::Pod;
use crate::chart::{ADDON, Chart, TAINT, WATCHER, items, text};

pub(super) const RBAC: &str = "rbac.authorization.k8s.io/v1";
const LIFECYCLE: &str = "addon.open-cluster-management.io/lifecycle";

fn run(cluster: &Cluster, chart: Chart, release: &str, flags: &[&str]) -> Result<Pod> {
    cluster.install(chart, release, flags)?;
    Pod::start(cluster, chart, release)
}

fn is_tainted(hub: &Hub, name: &str) -> Result<bool> {
    Ok(!ocm::taint_keys(&hub.object(ocm::CLUSTER, name)?).is_empty())
}

/// A client for the release's Service, with a token that is bound to one of its roles.
fn caller(hub: &Hub, pod: &Pod, role: &str) -> Result<Http> {
    let name = format!("{}-{role}", pod.chart.name);
    hub.create(&Kind::new("v1", "ServiceAccount").named(&format!("default/{name}")))?;
    hub.create(&Kind::new(RBAC, "ClusterRoleBinding").named(&format!("caller-{name}")).with(json!({
        "roleRef": { "apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name },
        "subjects": [{ "kind": "ServiceAccount", "namespace": "default", "name": name }],
    })))?;
    let token = hub.token(&format!("default/{name}"), &["hubside"])?;
    Ok(Http::plain(pod.behind_service(pod.chart.name, 8080)?)?.with_token(&token))
}

/// Leaves the tainted cluster `down`, and the add-on `logs` that wants to be on it, for the later steps.
pub(super) fn dry_runs(cluster: &Cluster) -> Result<()> {
    let hub = &cluster.hub;
    hub.ensure_namespace("down")?;
    hub.create(&ocm::cluster("down", "False"))?;
    hub.create(&ocm::placement("default/all"))?;
    hub.create(&ocm::decision("default/all", 1, &["down"]))?;
    hub.create(&ocm::addon("logs", &["default/all"]))?;
    for (chart, values) in [(TAINT, "--set=dryRun=true,monitorLeases=true"), (ADDON, "--set=dryRun=true")] {
        let pod = run(cluster, chart, "dry-run", &[values])?;
        for rule in pod.objects.iter().flat_map(|object| items(&object["rules"])) {
            let reads = items(&rule["verbs"]).all(|verb| ["get", "list", "watch"].contains(&text(verb)));
            ensure!(reads || text(&rule["resources"][0]).ends_with("reviews"), "a dry run may {rule}");
        }
        eventually(
            "it would write",
            || Ok(pod.service.count("hubside_dry_run_differing_objects", &[])? > 0),
        )?;
        pod.finish(cluster)?;
    }
    Ok(())
}

/// The default role has no Leases of clusters, and the command in the notes must work with it.
pub(super) fn default_taints(cluster: &Cluster) -> Result<()> {
    let pod = run(cluster, TAINT, "defaults", &[])?;
    ensure!(pod.follow_notes(cluster)?.contains("down"), "the notes' command does not show the cluster");
    pod.finish(cluster)
}

/// Each role names one Lease, so a leader shows that the chart and the binary agree on the name.
pub(super) fn shards(cluster: &Cluster) -> Result<()> {
    let hub = &cluster.hub;
    let sample = |chart: Chart| format!("--values={}", chart.folder().join("ci/shard-values.yaml").display());
    let pods = [
        run(cluster, TAINT, "east", &[&sample(TAINT)])?,
        run(cluster, TAINT, "west", &["--set=clusterSelector=region=west"])?,
        run(cluster, ADDON, "ours", &[&sample(ADDON)])?,
    ];
    for region in ["east", "west"] {
        hub.ensure_namespace(region)?;
        hub.create(&ocm::cluster(region, "False").with_label("region", region))?;
        eventually("its shard taints it", || is_tainted(hub, region))?;
    }
    hub.create(&ocm::addon("ours", &["default/all"]).with_annotation(LIFECYCLE, "hubside"))?;
    eventually("the add-on is installed", || hub.get(ocm::INSTALLATION, "down/ours"))?;
    for pod in pods {
        pod.wait_to_lead()?;
        pod.finish(cluster)?;
    }
    Ok(())
}

pub(super) fn taints(cluster: &Cluster) -> Result<Pod> {
    let hub = &cluster.hub;
    let pod = run(cluster, TAINT, TAINT.name, &["--set=monitorLeases=true,brakeThreshold=55%"])?;
    pod.wait_to_lead()?;
    hub.ensure_namespace("silent")?;
    hub.create(&ocm::cluster("silent", "True").with(json!({ "spec": { "leaseDurationSeconds": 1 } })))?;
    for action in ["create_lease", "mark", "event", "taint"] {
        let done = [("action", action), ("result", "success")];
        eventually(action, || Ok(pod.service.count("hubside_taint_writes_total", &done)? > 0))?;
    }
    eventually("the silent cluster is tainted", || is_tainted(hub, "silent"))?;

    // The question that OCM's webhook asks on a production hub.
    let review =
        Kind::new("authorization.k8s.io/v1", "SubjectAccessReview").named("").with(json!({ "spec": {
            "user": format!("system:serviceaccount:{}:{}", TAINT.namespace, TAINT.name),
            "resourceAttributes": {
                "group": ocm::CLUSTER.group(), "resource": "managedclustersets", "subresource": "join",
                "name": "default", "verb": "create",
            },
        }}));
    ensure!(hub.create(&review)?["status"]["allowed"] == true, "it may not join the default set");
    ensure!(pod.follow_notes(cluster)?.contains("silent"), "the notes' command does not show the cluster");
    Ok(pod)
}

pub(super) fn addons(cluster: &Cluster) -> Result<Pod> {
    let hub = &cluster.hub;
    hub.install_crds(&[Crds::definition(ocm::WORK, "Namespaced", &["v1"])])?;
    hub.create(&ocm::installation("east", "logs"))?;
    hub.patch_status(
        ocm::DECISION,
        &ocm::decision_key("default/all", 1),
        &ocm::decision_status(&["down", "east"]),
    )?;
    let pod = run(cluster, ADDON, ADDON.name, &["--set=removalGrace=1s,rollout=true"])?;
    pod.wait_to_lead()?;
    for installation in ["down/logs", "east/logs"] {
        let is_owned =
            || Ok(hub.object(ocm::INSTALLATION, installation)?["metadata"]["ownerReferences"].is_array());
        eventually("the add-on owns its installation", is_owned)?;
    }
    hub.patch_status(ocm::DECISION, &ocm::decision_key("default/all", 1), &ocm::decision_status(&["down"]))?;
    eventually("it is removed", || Ok(hub.get(ocm::INSTALLATION, "east/logs")?.is_none()))?;

    let reader = caller(hub, &pod, "reader")?;
    for path in ["addons", "addons/logs", "clusters/down", "placements/default/all"] {
        eventually(path, || Ok(reader.get(&format!("/v1/{path}"))?.status == 200))?;
    }
    ensure!(pod.service.http().get("/v1/addons")?.status == 401, "/v1/ answers without a token");
    ensure!(pod.follow_notes(cluster)?.contains("logs"), "the notes' command does not show the add-on");
    Ok(pod)
}

pub(super) fn wakeups(cluster: &Cluster) -> Result<Pod> {
    let hub = &cluster.hub;
    hub.install_crds(&kubefleet::binding_crds())?;
    hub.create(&kubefleet::member_cluster("member"))?;
    hub.create(&kubefleet::placement("web", &kubefleet::pick_all(&[])))?;
    let pod = run(cluster, WATCHER, WATCHER.name, &["--set=watchBindings=true"])?;
    pod.wait_to_lead()?;

    let (reader, consumer) = (caller(hub, &pod, "reader")?, caller(hub, &pod, "consumer")?);
    let claim = eventually("a placement is handed out", || {
        Ok(consumer.post("/v1/claims", &json!({}))?.json()?["claims"].get(0).cloned())
    })?;
    let done = consumer.post(&format!("/v1/claims/{}/done", text(&claim["id"])), &json!({}))?;
    ensure!(claim["placement"] == "web" && done.status < 300, "{claim} ended with {done:?}");
    eventually("the reader sees the queue", || Ok(reader.get("/v1/queue")?.status == 200))?;
    reader.lines("/v1/changes")?;
    ensure!(reader.post("/v1/claims", &json!({}))?.status == 403, "a reader may claim");
    Ok(pod)
}
