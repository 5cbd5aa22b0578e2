//! The chart's admission policy, which stands the stock controllers down.

use std::process::Command;

use anyhow::Result;
use hubside_testhub::{
    Api, ApiError, Kind, With, eventually, eventually_eq, objects::condition, ocm, rule, tools::HELM,
    workspace,
};
use serde_json::json;

use crate::{BINARY, HUB, UNAVAILABLE, UNREACHABLE, cluster, expect_taints, explain::answer, report, start};

const RELEASE: &str = "taint-controller";
const ENABLED: &str = "--set=takeOver.enabled=true";

fn helm(verb: &str, flags: &[&str]) -> Result<Command> {
    let mut helm = HUB.command(HELM.path()?);
    helm.args([verb, RELEASE]).arg(workspace::root().join("charts").join(RELEASE));
    helm.args(["--set=monitorLeases=true", "--set=takeOver.serviceAccount.namespace=default"]);
    helm.arg("--set=takeOver.serviceAccount.name=stock");
    helm.arg(r#"--set-json=clusterSelector="shard in (taken, also),tier!=edge,!retired""#).args(flags);
    Ok(helm)
}

fn assert_refused(verb: &str, flags: &[&str], cause: &str) -> Result<()> {
    let output = helm(verb, &[&[ENABLED], flags].concat())?.output()?;
    let error = String::from_utf8(output.stderr)?;
    assert!(!output.status.success() && error.contains(cause), "{flags:?}: {error}");
    Ok(())
}

/// The statuses with which the hub refuses a taint and a mark, if it does. Both are dry runs.
fn refusals(writer: &Api, name: &str) -> [Option<u16>; 2] {
    let taint = json!({"spec": {"taints": [{"key": UNREACHABLE, "effect": "NoSelect"}]}});
    [("", taint), ("/status", json!({"status": ocm::cluster_status("Unknown")}))].map(|(part, patch)| {
        let written =
            writer.request("PATCH", &format!("{}{part}?dryRun=All", ocm::CLUSTER.path(name)), &patch);
        written.err().map(|error| ApiError::status_of(&error).unwrap_or_default())
    })
}

#[test]
fn the_chart_refuses_a_policy_with_nobody_behind_it() -> Result<()> {
    let cases = [
        ("--set=dryRun=true", "cannot go with dryRun"),
        ("--set=monitorLeases=false", "needs monitorLeases"),
        ("--set=replicaCount=0", "at least 1"),
        ("--set=extraArgs={--dry-run}", "not in extraArgs"),
        ("--set=kubeconfig.secretName=hub", "belongs on the hub"),
        ("--kube-version=1.29.9-eks-1", "needs Kubernetes 1.30"),
    ];
    cases.into_iter().try_for_each(|(flag, cause)| assert_refused("template", &[flag], cause))
}

#[test]
fn the_policy_refuses_only_the_stock_users_taints_and_marks_in_its_shard() -> Result<()> {
    let may_patch = rule(ocm::CLUSTER.group(), &["managedclusters", "managedclusters/status"], &["patch"]);
    let stock = HUB.with_token(&HUB.account("stock", &[may_patch])?.token);
    HUB.create(&cluster("taken", "True"))?;
    HUB.create(&cluster("not-taken", "True"))?;
    for (label, value) in [("tier", "edge"), ("retired", "")] {
        HUB.create(&cluster(label, "True").with_label("shard", "also").with_label(label, value))?;
    }

    assert_refused("install", &[], "a step of its own")?;
    answer(&mut helm("install", &[])?)?;
    assert_refused("upgrade", &[], "a step of its own")?;
    let ready = json!({"replicas": 1, "updatedReplicas": 1, "readyReplicas": 1});
    HUB.patch_status(Kind::new("apps/v1", "Deployment"), &format!("default/{RELEASE}"), &ready)?;
    answer(&mut helm("upgrade", &[ENABLED])?)?;

    eventually_eq("the policy is in force", &[Some(403); 2], || Ok(refusals(&stock, "taken")))?;
    for outside in ["not-taken", "tier", "retired"] {
        assert_eq!(refusals(&stock, outside), [None; 2], "{outside}");
    }
    assert_eq!(refusals(&HUB, "taken"), [None; 2]);
    stock.patch(ocm::CLUSTER, "taken", &json!({"metadata": {"finalizers": ["example.com/clean-up"]}}))?;
    let denied = [condition("HubAcceptedManagedCluster", "False"), condition(ocm::AVAILABLE, "True")];
    stock.patch_status(ocm::CLUSTER, "taken", &json!({"conditions": denied}))?;

    let service = start(HUB.command(BINARY), "taken", &[])?;
    report(&HUB, "taken", "False")?;
    expect_taints(&HUB, "taken", &[UNAVAILABLE])?;
    drop(service);

    answer(HUB.command(HELM.path()?).args(["uninstall", RELEASE]))?;
    eventually("the stock user may write again", || Ok(refusals(&stock, "taken") == [None; 2]))
}
