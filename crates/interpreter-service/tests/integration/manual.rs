//! Pins the public interface, and holds the manual to it.

use std::{collections::BTreeSet, fs};

use hubside_testhub::{docs, workspace};

use crate::{BINARY, commands::run, webhook::Webhook};

const PAGE: &str = "docs/interpreter-service.md";

#[test]
fn flags() {
    let commands: [&[&str]; 11] = [
        &[],
        &["serve"],
        &["fixes"],
        &["diff"],
        &["reinterpret"],
        &["unregister"],
        &["test"],
        &["interpret"],
        &["kinds"],
        &["webhook-config"],
        &["completions"],
    ];
    insta::assert_snapshot!(commands.map(|command| docs::help(BINARY, command).unwrap()).join("\n---\n\n"));
    docs::check_flags(PAGE, BINARY).unwrap();
}

#[test]
fn metrics() {
    let metrics = Webhook::start(&[]).metrics().unwrap();
    let names = metrics.names().into_iter().filter(|name| !name.starts_with("process_"));
    insta::assert_snapshot!(names.collect::<Vec<_>>().join("\n"));
    for prefix in ["hubside_interpreter_", "controller_runtime_webhook_", "certwatcher_"] {
        docs::check_metrics(PAGE, prefix, &metrics).unwrap();
    }
}

#[test]
fn routes() {
    let webhook = Webhook::start(&[]);
    let routes = docs::listed(PAGE, "/").unwrap();
    assert_eq!(Vec::from_iter(&routes), ["/interpret"]);
    assert_eq!(webhook.client.get("/interpret").unwrap().header("allow"), Some("POST"));
    assert_eq!(webhook.client.get("/metrics").unwrap().status, 404);
}

#[test]
fn the_manual_lists_exactly_the_fixes() {
    let page = fs::read_to_string(workspace::root().join(PAGE)).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with("What it fixes")).unwrap();
    let last_cells = section.lines().filter_map(|line| line.strip_suffix("` |")?.rsplit("| `").next());
    let listed: BTreeSet<_> = last_cells.flat_map(|cell| cell.split("`, `")).collect();
    let table = run(&["fixes"]).unwrap();
    assert_eq!(listed, table.lines().skip(1).filter_map(|row| row.split(' ').next()).collect());
}
