//! Karmada's own programs, set up as its manifests do, with its default feature gates.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use hubside_e2e::Node;
use hubside_e2e::drill::{Upstream, wait};
use hubside_testhub::{Kind, Process, With};
use parking_lot::Mutex;
use serde_json::json;

use crate::member::Member;
use crate::objects::{condition_is, custom_kinds};
use crate::server::Server;

const CLUSTER: Kind = Kind::new("cluster.karmada.io/v1alpha1", "Cluster");
const NO_PORTS: [&str; 2] = ["--metrics-bind-address=0", "--health-probe-bind-address=0"];

pub(crate) struct ControlPlane {
    pub(crate) server: Server,
    programs: Vec<Process>,
    manager_program: PathBuf,
    /// The last one runs. The others are kept for their logs.
    managers: Mutex<Vec<Process>>,
}

impl ControlPlane {
    pub(crate) fn start(node: &Node, upstream: &Upstream, members: [&Member; 2]) -> Result<Self> {
        let front_proxy = [
            "--proxy-client-cert-file=etc/admin.crt",
            "--proxy-client-key-file=etc/admin.key",
            "--requestheader-client-ca-file=etc/ca.crt",
            "--requestheader-allowed-names=admin",
            "--requestheader-extra-headers-prefix=X-Remote-Extra-",
            "--requestheader-group-headers=X-Remote-Group",
            "--requestheader-username-headers=X-Remote-User",
        ];
        let server = Server::spawn(node, "karmada", 5443, &front_proxy)?;
        server.wait_until_ready()?;
        server.ensure_namespace("karmada-system")?;
        server.install_crds(&[upstream.manifests("crds", str::to_owned)?, custom_kinds()].concat())?;
        let manager_program = upstream.path("bin/karmada-controller-manager");
        let mut plane = Self { server, programs: Vec::new(), manager_program, managers: Mutex::default() };
        plane.start_programs(node, upstream, members).map_err(|error| error.context(plane.log_tails()))?;
        Ok(plane)
    }

    fn start_programs(&mut self, node: &Node, upstream: &Upstream, members: [&Member; 2]) -> Result<()> {
        self.start_webhook(node, upstream)?;
        self.start_cluster_api(node, upstream)?;
        for member in members {
            self.join(member)?;
        }
        let flags = [&NO_PORTS[..], &["--leader-elect=false"]].concat();
        self.programs.push(self.spawn(node, upstream.path("bin/karmada-scheduler"), &flags)?);
        self.programs.push(Process::spawn(
            node.command("kube-controller-manager")?
                .args(["--controllers=namespace,garbagecollector,ttl-after-finished"])
                .args(["--leader-elect=false", "--secure-port=0", "--kubeconfig"])
                .arg(self.server.kubeconfig_file(node, "admin")?),
        )?);
        self.restart_manager(node)?;
        wait("both members are ready", || {
            let clusters = self.server.list(CLUSTER)?;
            Ok(clusters.iter().all(|cluster| {
                condition_is(cluster, "Ready", "True") && cluster["spec"]["taints"].get(0).is_none()
            }))
        })
    }

    fn start_webhook(&mut self, node: &Node, upstream: &Upstream) -> Result<()> {
        let flags =
            ["--cert-dir=etc", "--tls-cert-file-name=server.crt", "--tls-private-key-file-name=server.key"];
        let flags = [&flags[..], &NO_PORTS, &["--secure-port=8443"]].concat();
        self.programs.push(self.spawn(node, upstream.path("bin/karmada-webhook"), &flags)?);
        let render = |text: &str| {
            text.replace("karmada-webhook.karmada-system.svc:443", "127.0.0.1:8443")
                .replace("{{caBundle}}", &self.server.authority)
        };
        for mut configuration in upstream.manifests("webhook-configuration.yaml", render)? {
            // A busy machine must not look like a refusal.
            for webhook in configuration["webhooks"].as_array_mut().into_iter().flatten() {
                webhook["timeoutSeconds"] = json!(30);
            }
            self.server.create(&configuration)?;
        }
        Ok(())
    }

