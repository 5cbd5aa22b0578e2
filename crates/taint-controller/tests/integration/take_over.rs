//! The chart's admission policy, which stands the stock controllers down, and our side of it.
//!
//! No kubelet runs here, so the tests start the binary and write the Deployment's status themselves.

use std::{process::Command, time::Duration};

use anyhow::Result;
use hubside_testhub::{
    Api, ApiError, Kind, Service, With, eventually, eventually_eq,
    objects::{condition, seconds_ago},
    ocm, rule,
    tools::HELM,
    within, workspace,
};
use serde_json::{Value, json};

use crate::{
    BINARY, HUB, UNHEALTHY, UNREACHABLE, cluster, events, expect_taints,
    explain::answer,
    leases::{renew, renewed_ago},
    start, start_protected, taints,
};

const DEPLOYMENT: Kind = Kind::new("apps/v1", "Deployment");
const CLOSED: [Option<u16>; 3] = [Some(403); 3];
const OPEN: [Option<u16>; 3] = [None; 3];

/// A release in `default` whose name is also that of its Deployment, its shard and its stock account.
struct Release(&'static str);

impl Release {
    fn helm(&self, verb: &str, flags: &[&str]) -> Result<Command> {
        let (mut helm, name) = (HUB.command(HELM.path()?), self.0);
        helm.args([verb, name]).arg(workspace::root().join("charts/taint-controller"));
        helm.arg(format!("--set=fullnameOverride={name},clusterSelector=shard={name}"));
        helm.arg(format!(
            "--set=takeOver.serviceAccount.namespace=default,takeOver.serviceAccount.name=stock-{name}"
        ));
        helm.args(flags);
        Ok(helm)
    }

    fn assert_refused(&self, verb: &str, flags: &[&str], cause: &str) -> Result<()> {
        let output = self.helm(verb, flags)?.output()?;
        let error = String::from_utf8(output.stderr)?;
        assert!(!output.status.success() && error.contains(cause), "{flags:?}: {error}");
        Ok(())
    }

    /// Makes the stock controller's account, and a cluster to try its writes on.
    fn stock(&self) -> Result<Api> {
        let gpu = json!({"spec": {"taints": [{"key": "gpu", "effect": "NoSelect"}]}});
        HUB.create(&cluster(self.0, "True").with(gpu))?;
        let may_patch =
            rule(ocm::CLUSTER.group(), &["managedclusters", "managedclusters/status"], &["patch"]);
        Ok(HUB.with_token(&HUB.account(&format!("stock-{}", self.0), &[may_patch])?.token))
    }

    fn set_ready(&self, replicas: u32, for_seconds: i64) -> Result<()> {
        let status = if replicas > 0 { "True" } else { "False" };
        let available =
            json!({"type": "Available", "status": status, "lastTransitionTime": seconds_ago(for_seconds)});
        let status = json!({"replicas": 2, "readyReplicas": replicas, "conditions": [available]});
        HUB.patch_status(DEPLOYMENT, &format!("default/{}", self.0), &status).map(drop)
    }

    /// Runs the binary as its pod would: with the chart's arguments and role.
    fn run_pod(&self) -> Result<Service> {
        let key = format!("default/{}", self.0);
        let args = HUB.object(DEPLOYMENT, &key)?["spec"]["template"]["spec"]["containers"][0]["args"].take();
        let args = serde_json::from_value::<Vec<String>>(args)?;
        let mut command = HUB.command(BINARY);
        command.env("KUBECONFIG", HUB.kubeconfig_for(&HUB.token(&key, &[])?)?);
        let pod = Service::start(
            command.args(args.iter().map(|arg| arg.replace("$(LEASE_NAMESPACE)", "default"))),
        )?;
        eventually("it leads", || pod.is_leader())?;
        Ok(pod)
    }

    fn status(&self) -> Result<Value> {
        let output = HUB
            .command(BINARY)
            .args(["status", "-o", "json", "-l", &format!("shard={}", self.0)])
            .output()?;
        let status: Value = serde_json::from_slice(&output.stdout)?;
        assert_eq!(output.status.code(), Some((status["protected"] != true).into()), "{status}");
        Ok(status)
    }

    fn expect_problem(&self, cause: &str) -> Result<()> {
        eventually(&format!("status names {cause:?}"), || {
            let status = self.status()?;
            anyhow::ensure!(status["problems"].to_string().contains(cause), "{status}");
            Ok(true)
        })
    }

    fn lease(&self) -> Result<String> {
        Ok(self.status()?["instances"][0]["lease"].as_str().unwrap_or_default().to_owned())
    }
}

/// The statuses with which the hub refuses a new taint, a mark and the removal of a taint. All are dry runs.
fn refusals(writer: &Api, name: &str) -> [Option<u16>; 3] {
    let new = json!({"key": UNREACHABLE, "effect": "NoSelect", "timeAdded": seconds_ago(0)});
    let unknown = condition(ocm::AVAILABLE, "Unknown").with(json!({"lastTransitionTime": seconds_ago(0)}));
    let patches = [
        ("", json!({"spec": {"taints": [{"key": "gpu", "effect": "NoSelect"}, new]}})),
        ("/status", json!({"status": {"conditions": [unknown]}})),
        ("", json!({"spec": {"taints": null}})),
    ];
    patches.map(|(part, patch)| {
        let written =
            writer.request("PATCH", &format!("{}{part}?dryRun=All", ocm::CLUSTER.path(name)), &patch);
        written.err().map(|error| ApiError::status_of(&error).unwrap_or_default())
    })
}

#[test]
fn the_chart_claims_no_protection_that_is_not_there() -> Result<()> {
    let release = Release("claims");
    release.assert_refused("install", &[], "Hosted mode")?;
    release.assert_refused("template", &["--set=extraArgs={--dry-run}"], "not in extraArgs")?;
    release.assert_refused("template", &["--kube-version=1.29.9-eks-1"], "Set takeOver.enabled=false")?;
    for (flag, policies) in [
        ("--set=takeOver.enabled=true", 2),
        ("--set=dryRun=true", 0),
        ("--set=kubeconfig.secretName=hub", 0),
        ("--set=kubeconfig.secretName=hub,takeOver.remote=true", 1),
    ] {
        let rendered = answer(&mut release.helm("template", &[flag])?)?;
        assert_eq!(rendered.matches("validationActions: [Deny]").count(), policies, "{flag}");
    }
    Ok(())
}

#[test]
fn the_policy_refuses_only_the_stock_users_taints_and_marks_in_its_shard() -> Result<()> {
    let release = Release("taken");
    let stock = release.stock()?;
    HUB.create(&cluster("not-taken", "True"))?;
    for (label, value) in [("tier", "edge"), ("retired", "")] {
        HUB.create(&cluster(label, "True").with_label("shard", "also").with_label(label, value))?;
    }
    let selector = r"--set=clusterSelector=shard in (taken\, also)\,tier!=edge\,!retired";
    answer(&mut release.helm("install", &[selector])?)?;
    release.set_ready(1, 3600)?;

    eventually_eq("the policy is in force", &CLOSED, || Ok(refusals(&stock, "taken")))?;
    for outside in ["not-taken", "tier", "retired"] {
        assert_eq!(refusals(&stock, outside), OPEN, "{outside}");
    }
    assert_eq!(refusals(&HUB, "taken"), OPEN);
    stock.patch(ocm::CLUSTER, "taken", &json!({"metadata": {"finalizers": ["example.com/clean-up"]}}))?;
    let denied = [condition("HubAcceptedManagedCluster", "False"), condition(ocm::AVAILABLE, "True")];
    stock.patch_status(ocm::CLUSTER, "taken", &json!({"conditions": denied})).map(drop)
}

#[test]
fn the_policy_opens_when_no_replica_has_worked_for_five_minutes_and_status_says_so() -> Result<()> {
    let release = Release("opens");
    let stock = release.stock()?;
    let expect =
        |what: &str, want: [Option<u16>; 3]| eventually_eq(what, &want, || Ok(refusals(&stock, "opens")));
    answer(&mut release.helm("install", &[])?)?;
    release.set_ready(2, 3600)?;
    let pod = release.run_pod()?;
    expect("it is closed", CLOSED)?;
    eventually("status says so", || Ok(release.status()?["protected"] == true))?;
    let lease = release.lease()?;
    assert!(pod.terminate()?.success());
    release.expect_problem("no replica holds the Lease")?;

    let only_frees = [Some(403), Some(403), None];
    release.set_ready(0, 3600)?;
    expect("at 0 replicas, the Lease keeps it closed", only_frees)?;
    HUB.patch(Kind::LEASE, &lease, &renewed_ago(310))?;
    expect("it opens", OPEN)?;
    release.set_ready(0, 5)?;
    expect("an outage of the whole hub does not open it", only_frees)?;

    // Going back and taking over again would freeze the API server's copy of the Deployment.
    answer(&mut release.helm("upgrade", &["--set=takeOver.enabled=false"])?)?;
    expect("going back opens it", OPEN)?;
    answer(&mut release.helm("upgrade", &["--set=takeOver.enabled=true"])?)?;
    release.set_ready(2, 0)?;
    expect("it closes again", CLOSED)?;

    HUB.delete(Kind::LEASE, &lease)?;
    HUB.delete(DEPLOYMENT, "default/opens")?;
    expect("it opens when our namespace is emptied", OPEN)
}

#[test]
fn going_back_is_refused_while_the_brake_holds_and_an_uninstall_leaves_no_hold() -> Result<()> {
    let (release, silent) = (Release("leaves"), ["leaves-0", "leaves-1"]);
    release.stock()?;
    for name in silent {
        HUB.create(&ocm::lease(name))?;
        HUB.create(&cluster(name, "True").with_label("shard", "leaves"))?;
    }
    answer(&mut release.helm("install", &[])?)?;
    let pod = release.run_pod()?;
    silent.iter().try_for_each(|name| renew(&HUB, name, 400))?;
    eventually("the brake holds them", || {
        let status = release.status()?;
        Ok(status["held"] == json!(silent) && status["instances"][0]["brake"]["engaged"] == true)
    })?;

    let back = "--set=takeOver.enabled=false";
    release.assert_refused("upgrade", &[back], "the brake holds")?;
    answer(&mut release.helm("upgrade", &[back, "--set=takeOver.force=true"])?)?;
    release.expect_problem("no admission policy")?;

    assert!(pod.terminate()?.success());
    assert_eq!(taints(&HUB, silent[0])?, [UNHEALTHY], "a pod with a successor clears nothing");
    let pod = release.run_pod()?;
    answer(HUB.command(HELM.path()?).args(["uninstall", "leaves"]))?;
    pod.terminate()?;
    silent.iter().try_for_each(|name| expect_taints(&HUB, name, &[]))?;
    let binding = Kind::new("rbac.authorization.k8s.io/v1", "ClusterRoleBinding");
    assert_eq!(HUB.get(binding, "leaves-default-clean-up")?, None, "{}", pod.log_tail());
    Ok(())
}

#[test]
fn a_policy_that_binds_nobody_is_reported_where_the_chart_cannot_look() -> Result<()> {
    let release = Release("unseen");
    release.stock()?;
    answer(&mut release.helm("install", &[])?)?;
    HUB.delete(Kind::new("v1", "ServiceAccount"), "default/stock-unseen")?;
    let _pod = release.run_pod()?;
    release.expect_problem("default/stock-unseen, which does not exist")?;
    let lease = release.lease()?;
    eventually_eq("it is an Event", &["TakeOverIneffective"], || events(&lease["default/".len()..]))
}

#[test]
fn a_replica_turns_unready_when_nobody_has_led_for_a_minute() -> Result<()> {
    let reader = HUB.account(
        "no-lease",
        &[rule(ocm::CLUSTER.group(), &["managedclusters"], &["get", "list", "watch"])],
    )?;
    let leader = start_protected(HUB.command(BINARY), "led", &[])?;
    eventually("it leads", || leader.is_leader())?;
    let standby = start_protected(HUB.command(BINARY), "led", &[])?;
    let refused = start(reader.command(BINARY), "unled", &[])?;
    within(Duration::from_mins(3), "it is unready", || {
        std::thread::sleep(Duration::from_secs(1));
        Ok(!refused.is_ready()?)
    })?;
    assert!(leader.is_ready()? && standby.is_ready()?);
    Ok(())
}
