//! Hands kube the kubeconfig or the pod's identity, and says what is wrong without quoting a secret.

use std::{
    env, fs,
    io::{self, IsTerminal},
    net::IpAddr,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use http::{HeaderValue, header};
use kube::{
    Config,
    config::{ExecInteractiveMode, KubeConfigOptions, Kubeconfig, KubeconfigError},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

/// Where the hub's address and our credentials come from.
#[derive(Clone)]
pub(super) struct Identity {
    /// Kubeconfigs to merge. With none, it is the pod's service account.
    pub(super) paths: Vec<PathBuf>,
    pub(super) context: Option<String>,
    pub(super) user_agent: HeaderValue,
    /// Whether the token or the certificate is in a file of its own, which may be renewed.
    pub(super) has_files: bool,
}

/// The files of `KUBECONFIG` that exist, or `None` if it names none.
pub(super) fn paths_from_env() -> Result<Option<Vec<PathBuf>>> {
    let list = env::var_os("KUBECONFIG").unwrap_or_default();
    let named: Vec<_> = env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect();
    if named.is_empty() {
        return Ok(None);
    }
    let present: Vec<_> = named.into_iter().filter(|path| path.try_exists().unwrap_or(true)).collect();
    ensure!(!present.is_empty(), "KUBECONFIG names no file that exists: {}", list.display());
    Ok(Some(present))
}

impl Identity {
    /// The context that it picks is kept for the next time, even if the kubeconfig's current one changes.
    pub(super) async fn config(&mut self) -> Result<Config> {
        let mut config = if self.paths.is_empty() { in_cluster().await? } else { self.read_files().await? };
        config.headers.push((header::USER_AGENT, self.user_agent.clone()));
        // The decision behind a write may have gone stale by the time that kube would repeat it.
        config.default_retry = false;
        Ok(config)
    }

    async fn read_files(&mut self) -> Result<Config> {
        let mut paths = self.paths.iter();
        let all = paths.try_fold(Kubeconfig::default(), |all, path| anyhow::Ok(all.merge(read(path)?)?))?;
        self.context = self.context.take().or_else(|| all.current_context.clone());
        let mut config = select(all, self.context.clone()).await?;

        let url = &config.cluster_url;
        ensure!(
            matches!(url.scheme_str(), Some("http" | "https")) && url.host().is_some(),
            "the kubeconfig's server is not an address such as https://hub.example:6443"
        );
        if let Some(authorities) = &config.root_cert {
            ensure!(
                !authorities.is_empty(),
                "the kubeconfig's certificate-authority holds no PEM certificate"
            );
            ensure!(
                !config.accept_invalid_certs,
                "the kubeconfig has both insecure-skip-tls-verify and a certificate-authority: remove one of them"
            );
        }
        let user = &mut config.auth_info;
        self.has_files = user.token_file.is_some() || user.client_certificate.is_some();
        // kube would send the file's last line break with the token.
        if let Some(path) = user.token_file.take() {
            match fs::read_to_string(&path) {
                Ok(token) => user.token = Some(token.trim().into()),
                Err(_) if user.token.is_some() => {}
                Err(error) => return Err(error).context(format!("cannot read the token file {path}")),
            }
        }
        if let Some(plugin) = user.exec.as_mut().filter(|_| !io::stdin().is_terminal()) {
            plugin.interactive_mode = Some(ExecInteractiveMode::Never);
        }
        // kube panics on a token that no header can hold.
        let fields = serde_json::to_value(&*user)?;
        let mut tokens = [&fields["token"], &fields["auth-provider"]["config"]["id-token"]].into_iter();
        let fit = tokens.all(|token| token.as_str().is_none_or(|token| HeaderValue::from_str(token).is_ok()));
        ensure!(fit, "the token has a line break or another control character");
        Ok(config)
    }
}

/// kube reads `HTTPS_PROXY` and `NO_PROXY` only for a kubeconfig, so it gets one that names the same server.
async fn in_cluster() -> Result<Config> {
    let mut config = Config::incluster().context("loading the pod's service account")?;
    let same_server = serde_json::from_value(json!({
        "clusters": [{"name": "hub", "cluster": {"server": config.cluster_url.to_string()}}],
        "contexts": [{"name": "hub", "context": {"cluster": "hub"}}],
    }))?;
    config.proxy_url = select(same_server, Some("hub".into())).await?.proxy_url;
    Ok(config)
}

async fn select(all: Kubeconfig, context: Option<String>) -> Result<Config> {
    let names_a_proxy =
        all.clusters.iter().flat_map(|named| &named.cluster).any(|one| one.proxy_url.is_some());
    let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
    let mut config = Config::from_custom_kubeconfig(all, &options).await.map_err(|error| match error {
        KubeconfigError::CurrentContextNotSet => {
            anyhow!("the kubeconfig has no current context: set --context")
        }
        KubeconfigError::LoadContext(name) => anyhow!("the kubeconfig has no context {name:?}"),
        KubeconfigError::LoadClusterOfContext(name) => anyhow!("the kubeconfig has no cluster {name:?}"),
        KubeconfigError::ParseNoProxy(cause) => anyhow!("NO_PROXY is unreadable: {cause}"),
        other => anyhow!("the kubeconfig: {other}"),
    })?;
    let has_socks_login = |url: &http::Uri| {
        url.scheme_str().is_some_and(|scheme| scheme.starts_with("socks")) && url.to_string().contains('@')
    };
    ensure!(!config.proxy_url.as_ref().is_some_and(has_socks_login), "a SOCKS proxy cannot take a password");
    // As with kubectl, the environment's proxy is not for loopback.
    let host = config.cluster_url.host().unwrap_or_default().trim_matches(['[', ']']);
    if !names_a_proxy && (host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())) {
        config.proxy_url = None;
    }
    Ok(config)
}

fn read(path: &Path) -> Result<Kubeconfig> {
    let mut kubeconfig = Kubeconfig::read_from(path).map_err(|error| match error {
        // The parser's own message quotes the lines around the fault.
        KubeconfigError::Parse(error) => {
            let line = error.location().map_or(1, |location| location.line());
            let cause = match error.without_snippet() {
                serde_saphyr::Error::DuplicateMappingKey { .. } => "this key is repeated: remove one of them",
                _ => "this is not a valid kubeconfig: check the indentation, the quotes and the field's type",
            };
            anyhow!("{}:{line}: {cause}", path.display())
        }
        KubeconfigError::ReadConfig(cause, _) => anyhow!("cannot read {}: {cause}", path.display()),
        other => anyhow!("{}: {other}", path.display()),
    })?;
    kubeconfig.current_context.take_if(|name| name.is_empty());
    kubeconfig.clusters.iter_mut().flat_map(|named| &mut named.cluster).try_for_each(tidy)?;
    kubeconfig.auth_infos.iter_mut().flat_map(|named| &mut named.auth_info).try_for_each(tidy)?;
    for context in kubeconfig.contexts.iter_mut().flat_map(|named| &mut named.context) {
        context.namespace.take_if(|name| name.is_empty());
    }
    Ok(kubeconfig)
}

/// Go takes an empty field for an absent one, and skips line breaks in base64.
fn tidy<T: Serialize + DeserializeOwned>(entry: &mut T) -> Result<()> {
    let mut fields: serde_json::Map<String, Value> = serde_json::from_value(serde_json::to_value(&*entry)?)?;
    fields.retain(|name, value| {
        let Value::String(text) = value else { return true };
        if name.ends_with("-data") {
            text.retain(|c| !c.is_ascii_whitespace());
        }
        // kube has made an empty path into the kubeconfig's folder.
        let is_path =
            ["certificate-authority", "client-certificate", "client-key", "tokenFile"].contains(&&**name);
        !(text.is_empty() || is_path && text.ends_with('/'))
    });
    *entry = serde_json::from_value(fields.into())?;
    Ok(())
}
