//! What `check` and `explain` have in common: objects from a file or the hub.

use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use hubside_core::{
    cli::warn,
    client::Client,
    label::is_domain,
    manifest,
    object::{Key, Kind, Object, View},
    source::{Source, objects_of},
};
use k8s_openapi::jiff::Timestamp;

use crate::{
    PROGRAM,
    api::{Cluster, NamespaceReport},
    cli::QueryArgs,
};

impl QueryArgs {
    pub(crate) fn now(&self) -> Timestamp {
        self.now.unwrap_or_else(Timestamp::now)
    }

    pub(crate) async fn connect(&self) -> Result<Client> {
        self.kubeconfig.connect(PROGRAM).await
    }

    pub(crate) async fn hub(&self) -> Result<Source> {
        self.connect().await.map(Source::Hub)
    }
}

/// The objects of these kinds in a file or folder. An empty list is fine, but a failed export looks the same.
pub(crate) fn all_in<V: View>(path: &Path, kinds: &[Kind]) -> Result<Vec<Object<V>>> {
    let objects = read(path, kinds)?;
    if objects.is_empty() {
        warn(&format!("{} holds no objects", path.display()));
    }
    Ok(objects)
}

/// The one object of these kinds in a file.
pub(crate) fn one_in<V: View>(path: &Path, kinds: &[Kind]) -> Result<V> {
    match <[_; 1]>::try_from(read(path, kinds)?) {
        Ok([object]) => readable(object).map_err(|error| error.context(path.display().to_string())),
        Err(all) => bail!("{} must hold one {}, and has {}", path.display(), either(kinds), all.len()),
    }
}

/// The objects of these kinds. A file that holds only other kinds is an error, as it is likely the wrong one.
fn read<V: View>(path: &Path, kinds: &[Kind]) -> Result<Vec<Object<V>>> {
    let documents = manifest::read(&[path.to_owned()])?;
    let mut objects = Vec::new();
    for kind in kinds {
        objects.extend(objects_of(*kind, &documents)?);
    }
    ensure!(documents.is_empty() || !objects.is_empty(), "{} has no {}", path.display(), either(kinds));
    Ok(objects)
}

/// The key of a placement on the hub, if `text` can be one.
pub(crate) fn placement_key(text: &str) -> Option<Key> {
    let key = Key::parse(text);
    let is_namespace = |name: &str| is_domain(name) && name.len() <= 63 && !name.contains('.');
    (is_domain(&key.name) && (!text.contains('/') || is_namespace(&key.namespace))).then_some(key)
}

/// Warns once if some of the clusters were saved at a version that leaves their namespaces out.
pub(crate) fn warn_of_omitted_namespaces<'a>(clusters: impl IntoIterator<Item = &'a Cluster>) {
    if let Some(cluster) = clusters.into_iter().find(|one| one.namespace_report == NamespaceReport::Omitted) {
        warn(&format!(
            "{} was saved as v1, which has no status.namespaces, so the namespace filter is skipped; \
             save clusters with `kubectl get memberclusters.v1beta1.cluster.kubernetes-fleet.io`",
            cluster.name
        ));
    }
}

pub(crate) fn readable<V>(object: Object<V>) -> Result<V> {
    object.view.map_err(|why| anyhow!("cannot read {}: {why}", object.key))
}

fn either(kinds: &[Kind]) -> String {
    kinds.iter().map(|kind| kind.name).collect::<Vec<_>>().join(" or ")
}
