//! The four charts on one hub, from the install to the removal. Each does its job with no more than its role.

use std::fs;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use hubside_e2e::chart::{ADDON, INTERPRETER, TAINT, WATCHER, objects, text};
use hubside_e2e::program::output;
use hubside_e2e::{Node, Release};
use hubside_testhub::{ApiError, Crds, Kind, Process, With, kubefleet, objects::key, ocm};
use serde_json::json;

use crate::caller::{self, Caller, DEFAULT_TOKEN, TEST_IMAGE, TOKEN};
use crate::hub::{self, CONFIG_MAP, POD, RBAC, SECRET, SERVICE_ACCOUNT, STOCK, follow_notes, wait};
use crate::prometheus;

const MONITORING: [Kind; 2] = [
    Kind::new("monitoring.coreos.com/v1", "ServiceMonitor"),
    Kind::new("monitoring.coreos.com/v1", "PrometheusRule"),
];

#[test]
fn each_chart_installs_works_is_monitored_and_goes() -> Result<()> {
    let node = Node::start()?;
    caller::load_curl(&node)?;
    let taint = install_before_the_crds(&node)?;
    let [addon, watcher, webhook] =
        [ADDON, WATCHER, INTERPRETER].map(|chart| node.install(chart, &[TEST_IMAGE]));
    let releases = [taint, addon?, watcher?, webhook?];
    for release in &releases {
        is_confined(&node, release).context(release.name.clone())?;
        output(&mut release.helm("test")?)
            .with_context(|| node.kubectl(&["get", "pods", "-A", "-oyaml"]).unwrap_or_default())?;
    }
    let [taint, addon, watcher, webhook] = &releases;
    installs_addons(&node, addon).with_context(|| addon.logs())?;
    interprets(&node, webhook).with_context(|| webhook.logs())?;
    prometheus::reads_all_that_is_shipped(&node)?;
    hands_out_placements(&node, watcher).with_context(|| watcher.logs())?;
    taints(&node, taint).with_context(|| taint.logs())?;

    node.install_crds(&MONITORING.map(|kind| Crds::definition(kind, "Namespaced", &["v1"])))?;
    for release in &releases {
        release.upgrade(&[&release.recommended()])?;
        for kind in MONITORING {
            node.object(kind, &release.key(""))?;
        }
    }
    releases.iter().try_for_each(Release::uninstall)?;
    nothing_is_left(&node)
}

fn install_before_the_crds(node: &Node) -> Result<Release<'_>> {
    node.apply(&SERVICE_ACCOUNT.named(STOCK))?;
    node.apply(&TAINT.restricted_namespace())?;
    let release = node.release(TAINT)?;
    output(release.helm("install")?.arg(&release.folder).arg(TEST_IMAGE))?;
    wait("a pod names what it lacks", || {
        let pod = release.pods()?.pop().context("there is no pod")?;
        let reply = node.http().get(&POD.path(&format!("{}:8080/proxy/readyz", key(&pod))))?;
        Ok(reply.status >= 500 && reply.body.to_lowercase().contains("managedcluster"))
    })?;
    hub::install_upstreams(node)?;
    wait("it gets ready by itself", || Ok(hub::ready_pods(&release)?.len() == 2))?;
    ensure!(hub::containers(&release)?.iter().all(|(_, restarts)| *restarts == 0), "it restarted");
    Ok(release)
}

/// What the kernel says about its processes, which are named after the service.
fn is_confined(node: &Node, release: &Release) -> Result<()> {
    let processes = node.processes(release.chart.name)?;
    ensure!(processes.len() == 2, "it has the processes {processes:?}");
    for id in processes {
        let status = fs::read_to_string(format!("/proc/{id}/status"))?;
        // The node's ids start at 1000000 on the machine.
        for line in [
            "Uid:\t1065532\t",
            "Gid:\t1065532\t",
            "CapBnd:\t0000000000000000",
            "NoNewPrivs:\t1",
            "Seccomp:\t2",
        ] {
            ensure!(status.contains(line), "no {line:?} in:\n{status}");
        }
        let mounts = fs::read_to_string(format!("/proc/{id}/mountinfo"))?;
        ensure!(mounts.contains(" / / ro,"), "its root is writable:\n{mounts}");
    }
    Ok(())
}

fn taints(node: &Node, release: &Release) -> Result<()> {
    let leader = release.leader()?;
    ensure!(follow_notes(node, release, "get lease")?.contains(&leader), "the notes do not lead to {leader}");
    node.ensure_namespace("silent")?;
    node.create(&ocm::cluster("silent", "True").with(json!({ "spec": { "leaseDurationSeconds": 1 } })))?;
    wait("the silent cluster is marked and tainted", || {
        Ok(ocm::taint_keys(&node.object(ocm::CLUSTER, "silent")?)
            .iter()
            .any(|key| key.ends_with("/unreachable")))
    })?;
    node.object(Kind::LEASE, &ocm::lease_key("silent"))?;
    wait("there is an Event", || {
        Ok(!node.list_where(Kind::new("v1", "Event"), "fieldSelector=involvedObject.name=silent")?.is_empty())
    })?;
    follow_notes(node, release, " exec ")?;
    ensure!(release.exec(&["explain"])?.contains("silent"), "explain does not show the cluster");

    node.kubectl(&[
        "create",
        "clusterrolebinding",
        "stock",
        "--clusterrole=cluster-admin",
        "--serviceaccount",
        &STOCK.replace('/', ":"),
    ])?;
    let stock = node.with_token(&node.token(STOCK, &[])?);
    wait("the stock account may not take the taint away", || {
        let path = format!("{}?dryRun=All", ocm::CLUSTER.path("silent"));
        let refusal =
            stock.request("PATCH", &path, &json!({ "spec": { "taints": [] } })).err().context("it may")?;
        Ok(ApiError::status_of(&refusal) == Some(403) && format!("{refusal:#}").contains("Hubside"))
    })
}

