//! The `interpret` command.

use std::{fs, io::Write, process::Stdio};

use hubside_testhub::{Scratch, command, workspace};
use serde_json::{Value, json};

use crate::{BINARY, scripts::counting};

const EXAMPLE: &str = "-f examples/customizations --desired-file examples/objects/worker-pool.yaml";

struct Outcome {
    succeeded: bool,
    out: String,
    errors: String,
}

fn interpret(arguments: &str, input: &str) -> Outcome {
    let mut command = command(BINARY);
    command.current_dir(workspace::root()).arg("interpret").args(arguments.split_whitespace());
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Outcome { succeeded: output.status.success(), out, errors }
}

fn results(arguments: &str, input: &str) -> Value {
    let outcome = interpret(&format!("{arguments} --output json"), input);
    assert!(outcome.succeeded, "{}", outcome.errors);
    serde_json::from_str(&outcome.out).unwrap()
}

#[test]
fn the_manual_shows_real_output() {
    let page = fs::read_to_string(workspace::root().join("docs/lua.md")).unwrap().replace("\\\n", "");
    let examples: Vec<_> = page.split("$ interpreter-service interpret").skip(1).collect();
    assert_eq!(examples.len(), 1);
    for example in examples {
        let (arguments, shown) = example.split_once("```").unwrap().0.split_once('\n').unwrap();
        let outcome = interpret(arguments, "");
        assert_eq!((outcome.succeeded, &*outcome.out, &*outcome.errors), (true, shown, ""));
    }
}

#[test]
fn every_script_of_the_example_answers_under_karmadactls_label() {
    let observed = "--observed-file examples/objects/worker-pool-observed.yaml";
    let statuses = "--status-file examples/objects/worker-pool-statuses.yaml";
    let rows = [
        (format!("retain {observed}"), "/retained/spec/paused", json!(true)),
        ("interpretReplica".into(), "/requires/resourceRequest/cpu", json!("500m")),
        ("REVISEREPLICA --desired-replica 2".into(), "/revised/spec/workers", json!(2)),
        ("InterpretStatus".into(), "/status", json!({})),
        (format!("AggregateStatus {statuses}"), "/aggregatedStatus/status/readyWorkers", json!(4)),
        ("AggregateStatus".into(), "/aggregatedStatus/status/readyWorkers", json!(0)),
        ("InterpretHealth".into(), "/healthy", json!(false)),
        ("InterpretDependency".into(), "/dependencies/0/name", json!("thumbnail-sizes")),
    ];
    for (operation, pointer, want) in rows {
        let got = results(&format!("{EXAMPLE} --operation {operation}"), "");
        assert_eq!(got.pointer(pointer), Some(&want), "{operation}: {got}");
    }
}

#[test]
fn without_a_script_the_native_handler_answers() {
    let deployment = "apiVersion: apps/v1\r\nkind: Deployment\r\nspec: {replicas: 3}\r\n";
    let got = results("--operation InterpretReplica --observed-file -", deployment);
    assert_eq!(got, json!({"replica": 3, "requires": null}));
}

#[test]
fn print_and_errors_reach_standard_error_as_text() {
    let arguments = "-f - --operation InterpretReplica --desired-file examples/objects/worker-pool.yaml";
    let outcome = interpret(arguments, &counting("WorkerPool", r"print('a\27[2J', 1) error('b\nc')"));
    let errors = "a\\u{1b}[2J 1\nerror: Execute InterpretReplica error: workerpool: <string>:2: b\\nc\n";
    assert_eq!((outcome.succeeded, &*outcome.out, &*outcome.errors), (false, "", errors));
}

#[test]
fn a_failure_exits_non_zero_and_names_the_cause() {
    let rows = [
        ("", "give --check, or --operation"),
        ("--operation Prune", "operation Prune is not supported"),
        ("--operation InterpretComponent", "Execute InterpretComponent error: rule is not enabled"),
        ("--operation Retain", "give both --desired-file and --observed-file"),
        ("--operation InterpretHealth --observed-file -", "give exactly one"),
        ("--operation Retain --observed-file - -f -", "only one file can be -"),
        ("--operation Retain --observed-file examples/objects/worker-pool-statuses.yaml", "holds 2 objects"),
        (
            "--operation AggregateStatus --status-file examples/objects/worker-pool.yaml",
            "yaml:2: expected a member cluster's item",
        ),
        ("--check -f nowhere", "cannot read nowhere"),
    ];
    for (arguments, cause) in rows {
        let outcome = interpret(&format!("{EXAMPLE} {arguments}"), "");
        assert!(!outcome.succeeded && outcome.errors.contains(cause), "{arguments}: {}", outcome.errors);
    }
}

#[test]
fn an_empty_status_file_gets_a_warning() {
    let outcome = interpret(&format!("{EXAMPLE} --operation AggregateStatus --status-file -"), "# none\n");
    assert_eq!((outcome.succeeded, &*outcome.errors), (true, "warning: --status-file holds no items\n"));
}

#[test]
fn an_error_does_not_quote_a_secret() {
    let folder = Scratch::new().unwrap();
    let secret = "apiVersion: v1\nkind: Secret\ntype: kubernetes.io/service-account-token\n";
    let arguments = format!(
        "--operation Retain --observed-file - --desired-file {}",
        folder.write("secret.yaml", secret).unwrap().display()
    );
    for data in ["data: hunter2", "data: 4242424242", "data: {token: [hunter2]}", "data: {token: hunter2"] {
        let Outcome { succeeded, errors, .. } = interpret(&arguments, &format!("{secret}{data}"));
        assert!(!succeeded && !errors.contains("hunter2") && !errors.contains("4242"), "{errors}");
    }
}

#[test]
fn check_refuses_a_wildcard_as_serve_does() {
    let outcome = interpret("--check -f -", &counting("*", "return 1"));
    assert!(!outcome.succeeded && outcome.errors.contains("takes no wildcard"), "{}", outcome.errors);
}

#[test]
fn check_finds_a_script_that_would_fail_at_every_call() {
    let misspelt = counting("Pool", "return 1").replace("GetReplicas", "GetReplica");
    let old_arguments = counting("Pool", "local function first(...) return arg[1] end return first(1)");
    for (file, cause) in [(misspelt, "defines no function GetReplicas"), (old_arguments, "arg is always nil")]
    {
        let outcome = interpret("--check -f -", &file);
        assert!(!outcome.succeeded && outcome.out.contains(cause), "{}", outcome.out);
    }
}

#[test]
fn check_reports_on_every_script_and_runs_none() {
    let folder = Scratch::new().unwrap();
    fs::create_dir(folder.path().join("more")).unwrap();
    folder.write("a.yaml", counting("Good", "end error('ran') do")).unwrap();
    folder.write("b.yaml", "apiVersion: v1\nkind: Namespace").unwrap();
    folder.write("more/c.yaml", counting("Bad", "return return") + &counting("", "")).unwrap();
    let arguments = format!("--check -f {}", folder.path().display());

    let reports = results(&arguments, "");
    assert_eq!(reports[0]["rules"][1], json!({"operation": "InterpretReplica", "result": "PASS"}));
    assert_eq!(reports[1]["skipped"], "not a ResourceInterpreterCustomization, got v1, Kind=Namespace");

    let outcome = interpret(&format!("{arguments} -R"), "");
    assert!(!outcome.succeeded);
    for line in ["\n    InterpretReplica:        ERROR: <string>:2: ", "\nmetadata.name is not set\n"] {
        assert!(outcome.out.contains(line), "{}", outcome.out);
    }
    assert!(interpret("--check -f examples/objects", "").errors.contains("found no customization"));
}
