//! kubectl and a real API server take the output of `webhook-config`, against Karmada's own CRD.

use anyhow::{Result, ensure};
use hubside_e2e::Binaries;
use hubside_e2e::webhook::CUSTOMIZATIONS;
use hubside_testhub::tls::Authority;
use hubside_testhub::{Hub, Kind, command, tools, workspace};
use serde_json::Value;

const CONFIGURATION: Kind =
    Kind::new("config.karmada.io/v1alpha1", "ResourceInterpreterWebhookConfiguration");

#[test]
#[ignore = "needs upstream's CRDs: cargo xtask verify --crds DIR"]
fn karmadas_crd_accepts_what_is_printed() -> Result<()> {
    let (binaries, kubectl, hub) = (Binaries::under_test(), tools::KUBECTL.path()?, Hub::start()?);
    hub.install_crds_from(&super::crd_folder()?.join("karmada"))?;
    let authority = hub.scratch().write("webhook-ca.crt", Authority::new()?.pem())?;
    let apply = |yaml: &str| -> Result<_> {
        let file = hub.scratch().write("configuration.yaml", yaml)?;
        Ok(hub.command(&kubectl).args(["apply", "--validate=strict", "-f"]).arg(file).output()?)
    };

    let variants: [&[&str]; 3] = [
        &["--url=https://interpreter.example.com:9443", "--include-secrets"],
        &["--service=hubside/interpreter-service", "--kind=Service", "--timeout=30s"],
        &["--service=on/123:9443", "--lua-only"],
    ];
    for flags in variants {
        let printed = command(binaries.path("interpreter-service"))
            .current_dir(workspace::root())
            .args(["webhook-config", "--customizations", CUSTOMIZATIONS, "--ca-file"])
            .arg(&authority)
            .args(flags)
            .output()?;
        ensure!(printed.status.success(), "{flags:?}: {}", String::from_utf8_lossy(&printed.stderr));
        let yaml = String::from_utf8(printed.stdout)?;
        let applied = apply(&yaml)?;
        ensure!(applied.status.success(), "{flags:?}: {}", String::from_utf8_lossy(&applied.stderr));

        let (sent, stored) =
            (serde_saphyr::from_multiple::<Value>(&yaml)?.remove(0), hub.object(CONFIGURATION, "hubside")?);
        ensure!(stored["webhooks"] == sent["webhooks"], "{flags:?}: {sent} was stored as {stored}");
        ensure!(
            !apply(&yaml.replace("kinds:", "kindz:"))?.status.success(),
            "the server took a misspelled field"
        );
    }
    Ok(())
}
