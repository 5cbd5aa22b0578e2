//! Picks the hub out of the kubeconfig files that kube reads and merges, with kubectl's tolerance.
//!
//! A kubeconfig holds secrets, so no error here quotes any of its values but names and paths.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::Uri;
use kube::{
    Config,
    config::{AuthInfo, Cluster, Kubeconfig, KubeconfigError},
};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::proxy;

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

/// One context of a kubeconfig, with its cluster and its user.
pub(super) struct Selected {
    pub(super) context: String,
    namespace: Option<String>,
    pub(super) cluster: Cluster,
    pub(super) user: AuthInfo,
}

/// The `context` of the files at `paths`, or their current one.
pub(super) fn select(paths: &[PathBuf], context: Option<&str>) -> Result<Selected> {
    let all =
        paths.iter().try_fold(Kubeconfig::default(), |all, path| anyhow::Ok(all.merge(read(path)?)?))?;
    let name = context.or(all.current_context.as_deref());
    let name = name.context("the kubeconfig has no current context: set --context")?.to_owned();
    let context = all.contexts.into_iter().find(|named| named.name == name).and_then(|named| named.context);
    let context = context.with_context(|| format!("the kubeconfig has no context {name:?}"))?;
    let cluster =
        all.clusters.into_iter().find(|named| named.name == context.cluster).and_then(|named| named.cluster);
    let cluster = cluster.with_context(|| format!("the kubeconfig has no cluster {:?}", context.cluster))?;
    let user = all.auth_infos.into_iter().find(|named| Some(&named.name) == context.user.as_ref());
    Ok(Selected {
        context: name,
        namespace: context.namespace.filter(|namespace| !namespace.is_empty()),
        cluster: tidy(&cluster)?,
        user: tidy(&user.and_then(|named| named.auth_info).unwrap_or_default())?,
    })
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
    Ok(kubeconfig)
}

/// Go takes an empty field for an absent one, and skips line breaks in base64.
fn tidy<T: Serialize + DeserializeOwned>(entry: &T) -> Result<T> {
    let mut fields: serde_json::Map<String, Value> = serde_json::from_value(serde_json::to_value(entry)?)?;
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
    Ok(serde_json::from_value(fields.into())?)
}

impl Selected {
    /// How to reach the cluster, without the user. kube's own conversion refuses many a `NO_PROXY`.
    pub(super) fn config(&self) -> Result<Config> {
        let cluster = &self.cluster;
        let server = cluster.server.as_deref().context("the kubeconfig's cluster has no server")?;
        let mut config = Config::new(server_url(server)?);
        config.proxy_url = proxy::choose(cluster.proxy_url.as_deref(), &config.cluster_url)?;
        config.root_cert = authorities(cluster).context("reading the kubeconfig's certificate-authority")?;
        config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or(false);
        config.tls_server_name.clone_from(&cluster.tls_server_name);
        config.default_namespace = self.namespace.clone().unwrap_or(config.default_namespace);
        Ok(config)
    }
}

fn server_url(server: &str) -> Result<Uri> {
    let url =
        if server.contains("://") { server.parse::<Uri>() } else { format!("https://{server}").parse() };
    let url =
        url.ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")) && url.host().is_some());
    url.context("the kubeconfig's server is not an address such as https://hub.example:6443")
}

fn authorities(cluster: &Cluster) -> Result<Option<Vec<Vec<u8>>>> {
    let pem = match (&cluster.certificate_authority_data, &cluster.certificate_authority) {
        (Some(data), _) => BASE64_STANDARD.decode(data).ok().context("it is not base64")?,
        (None, Some(path)) => fs::read(path).with_context(|| path.clone())?,
        (None, None) => return Ok(None),
    };
    match CertificateDer::pem_slice_iter(&pem)
        .map(|der| der.map(|der| der.to_vec()))
        .collect::<Result<Vec<_>, _>>()
    {
        Ok(certificates) if !certificates.is_empty() => Ok(Some(certificates)),
        _ => bail!("it holds no PEM certificate"),
    }
}
