//! What users' scripts and dashboards rely on is pinned, and is in the manual.

use anyhow::Result;
use hubside_testhub::docs;

use crate::{BINARY, HUB, start};

const PAGE: &str = "docs/taint-controller.md";

#[test]
fn flags() -> Result<()> {
    let help = [
        &[][..],
        &["run"],
        &["status"],
        &["explain"],
        &["cordon"],
        &["uncordon"],
        &["drain"],
        &["release-brake"],
        &["clear-holds"],
    ]
    .map(|command| docs::help(BINARY, command));
    insta::assert_snapshot!(help.into_iter().collect::<Result<Vec<_>>>()?.join("\n"));
    docs::check_flags(PAGE, BINARY)
}

#[test]
fn metrics() -> Result<()> {
    let service = start(HUB.command(BINARY), "interface", &["--log-format=json"])?;
    let metrics = service.metrics()?;
    let names: Vec<_> = metrics.names().into_iter().filter(|name| !name.starts_with("process_")).collect();
    insta::assert_snapshot!(names.join("\n"));
    docs::check_metrics(PAGE, "hubside_taint_", &metrics)?;
    let shared = names.into_iter().filter(|name| !name.starts_with("hubside_taint_")).collect();
    let listed = ["hubside_", "controller_runtime_", "workqueue_", "rest_client_", "leader_election_"]
        .map(|prefix| docs::listed("docs/reference.md", prefix));
    let listed = listed.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten();
    // This service has no `/v1/`.
    let listed = listed.filter(|name| !name.starts_with("hubside_certificate_")).collect();
    docs::compare("docs/reference.md", &listed, &shared)?;

    let first: serde_json::Value = serde_json::from_str(&service.wait_for_log("starting")?)?;
    assert_eq!(first["service"], "taint-controller");
    Ok(())
}

#[test]
fn an_error_keeps_its_exit_code_when_nobody_reads_it() -> Result<()> {
    let (reader, writer) = std::io::pipe()?;
    drop(reader);
    let ended = HUB.command(BINARY).args(["cordon", "no-such-cluster"]).stderr(writer).status()?;
    assert_eq!(ended.code(), Some(1));
    Ok(())
}