    fn start_cluster_api(&mut self, node: &Node, upstream: &Upstream) -> Result<()> {
        let kubeconfig = self.server.kubeconfig_file(node, "karmada-aggregated-apiserver")?;
        let flags = [
            &format!("--authentication-kubeconfig={}", kubeconfig.display()),
            &format!("--authorization-kubeconfig={}", kubeconfig.display()),
            "--etcd-servers=http://127.0.0.1:2379",
            "--etcd-compaction-interval=0",
            "--secure-port=7443",
            "--tls-cert-file=etc/server.crt",
            "--tls-private-key-file=etc/server.key",
        ];
        self.programs.push(self.spawn(node, upstream.path("bin/karmada-aggregated-apiserver"), &flags)?);
        let service = Kind::new("v1", "Service").named("karmada-system/karmada-aggregated-apiserver");
        let spec = json!({ "type": "ExternalName", "externalName": "localhost" });
        self.server.create(&service.with(json!({ "spec": spec })))?;
        let api = Kind::new("apiregistration.k8s.io/v1", "APIService").named("v1alpha1.cluster.karmada.io");
        self.server.create(&api.with(json!({ "spec": {
            "group": "cluster.karmada.io",
            "version": "v1alpha1",
            "groupPriorityMinimum": 2000,
            "versionPriority": 10,
            "service": { "namespace": "karmada-system", "name": "karmada-aggregated-apiserver", "port": 7443 },
            // The node's certificate does not name this Service.
            "insecureSkipTLSVerify": true,
        }})))?;
        wait("clusters are served", || self.server.list(CLUSTER).map(|_| true))
    }

    fn join(&self, member: &Member) -> Result<()> {
        member.wait_until_ready()?;
        member.install_crds(&custom_kinds())?;
        let secret = Kind::new("v1", "Secret").named(&format!("karmada-cluster/{}", member.name));
        let secret = secret
            .with(json!({ "data": { "caBundle": member.authority }, "stringData": { "token": "admin" } }));
        self.server.create(&secret)?;
        let secret = &secret["metadata"];
        let spec = json!({ "syncMode": "Push", "apiEndpoint": member.url, "secretRef": secret, "impersonatorSecretRef": secret });
        self.server.create(&CLUSTER.named(member.name).with(json!({ "spec": spec }))).map(drop)
    }

    /// Runs a program as the user of its own name.
    fn spawn(&self, node: &Node, program: PathBuf, flags: &[&str]) -> Result<Process> {
        let user = program.file_name().map(OsString::from).unwrap_or_default();
        let kubeconfig = self.server.kubeconfig_file(node, &user.to_string_lossy())?;
        Process::spawn(node.command(program)?.arg("--kubeconfig").arg(kubeconfig).args(flags))
    }

    /// A new manager interprets every object again, over new connections.
    pub(crate) fn restart_manager(&self, node: &Node) -> Result<()> {
        let mut managers = self.managers.lock();
        managers.last().inspect(|manager| manager.kill());
        let flags = [&NO_PORTS[..], &["--leader-elect=false"]].concat();
        let manager = self.spawn(node, self.manager_program.clone(), &flags)?;
        let started = wait("the manager runs", || Ok(manager.log().contains("Starting workers")));
        managers.push(manager);
        started
    }

    /// How many calls to an interpreter webhook have failed so far.
    pub(crate) fn failed_calls(&self) -> usize {
        self.managers
            .lock()
            .iter()
            .map(|manager| manager.log().matches("Failed calling webhook").count())
            .sum()
    }

    pub(crate) fn logs(&self) -> String {
        let managers: String = self.managers.lock().iter().map(Process::log).collect();
        managers + &self.log_tails()
    }

    fn log_tails(&self) -> String {
        let managers = self.managers.lock();
        self.programs.iter().chain(managers.last()).map(Process::log_tail).collect()
    }
}
