//! The commands, reading files.

use std::{path::PathBuf, process::Command};

use anyhow::Result;
use hubside_testhub::{Scratch, With, command, ocm, workspace};
use serde_json::{Value, json};

use crate::scene::{BINARY, LIFECYCLE, refusal, stdout};

fn example() -> PathBuf {
    workspace::root().join("examples/objects/addons.yaml")
}

fn on(file: PathBuf, arguments: &[&str]) -> Command {
    let mut command = command(BINARY);
    command.args(arguments).arg("-f").arg(file);
    command
}

#[test]
fn each_command_prints_its_table_and_the_manual_shows_one() -> Result<()> {
    let mut tables = Vec::new();
    for line in
        ["addon mesh", "addon", "cluster east", "placement default/production", "explain mesh west", "status"]
    {
        let table = stdout(&mut on(example(), &line.split(' ').collect::<Vec<_>>()))?;
        tables.push(format!("$ addon-indexer {line} -f examples/objects/addons.yaml\n{table}"));
    }
    insta::assert_snapshot!("tables", tables.join("\n"));
    let manual = std::fs::read_to_string(workspace::root().join("docs/addon-indexer.md"))?;
    assert!(manual.contains(&tables[4]), "the manual lacks:\n{}", tables[4]);
    Ok(())
}

#[test]
fn handover_gives_no_verdict_on_a_part_of_an_export() -> Result<()> {
    let list = |item: &Value| format!("apiVersion: v1\nitems:\n- {item}\nkind: List\n");
    let config =
        json!({ "group": "addon.open-cluster-management.io", "resource": "addontemplates", "name": "t" });
    let template = ocm::addon("templated", &[]).with(json!({ "spec": { "defaultConfigs": [config] } }));
    let plain = ocm::addon("plain", &[]);
    let status =
        json!({ "apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Failure", "code": 403 });
    let cases = [
        (list(&template) + &list(&plain), "needs the stock manager"),
        (format!("{}---\n{status}", list(&plain)), "this is a saved error"),
        (list(&plain) + "metadata: {continue: abc}", "only one page of a list"),
    ];
    let scratch = Scratch::new()?;
    for (text, cause) in cases {
        let output = on(scratch.write("hub.yaml", &text)?, &["handover"]).output()?;
        let said = String::from_utf8(output.stderr)?;
        assert!(!output.status.success() && said.contains(cause), "{text}: {said}");
    }
    Ok(())
}

#[test]
fn a_variable_for_run_does_not_reach_a_command() -> Result<()> {
    let variables = [("HUBSIDE_OUTPUT", "yaml"), ("HUBSIDE_LIFECYCLE", "other")];
    let table = stdout(&mut on(example(), &["addon"]))?;
    assert_eq!(stdout(on(example(), &["addon"]).envs(variables))?, table);
    let run = command(BINARY).arg("run").env("HUBSIDE_LOG_LEVEL", "loud").output()?;
    assert!(String::from_utf8(run.stderr)?.contains("invalid value 'loud' for '--log-level"));
    Ok(())
}

#[test]
fn a_file_as_windows_saves_it_gives_the_same_yaml() -> Result<()> {
    let (scratch, arguments) = (Scratch::new()?, ["addon", "mesh", "-o", "yaml"]);
    let saved = format!("\u{feff}{}", std::fs::read_to_string(example())?.replace('\n', "\r\n"));
    let answer = stdout(&mut on(example(), &arguments))?;
    assert_eq!(stdout(&mut on(scratch.write("saved.yaml", saved)?, &arguments))?, answer);
    insta::assert_snapshot!("addon_as_yaml", answer);
    Ok(())
}

