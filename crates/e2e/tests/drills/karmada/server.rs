//! A further API server inside the node, which shares the node's etcd and certificate.

use std::fs;
use std::ops::Deref;
use std::path::PathBuf;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use hubside_e2e::{Node, drill, node};
use hubside_testhub::{Api, Http, Process};
use serde_json::json;

/// Each is in `system:masters`, as Karmada's installers have it, and its name is its token.
const USERS: [&str; 5] = [
    "admin",
    "karmada-aggregated-apiserver",
    "karmada-controller-manager",
    "karmada-scheduler",
    "karmada-webhook",
];

/// It derefs to an administrator's [`Api`].
pub(crate) struct Server {
    api: Api,
    /// Its address inside the node.
    pub(crate) url: String,
    /// The node's CA, in base64.
    pub(crate) authority: String,
    pub(crate) process: Process,
}

impl Server {
    /// Starts it without waiting. The paths in `flags` are relative to the node's folder.
    pub(crate) fn spawn(node: &Node, name: &str, port: u16, flags: &[&str]) -> Result<Self> {
        let tokens = USERS.map(|user| format!("{user},{user},{user},system:masters\n")).concat();
        let process = Process::spawn(
            node.command("kube-apiserver")?
                .args([format!("--secure-port={port}"), format!("--etcd-prefix=/{name}")])
                .arg(format!("--token-auth-file={}", node.write("tokens.csv", tokens)?.display()))
                .args([
                    "--etcd-servers=http://127.0.0.1:2379",
                    "--etcd-compaction-interval=0",
                    "--authorization-mode=RBAC",
                    "--disable-admission-plugins=StorageObjectInUseProtection,ServiceAccount",
                    "--enable-priority-and-fairness=false",
                    "--endpoint-reconciler-type=none",
                    "--service-cluster-ip-range=10.97.0.0/24",
                    "--tls-cert-file=etc/server.crt",
                    "--tls-private-key-file=etc/server.key",
                    "--service-account-issuer=https://kubernetes.default.svc",
                    "--service-account-key-file=etc/tokens.key",
                    "--service-account-signing-key-file=etc/tokens.key",
                ])
                .args(flags),
        )?;
        let authority = fs::read_to_string(node.folder().join("etc/ca.crt"))?;
        let http = Http::tls(node.forward(&format!("127.0.0.1:{port}"))?, &authority)?;
        Ok(Self {
            api: http.with_token("admin").into(),
            url: format!("https://{}:{port}", node::ADDRESS),
            authority: BASE64_STANDARD.encode(authority),
            process,
        })
    }

    pub(crate) fn wait_until_ready(&self) -> Result<()> {
        drill::wait(&format!("{} is ready", self.url), || Ok(self.http().get("/readyz")?.status == 200))
            .map_err(|error| error.context(self.process.log_tail()))
    }

    /// A kubeconfig that works in the node and in its pods.
    pub(crate) fn kubeconfig(&self, token: &str) -> String {
        let cluster = json!({ "server": self.url, "certificate-authority-data": self.authority });
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{ "name": "drill", "cluster": cluster }],
            "users": [{ "name": "drill", "user": { "token": token } }],
            "contexts": [{ "name": "drill", "context": { "cluster": "drill", "user": "drill" } }],
            "current-context": "drill",
        });
        config.to_string()
    }

    /// [`Self::kubeconfig`], as a file on the node.
    pub(crate) fn kubeconfig_file(&self, node: &Node, token: &str) -> Result<PathBuf> {
        node.write("kubeconfig", self.kubeconfig(token))
    }
}

impl Deref for Server {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}
