//! A pod that calls a release with curl, through the cluster's DNS and its Service.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use hubside_e2e::chart::{INTERPRETER, items, text};
use hubside_e2e::program::output;
use hubside_e2e::webhook::{request, service_pair};
use hubside_e2e::{Node, Release, node};
use hubside_testhub::{Kind, Process, With, tools};
use serde_json::{Value, json};

use crate::hub::{CONFIG_MAP, POD, RBAC, SECRET, SERVICE_ACCOUNT, wait};

/// The flag that gives `helm test` our image.
pub(crate) const TEST_IMAGE: &str = "--set=testImage=curl:local";
/// Its projected token for the audience `hubside`.
pub(crate) const TOKEN: &str = "/caller/token";
/// The token that any pod has, for the API server.
pub(crate) const DEFAULT_TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";

pub(crate) struct Caller<'a> {
    node: &'a Node,
    pod: String,
    /// The Service, on its port with TLS if it has one.
    pub(crate) url: String,
}

/// Requests without end, each on a new connection.
pub(crate) struct Load(Process);

pub(crate) fn load_curl(node: &Node) -> Result<()> {
    node.load("curl", "local", || {
        let image = node::busybox()?;
        image.add_program(&tools::installed("curl").context("curl is missing")?, "bin/curl")?;
        Ok(image)
    })
}

impl<'a> Caller<'a> {
    /// Starts one that trusts the CA of the release's certificate, and has its role of this suffix, if any.
    pub(crate) fn start(node: &'a Node, release: &Release, role: Option<&str>) -> Result<Self> {
        let secret = node.get(SECRET, &release.key("-tls"))?.unwrap_or_default();
        let authority = String::from_utf8(BASE64_STANDARD.decode(text(&secret["data"]["ca.crt"]))?)?;
        Self::trusting(node, release, role, &authority)
    }

    pub(crate) fn trusting(
        node: &'a Node,
        release: &Release,
        role: Option<&str>,
        authority: &str,
    ) -> Result<Self> {
        load_curl(node)?;
        let pod = format!("caller-{:08x}", fastrand::u32(..));
        let key = format!("default/{pod}");
        node.create(&SERVICE_ACCOUNT.named(&key))?;
        node.create(&CONFIG_MAP.named(&key).with(json!({ "data": { "ca.crt": authority } })))?;
        if let Some(role) = role {
            node.create(&Kind::new(RBAC, "ClusterRoleBinding").named(&pod).with(json!({
                "roleRef": { "apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": format!("{}-{role}", release.name) },
                "subjects": [{ "kind": "ServiceAccount", "namespace": "default", "name": pod }],
            })))?;
        }
        let files = json!([{ "configMap": { "name": pod } }, { "serviceAccountToken": { "path": "token", "audience": "hubside" } }]);
        node.create(&POD.named(&key).with(json!({ "spec": {
            "serviceAccountName": pod,
            "terminationGracePeriodSeconds": 0,
            "containers": [{ "name": "curl", "image": "curl:local", "volumeMounts": [{ "name": "files", "mountPath": "/caller" }] }],
            "volumes": [{ "name": "files", "projected": { "sources": files } }],
        }})))?;
        wait("the caller runs", || Ok(node.object(POD, &key)?["status"]["phase"] == "Running"))?;

        let service = node.object(Kind::new("v1", "Service"), &release.key(""))?;
        let port = items(&service["spec"]["ports"]).last().context("the Service has no port")?;
        let scheme = if port["name"] == "http" { "http" } else { "https" };
        let url = format!("{scheme}://{}.{}.svc:{}", release.name, release.namespace, port["port"]);
        Ok(Self { node, pod, url })
    }

    /// curl in the pod, with the token in the file `token` unless that is empty.
    pub(crate) fn curl(&self, token: &str) -> Result<Command> {
        let script = r#"token=$1; shift
            exec curl --silent --show-error --max-time 60 --cacert /caller/ca.crt ${token:+--oauth2-bearer "$(cat $token)"} "$@""#;
        let mut kubectl = self.node.command("kubectl")?;
        kubectl.args(["exec", &self.pod, "--", "sh", "-c", script, "sh", token]);
        Ok(kubectl)
    }

    /// The status of a GET.
    pub(crate) fn status(&self, token: &str, url: &str) -> Result<u16> {
        Ok(output(self.curl(token)?.args(["--output", "/dev/null", "--write-out", "%{http_code}", url]))?
            .parse()?)
    }

    /// The reply to a POST, which must be a success.
    pub(crate) fn post(&self, path: &str, body: &str, flags: &[&str]) -> Result<Value> {
        let url = format!("{}{path}", self.url);
        let reply = output(self.curl(TOKEN)?.args(["--fail-with-body", "--json", body, &url]).args(flags))?;
        Ok(serde_json::from_str(&reply).unwrap_or_default())
    }

    /// The webhook's `response`, which must be a success.
    pub(crate) fn interpret(&self, request: &str, flags: &[&str]) -> Result<Value> {
        let response = self.post("/interpret", request, flags)?["response"].take();
        ensure!(response["successful"] == true, "the webhook failed: {response}");
        Ok(response)
    }

    /// Starts ten requests a second to the release, and waits until they pass.
    pub(crate) fn load(&self, release: &Release) -> Result<Load> {
        let (path, mut flags) = if release.chart == INTERPRETER {
            ("/interpret", vec!["--json".to_owned(), native_request()?])
        } else {
            ("/v1/addons", Vec::new())
        };
        let url = format!("{}{path}", self.url);
        wait("a first request passes", || {
            Ok(self.curl(TOKEN)?.args(&flags).args(["--fail", &url]).output()?.status.success())
        })?;
        flags.extend(
            ["--rate", "10/s", "--http1.1", "--header", "connection: close", "--output", "/dev/null"]
                .map(String::from),
        );
        // The range makes curl repeat, and a fragment is never sent.
        let each = ["--write-out", "%{stderr}%{http_code}\n", &format!("{url}#[1-1000000]")];
        let load = Load(Process::spawn(self.curl(TOKEN)?.args(flags).args(each))?);
        load.wait_for_more()?;
        Ok(load)
    }
}

impl Drop for Caller<'_> {
    fn drop(&mut self) {
        // That ends its load too. If it fails, the pod goes with the node.
        let _ = self.node.delete(POD, &format!("default/{}", self.pod));
    }
}

impl Load {
    fn wait_for_more(&self) -> Result<()> {
        let count = || self.0.log().lines().count();
        let before = count();
        wait("more requests are made", || Ok(count() > before + 10)).with_context(|| self.0.log_tail())
    }

    /// Fails if any request has.
    pub(crate) fn none_failed(&self) -> Result<()> {
        self.wait_for_more()?;
        let log = self.0.log();
        let whole_lines = log.rsplit_once('\n').unwrap_or_default().0.lines();
        let (passed, failed): (Vec<_>, Vec<_>) = whole_lines.partition(|line| *line == "200");
        ensure!(failed.is_empty(), "beside {} requests that passed:\n{}", passed.len(), failed.join("\n"));
        println!("{} requests passed", passed.len());
        Ok(())
    }
}

/// A question that the webhook answers without a script.
pub(crate) fn native_request() -> Result<String> {
    let (desired, observed) = service_pair();
    request("Retain", &desired, json!({ "observedObject": observed }))
}
