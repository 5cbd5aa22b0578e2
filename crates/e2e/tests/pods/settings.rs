//! Other ways to run a controller: dry, in shards, for another cluster's hub, and without Helm.

use anyhow::{Result, ensure};
use hubside_e2e::chart::{ADDON, TAINT, WATCHER, items, objects, text};
use hubside_e2e::program::output;
use hubside_testhub::{With, ocm, workspace};
use serde_json::json;

use crate::hub::{self, SECRET, SERVICE_ACCOUNT, wait};

#[test]
fn a_dry_run_may_only_read() -> Result<()> {
    let node = hub::shared()?;
    node.ensure_namespace("dry")?;
    node.create(&ocm::cluster("dry", "False").with_label("test", "dry"))?;
    node.create(&ocm::placement("dry/all"))?;
    node.create(&ocm::decision("dry/all", 1, &["dry"]))?;
    node.create(
        &ocm::addon("dry", &["dry/all"]).with_annotation("addon.open-cluster-management.io/lifecycle", "dry"),
    )?;
    for (chart, shard) in [(TAINT, "--set=clusterSelector=test=dry"), (ADDON, "--set=lifecycle=dry")] {
        let release = hub::install_as(&node, "dry", chart, &["--set=dryRun=true,replicaCount=1", shard])?;
        let manifest = objects(&node.helm(&["get", "manifest", "-n", "dry", &release.name])?)?;
        for rule in manifest.iter().flat_map(|object| items(&object["rules"])) {
            let reads = items(&rule["verbs"]).all(|verb| ["get", "list", "watch"].contains(&text(verb)));
            ensure!(reads || text(&rule["resources"][0]).ends_with("reviews"), "a dry run may {rule}");
        }
        wait("it would write", || {
            let metrics = release.metrics(hub::name(&release.pods()?[0]))?;
            Ok(metrics.sum("hubside_dry_run_differing_objects", &[]) > Some(0.0))
        })?;
        release.uninstall()?;
    }
    Ok(())
}

/// Each role names one Lease, so a leader shows that the chart and the binary agree on the name.
#[test]
fn shards_with_one_release_name_run_in_two_namespaces() -> Result<()> {
    let node = hub::shared()?;
    for (chart, shard) in [(TAINT, "clusterSelector=region"), (ADDON, "lifecycle")] {
        let mut releases = Vec::new();
        for region in ["north", "south"] {
            let mut release = node.release(chart)?;
            region.clone_into(&mut release.namespace);
            release.upgrade(&["--set=replicaCount=1", &format!("--set={shard}={region}")])?;
            releases.push(release);
        }
        for release in releases {
            release.leader()?;
            release.uninstall()?;
        }
    }
    Ok(())
}

#[test]
fn a_new_token_in_the_kubeconfig_is_taken_up() -> Result<()> {
    let node = hub::shared()?;
    let bind = [
        "create",
        "clusterrolebinding",
        "remote",
        "--clusterrole=cluster-admin",
        "--serviceaccount=remote:hub",
    ];
    node.kubectl(&bind)?;
    // A token ends with its account, even if one of that name is made again.
    let issue = || {
        node.create(&SERVICE_ACCOUNT.named("remote/hub"))?;
        let flatten = ["config", "view", "--raw", "--flatten", "--kubeconfig"];
        let kubeconfig =
            output(node.command("kubectl")?.args(flatten).arg(node.kubeconfig_for("remote/hub")?))?;
        node.apply(&SECRET.named("remote/hub").with(json!({ "stringData": { "kubeconfig": kubeconfig } })))
    };
    issue()?;
    let values = "--set=kubeconfig.secretName=hub,rbac.create=false,replicaCount=1,lifecycle=remote";
    let release = hub::install_as(&node, "remote", ADDON, &[values])?;
    release.leader()?;

    node.delete(SERVICE_ACCOUNT, "remote/hub")?;
    issue()?;
    hub::refresh_volumes(&node, &release)?;
    let lease = || node.kubectl(&["get", "lease", "-n", "remote", "-ojsonpath={..renewTime}"]);
    // The API server remembers a good token for 10 s.
    std::thread::sleep(std::time::Duration::from_secs(12));
    let before = lease()?;
    wait("it renews its Lease with the new token", || Ok(lease()? != before))?;
    release.uninstall()
}

#[test]
fn the_controllers_run_from_plain_manifests() -> Result<()> {
    let node = hub::start()?;
    let deploy = node.share(workspace::root().join("deploy"))?;
    for chart in [TAINT, ADDON, WATCHER] {
        node.apply(&chart.restricted_namespace())?;
        let release = node.release(chart)?;
        output(node.command("kubectl")?.args(["apply", "--kustomize"]).arg(deploy.join(chart.name)))?;
        wait("both pods are ready", || Ok(hub::ready_pods(&release)?.len() == 2))?;
        release.leader()?;
    }
    Ok(())
}
