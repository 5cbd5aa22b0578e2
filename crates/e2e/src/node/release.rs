//! A Helm release on the node.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hubside_testhub::{Http, Kind, Metrics, With, within};
use serde_json::{Value, json};

use super::Node;
use crate::Binaries;
use crate::chart::{Chart, items, text};
use crate::image::Image;
use crate::program::output;

const POD: Kind = Kind::new("v1", "Pod");
/// As long as Helm waits.
const PATIENCE: Duration = Duration::from_mins(5);

/// One release of one of our charts. Its name holds the chart's, and so is also that of its objects.
pub struct Release<'a> {
    node: &'a Node,
    /// Its chart.
    pub chart: Chart,
    /// Its name.
    pub name: String,
    /// Its namespace.
    pub namespace: String,
    /// The chart's folder on the node.
    pub folder: PathBuf,
}

impl Node {
    /// Installs a chart as its page does, and waits until its pods are ready.
    pub fn install(&self, chart: Chart, flags: &[&str]) -> Result<Release<'_>> {
        let release = self.release(chart)?;
        release.upgrade(flags)?;
        Ok(release)
    }

    /// Loads the chart's image, and describes a release that may not exist yet.
    pub fn release(&self, chart: Chart) -> Result<Release<'_>> {
        let image = || Image::of_service(chart.name, &Binaries::under_test().path(chart.name));
        self.load(&format!("hubside-{}", chart.name), &chart.app_version()?, image)?;
        let (name, namespace) = (chart.name.to_owned(), chart.namespace.to_owned());
        Ok(Release { node: self, chart, name, namespace, folder: self.share(chart.folder())? })
    }
}

impl Release<'_> {
    /// `helm`, in its namespace.
    pub fn helm(&self, action: &str) -> Result<Command> {
        let mut helm = self.node.command("helm")?;
        helm.args([action, "--namespace", &self.namespace, &self.name]);
        Ok(helm)
    }

    /// Installs it in a restricted namespace, or upgrades it with the values that it has. Waits for its pods.
    pub fn upgrade(&self, flags: &[&str]) -> Result<()> {
        let namespace = json!({ "metadata": { "name": self.namespace } });
        self.node.apply(&self.chart.restricted_namespace().with(namespace))?;
        let mut helm = self.helm("upgrade")?;
        helm.arg(&self.folder).args(["--install", "--reset-then-reuse-values", "--wait"]).args(flags);
        output(&mut helm).with_context(|| self.logs())?;
        self.wait_for_old_pods()
    }

    /// The flag for the values that the manual recommends.
    pub fn recommended(&self) -> String {
        format!("--values={}", self.folder.join("values-recommended.yaml").display())
    }

    /// Goes back one revision, and waits for its pods.
    pub fn rollback(&self) -> Result<()> {
        output(self.helm("rollback")?.arg("--wait")).with_context(|| self.logs())?;
        self.wait_for_old_pods()
    }

    /// Removes it, and waits until its pods are gone.
    pub fn uninstall(&self) -> Result<()> {
        output(&mut self.helm("uninstall")?)?;
        within(PATIENCE, "its pods are gone", || Ok(self.pods()?.is_empty()))
    }

    fn wait_for_old_pods(&self) -> Result<()> {
        within(PATIENCE, "the old pods are gone", || {
            Ok(self.pods()?.iter().all(|pod| pod["metadata"]["deletionTimestamp"].is_null()))
        })
    }

    /// What Helm printed after the last install or upgrade.
    pub fn notes(&self) -> Result<String> {
        self.node.helm(&["get", "notes", "--namespace", &self.namespace, &self.name])
    }

    /// `namespace/name` of its object with this suffix, such as `-tls`.
    pub fn key(&self, suffix: &str) -> String {
        format!("{}/{}{suffix}", self.namespace, self.name)
    }

    /// Its pods, those that are ending too.
    pub fn pods(&self) -> Result<Vec<Value>> {
        let (name, namespace) = (&self.name, &self.namespace);
        let selectors =
            format!("labelSelector=hubside/job={name}&fieldSelector=metadata.namespace={namespace}");
        self.node.list_where(POD, &selectors)
    }

    /// Waits for a pod that says that it leads, and gives its name.
    pub fn leader(&self) -> Result<String> {
        let leads = |pod: &String| {
            self.metrics(pod)
                .is_ok_and(|metrics| metrics.sum("leader_election_master_status", &[]) == Some(1.0))
        };
        within(PATIENCE, &format!("a pod of {} leads", self.name), || {
            Ok(self.pods()?.iter().map(|pod| text(&pod["metadata"]["name"]).to_owned()).find(leads))
        })
    }

    /// Scrapes one pod.
    pub fn metrics(&self, pod: &str) -> Result<Metrics> {
        let path = POD.path(&format!("{}/{pod}:8080/proxy/metrics", self.namespace));
        let reply = self.node.http().get(&path)?;
        ensure!(reply.status == 200, "{pod} cannot be scraped: {}", reply.body);
        Ok(Metrics(reply.body))
    }

    /// What the service's own binary prints in one of its pods.
    pub fn exec(&self, arguments: &[&str]) -> Result<String> {
        let (deployment, binary) = (format!("deployment/{}", self.name), format!("/{}", self.chart.name));
        self.node.kubectl(&[&["exec", "-n", &self.namespace, &deployment, "--", &binary], arguments].concat())
    }

    /// Its pods' states and the ends of their logs, for an error message.
    pub fn logs(&self) -> String {
        let selector = format!("--selector=hubside/job={}", self.name);
        let commands: [&[&str]; 2] = [&["get", "pods"], &["logs", "--prefix", "--tail=60"]];
        let printed = commands.map(|command| {
            let printed = self.node.kubectl(&[command, &["-n", &self.namespace, &selector]].concat());
            printed.unwrap_or_else(|error| error.to_string())
        });
        printed.concat()
    }

    /// A client for `/v1/` through its Service.
    pub fn api(&self, token: &str) -> Result<Http> {
        let service = self.node.object(Kind::new("v1", "Service"), &self.key(""))?;
        let forward = |port| self.node.forward(&format!("{}:{port}", text(&service["spec"]["clusterIP"])));
        let http = match items(&service["spec"]["ports"]).find(|port| port["name"] == "https") {
            Some(https) => Http::tls(forward(&https["port"])?, &self.authority()?)?,
            None => Http::plain(forward(&service["spec"]["ports"][0]["port"])?)?,
        };
        Ok(http.with_token(token))
    }

    /// The CA that it publishes, as PEM.
    pub fn authority(&self) -> Result<String> {
        Ok(text(&self.node.object(Kind::new("v1", "ConfigMap"), &self.key("-ca"))?["data"]["ca.crt"])
            .to_owned())
    }
}
