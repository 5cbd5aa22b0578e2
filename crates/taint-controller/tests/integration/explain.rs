//! The `explain` command.

use std::process::Command;

use anyhow::Result;
use hubside_testhub::{Scratch, With, command, free_port, ocm, rule};
use serde_json::{Value, json};

use crate::{BINARY, HUB};

const FLEET: &str = include_str!("../../../../examples/objects/ocm-clusters.yaml");

pub(crate) fn answer(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

pub(crate) fn refusal(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    let error = String::from_utf8(output.stderr)?;
    assert_eq!((output.status.code(), error.lines().count()), (Some(1), 1), "{error}");
    Ok(error)
}

#[test]
fn files_are_explained_however_they_were_saved() -> Result<()> {
    let scratch = Scratch::new()?;
    let explain = |text: &str| {
        let file = scratch.write("fleet.yaml", text)?;
        answer(command(BINARY).args(["explain", "--now=2026-01-02T03:10:00Z", "-f"]).arg(file))
    };
    let table = explain(FLEET)?;
    insta::assert_snapshot!(table);
    assert_eq!(explain(&format!("\u{feff}---\n{FLEET}---\n").replace('\n', "\r\n"))?, table);
    Ok(())
}

#[test]
fn a_cluster_on_the_hub_is_explained_with_a_kubeconfig_however_it_was_saved() -> Result<()> {
    HUB.create(&ocm::lease("explained"))?;
    HUB.create(&ocm::cluster("explained", "False"))?;
    let kubeconfig = std::fs::read_to_string(HUB.kubeconfig())?;
    let kubeconfig =
        HUB.scratch().write("windows", format!("\u{feff}# saved by hand\r\n{kubeconfig}\r\n"))?;
    let json =
        answer(command(BINARY).args(["explain", "explained", "-o", "json", "--kubeconfig"]).arg(kubeconfig))?;
    let [row]: [Value; 1] = serde_json::from_str(&json)?;
    assert_eq!([&row["taints"], &row["wanted"]], [&json!([]), &json!(["unavailable"])]);
    assert!(row["heartbeatAgeSeconds"].is_u64() && row["leaseExpired"] == false, "{row}");
    Ok(())
}

#[test]
fn other_taints_are_shown_and_the_default_role_needs_no_leases() -> Result<()> {
    let taint =
        json!({"key": "gpu", "value": "a100", "effect": "NoSelect", "timeAdded": "2026-01-02T03:04:05Z"});
    HUB.create(&ocm::cluster("foreign", "True").with(json!({"spec": {"taints": [taint]}})))?;
    let reader = HUB.account("no-leases", &[rule(ocm::CLUSTER.group(), &["managedclusters"], &["list"])])?;
    let table = answer(reader.command(BINARY).args(["explain", "foreign"]))?;
    assert!(table.contains("it also has the taint gpu=a100:NoSelect"), "{table}");

    let output = reader.command(BINARY).args(["explain", "foreign", "-o", "json"]).output()?;
    assert!(String::from_utf8(output.stderr)?.contains("warning: heartbeats are not shown"));
    let [row]: [Value; 1] = serde_json::from_slice(&output.stdout)?;
    assert_eq!([&row["otherTaints"], &row["heartbeatAgeSeconds"]], [&json!([taint]), &Value::Null]);
    Ok(())
}

#[test]
fn a_failure_is_one_line_that_names_the_cause() -> Result<()> {
    let nowhere = json!({
        "clusters": [{"name": "c", "cluster": {"server": format!("https://127.0.0.1:{}", free_port()?)}}],
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "current-context": "c",
    });
    let with_kubeconfig = |name: &str, text: &str| -> Result<Command> {
        let mut command = command(BINARY);
        command.env("KUBECONFIG", HUB.scratch().write(name, text)?);
        Ok(command)
    };
    let cases = [
        (HUB.command(BINARY), "no-such", "no ManagedCluster named \"no-such\""),
        (HUB.command(BINARY), "--context=no-such", "no-such"),
        (HUB.account("powerless", &[])?.command(BINARY), "east", "cannot list resource \"managedclusters\""),
        (with_kubeconfig("nowhere", &nowhere.to_string())?, "east", "cannot reach the hub at 127.0.0.1:"),
        (with_kubeconfig("broken", "clusters: [\n")?, "east", "not a valid kubeconfig"),
        (command(BINARY), "--filename=no-such.yaml", "no-such.yaml"),
    ];
    for (mut command, argument, cause) in cases {
        let error = refusal(command.args(["explain", argument]))?;
        assert!(error.contains(cause), "{error}");
    }
    Ok(())
}
