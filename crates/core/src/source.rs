//! Where a command gets its objects: the hub, or files.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Context, bail, ensure};

use crate::{
    cache::Watch,
    cli,
    client::{self, Client, Error, KubeconfigArgs, Program},
    manifest::{self, Document},
    object::{AnyView, Kind, Object, View},
};

/// The flags that choose between the hub and files.
#[derive(Clone, Debug, clap::Args)]
pub struct SourceArgs {
    /// Read objects from this file or folder, or - for standard input, and not from the hub. May be repeated
    #[arg(short, long, value_name = "FILE")]
    filename: Vec<PathBuf>,

    #[command(flatten)]
    kubeconfig: KubeconfigArgs,
}

impl SourceArgs {
    /// Reads the files, or loads the kubeconfig.
    pub async fn open(&self, program: Program) -> anyhow::Result<Source> {
        if self.filename.is_empty() {
            return self.kubeconfig.connect(program).await.map(Source::Hub);
        }
        let documents = manifest::read(&self.filename)?;
        if documents.is_empty() {
            // An empty list is fine, but a failed export looks the same.
            cli::warn("the files hold no objects");
        }
        Ok(Source::Files(documents))
    }
}

/// Objects to answer a question from.
pub enum Source {
    /// The API server, with the user's permissions.
    Hub(Client),
    /// Documents of any kinds.
    Files(Vec<Document>),
}

impl Source {
    /// Every object of the kind that `V` names.
    pub async fn all<V: View>(&self) -> anyhow::Result<Vec<Object<V>>> {
        self.list(&Watch::of::<V>()).await
    }

    /// The objects that `watch` names. From files, that is every object of the group and kind, at any
    /// version and whatever the filter.
    pub async fn list<V: AnyView>(&self, watch: &Watch) -> anyhow::Result<Vec<Object<V>>> {
        let client = match self {
            Self::Hub(client) => client,
            Self::Files(documents) => return objects_of(watch.kind, documents),
        };
        let list = async {
            let kind = watch.served_kind(client).await?;
            client::with_fallback(kind, watch.fallback, |kind| client.list_as(kind, &watch.filter)).await
        };
        match list.await {
            Err(Error::NotServed(_)) if watch.optional => Ok(Vec::new()),
            list => Ok(list.with_context(|| format!("listing {}", watch.kind.plural))?.objects),
        }
    }
}

/// The objects of `kind` among `documents`, by key. Two that differ under one key are an error.
pub fn objects_of<V: AnyView>(kind: Kind, documents: &[Document]) -> anyhow::Result<Vec<Object<V>>> {
    let mut found = BTreeMap::new();
    for document in documents {
        let Document { value, origin } = document;
        if !is_of(kind, document)? {
            continue;
        }
        let mut object = Object::<V>::from_value(value)
            .with_context(|| format!("{origin}: this {} is unreadable", kind.name))?;
        // As kubectl does.
        if !kind.namespaced {
            object.key.namespace = "".into();
        } else if object.key.namespace.is_empty() {
            object.key.namespace = "default".into();
        }
        let key = object.key.clone();
        if let Some((earlier, _)) = found.insert(key.clone(), (document, object))
            && earlier.value != *value
        {
            bail!("{origin}: {} {key} differs from the one at {}", kind.name, earlier.origin);
        }
    }
    Ok(found.into_values().map(|(_, object)| object).collect())
}

/// A mistyped kind is an error, or its object would be passed over without a word.
fn is_of(kind: Kind, Document { value, origin }: &Document) -> anyhow::Result<bool> {
    let named = value["kind"].as_str().unwrap_or_default();
    ensure!(!named.is_empty(), "{origin}: this object has no kind");
    let is_plain = named.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    ensure!(is_plain, "{origin}: {named:?} is not a kind");
    // Other projects have a Placement and a ManagedCluster too.
    let in_group = value["apiVersion"].as_str().is_none_or(|api_version| match api_version.split_once('/') {
        Some((group, _)) => group == kind.group,
        // `v1`, or a group whose version was left out.
        None => api_version == kind.group || (kind.group.is_empty() && !api_version.contains('.')),
    });
    let is_meant = in_group && named.eq_ignore_ascii_case(kind.name);
    ensure!(!is_meant || named == kind.name, "{origin}: the kind {named} is spelled {}", kind.name);
    Ok(is_meant)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::Exists;

    fn leases(yaml: &str) -> anyhow::Result<Vec<String>> {
        let objects = objects_of::<Exists>(Kind::LEASE, &manifest::parse("f.yaml", yaml)?)?;
        Ok(objects.iter().map(|object| object.key.to_string()).collect())
    }

    const LEASE: &str = "apiVersion: coordination.k8s.io/v1\nkind: Lease\nmetadata: {name: a}\n";

    #[test]
    fn other_kinds_and_exact_repeats_are_passed_over() {
        let foreign = "apiVersion: example.com/v1\nkind: Lease\nmetadata: {name: b}\n";
        assert_eq!(leases(&[LEASE, foreign, LEASE].join("---\n")).unwrap(), ["default/a"]);
    }

    #[test]
    fn a_kind_of_the_core_group_is_found() {
        let kind = Kind { group: "", name: "ConfigMap", plural: "configmaps", ..Kind::LEASE };
        let yaml = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n---\n\
                    {apiVersion: example.com/v1, kind: ConfigMap, metadata: {name: b}}";
        let found = objects_of::<Exists>(kind, &manifest::parse("f", yaml).unwrap()).unwrap();
        assert_eq!(found.iter().map(|object| object.key.to_string()).collect::<Vec<_>>(), ["default/a"]);
    }

    #[test]
    fn a_mistyped_kind_is_not_passed_over() {
        let cases = [("lease", "is spelled Lease"), ("Lease.", "is not a kind"), ("", "has no kind")];
        for (kind, cause) in cases {
            let error = leases(&LEASE.replace("Lease", kind)).unwrap_err().to_string();
            assert!(error.starts_with("f.yaml:1: ") && error.contains(cause), "{error}");
        }
    }

    #[test]
    fn two_versions_of_one_object_are_ambiguous() {
        let error = leases(&format!("{LEASE}---\n{LEASE}spec: {{}}\n")).unwrap_err().to_string();
        assert!(error.contains("Lease default/a differs from the one at f.yaml:1"), "{error}");
    }
}