#[test]
fn explain_warns_of_lost_configs_and_of_unreadable_objects() -> Result<()> {
    let configs = json!({ "spec": { "defaultConfigs": [{ "resource": "configmaps" }] } });
    let items = [
        ocm::addon("mesh", &["default/all"]).with(configs.clone()).with_annotation(LIFECYCLE, "hubside"),
        ocm::addon("stock", &["default/all"]).with(configs),
        ocm::addon("typo", &[]).with(json!({ "spec": { "installStrategy": { "type": "placements" } } })),
        ocm::placement("default/all").with(json!({ "spec": { "tolerations": [{ "operator": "Exists" }] } })),
        ocm::decision("default/all", 1, &["east"]).with(json!({ "metadata": { "namespace": null } })),
        ocm::decision("default/all", 2, &["west"]).with(json!({ "status": { "decisions": 7 } })),
    ];
    let scratch = Scratch::new()?;
    let file = scratch.write("list.json", json!({ "kind": "List", "items": items }).to_string())?;
    let explain = |addon, flags: &[&str]| -> Result<Value> {
        Ok(serde_json::from_str(&stdout(
            on(file.clone(), &["explain", addon, "east", "-ojson"]).args(flags),
        )?)?)
    };
    let (ours, stock) = (explain("mesh", &["--rollout=false"])?, explain("stock", &[])?);
    assert_eq!([&ours["management"], &ours["state"]], ["placed", "missing"]);
    assert!(ours["warnings"][0].as_str().unwrap().contains("Configured condition"), "{ours}");
    assert_eq!(stock["warnings"], json!([ours["warnings"][1]]));
    assert!(
        stock["warnings"][0].as_str().unwrap().contains("default/all-decision-2 is unreadable"),
        "{stock}"
    );
    assert_eq!(explain("mesh", &["--lifecycle=addon-manager"])?["management"], "unmanaged");
    assert_eq!(stock["management"], "unmanaged");
    assert_eq!(
        explain("typo", &[])?["warnings"][0],
        "typo: the strategy type is unknown, and is taken as Manual"
    );

    let beside_table =
        String::from_utf8(on(file, &["explain", "mesh", "east", "--rollout=false"]).output()?.stderr)?;
    assert!(beside_table.contains("warning: mesh: the add-on declares configs"), "{beside_table}");
    Ok(())
}

#[test]
fn names_stay_text_and_unknown_ones_are_refused() -> Result<()> {
    let scratch = Scratch::new()?;
    let file = scratch.write("odd.json", ocm::addon("mesh", &["default/a\n\u{1b}[2J"]).to_string())?;
    let output = on(file, &["addon"]).output()?;
    for (text, lines) in [(output.stdout, 2), (output.stderr, 1)] {
        let text = String::from_utf8(text)?;
        assert!(text.contains(r"a\n\u{1b}[2J") && text.lines().count() == lines, "{text}");
    }
    for (arguments, message) in [
        (&["cluster", "north"][..], r#"error: there is no cluster "north""#),
        (&["placement", "default/test"], r#"error: there is no placement "default/test""#),
        (&["explain", "mesh", "north"], r#"error: there is no cluster "north""#),
        (&["explain", "logs", "east"], r#"error: there is no add-on "logs""#),
    ] {
        assert_eq!(refusal(&mut on(example(), arguments))?, message);
    }
    Ok(())
}

#[test]
fn a_placement_that_drops_offline_clusters_is_warned_of_and_the_taint_is_named() -> Result<()> {
    const UNREACHABLE: &str = "cluster.open-cluster-management.io/unreachable";
    let taints = json!({ "spec": { "taints": [{ "key": UNREACHABLE, "effect": "NoSelect" }] } });
    let items = [
        ocm::addon("mesh", &["default/all"]).with_annotation(LIFECYCLE, "hubside"),
        ocm::placement("default/all"),
        ocm::cluster("east", "Unknown").with(taints),
        ocm::installation("east", "mesh"),
    ];
    let scratch = Scratch::new()?;
    let file = scratch.write("list.json", json!({ "kind": "List", "items": items }).to_string())?;
    for query in ["addon", "addon mesh", "cluster east", "placement default/all", "explain mesh east"] {
        for is_kept in [false, true] {
            let mut command = on(file.clone(), &query.split(' ').collect::<Vec<_>>());
            let warning =
                String::from_utf8(command.arg(format!("--keep-offline={is_kept}")).output()?.stderr)?;
            assert_ne!(
                warning.contains("default/all drops a cluster that goes offline"),
                is_kept,
                "{query}: {warning}"
            );
        }
    }
    let explanation = stdout(&mut on(file, &["explain", "mesh", "east"]))?;
    assert!(explanation.contains(&format!("the cluster has the taint {UNREACHABLE}")), "{explanation}");
    Ok(())
}

#[test]
fn the_folder_of_examples_is_read_although_it_holds_other_files() -> Result<()> {
    let table = stdout(&mut on(workspace::root().join("examples/objects"), &["addon"]))?;
    assert!(table.lines().any(|row| row.starts_with("mesh ")), "{table}");
    Ok(())
}
