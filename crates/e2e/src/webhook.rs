//! interpreter-service, called as Karmada calls it.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use hubside_testhub::tls::Authority;
use hubside_testhub::{Http, Kind, Scratch, Service, With, command, free_port, workspace};
use serde_json::{Value, json};

use crate::Binaries;

/// The example scripts, from the workspace's root.
pub const CUSTOMIZATIONS: &str = "examples/customizations";

/// The running webhook, with the example scripts loaded.
pub struct Webhook {
    /// The process and its admin port.
    pub service: Service,
    /// A client for the webhook's port.
    pub https: Http,
    /// The CA of its certificate.
    pub authority_file: PathBuf,
    _files: Scratch,
}

impl Webhook {
    /// Starts it, with more `flags`.
    pub fn start(binaries: &Binaries, flags: &[String]) -> Result<Self> {
        let (files, authority, port) = (Scratch::new()?, Authority::new()?, free_port()?);
        let (certificate, key) = authority.issue()?.write(files.path())?;
        let service = Service::start(
            command(binaries.path("interpreter-service"))
                .args(["serve", &format!("--webhook-listen=127.0.0.1:{port}")])
                .args(["--tls-cert-file".as_ref(), certificate.as_path()])
                .args(["--tls-private-key-file".as_ref(), key.as_path()])
                .args(["--customizations".into(), workspace::root().join(CUSTOMIZATIONS)])
                .args(flags),
        )?;
        let authority_file = files.write("ca.crt", authority.pem())?;
        Ok(Self { service, https: Http::tls(port, &authority.pem())?, authority_file, _files: files })
    }

    /// Sends a [`request`], and gives the text of the reply.
    pub fn send(&self, request: &str) -> Result<String> {
        let reply = self.https.send("POST", "/interpret", "application/json", request.as_bytes())?;
        ensure!(reply.status == 200, "the webhook answered {}: {}", reply.status, reply.body);
        Ok(reply.body)
    }

    /// The `response` to a [`request`], which must be a success.
    pub fn ask(&self, request: &str) -> Result<Value> {
        let response = serde_json::from_str::<Value>(&self.send(request)?)?["response"].take();
        ensure!(response["successful"] == true, "the webhook failed: {}", response["status"]);
        Ok(response)
    }

    /// What Karmada would write to a member cluster that has `observed`.
    pub fn retain(&self, desired: &Value, observed: &Value) -> Result<Value> {
        let response = self.ask(&request("Retain", desired, json!({ "observedObject": observed }))?)?;
        let patch = BASE64_STANDARD.decode(response["patch"].as_str().context("nothing was retained")?)?;
        let mut retained = desired.clone();
        json_patch::patch(&mut retained, &serde_json::from_slice::<json_patch::Patch>(&patch)?)?;
        Ok(retained)
    }
}

/// The body that asks for `operation` on `object`, with that operation's further `members`.
pub fn request(operation: &str, object: &Value, members: Value) -> Result<String> {
    let kind = Kind::of(object)?;
    let request = json!({
        "uid": "7b1c6a52-0d0e-4f0b-9d55-3f1f4c1d2a10",
        "kind": { "group": kind.group(), "version": kind.api_version.rsplit('/').next(), "kind": kind.name },
        "name": object["metadata"]["name"],
        "namespace": object["metadata"]["namespace"],
        "operation": operation,
        "object": object,
        "replicas": 0,
    });
    let context = json!({ "apiVersion": "config.karmada.io/v1alpha1", "kind": "ResourceInterpreterContext" });
    Ok(context.with(json!({ "request": request.with(members) })).to_string())
}

/// A Service as the control plane has it, and as a member cluster does.
pub fn service_pair() -> (Value, Value) {
    let spec = json!({ "selector": { "app": "web" }, "ports": [{ "port": 80 }] });
    let desired = Kind::new("v1", "Service").named("shop/web").with(json!({ "spec": spec }));
    (desired.clone(), desired.with(json!({ "spec": { "clusterIP": "10.96.4.17" } })))
}

/// A Pod as the control plane has it, and as a member cluster does.
pub fn pod_pair() -> (Value, Value) {
    let resources = json!({ "requests": { "cpu": "250m", "memory": "128Mi" } });
    let container = json!({ "name": "web", "image": "example.com/web:1.4", "resources": resources });
    let desired =
        Kind::new("v1", "Pod").named("shop/web").with(json!({ "spec": { "containers": [container] } }));
    (
        desired.clone(),
        desired.with(json!({ "spec": { "nodeName": "node-7", "serviceAccountName": "default" } })),
    )
}

/// The example custom kind as the control plane has it, and as a member cluster does.
pub fn worker_pool_pair() -> Result<(Value, Value)> {
    let read = |file: &str| -> Result<Value> {
        let text = fs::read_to_string(workspace::root().join(file));
        Ok(serde_saphyr::from_str(&text.with_context(|| format!("cannot read {file}"))?)?)
    };
    Ok((read("examples/objects/worker-pool.yaml")?, read("examples/objects/worker-pool-observed.yaml")?))
}
