//! Objects and processes that several tests need.

use std::{path::Path, process::Command, sync::LazyLock, time::Duration};

use anyhow::{Result, ensure};
use hubside_testhub::{
    Lines, Process, Scratch, Service, With, command, kubefleet,
    objects::{condition, seconds_ago},
    workspace,
};
use serde_json::{Value, json};

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_scheduler-watcher");
pub(crate) const PAGE: &str = "docs/scheduler-watcher.md";

/// A placement whose status says that the scheduler is done with it.
pub(crate) fn settled(key: &str, policy: &Value, selected: &[&str]) -> Value {
    kubefleet::scheduled(kubefleet::placement(key, policy), selected)
        .with(json!({"metadata": {"generation": 1}}))
}

/// A condition that last changed `age` seconds ago.
pub(crate) fn dated(kind: &str, status: &str, age: i64) -> Value {
    condition(kind, status).with(json!({"lastTransitionTime": seconds_ago(age)}))
}

/// A binding whose condition `step` has been `False` for `age` seconds, and has none after that.
pub(crate) fn at_step(placement: &str, cluster: &str, step: &str, message: &str, age: i64) -> Value {
    let mut binding = kubefleet::binding(placement, cluster);
    let conditions = binding["status"]["conditions"].as_array_mut().unwrap();
    conditions.truncate(conditions.iter().position(|one| one["type"] == step).unwrap());
    conditions.push(dated(step, "False", age).with(json!({"message": message})));
    binding
}

/// The policy that picks every cluster whose property passes one test.
pub(crate) fn with_property(name: &str, operator: &str, value: &str) -> Value {
    let expression = json!({"name": name, "operator": operator, "values": [value]});
    kubefleet::pick_all_where(&json!({"propertySelector": {"matchExpressions": [expression]}}))
}

/// The patch that sets a label.
pub(crate) fn label(key: &str, value: &str) -> Value {
    json!({}).with_label(key, value)
}

/// What a command that must succeed prints.
pub(crate) fn stdout(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// What a command that must fail complains of.
pub(crate) fn complaint(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    ensure!(!output.status.success() && output.stdout.is_empty(), "{output:?}");
    Ok(String::from_utf8(output.stderr)?)
}

pub(crate) fn next_event(lines: &Lines) -> Result<Value> {
    for _ in 0..8 {
        if let Some(json) = lines.recv_timeout(Duration::from_mins(1))?.strip_prefix("data: ") {
            return Ok(serde_json::from_str(json)?);
        }
    }
    anyhow::bail!("the stream has only keep-alives")
}

/// Claims and finishes all that is due, and gives the names in order.
pub(crate) fn drain(watcher: &Service, wait: u32) -> Result<Vec<String>> {
    let reply = watcher.http().post("/v1/claims", &json!({"max": 1000, "wait": wait}))?;
    ensure!(reply.status == 200, "{reply:?}");
    let mut names = Vec::new();
    for claim in reply.json()?["claims"].as_array().unwrap() {
        let done = watcher.http().post(&answer_path(claim, "done"), &json!({}))?;
        ensure!(done.status == 204, "{done:?}");
        names.push(claim["placement"].as_str().unwrap().to_owned());
    }
    names.sort();
    Ok(names)
}

pub(crate) fn answer_path(claim: &Value, answer: &str) -> String {
    format!("/v1/claims/{}/{answer}", claim["id"].as_str().unwrap())
}

/// Starts the example consumer.
pub(crate) fn consumer(servers: &[&Service], args: &[&str]) -> Result<Process> {
    static EXAMPLE: LazyLock<std::path::PathBuf> = LazyLock::new(|| {
        let path = Path::new(BINARY).with_file_name("examples").join("consumer");
        // `cargo test` builds examples, but not when it is told which tests to run.
        if !path.exists() {
            let mut build = Command::new(env!("CARGO"));
            build.current_dir(workspace::root()).args([
                "build",
                "--package=scheduler-watcher",
                "--example=consumer",
            ]);
            stdout(build.args(path.iter().any(|part| part == "release").then_some("--release"))).unwrap();
        }
        path
    });
    let servers = servers.iter().map(|server| format!("--server={}", server.http().url()));
    Process::spawn(command(&*EXAMPLE).args(servers).args(args))
}

pub(crate) const CPU: &str = "resources.kubernetes-fleet.io/available-cpu";

pub(crate) fn with_cpu(name: &str, cpu: &str) -> Value {
    kubefleet::member_cluster(name).with(json!({"status": {"resourceUsage": {"available": {"cpu": cpu}}}}))
}

/// Writes each list of objects to the file of its name, and gives the command that reads them.
pub(crate) fn on_files(folder: &Scratch, files: &[(&str, &[Value])], args: &str) -> Result<Command> {
    for (name, items) in files {
        folder.write(name, json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string())?;
    }
    let mut command = command(BINARY);
    command.current_dir(folder.path()).args(args.split(' '));
    Ok(command)
}
