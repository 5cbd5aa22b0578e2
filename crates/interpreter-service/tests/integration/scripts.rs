//! Scripts in a running server: reloads, runaways and a full backlog.

use std::{fs, io::Read, path::Path, thread};

use anyhow::ensure;
use hubside_testhub::{Process, Scratch, eventually, eventually_eq, tls::Authority};
use serde_json::{Value, json};

use crate::{
    rollout::under_load,
    volume::swap,
    webhook::{Webhook, begin, body, healthy_pod, request, serve},
};

/// A customization whose `GetReplicas` has this body, from its second line on.
pub(crate) fn counting(kind: &str, body: &str) -> String {
    let source = format!("function GetReplicas(obj)\n{body}\nend");
    let target = json!({"apiVersion": "example.com/v1", "kind": kind});
    json!({
        "apiVersion": "config.karmada.io/v1alpha1",
        "kind": "ResourceInterpreterCustomization",
        "metadata": {"name": kind.to_lowercase()},
        "spec": {"target": target, "customizations": {"replicaResource": {"luaScript": source}}},
    })
    .to_string()
}

fn count_of(kind: &str) -> Value {
    request("InterpretReplica", &json!({"apiVersion": "example.com/v1", "kind": kind, "secret": "hunter2"}))
}

fn start(folder: &Path, arguments: &[&str]) -> Webhook {
    Webhook::start(&[&["--customizations", folder.to_str().unwrap()], arguments].concat())
}

fn start_with_scripts(scripts: &[(&str, &str)], arguments: &[&str]) -> (Scratch, Webhook) {
    let folder = Scratch::new().unwrap();
    folder
        .write("all.json", scripts.iter().map(|(kind, body)| counting(kind, body)).collect::<String>())
        .unwrap();
    let webhook = start(folder.path(), arguments);
    (folder, webhook)
}

#[test]
fn swaps_under_load_fail_no_request_and_a_broken_one_keeps_the_last_good_set() {
    let volume = Scratch::new().unwrap();
    // The script moves to another file each time, so a half-swapped volume would have none.
    let mount = |version: u32, body: &str| {
        let write = |folder: &Path| {
            fs::write(folder.join(format!("v{version}.yaml")), counting("Pool", body)).unwrap();
        };
        swap(volume.path(), &format!("..{version}"), write);
    };
    mount(0, "return 0");
    let webhook = start(volume.path(), &["--reload-interval=1ms", "--lua-timeout=30s"]);
    let count = || Ok(webhook.try_ask(&count_of("Pool"))?["replicas"].take());
    let metric = |name: &str| webhook.count(&format!("hubside_interpreter_{name}"), &[]);
    let send = || {
        ensure!(count()?.is_number(), "a request failed");
        Ok(())
    };
    under_load(send, |more_requests| {
        for version in [1, 3, 5] {
            mount(version, &format!("return {version}"));
            eventually_eq("the new script answers", &json!(version), count).unwrap();
            eventually_eq("the set is current", &0, || metric("customizations_stale")).unwrap();

            mount(version + 1, "return return");
            webhook
                .wait_for_log(&format!("v{}.yaml:1: pool: replicaResource: <string>:2:", version + 1))
                .unwrap();
            eventually_eq("the set is stale", &1, || metric("customizations_stale")).unwrap();
            more_requests();
            assert_eq!(count().unwrap(), version);
        }
    });
    assert_eq!(metric("customizations").unwrap(), 1, "each file is read once");
    assert_eq!(metric("customization_reloads_total").unwrap(), 3);
    assert!(metric("customization_reload_errors_total").unwrap() >= 3);
}

#[test]
fn a_kind_can_be_added_and_removed_while_serving() {
    let (folder, webhook) = start_with_scripts(&[], &["--reload-interval=10ms"]);
    let answered = || Ok(webhook.try_ask(&count_of("Pool"))?["successful"] == true);
    assert!(!answered().unwrap());
    let file = folder.write("pool.yml", counting("Pool", "return 1")).unwrap();
    eventually_eq("the kind is answered", &true, answered).unwrap();
    fs::remove_file(file).unwrap();
    eventually_eq("the kind is no longer answered", &false, answered).unwrap();
}

#[test]
fn a_broken_or_missing_folder_stops_the_start() {
    let files = Scratch::new().unwrap();
    Authority::new().unwrap().issue().unwrap().write(files.path()).unwrap();
    files.write("pool.yaml", format!("# A comment\n{}", counting("Pool", "\nreturn ("))).unwrap();
    for (folder, cause) in
        [("", "pool.yaml:2: pool: replicaResource: <string>:4:"), ("gone", "gone: No such file")]
    {
        let mut command = serve(files.path(), 0);
        command.args(["--listen=127.0.0.1:0", "--customizations"]).arg(files.path().join(folder));
        let process = Process::spawn(&mut command).unwrap();
        assert!(!process.wait_for_exit().unwrap().success());
        assert!(process.log().contains(cause), "{cause}: {}", process.log());
    }
}

