//! `kinds`, `webhook-config` and `completions`.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use hubside_core::manifest;
use hubside_testhub::{Scratch, command, tls::Authority, workspace};
use serde_json::{Value, json};

use crate::{
    BINARY,
    recorded::cases,
    webhook::{Webhook, request},
};

const URL: &str = "--url=https://interpreter.example.com";
const EXAMPLES: &str = "--customizations=examples/customizations";

/// An API version, a kind and an operation.
type Cell = (String, String, String);

/// Standard output, or else standard error.
pub(crate) fn run(arguments: &[&str]) -> Result<String, String> {
    let output = command(BINARY).current_dir(workspace::root()).args(arguments).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

pub(crate) fn cells(arguments: &[&str]) -> BTreeSet<Cell> {
    let rows: Vec<Value> =
        serde_json::from_str(&run(&[&["kinds", "-ojson"], arguments].concat()).unwrap()).unwrap();
    let cells = rows.iter().flat_map(|row| {
        let operations = row["operations"].as_object().unwrap().keys();
        operations.map(|operation| (text(&row["apiVersion"]), text(&row["kind"]), operation.clone()))
    });
    cells.collect()
}

fn webhook_for(authority: &str, arguments: &[&str]) -> Result<Value, String> {
    let files = Scratch::new().unwrap();
    let file = files.write("ca.crt", authority).unwrap();
    let yaml = run(&[&["webhook-config", "--ca-file", file.to_str().unwrap()], arguments].concat())?;
    Ok(manifest::parse("output", &yaml).unwrap()[0].value["webhooks"][0].take())
}

fn webhook(arguments: &[&str]) -> Result<Value, String> {
    webhook_for(&Authority::new().unwrap().pem(), arguments)
}

/// A rule claims the product of its lists.
fn claims(arguments: &[&str]) -> BTreeSet<Cell> {
    let mut claims = BTreeSet::new();
    for rule in webhook(&[&[URL], arguments].concat()).unwrap()["rules"].as_array().unwrap() {
        let [group, version, kind] = ["apiGroups", "apiVersions", "kinds"].map(|list| {
            assert_eq!(rule[list].as_array().unwrap().len(), 1);
            text(&rule[list][0])
        });
        let api_version = format!("{group}/{version}").trim_start_matches('/').to_owned();
        let operations = rule["operations"].as_array().unwrap().iter();
        claims.extend(operations.map(|operation| (api_version.clone(), kind.clone(), text(operation))));
    }
    claims
}

#[test]
fn exactly_what_is_claimed_is_answered() {
    ["--fixes=none", "--fixes=job-health", "--fixes=all"].into_iter().for_each(assert_claims_are_answered);
}

fn assert_claims_are_answered(fixes: &str) {
    let (server, claimed) =
        (Webhook::start(&[fixes]), claims(&["--include-secrets", "--fixed-only=false", fixes]));
    assert_eq!(claimed, cells(&[fixes]));
    let operations: BTreeSet<_> = claimed.iter().map(|cell| &*cell.2).chain(["InterpretComponent"]).collect();
    for (api_version, kind) in claimed.iter().map(|cell| (&cell.0, &cell.1)).collect::<BTreeSet<_>>() {
        let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}});
        for &operation in &operations {
            let mut request = request(operation, &object);
            request["observedObject"] = object.clone();
            let cell = (api_version.clone(), kind.clone(), operation.to_owned());
            let is_answered = claimed.contains(&cell) || operation == "InterpretStatus";
            assert_eq!(server.ask(&request)["successful"], is_answered, "{cell:?}");
        }
    }
}

#[test]
fn the_claim_can_be_narrowed() {
    type Keeps = fn(&str, &str) -> bool;
    let cases: [(&[&str], Keeps); 6] = [
        (&[], |kind, _| kind != "Secret"),
        (&["--kind=Secret"], |kind, _| kind == "Secret"),
        (&["--kind=pod,apps/v1/Deployment", "--kind=WorkerPool"], |kind, _| {
            ["Pod", "Deployment", "WorkerPool"].contains(&kind)
        }),
        (&["--operation=retain", "--include-secrets"], |_, operation| operation == "Retain"),
        (&["--kind=Job", "--operation=InterpretReplica,ReviseReplica"], |kind, name| {
            kind == "Job" && name.ends_with("Replica")
        }),
        (&["--lua-only"], |kind, _| kind == "WorkerPool"),
    ];
    let all = cells(&[EXAMPLES]);
    for (flags, keeps) in cases {
        let want: BTreeSet<_> = all.iter().filter(|cell| keeps(&cell.1, &cell.2)).cloned().collect();
        assert_eq!(claims(&[&[EXAMPLES, "--fixed-only=false"], flags].concat()), want, "{flags:?}");
    }
}

#[test]
fn only_what_a_fix_or_a_script_answers_is_claimed_and_status_goes_with_health() {
    let pairs = |flags: &[&str]| -> BTreeSet<_> {
        claims(flags).into_iter().map(|(_, kind, operation)| format!("{kind}/{operation}")).collect()
    };
    let cases: [(&[&str], &str); 3] = [
        (
            &["--fixes=job-health,claim-retain"],
            "Job/AggregateStatus Job/InterpretHealth Job/InterpretStatus PersistentVolumeClaim/Retain",
        ),
        (
            &["--kind=Deployment,DaemonSet"],
            "Deployment/AggregateStatus Deployment/InterpretReplica DaemonSet/AggregateStatus",
        ),
        (
            &["--fixes=none", "--customizations=examples/scripts"],
            "Service/Retain CachePool/InterpretHealth CachePool/InterpretStatus QueuePool/InterpretHealth QueuePool/InterpretStatus",
        ),
    ];
    for (flags, want) in cases {
        assert_eq!(pairs(flags), want.split(' ').map(str::to_owned).collect(), "{flags:?}");
    }
}

