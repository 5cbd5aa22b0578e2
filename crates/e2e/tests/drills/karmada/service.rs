//! What an operator does with interpreter-service. On a stock hub, each step does nothing or takes Karmada's own way.

use anyhow::Result;
use hubside_e2e::Binaries;
use hubside_e2e::chart::{INTERPRETER, items, text};
use hubside_e2e::drill::{Hub, wait};
use hubside_e2e::node::Release;
use hubside_e2e::program::output;
use hubside_testhub::{Kind, Signal, With};
use serde_json::{Value, json};

use crate::hub::Karmada;
use crate::objects::{DEPLOYMENT, JOB, script};

const CONFIGURATION: Kind =
    Kind::new("config.karmada.io/v1alpha1", "ResourceInterpreterWebhookConfiguration");
const CUSTOMIZATION: Kind = Kind::new(CONFIGURATION.api_version, "ResourceInterpreterCustomization");
const EXPIRY: &str = "hubside_interpreter_certificate_expiration_timestamp_seconds";

impl Karmada {
    /// Our release, which a stock hub does not have.
    pub(crate) fn release(&self) -> Result<Option<Release<'_>>> {
        self.side.is_ours().then(|| self.node().release(INTERPRETER)).transpose()
    }

    /// The steps of the service's page: an account on Karmada, its kubeconfig, and one install.
    pub(crate) fn install(&self) -> Result<()> {
        let Some(release) = self.release()? else { return Ok(()) };
        output(self.command("kubectl", &["apply"])?.arg("-f").arg(release.folder.join("karmada-rbac.yaml")))?;
        let kubeconfig =
            self.plane.server.kubeconfig(&self.token("karmada-system/interpreter-service", &[])?);
        let secret = Kind::new("v1", "Secret").named(&format!("{}/karmada", release.namespace));
        self.node().apply(&secret.with(json!({ "stringData": { "kubeconfig": kubeconfig } })))?;
        release.upgrade(&["--set=kubeconfig.secretName=karmada"])?;
        self.wait_for_claim(JOB)
    }

    pub(crate) fn uninstall(&self) -> Result<()> {
        match self.release()? {
            Some(release) if !release.pods()?.is_empty() => release.uninstall(),
            _ => Ok(()),
        }
    }

    /// Waits until Karmada is told to ask us about a kind.
    pub(crate) fn wait_for_claim(&self, kind: Kind) -> Result<()> {
        let claims = |rule: &Value| items(&rule["kinds"]).any(|name| name == kind.name);
        wait(&format!("{} is claimed", kind.name), || {
            let configurations = self.list(CONFIGURATION)?;
            let mut webhooks =
                configurations.iter().flat_map(|configuration| items(&configuration["webhooks"]));
            Ok(!self.side.is_ours() || webhooks.any(|webhook| items(&webhook["rules"]).any(claims)))
        })
    }

    /// How many objects of ours tell Karmada how to interpret.
    pub(crate) fn registrations(&self) -> Result<usize> {
        let stored = self.list_where(CUSTOMIZATION, "labelSelector=hubside.io/registration")?;
        Ok(self.list(CONFIGURATION)?.len() + stored.len())
    }

    /// Puts the kind's script into our chart, or else into Karmada.
    pub(crate) fn add_script(&self, kind: Kind) -> Result<()> {
        let Some(release) = self.release()? else { return self.create(&script(kind)).map(drop) };
        let values =
            json!({ "customizations": { "files": { kind.plural() + ".yaml": script(kind).to_string() } } });
        let values = self.node().write("values.json", values.to_string())?;
        release.upgrade(&[&format!("--values={}", values.display())])?;
        self.wait_for_claim(kind)
    }

    /// Gives our pods a certificate of a new CA, as the manual says.
    pub(crate) fn renew_authority(&self) -> Result<()> {
        let Some(release) = self.release()? else { return Ok(()) };
        let expiries = || -> Result<Vec<_>> {
            let expiry = |pod: &Value| Ok(release.metrics(text(&pod["metadata"]["name"]))?.sum(EXPIRY, &[]));
            release.pods()?.iter().map(expiry).collect()
        };
        let old = expiries()?;
        self.node().delete(Kind::new("v1", "Secret"), &release.key("-tls"))?;
        release.upgrade(&[])?;
        wait("every pod serves the new certificate", || Ok(expiries()?.iter().all(|new| !old.contains(new))))
    }

    /// Ends every replica with no goodbye, and keeps them away until [`Self::scale`] brings them back.
    pub(crate) fn crash(&self) -> Result<()> {
        let Some(release) = self.release()? else { return Ok(()) };
        self.node().signal(INTERPRETER.name, Signal::STOP)?;
        self.scale(0)?;
        wait("our pods are being deleted", || {
            Ok(release.pods()?.iter().all(|pod| pod["metadata"]["deletionTimestamp"].is_string()))
        })?;
        self.node().signal(INTERPRETER.name, Signal::KILL)
    }

    pub(crate) fn scale(&self, replicas: usize) -> Result<()> {
        if self.side.is_ours() {
            let key = format!("{}/{}", INTERPRETER.namespace, INTERPRETER.name);
            self.node().patch(DEPLOYMENT, &key, &json!({ "spec": { "replicas": replicas } }))?;
        }
        Ok(())
    }

    /// Runs one of our commands as an administrator of Karmada, and gives what it printed.
    pub(crate) fn run(&self, arguments: &[&str]) -> Result<String> {
        output(&mut self.command(Binaries::under_test().path(INTERPRETER.name), arguments)?)
    }

    pub(crate) fn service_logs(&self) -> String {
        self.release().ok().flatten().map(|release| release.logs()).unwrap_or_default()
    }
}
