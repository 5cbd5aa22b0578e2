//! KubeFleet's hub agent, with the account, the flags and the webhooks that its chart gives it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use hubside_e2e::chart::{items, objects, text};
use hubside_e2e::drill::{Upstream, wait};
use hubside_e2e::{Node, node};
use hubside_testhub::kubefleet::{CLUSTER_PLACEMENT, pick_all};
use hubside_testhub::{Kind, Process, With, rule};
use parking_lot::Mutex;
use serde_json::json;

use crate::hub::of_namespace;

pub(crate) const ACCOUNT: &str = "fleet-system/hub-agent-sa";
const ROLE: Kind = Kind::new("rbac.authorization.k8s.io/v1", "ClusterRole");

/// It logs little, and passes a changed resource on at once. The chart has no default for the size of a log.
const VALUES: &str = "--set=logVerbosity=0,logFileMaxSize=0,enablePprof=false,\
                      resourceSnapshotCreationMinimumInterval=0s,resourceChangesCollectionDuration=0s";

pub(crate) struct HubAgent {
    flags: Vec<String>,
    pub(crate) bridged: PathBuf,
    /// The last one runs. The others are kept for their logs.
    processes: Mutex<Vec<Process>>,
}

impl HubAgent {
    pub(crate) fn start(node: &Node, upstream: &Upstream) -> Result<Self> {
        let chart = node.share(upstream.path("hub-agent"))?;
        let rendered = objects(&node.helm(&["template", "hub-agent", &chart.to_string_lossy(), VALUES])?)?;
        let of_kind = |kind| rendered.iter().filter(move |object| object["kind"] == kind);
        node.install_crds(&of_kind("CustomResourceDefinition").cloned().collect::<Vec<_>>())?;
        for object in ["ServiceAccount", "ClusterRole", "ClusterRoleBinding"].into_iter().flat_map(of_kind) {
            node.create(object)?;
        }
        // The node checks who may name an owner, which a hub does not by default.
        let owners = rule("*", &["*/finalizers"], &["update"]);
        let role = node.object(ROLE, "hub-agent-role")?;
        let rules: Vec<_> = items(&role["rules"]).chain([&owners]).collect();
        node.patch(ROLE, "hub-agent-role", &json!({ "rules": rules }))?;
        // The webhooks' Service leads to the node, where the agent runs.
        let service = of_kind("Service").next().context("the chart has no Service")?;
        node.create(&service.clone().with(json!({ "spec": { "selector": null } })))?;
        let slice = Kind::new("discovery.k8s.io/v1", "EndpointSlice").named("fleet-system/fleetwebhook");
        node.create(&slice.with_label("kubernetes.io/service-name", "fleetwebhook").with(json!({
            "addressType": "IPv4",
            "endpoints": [{ "addresses": [node::ADDRESS] }],
            "ports": [{ "name": "client", "port": 9443 }],
        })))?;

        let deployment = of_kind("Deployment").next().context("the chart has no Deployment")?;
        let flags = items(&deployment["spec"]["template"]["spec"]["containers"][0]["args"]);
        let flags = flags.map(text).chain(["--leader-elect=false"]).map(str::to_owned).collect();
        let agent =
            Self { flags, bridged: upstream.path("bin/hubagent-bridged"), processes: Mutex::default() };
        agent.run(node, &upstream.path("bin/hubagent"), &[])?;
        Ok(agent)
    }

    /// Replaces the agent that runs. Each of `environment` is `NAME=VALUE`.
    pub(crate) fn run(&self, node: &Node, program: &Path, environment: &[String]) -> Result<()> {
        let mut command = node.command("env")?;
        command.args(environment).arg("POD_NAMESPACE=fleet-system").arg(node.share(program)?);
        command.arg("--kubeconfig").arg(node.kubeconfig_for(ACCOUNT)?).args(&self.flags);
        self.processes.lock().last().inspect(|process| process.kill());
        let process = Process::spawn(&mut command)?;
        let path = CLUSTER_PLACEMENT.collection("") + "?dryRun=All";
        let admits = || node.request("POST", &path, &of_namespace("probe", &pick_all(&[]))).map(|_| true);
        let admitted = wait("the hub agent's webhooks answer", || {
            Ok(process.exit_status().is_some() || process.log().contains("Starting workers") && admits()?)
        });
        let admitted =
            admitted.and(process.exit_status().map_or(Ok(()), |status| Err(anyhow!("it ended: {status}"))));
        let admitted = admitted.map_err(|error| error.context(process.log_tail()));
        self.processes.lock().push(process);
        admitted
    }

    pub(crate) fn logs(&self) -> String {
        self.processes.lock().iter().map(Process::log).collect()
    }
}
