//! etcd and kube-apiserver on loopback.

pub(crate) mod accounts;
mod bulk;
pub(crate) mod crds;
pub(crate) mod history;
mod rollout;

use std::ffi::OsStr;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use rcgen::KeyPair;
use rustix::process::Signal;
use serde_json::json;

use crate::api::Api;
use crate::child::{Process, command};
use crate::guard::Scratch;
use crate::http::Http;
use crate::kind::Kind;
use crate::ports::free_port;
use crate::tls::{Authority, Identity};
use crate::tools::{ETCD, KUBE_APISERVER, KUBE_CONTROLLER_MANAGER};

/// One thread and rare garbage collection take a third off the CPU that a hub needs to start.
const GO_RUNTIME: [(&str, &str); 3] = [("GOMAXPROCS", "1"), ("GOGC", "600"), ("GOMEMLIMIT", "3GiB")];

/// A hub with RBAC and no controllers. It derefs to an administrator's [`Api`], and threads may share it.
pub struct Hub {
    api: Api,
    kubeconfig: PathBuf,
    api_server: Mutex<Process>,
    etcd: Mutex<Process>,
    pub(crate) setup: Setup,
}

/// What stays the same when the API server restarts.
pub(crate) struct Setup {
    pub(crate) port: u16,
    pub(crate) authority: String,
    pub(crate) identity: Identity,
    pub(crate) admin_token: String,
    etcd_port: u16,
    folder: Scratch,
}

impl Hub {
    /// Starts a hub without CRDs, and waits until it is ready.
    pub fn start() -> Result<Self> {
        let setup = Setup::new()?;
        let api = Api(Http::tls(setup.port, &setup.authority)?.with_token(&setup.admin_token));
        let etcd = setup.spawn_etcd()?;
        let hub = Self {
            api,
            kubeconfig: setup.write_kubeconfig(setup.port, &setup.admin_token)?,
            api_server: Mutex::new(setup.spawn_api_server()?),
            etcd: Mutex::new(etcd),
            setup,
        };
        hub.wait_until_ready()?;
        Ok(hub)
    }

    fn wait_until_ready(&self) -> Result<()> {
        self.api_server.lock().wait_until("the API server is ready", || {
            Ok(self.http().get("/readyz")?.status == 200 && self.get(Kind::NAMESPACE, "default")?.is_some())
        })
    }

    /// An administrator's kubeconfig, whose namespace is `default`.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Writes a kubeconfig for the owner of `token`.
    pub fn kubeconfig_for(&self, token: &str) -> Result<PathBuf> {
        self.setup.write_kubeconfig(self.setup.port, token)
    }

    /// A command whose `KUBECONFIG` is the administrator's.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        command_with(program, &self.kubeconfig)
    }

    /// A folder for files that go with the hub.
    pub fn scratch(&self) -> &Scratch {
        &self.setup.folder
    }

    /// Kills the API server. etcd keeps the objects.
    pub fn kill_api_server(&self) {
        self.api_server.lock().kill();
    }

    /// Kills the API server if it runs, and brings it back on the same port. Its watch history is gone.
    pub fn restart_api_server(&self) -> Result<()> {
        self.kill_api_server();
        *self.api_server.lock() = self.setup.spawn_api_server()?;
        self.wait_until_ready()
    }

    /// Copies etcd's data, for [`Self::restore`].
    pub fn snapshot(&self) -> Result<Scratch> {
        let (etcd, snapshot) = (self.etcd.lock(), Scratch::new()?);
        etcd.signal(Signal::STOP)?;
        let copied = copy_etcd(self.scratch(), &snapshot);
        etcd.signal(Signal::CONT)?;
        copied.map(|()| snapshot)
    }

    /// Restarts etcd and the API server on `snapshot`, so that the hub's revision goes back.
    pub fn restore(&self, snapshot: &Scratch) -> Result<()> {
        self.kill_api_server();
        let mut etcd = self.etcd.lock();
        etcd.kill();
        std::fs::remove_dir_all(self.scratch().path().join("etcd"))?;
        copy_etcd(snapshot, self.scratch())?;
        *etcd = self.setup.spawn_etcd()?;
        self.restart_api_server()
    }

    /// Pauses the API server: connections stay open, and nothing is answered.
    pub fn freeze_api_server(&self) -> Result<()> {
        self.api_server.lock().signal(Signal::STOP)
    }

    /// Undoes [`Self::freeze_api_server`].
    pub fn thaw_api_server(&self) -> Result<()> {
        self.api_server.lock().signal(Signal::CONT)
    }

    /// Raises etcd's `NOSPACE` alarm: writes fail with 500, while reads, watches and dry runs work.
    pub fn raise_nospace_alarm(&self) -> Result<()> {
        self.set_nospace_alarm("ACTIVATE")
    }

    /// Undoes [`Self::raise_nospace_alarm`].
    pub fn disarm_nospace_alarm(&self) -> Result<()> {
        self.set_nospace_alarm("DEACTIVATE")
    }

    fn set_nospace_alarm(&self, action: &str) -> Result<()> {
        let etcd = Http::plain(self.setup.etcd_port)?;
        let member = etcd.post("/v3/maintenance/status", &json!({}))?.json()?["header"]["member_id"].take();
        let alarm = json!({ "action": action, "memberID": member, "alarm": "NOSPACE" });
        let reply = etcd.post("/v3/maintenance/alarm", &alarm)?;
        ensure!(reply.status == 200, "etcd refused to change its alarm: {}", reply.body);
        Ok(())
    }

    /// Runs Kubernetes' garbage collector until the result is dropped. Install CRDs first: it looks for
    /// new ones only every 30 s.
    pub fn start_garbage_collector(&self) -> Result<Process> {
        let collector = Process::spawn(
            command(KUBE_CONTROLLER_MANAGER.path()?)
                .args(["--controllers=garbage-collector-controller", "--leader-elect=false"])
                .args(["--secure-port=0", "--kubeconfig"])
                .arg(&self.kubeconfig),
        )?;
        let is_collecting = || Ok(collector.log().contains("Proceeding to collect garbage"));
        collector.wait_until("the garbage collector has synced", is_collecting)?;
        Ok(collector)
    }
}

