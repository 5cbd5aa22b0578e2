//! Turns a kubeconfig's user into a token or a certificate, and says how long that holds.
//!
//! kube would run an exec plugin three times, never renew much of what it gives, and quote its output in errors.

use std::{
    fs,
    io::{self, IsTerminal},
    process::{Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use kube::config::{AuthInfo, Cluster, ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;

/// How often a token or a certificate is read from its file again.
const REREAD_FILES: Duration = Duration::from_mins(1);

#[derive(Deserialize)]
struct ExecCredential {
    status: ExecStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ExecStatus {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Time>,
}

/// `user` without a token file or a plugin, and after how long it must be resolved again. The order of
/// precedence is client-go's: the token file, then what is inline, then the plugin.
pub(super) fn resolve(mut user: AuthInfo, cluster: &Cluster) -> Result<(AuthInfo, Option<Duration>)> {
    let mut lifetime =
        (user.token_file.is_some() || user.client_certificate.is_some()).then_some(REREAD_FILES);
    if let Some(path) = user.token_file.take() {
        match fs::read_to_string(&path) {
            Ok(token) => user.token = Some(token.trim().into()),
            Err(_) if user.token.is_some() => {}
            Err(error) => return Err(error).context(format!("cannot read the token file {path}")),
        }
    }
    let has_certificate = user.client_certificate.is_some() || user.client_certificate_data.is_some();
    let has_credentials = has_certificate || user.token.is_some() || user.username.is_some();
    if let Some(plugin) = user.exec.take().filter(|_| !has_credentials) {
        let status = run(&plugin, cluster)?;
        let present = |field: Option<String>| field.filter(|text| !text.is_empty());
        user.token = present(status.token).map(Into::into);
        user.client_certificate_data =
            present(status.client_certificate_data).map(|pem| BASE64_STANDARD.encode(pem));
        user.client_key_data = present(status.client_key_data).map(|pem| BASE64_STANDARD.encode(pem).into());
        lifetime = status
            .expiration_timestamp
            .map(|end| end.0.duration_since(Timestamp::now()).try_into().unwrap_or_default());
    }
    // kube panics on a token that no header can hold.
    let fields = serde_json::to_value(&user)?;
    let mut tokens = [&fields["token"], &fields["auth-provider"]["config"]["id-token"]].into_iter();
    let fit = tokens.all(|token| token.as_str().is_none_or(|token| HeaderValue::from_str(token).is_ok()));
    ensure!(fit, "the token has a line break or another control character");
    Ok((user, lifetime))
}

fn run(plugin: &ExecConfig, cluster: &Cluster) -> Result<ExecStatus> {
    let program = plugin.command.as_deref().context("the kubeconfig's exec has no command")?;
    let interactive =
        plugin.interactive_mode != Some(ExecInteractiveMode::Never) && io::stdin().is_terminal();
    let mut request = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": {"interactive": interactive}});
    if plugin.provide_cluster_info {
        request["spec"]["cluster"] = serde_json::to_value(ExecAuthCluster::try_from(cluster)?)?;
    }
    let output = Command::new(program)
        .args(plugin.args.iter().flatten())
        .envs(
            plugin
                .env
                .iter()
                .flatten()
                .filter_map(|variable| variable.get("name").zip(variable.get("value"))),
        )
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
        .stderr(Stdio::inherit())
        .output()
        .map_err(|error| {
            let hint =
                plugin.install_hint.as_ref().map(|hint| format!(". {}", hint.trim())).unwrap_or_default();
            anyhow!("cannot run the credential plugin {program}: {error}{hint}")
        })?;
    ensure!(output.status.success(), "the credential plugin {program} failed ({})", output.status);
    let credential = serde_saphyr::from_slice::<ExecCredential>(&output.stdout).ok();
    Ok(credential
        .with_context(|| format!("the credential plugin {program} printed no ExecCredential"))?
        .status)
}
