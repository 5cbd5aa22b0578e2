//! The certificate's modes, its renewal, and the CA that callers trust.

use anyhow::{Result, ensure};
use hubside_e2e::chart::{ADDON, INTERPRETER};
use hubside_e2e::program::{output, refused};
use hubside_testhub::With;
use hubside_testhub::tls::Authority;
use serde_json::json;

use crate::caller::{Caller, TOKEN, native_request};
use crate::hub::{self, SECRET, wait};

const OUTSIDE: &str = "interpreter.example.com";

#[test]
fn a_generated_certificate_is_kept_and_renewed_without_a_restart() -> Result<()> {
    let node = hub::shared()?;
    let release = hub::install_as(&node, "generated", INTERPRETER, &["--set=reloadInterval=1s"])?;
    let certificate = || Ok::<_, anyhow::Error>(node.object(SECRET, &release.key("-tls"))?["data"].take());
    let (first, containers) = (certificate()?, hub::containers(&release)?);
    let caller = Caller::trusting(&node, &release, None, &release.authority()?)?;
    let load = caller.load(&release)?;

    release.upgrade(&[])?;
    release.rollback()?;
    ensure!(certificate()? == first, "an upgrade or a rollback replaced the certificate");

    // The manual's steps for a renewal.
    node.delete(SECRET, &release.key("-tls"))?;
    release.upgrade(&[])?;
    let earlier = format!("-lowner=helm,name={},status!=deployed", release.name);
    node.kubectl(&["delete", "secret", "-n", &release.namespace, &earlier])?;
    let renewed = certificate()?;
    ensure!(renewed != first && renewed["ca.crt"] == first["ca.crt"], "a renewal must keep only the CA");
    refused(&mut release.helm("rollback")?, "release has no")?;

    // A new name needs a new certificate, which the CA that the caller has must accept.
    let call_outside_name = || {
        let mut curl = caller.curl("")?;
        curl.args(["--connect-to", &format!("::{}", caller.url.trim_start_matches("https://"))]);
        curl.args(["--fail", "--json", &native_request()?, &format!("https://{OUTSIDE}/interpret")]);
        Ok::<_, anyhow::Error>(curl)
    };
    refused(&mut call_outside_name()?, OUTSIDE)?;
    release.upgrade(&[&format!("--set=certificate.extraDnsNames={{{OUTSIDE}}}")])?;
    wait("a pod serves the new name", || {
        hub::refresh_volumes(&node, &release)?;
        output(&mut call_outside_name()?).map(Some)
    })?;
    ensure!(hub::containers(&release)? == containers, "a pod restarted");
    load.none_failed()?;
    release.uninstall()
}

#[test]
fn a_certificate_of_the_users_own_serves_v1_and_its_ca_is_published() -> Result<()> {
    let (node, authority) = (hub::shared()?, Authority::new()?);
    let identity = authority.issue_for("own-addon-indexer.own.svc")?;
    let files =
        json!({ "tls.crt": identity.certificate, "tls.key": identity.key, "ca.crt": authority.pem() });
    node.create(&SECRET.named("own/mine").with(json!({ "stringData": files })))?;
    // As an editor on Windows would save them.
    let values =
        "\u{feff}# Ours\r\nlifecycle: own\r\ncertificate:\r\n  mode: existing\r\n  existingSecret: mine\r\n";
    let values = format!("--values={}", node.write("values.yaml", values)?.display());
    let release = hub::install_as(&node, "own", ADDON, &[&values])?;

    ensure!(release.authority()? == authority.pem(), "another CA is published");
    let caller =
        Caller::trusting(&node, &release, Some("reader"), &hub::follow_notes(&node, &release, "ca.crt")?)?;
    wait("it answers", || Ok(caller.status(TOKEN, &format!("{}/v1/addons", caller.url))? == 200))?;
    release.uninstall()
}
