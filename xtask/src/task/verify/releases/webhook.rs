//! The notes lead to a name and a CA with which the webhook can be called, before and after an upgrade.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use hubside_testhub::tls::Authority;
use hubside_testhub::{With, command, workspace};
use serde_json::{Value, json};

use super::Cluster;
use super::pod::{Pod, SECRET};
use crate::chart::{INTERPRETER, text};
use crate::program::{output, refused};
use crate::webhook::{CUSTOMIZATIONS, request, worker_pool_pair};

const NAMESPACE: &str = INTERPRETER.namespace;
const NAME: &str = INTERPRETER.name;

pub(super) fn generated_certificate(cluster: &Cluster) -> Result<Pod> {
    let secret = || {
        Ok::<_, anyhow::Error>(cluster.hub.object(SECRET, &format!("{NAMESPACE}/{NAME}-tls"))?["data"].take())
    };
    cluster.install(INTERPRETER, NAME, &[&scripts()])?;
    let (first, pod) = (secret()?, Pod::start(cluster, INTERPRETER, NAME)?);
    let registered = client_config(cluster, &pod)?;
    ask(&mut curl(cluster, &pod, &registered)?)?;
    let outside = registered.with(json!({ "url": "https://interpreter.example.com:443/interpret" }));
    refused(&mut curl(cluster, &pod, &outside)?, "interpreter.example.com")?;

    cluster.install(INTERPRETER, NAME, &["--reset-then-reuse-values", "--set=replicaCount=3"])?;
    ensure!(secret()? == first, "helm upgrade replaced the certificate");

    output(cluster.helm(INTERPRETER)?.args(["rollback", NAME]))?;
    ensure!(secret()? == first, "helm rollback replaced the certificate");
    cluster.hub.delete(SECRET, &format!("{NAMESPACE}/{NAME}-tls"))?;
    cluster.install(INTERPRETER, NAME, &["--reset-then-reuse-values"])?;
    let renewed = secret()?;
    ensure!(renewed != first && renewed["ca.crt"] == first["ca.crt"], "a renewal must keep only the CA");

    // A new name needs a new certificate, which the CA that Karmada already has must accept.
    let names =
        "--set=certificate.extraDnsNames={interpreter.example.com},certificate.extraIpAddresses={192.0.2.10}";
    cluster.install(INTERPRETER, NAME, &["--reset-then-reuse-values", names])?;
    let pod = Pod::start(cluster, INTERPRETER, NAME)?;
    ask(&mut curl(cluster, &pod, &outside)?)?;
    ask(&mut curl(cluster, &pod, &outside.with(json!({ "url": "https://192.0.2.10:443/interpret" })))?)?;
    Ok(pod)
}

pub(super) fn own_certificate(cluster: &Cluster) -> Result<()> {
    let authority = Authority::new()?;
    let identity = authority.issue()?;
    let data = json!({ "stringData": { "tls.crt": identity.certificate, "tls.key": identity.key } });
    cluster.hub.create(&SECRET.named(&format!("{NAMESPACE}/own")).with(data))?;
    let values = json!({
        "webhookUrl": "https://localhost:443",
        "shutdownDelay": "0s",
        "certificate": { "mode": "existing", "existingSecret": "own", "caBundle": authority.pem() },
    });
    // As an editor on Windows would save it.
    let saved = format!("\u{feff}# Ours\n{}", serde_saphyr::to_string(&values)?).replace('\n', "\r\n");
    let file = cluster.hub.scratch().write("own-values.yaml", saved)?;
    cluster.install(INTERPRETER, NAME, &[&scripts(), &format!("--values={}", file.display())])?;
    let pod = Pod::start(cluster, INTERPRETER, NAME)?;
    ask(&mut curl(cluster, &pod, &client_config(cluster, &pod)?)?)?;
    pod.finish(cluster)
}

fn scripts() -> String {
    let file = workspace::root().join(CUSTOMIZATIONS).join("worker-pool.yaml");
    format!(r"--set-file=customizations.files.worker-pool\.yaml={}", file.display())
}

fn client_config(cluster: &Cluster, pod: &Pod) -> Result<Value> {
    let printed = pod.follow_notes(cluster)?;
    ensure!(printed.contains("WorkerPool"), "the configuration lacks the scripted kind:\n{printed}");
    Ok(serde_saphyr::from_str::<Value>(&printed)?["webhooks"][0]["clientConfig"].take())
}

/// Calls the configuration's URL and trusts only its CA. Whatever the host, it connects to the pod on loopback.
fn curl(cluster: &Cluster, pod: &Pod, config: &Value) -> Result<Command> {
    let url = text(&config["url"]);
    let service_port = url.rsplit([':', '/']).nth(1).context("the URL has no port")?.parse()?;
    let authority =
        cluster.hub.scratch().write("ca.crt", BASE64_STANDARD.decode(text(&config["caBundle"]))?)?;
    let mut curl = command("curl");
    curl.args(["--disable", "--silent", "--show-error", "--max-time", "60", "--cacert"]).arg(authority);
    curl.args(["--connect-to", &format!("::127.0.0.1:{}", pod.behind_service(NAME, service_port)?)]);
    curl.args(["--header", "content-type: application/json", "--data-binary"]);
    curl.args([&request("InterpretReplica", &worker_pool_pair()?.0, json!({}))?, url]);
    Ok(curl)
}

fn ask(curl: &mut Command) -> Result<()> {
    let reply: Value = serde_json::from_str(&output(curl)?)?;
    ensure!(reply["response"]["replicas"] == 5, "the script answered {reply}");
    Ok(())
}