/// Karmada skips health when it cannot reflect a status, so that must not depend on the webhook.
#[test]
fn the_stored_scripts_reflect_what_the_native_handlers_do() {
    let files = Scratch::new().unwrap();
    let authority = files.write("ca.crt", Authority::new().unwrap().pem()).unwrap();
    files
        .write("all.yaml", run(&["webhook-config", URL, "--ca-file", authority.to_str().unwrap()]).unwrap())
        .unwrap();
    let (stored, native) =
        (Webhook::start(&["--customizations", files.path().to_str().unwrap()]), Webhook::start(&[]));
    // These cases hold objects as an API server gives them.
    let is_served = |name: &str| name.starts_with("InterpretStatus/") && name.contains("/served-");
    for case in cases().into_iter().filter(|case| is_served(case["name"].as_str().unwrap())) {
        let [mut want, mut got] =
            [&native, &stored].map(|webhook| webhook.ask(&case["request"])["rawStatus"].take());
        // Lua has no null, and Karmada reads a zero as it reads nothing.
        let nothing =
            |value: &Value| value.is_null() || *value == 0 || *value == json!({}) || *value == json!([]);
        for status in [&mut want, &mut got].into_iter().filter_map(Value::as_object_mut) {
            status.retain(|_, value| !nothing(value));
        }
        assert!(want.is_null() || want == got, "{}: {want} is not {got}", case["name"]);
    }
    for kind in ["Deployment", "ReplicaSet", "StatefulSet", "HorizontalPodAutoscaler", "PodDisruptionBudget"]
    {
        let labels = [("source", "lua"), ("result", "success"), ("kind", kind)];
        assert!(stored.count("hubside_interpreter_requests_total", &labels).unwrap() > 0, "{kind}");
    }
}

#[test]
fn the_client_config_has_the_address_and_only_certificates() {
    let (first, second) = (Authority::new().unwrap(), Authority::new().unwrap());
    let saved = format!("\u{feff}{}{}{}", first.pem(), first.issue().unwrap().key, second.pem())
        .replace('\n', "\r\n");
    let bundle = BASE64_STANDARD.encode(first.pem() + &second.pem());
    let service = |port| json!({"namespace": "hub", "name": "web", "port": port, "path": "/interpret"});
    for (flag, member, want) in [
        (URL, "url", json!("https://interpreter.example.com/interpret")),
        ("--url=https://[::1]:9443/", "url", json!("https://[::1]:9443/interpret")),
        ("--url=https://example.com/behind/proxy", "url", json!("https://example.com/behind/proxy")),
        ("--service=hub/web", "service", service(443)),
        ("--service=hub/web:9443", "service", service(9443)),
    ] {
        assert_eq!(
            webhook_for(&saved, &[flag]).unwrap()["clientConfig"],
            json!({member: want, "caBundle": bundle})
        );
    }
}

#[test]
fn what_karmada_would_refuse_or_misread_is_an_error() {
    let cases: [(&[&str], &str); 12] = [
        (&[], "required arguments were not provided"),
        (&[URL, "--service=a/b"], "cannot be used with"),
        (&["--url=http://example.com"], "must start with https://"),
        (&["--url=https://me@example.com"], "no user, query or fragment"),
        (&["--url=https://example.com/?a=b"], "no user, query or fragment"),
        (&["--url=https://example.com:99999"], "port that is not from 1 to 65535"),
        (&["--service=web"], "must be a namespace and a name"),
        (&[URL, "--timeout=31s"], "from 1s to 30s"),
        (&[URL, "--name=Hub Side"], "must be lower-case"),
        (&[URL, "--kind=Pod,Deplyment"], r#"nothing answers for the kind "Deplyment""#),
        (&[URL, "--kind=Job", "--operation=ReviseReplica"], r#"nothing answers for the kind "Job""#),
        (&[URL, "--lua-only"], "nothing to register"),
    ];
    for (flags, cause) in cases {
        let error = webhook(flags).unwrap_err();
        assert!(error.contains(cause), "{flags:?}: {error}");
    }
    assert!(webhook_for("a text", &[URL]).unwrap_err().contains("ca.crt: it holds no certificate"));
}

#[test]
fn a_script_takes_the_place_of_native_code() {
    let folder = Scratch::new().unwrap();
    let script =
        json!({"healthInterpretation": {"luaScript": "function InterpretHealth() error('no luck') end"}});
    let customization = json!({
        "apiVersion": "config.karmada.io/v1alpha1",
        "kind": "ResourceInterpreterCustomization",
        "metadata": {"name": "pod"},
        "spec": {"target": {"apiVersion": "v1", "kind": "Pod"}, "customizations": script},
    });
    folder.write("pod.json", customization.to_string()).unwrap();
    let flag = format!("--customizations={}", folder.path().display());

    let table = run(&["kinds", &flag]).unwrap();
    let row =
        table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>()).find(|row| row[1] == "Pod");
    assert_eq!(row.unwrap()[2..], ["native", "native", "-", "-", "native", "native", "lua", "native"]);

    let server = Webhook::start(&[&flag]);
    let failures =
        || server.count("hubside_interpreter_requests_total", &[("source", "lua"), ("result", "error")]);
    assert_eq!(failures().unwrap(), 0);
    let response = server.ask(&crate::webhook::healthy_pod());
    assert!(response["status"]["message"].as_str().unwrap().contains("no luck"), "{response}");
    assert_eq!(failures().unwrap(), 1);
}

#[test]
fn completions_name_the_commands() {
    assert!(run(&["completions", "bash"]).unwrap().contains("webhook-config"));
}