impl Deref for Hub {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

fn copy_etcd(from: &Scratch, to: &Scratch) -> Result<()> {
    let copied = command("cp").arg("-a").arg(from.path().join("etcd")).arg(to.path()).status()?;
    ensure!(copied.success(), "cannot copy etcd's data");
    Ok(())
}

pub(crate) fn command_with(program: impl AsRef<OsStr>, kubeconfig: &Path) -> Command {
    let mut command = command(program);
    command.env("KUBECONFIG", kubeconfig);
    command
}

impl Setup {
    fn new() -> Result<Self> {
        let folder = Scratch::new()?;
        let authority = Authority::new()?;
        let identity = authority.issue()?;
        identity.write(folder.path())?;
        let signer = KeyPair::generate()?;
        folder.write("accounts.key", signer.serialize_pem())?;
        folder.write("accounts.pub", signer.public_key_pem())?;
        let admin_token = format!("{:032x}", fastrand::u128(..));
        folder.write("tokens.csv", format!("{admin_token},admin,1,system:masters\n"))?;
        let (port, etcd_port) = (free_port()?, free_port()?);
        Ok(Self { port, authority: authority.pem(), identity, admin_token, etcd_port, folder })
    }

    fn spawn_etcd(&self) -> Result<Process> {
        Process::spawn(
            command(std::path::absolute(ETCD.path()?)?)
                .current_dir(self.folder.path())
                .envs(GO_RUNTIME)
                .args(["--data-dir=etcd", "--unsafe-no-fsync", "--quota-backend-bytes=8589934592"])
                // A lone member need not wait a second to elect itself.
                .args(["--heartbeat-interval=20", "--election-timeout=100"])
                .arg(format!("--listen-client-urls=http://127.0.0.1:{}", self.etcd_port))
                .arg(format!("--advertise-client-urls=http://127.0.0.1:{}", self.etcd_port))
                .arg(format!("--listen-peer-urls=http://127.0.0.1:{}", free_port()?)),
        )
    }

    fn spawn_api_server(&self) -> Result<Process> {
        Process::spawn(
            command(std::path::absolute(KUBE_APISERVER.path()?)?)
                .current_dir(self.folder.path())
                .envs(GO_RUNTIME)
                .arg(format!("--etcd-servers=http://127.0.0.1:{}", self.etcd_port))
                .arg(format!("--secure-port={}", self.port))
                .args([
                    "--bind-address=127.0.0.1",
                    "--advertise-address=127.0.0.1",
                    "--endpoint-reconciler-type=none",
                    "--service-cluster-ip-range=10.0.0.0/16",
                    "--tls-cert-file=tls.crt",
                    "--tls-private-key-file=tls.key",
                    "--authorization-mode=RBAC",
                    "--token-auth-file=tokens.csv",
                    "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
                    "--service-account-key-file=accounts.pub",
                    "--service-account-signing-key-file=accounts.key",
                    "--service-account-issuer=https://kubernetes.default.svc",
                ]),
        )
    }

    pub(crate) fn write_kubeconfig(&self, port: u16, token: &str) -> Result<PathBuf> {
        let cluster = json!({
            "server": format!("https://127.0.0.1:{port}"),
            "certificate-authority-data": BASE64_STANDARD.encode(&self.authority),
        });
        let context = json!({ "cluster": "hub", "user": "user", "namespace": "default" });
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "hub",
            "clusters": [{ "name": "hub", "cluster": cluster }],
            "users": [{ "name": "user", "user": { "token": token } }],
            "contexts": [{ "name": "hub", "context": context }],
        });
        self.folder.write(&format!("kubeconfig-{:08x}", fastrand::u32(..)), format!("{config:#}"))
    }
}
