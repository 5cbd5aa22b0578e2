//! An API server before Kubernetes 1.31. No such program is among the tools, so a stand-in gives its version.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
};

use hubside_testhub::{Scratch, With, eventually, tls::Authority};
use serde_json::json;

use crate::{
    commands::run,
    karmada::issue,
    webhook::{Webhook, request},
};

/// Starts a server that has no objects, and gives the flag for its kubeconfig.
fn start(files: &Scratch) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut connection in listener.incoming().flatten() {
            let head: Vec<_> = BufReader::new(&connection)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let (code, body) = match head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default()
            {
                "/version" => (200, json!({"major": "1", "minor": "30+"})),
                path if path.contains("/hubside") => {
                    (404, json!({"reason": "NotFound", "details": {"name": "hubside"}}))
                }
                _ => (200, json!({"metadata": {}, "items": []})),
            };
            write!(connection, "HTTP/1.1 {code} -\r\nconnection: close\r\n\r\n{body}").ok();
        }
    });
    let config = json!({
        "current-context": "old",
        "clusters": [{"name": "old", "cluster": {"server": server}}],
        "users": [{"name": "old", "user": {}}],
        "contexts": [{"name": "old", "context": {"cluster": "old", "user": "old"}}],
    });
    format!("--kubeconfig={}", files.write("kubeconfig", config.to_string()).unwrap().display())
}

#[test]
fn diff_fails_and_serve_leaves_out_the_fix_that_it_would_refuse() {
    let (files, authority) = (Scratch::new().unwrap(), Authority::new().unwrap());
    let kubeconfig = start(&files);
    let error = run(&["diff", &kubeconfig]).unwrap_err();
    assert!(error.contains("is Kubernetes 1.30, and the oldest that is supported is 1.31"), "{error}");

    issue(&files, &authority);
    let ca_file = format!("--ca-file={}", files.path().join("ca.crt").display());
    let webhook = Webhook::spawn_with(
        files.path(),
        &authority.pem(),
        &[&kubeconfig, &ca_file, "--url=https://example.com"],
    );
    webhook.wait_for_log("job-status is left out").unwrap();
    let complete = json!([{"status": {"conditions": [{"type": "Complete", "status": "True"}]}}]);
    let request = request("AggregateStatus", &json!({"apiVersion": "batch/v1", "kind": "Job"}))
        .with(json!({"aggregatedStatus": complete}));
    let is_karmadas = || Ok(webhook.patched(&request)["status"]["conditions"][1].is_null());
    eventually("SuccessCriteriaMet is not added", is_karmadas).unwrap();
}