#[test]
fn a_runaway_fails_its_own_call_and_nothing_of_an_object_is_logged() {
    let runaways = [
        ("Loop", "print(obj.secret) while true do end", "did not finish within 1s"),
        ("Bomb", "local s = obj.secret while true do s = s .. s end", "the limit is 8 MiB"),
        ("Abyss", "return 1 + GetReplicas(obj)", "stack overflow"),
        ("Telltale", "error(obj.secret)", "telltale: <string>:2: hunter2"),
    ];
    let mut scripts = runaways.map(|(kind, body, _)| (kind, body)).to_vec();
    scripts.push(("Pool", "return 4"));
    let (_folder, webhook) =
        start_with_scripts(&scripts, &["--lua-workers=1", "--lua-memory-mib=8", "--log-level=debug"]);
    for (kind, _, cause) in runaways {
        let response = webhook.ask(&count_of(kind));
        assert!(response["status"]["message"].as_str().unwrap().contains(cause), "{response}");
        assert_eq!(webhook.ask(&count_of("Pool"))["replicas"], 4, "after {kind}");
    }
    assert_eq!(webhook.count("hubside_interpreter_lua_timeouts_total", &[]).unwrap(), 1);
    assert!(!webhook.log().contains("hunter2"));
}

#[test]
fn a_script_that_cannot_be_stopped_still_fails_its_request_at_the_limit() {
    let lines = "x = s + 0\n".repeat(20_000);
    let body = format!("local s, x = '1' for i = 1, 23 do s = s .. s end\n{lines}");
    let (_folder, webhook) = start_with_scripts(&[("Slow", &body)], &[]);
    let response = webhook.ask(&count_of("Slow"));
    assert_eq!(response["status"]["message"], "slow: the script did not finish within 1s");
    webhook.kill();
}

#[test]
fn while_every_worker_is_stuck_the_rest_is_served_and_the_backlog_is_bounded() {
    let arguments = ["--lua-workers=1", "--lua-backlog=1", "--lua-timeout=30s"];
    let (_folder, webhook) = start_with_scripts(&[("Loop", "while true do end")], &arguments);
    let question = body(&count_of("Loop"));
    thread::scope(|scope| {
        let calls: Vec<_> = (0..3).map(|_| scope.spawn(|| webhook.post(question.as_bytes()))).collect();
        let finished = || calls.iter().filter(|call| call.is_finished()).count();
        // One runs and one waits. The third is refused at once, and the second when it has waited too long.
        for refused in [1, 2] {
            eventually("a call is refused", || Ok(finished() >= refused)).unwrap();
            assert_eq!(webhook.ask(&healthy_pod())["healthy"], true);
            assert!(webhook.is_ready().unwrap());
            assert_eq!(webhook.http().get("/healthz").unwrap().status, 200);
        }
        assert_eq!(finished(), 2);
        webhook.kill();
        let replies: Vec<_> = calls.into_iter().filter_map(|call| call.join().unwrap().ok()).collect();
        for cause in ["the backlog is full", "none came free within 5s"] {
            let reply = replies.iter().find(|reply| reply.body.contains(cause)).expect(cause);
            assert_eq!((reply.status, reply.header("retry-after").is_some()), (503, true));
        }
    });
}

#[test]
fn a_looping_script_leaves_a_worker_and_the_backlog_to_other_kinds() {
    let arguments = ["--lua-workers=2", "--lua-backlog=1", "--lua-timeout=30s"];
    let (_folder, webhook) =
        start_with_scripts(&[("Loop", "while true do end"), ("Pool", "return 4")], &arguments);
    let question = body(&count_of("Loop"));
    thread::scope(|scope| {
        let calls: Vec<_> = (0..4).map(|_| scope.spawn(|| webhook.post(question.as_bytes()))).collect();
        eventually("a call is refused", || Ok(calls.iter().any(thread::ScopedJoinHandle::is_finished)))
            .unwrap();
        let answer = webhook.try_ask(&count_of("Pool"));
        webhook.kill();
        assert_eq!(answer.unwrap()["replicas"], 4);
    });
}

#[test]
fn replies_that_nobody_reads_count_against_the_budget_for_bodies() {
    let huge = "local s = 'x' for i = 1, 24 do s = s .. s end return 1, { priorityClassName = s }";
    let arguments = [
        "--max-body-bytes=100000",
        "--lua-timeout=30s",
        "--lua-memory-mib=128",
        "--idle-timeout=1h",
        "--read-timeout=1h",
    ];
    let (_folder, webhook) = start_with_scripts(&[("Huge", huge)], &arguments);
    let question = body(&count_of("Huge"));
    let mut unread = Vec::new();
    let mut ask = || {
        let (mut connection, mut start) = (webhook.connect().unwrap(), [0; 150]);
        begin(&mut connection, question.len(), &question);
        connection.read_exact(&mut start).unwrap();
        unread.push(connection);
        String::from_utf8_lossy(&start).into_owned()
    };
    // On a starved machine the script may run out of time, and that reply is too small to count.
    let counts = |head: &String| head.contains("content-length: 1677") || &head[9..12] != "200";
    let statuses: Vec<_> =
        (0..20).map(|_| ask()).filter(counts).take(5).map(|head| head[9..12].to_owned()).collect();
    assert_eq!(statuses, ["200", "200", "200", "200", "503"]);
}