fn installs_addons(node: &Node, release: &Release) -> Result<()> {
    node.ensure_namespace("east")?;
    node.create(&ocm::cluster("east", "True").with(json!({ "spec": { "leaseDurationSeconds": 3600 } })))?;
    node.create(&ocm::placement("default/all"))?;
    node.create(&ocm::decision("default/all", 1, &["east"]))?;
    node.create(
        &ocm::addon("logs", &["default/all"])
            .with_annotation("addon.open-cluster-management.io/lifecycle", "hubside"),
    )?;
    wait("the add-on is installed", || node.get(ocm::INSTALLATION, "east/logs"))?;
    ensure!(
        follow_notes(node, release, " exec ")?.contains("logs"),
        "the notes' command does not show the add-on"
    );

    let reader = Caller::trusting(node, release, Some("reader"), &follow_notes(node, release, "ca.crt")?)?;
    for path in ["addons", "addons/logs", "clusters/east", "placements/default/all"] {
        wait(path, || Ok(reader.status(TOKEN, &format!("{}/v1/{path}", reader.url))? == 200))?;
    }
    let plain = format!("http://{}.{}.svc:8080", release.name, release.namespace);
    for (token, url, wanted) in [
        ("", format!("{}/v1/addons", reader.url), 401),
        (DEFAULT_TOKEN, format!("{}/v1/addons", reader.url), 401),
        (TOKEN, format!("{plain}/v1/addons"), 403),
        ("", format!("{plain}/metrics"), 200),
    ] {
        let status = reader.status(token, &url)?;
        ensure!(status == wanted, "{url} with the token {token:?} gave {status}");
    }
    Ok(())
}

fn hands_out_placements(node: &Node, release: &Release) -> Result<()> {
    let placement = kubefleet::placement("web", &kubefleet::pick_all(&[]));
    node.create(&kubefleet::scheduled(placement, &[] as &[&str]))?;
    node.create(&kubefleet::member_cluster("member"))?;
    let consumer = Caller::start(node, release, Some("consumer"))?;
    let leader = node.object(POD, &format!("{}/{}", release.namespace, release.leader()?))?;
    let at_leader = ["--connect-to", &format!("::{}:", text(&leader["status"]["podIP"]))];
    let claim = wait("a placement is handed out", || {
        Ok(consumer.post("/v1/claims", "{}", &at_leader)?["claims"].get(0).cloned())
    })?;
    ensure!(claim["placement"] == "web", "it handed out {claim}");
    consumer.post(&format!("/v1/claims/{}/done", text(&claim["id"])), "{}", &at_leader)?;

    let reader = Caller::start(node, release, Some("reader"))?;
    let stream =
        Process::spawn(reader.curl(TOKEN)?.args(["--no-buffer", &format!("{}/v1/changes", reader.url)]))?;
    wait("the stream tells of a change", || {
        let label = json!({ "metadata": { "labels": { "round": fastrand::u32(..).to_string() } } });
        node.patch(kubefleet::MEMBER_CLUSTER, "member", &label)?;
        Ok(stream.log().contains(r#""cluster":"member""#))
    })?;
    let refusal = reader.post("/v1/claims", "{}", &at_leader).err().context("a reader may claim")?;
    ensure!(refusal.to_string().contains("403"), refusal);
    Ok(())
}

/// The notes lead to an address and a CA with which it can be called, over both versions of HTTP.
fn interprets(node: &Node, release: &Release) -> Result<()> {
    let printed = follow_notes(node, release, "webhook-config")?;
    let config = objects(&printed)?.swap_remove(0)["webhooks"][0]["clientConfig"].take();
    let authority = String::from_utf8(BASE64_STANDARD.decode(text(&config["caBundle"]))?)?;
    let caller = Caller::trusting(node, release, None, &authority)?;
    ensure!(config["url"] == format!("{}/interpret", caller.url), "Karmada would call {}", config["url"]);
    ["--http1.1", "--http2"]
        .into_iter()
        .try_for_each(|version| caller.interpret(&caller::native_request()?, &[version]).map(drop))
}

fn nothing_is_left(node: &Node) -> Result<()> {
    let policy = Kind::new("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy");
    let roles = ["ClusterRole", "ClusterRoleBinding", "Role"].map(|name| Kind::new(RBAC, name));
    for kind in [Kind::LEASE, SECRET, CONFIG_MAP, SERVICE_ACCOUNT, policy].into_iter().chain(roles) {
        let left =
            node.list_where(kind, "labelSelector=app.kubernetes.io/part-of=hubside,!hubside.io/keep")?;
        ensure!(
            left.is_empty(),
            "helm uninstall left the {} {:?}",
            kind.name,
            left.iter().map(key).collect::<Vec<_>>()
        );
    }
    Ok(())
}
