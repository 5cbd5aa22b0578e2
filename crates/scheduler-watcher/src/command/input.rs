//! Objects from a file or the hub, for the commands.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use hubside_core::{
    client::{self, Client, Filter},
    label::is_domain,
    manifest::{self, Document},
    object::{AnyView, Key, Kind, Object},
    source::objects_of,
};
use k8s_openapi::jiff::Timestamp;

use crate::{
    PROGRAM,
    api::{Cluster, Kinds, MEMBER_CLUSTER, NamespaceReport, Placement},
    cli::QueryArgs,
    command::{output::warn, related::Related},
};

/// What follows for a user who may not list the clusters.
pub(super) const NO_CLUSTERS: &str = "it is not known which clusters fit, are dead or are leaving";

impl QueryArgs {
    pub(super) fn now(&self) -> Timestamp {
        self.now.unwrap_or_else(Timestamp::now)
    }

    pub(super) async fn connect(&self) -> Result<Client> {
        self.kubeconfig.connect(PROGRAM).await
    }
}

/// The objects of these kinds in a file or folder.
pub(super) fn all_in<V: AnyView>(path: &Path, kinds: &[Kind]) -> Result<Vec<Object<V>>> {
    among(&documents(path)?, path, kinds)
}

/// The documents in a file or folder. An empty list is fine, but a failed export looks the same.
pub(super) fn documents(path: &Path) -> Result<Vec<Document>> {
    let documents = manifest::read(&[path.to_owned()])?;
    if documents.is_empty() {
        warn(&format!("{} holds no objects", path.display()));
    }
    Ok(documents)
}

/// The one object of these kinds in a file. Its view is readable.
pub(super) fn one_in<V: AnyView>(path: &Path, kinds: &[Kind]) -> Result<Object<V>> {
    match <[_; 1]>::try_from(among(&manifest::read(&[path.to_owned()])?, path, kinds)?) {
        Ok([object]) => {
            view(&object).with_context(|| path.display().to_string())?;
            Ok(object)
        }
        Err(all) => bail!("{} must hold one {}, and has {}", path.display(), either(kinds), all.len()),
    }
}

/// The objects of these kinds. A file that holds only other kinds is an error, as it is likely the wrong one.
pub(super) fn among<V: AnyView>(
    documents: &[Document],
    path: &Path,
    kinds: &[Kind],
) -> Result<Vec<Object<V>>> {
    let mut objects = Vec::new();
    for kind in kinds {
        objects.extend(objects_of(*kind, documents)?);
    }
    ensure!(documents.is_empty() || !objects.is_empty(), "{} has no {}", path.display(), either(kinds));
    Ok(objects)
}

fn either(kinds: &[Kind]) -> String {
    kinds.iter().map(|kind| kind.name).collect::<Vec<_>>().join(" or ")
}

pub(super) fn view<V>(object: &Object<V>) -> Result<&V> {
    object.view.as_ref().map_err(|why| anyhow!("cannot read {}: {why}", object.key))
}

/// The key of a placement on the hub, if `text` can be one.
pub(super) fn placement_key(text: &str) -> Option<Key> {
    let key = Key::parse(text);
    let is_namespace = |name: &str| is_domain(name) && name.len() <= 63 && !name.contains('.');
    (is_domain(&key.name) && (!text.contains('/') || is_namespace(&key.namespace))).then_some(key)
}

pub(super) async fn get_placement(client: &Client, key: &Key) -> Result<Option<Object<Placement>>> {
    // The hub answers some names that no object can have with a 500.
    if placement_key(&key.to_string()).as_ref() != Some(key) {
        return Ok(None);
    }
    let kind = Kinds::of(key).placement;
    client.get_as(kind, key).await.with_context(|| format!("reading {} {key}", kind.name))
}

pub(super) async fn list_clusters(client: &Client) -> Result<Vec<Object<Cluster>>> {
    list(client, MEMBER_CLUSTER, &Filter::default()).await
}

pub(super) async fn list<V: AnyView>(client: &Client, kind: Kind, filter: &Filter) -> Result<Vec<Object<V>>> {
    Ok(client.list_as(kind, filter).await.with_context(|| format!("listing {}", kind.plural))?.objects)
}

/// A placement that must exist, and what belongs to it.
pub(super) async fn with_related(client: &Client, key: &Key) -> Result<(Object<Placement>, Related)> {
    let found = get_placement(client, key).await?;
    let object = found.with_context(|| format!("the hub has no {} {key}", Kinds::of(key).placement.name))?;
    let related = Related::of_placement(client, &object).await?;
    Ok((object, related))
}

/// `None`, with a warning that ends in `consequence`, if the user may not read the objects or the hub has no
/// such kind.
pub(super) fn if_allowed<T>(read: Result<T>, consequence: &str) -> Result<Option<T>> {
    match read {
        Err(error) if is_off_limits(&error) => {
            warn(&format!("{error:#}; {consequence}"));
            Ok(None)
        }
        read => read.map(Some),
    }
}

fn is_off_limits(error: &anyhow::Error) -> bool {
    matches!(
        error.downcast_ref(),
        Some(client::Error::Refused { code: 403, .. } | client::Error::NotServed(_))
    )
}

/// Warns if some of the clusters were saved at a version that leaves their namespaces out.
pub(super) fn warn_of_omitted_namespaces<'a>(objects: impl IntoIterator<Item = &'a Object<Cluster>>) {
    let mut clusters = objects.into_iter().flat_map(|object| &object.view);
    if let Some(cluster) = clusters.find(|one| one.namespace_report == NamespaceReport::Omitted) {
        warn(&format!(
            "{} was saved as v1, which has no status.namespaces, so the namespace filter is skipped; \
             save clusters with `kubectl get memberclusters.v1beta1.cluster.kubernetes-fleet.io`",
            cluster.name
        ));
    }
}
