//! An OCM hub: its real controllers and webhooks, each under its own service account.

use std::ops::Deref;
use std::process::{Command, Output};

use anyhow::{Context, Result};
use hubside_e2e::chart::{ADDON, Chart, TAINT};
use hubside_e2e::drill::{Hub, Mirror, Outcome, Side, Upstream, wait};
use hubside_e2e::{Binaries, Node};
use hubside_testhub::tls::Authority;
use hubside_testhub::{Kind, Process, With, ocm};
use rcgen::SanType;
use serde_json::{Value, json};

use crate::agents::Agents;
use crate::manifests::{self, CONVERSION_PORT, NAMESPACE, REGISTRATION_PORT};

const SET_BINDING: Kind = Kind::new("cluster.open-cluster-management.io/v1beta2", "ManagedClusterSetBinding");

/// It derefs to its node, and so to an administrator's client.
pub(crate) struct Ocm {
    pub(crate) is_ours: bool,
    pub(crate) agents: Agents,
    pub(crate) clusters: Mirror,
    pub(crate) decisions: Mirror,
    pub(crate) addons: Mirror,
    pub(crate) installations: Mirror,
    pub(crate) works: Mirror,
    programs: Vec<Process>,
    node: Node,
}

impl Hub for Ocm {
    const NAME: &str = "ocm";
    const FILES: &[&str] = manifests::FILES;

    fn start(upstream: &Upstream, side: Side) -> Result<Self> {
        let node = Node::start()?;
        let programs = start_ocm(&Launcher { node: &node, upstream, authority: Authority::new()? })?;
        if side.is_ours() {
            node.install(TAINT, &[])?;
            node.install(ADDON, &[])?;
        }
        let [clusters, decisions, addons, installations, works] =
            [ocm::CLUSTER, ocm::DECISION, ocm::ADDON, ocm::INSTALLATION, ocm::WORK]
                .map(|kind| Mirror::of(&node, kind));
        let agents = Agents::start(&node, &clusters, &works);
        Ok(Self {
            is_ours: side.is_ours(),
            agents,
            clusters,
            decisions,
            addons,
            installations,
            works,
            programs,
            node,
        })
    }

    fn node(&self) -> &Node {
        &self.node
    }

    fn logs(&self) -> String {
        let charts = [TAINT, ADDON].into_iter().filter(|_| self.is_ours);
        let ours = charts.filter_map(|chart| Some(self.release(chart).ok()?.logs()));
        ours.chain(self.programs.iter().map(Process::log_tail)).collect::<Vec<_>>().join("\n")
    }
}

impl Ocm {
    /// Runs one of our commands as an administrator would: with a kubeconfig, and no flag of the instance.
    pub(crate) fn run(&self, chart: Chart, arguments: &[&str]) -> Result<Ended> {
        let Output { status, stdout, stderr } =
            self.command(Binaries::under_test().path(chart.name))?.args(arguments).output()?;
        Ok(Ended {
            code: status.code(),
            printed: String::from_utf8_lossy(&[stdout, stderr].concat()).into_owned(),
        })
    }
}

/// How a command ended.
pub(crate) struct Ended {
    pub(crate) code: Option<i32>,
    pub(crate) printed: String,
}

impl Ended {
    /// Promises this exit code, and shows what was printed if there was another.
    pub(crate) fn expect(&self, outcome: &mut Outcome, code: i32, promise: &str) {
        outcome.expect(self.code == Some(code), &format!("{promise}. It printed:\n{}", self.printed));
    }
}

impl Deref for Ocm {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.node
    }
}

fn start_ocm(launcher: &Launcher) -> Result<Vec<Process>> {
    let node = launcher.node;
    let mut programs = vec![launcher.webhook("addon", CONVERSION_PORT)?];
    let objects = manifests::objects(launcher.upstream, &launcher.authority.pem())?;
    let (crds, others): (Vec<_>, Vec<_>) =
        objects.into_iter().partition(|object| object["kind"] == Kind::CRD.name);
    node.install_crds(&crds)?;
    others.iter().try_for_each(|object| node.apply(object).map(drop))?;
    programs.extend([
        launcher.webhook("registration", REGISTRATION_PORT)?,
        launcher.controller("registration", "controller", "registration-controller-sa", 8441)?,
        launcher.controller("placement", "controller", "placement-controller-sa", 8442)?,
        launcher.controller("addon", "manager", "addon-manager-controller-sa", 8443)?,
    ]);
    let binding = SET_BINDING.named("default/global").with(json!({ "spec": { "clusterSet": "global" } }));
    let is_bound = |binding: Value| binding["status"]["conditions"][0]["status"] == "True";
    wait("OCM binds the set of all clusters", || node.apply(&binding).map(is_bound))
        .with_context(|| programs.iter().map(Process::log_tail).collect::<Vec<_>>().join("\n"))?;
    Ok(programs)
}

struct Launcher<'a> {
    node: &'a Node,
    upstream: &'a Upstream,
    authority: Authority,
}

impl Launcher<'_> {
    /// There is one of each, so it needs no election.
    fn controller(&self, program: &str, subcommand: &str, account: &str, port: u16) -> Result<Process> {
        let mut command = self.command(program, subcommand, account)?;
        command.args(["--disable-leader-election", "--namespace", NAMESPACE]);
        Process::spawn(command.arg(format!("--listen=127.0.0.1:{port}")))
    }

    /// Its Service leads to the node, on which the API server runs too.
    fn webhook(&self, program: &str, port: u16) -> Result<Process> {
        let service = format!("cluster-manager-{program}-webhook");
        let spec = json!({ "spec": { "type": "ExternalName", "externalName": "localhost" } });
        self.node.apply(&Kind::new("v1", "Service").named(&format!("{NAMESPACE}/{service}")).with(spec))?;
        let name = SanType::DnsName(format!("{service}.{NAMESPACE}.svc").try_into()?);
        let identity = self.authority.issue_with(|certificate| certificate.subject_alt_names = vec![name])?;
        let folder = self.node.write("tls.crt", &identity.certificate)?.with_file_name("");
        std::fs::copy(self.node.write("tls.key", &identity.key)?, folder.join("tls.key"))?;
        let mut command = self.command(program, "webhook-server", &format!("{program}-webhook-sa"))?;
        command.args(["--health-probe-port=0", "--metrics-port=0", "--certdir"]).arg(folder);
        Process::spawn(command.arg(format!("--port={port}")))
    }

    fn command(&self, program: &str, subcommand: &str, account: &str) -> Result<Command> {
        let account = format!("{NAMESPACE}/{account}");
        self.node.apply(&Kind::new("v1", "ServiceAccount").named(&account))?;
        let mut command = self.node.command(self.upstream.path(&format!("bin/{program}")))?;
        command.args([subcommand, "--kubeconfig"]).arg(self.node.kubeconfig_for(&account)?);
        Ok(command)
    }
}
