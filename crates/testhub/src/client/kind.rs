//! Kinds of object, and their paths on an API server.

use anyhow::{Context, Result};
use serde_json::{Value, json};

/// A kind at one version. An object of it is named by a key: `name` or `namespace/name`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind<'a> {
    /// `v1` or `group/version`.
    pub api_version: &'a str,
    /// Such as `Lease`.
    pub name: &'a str,
}

impl<'a> Kind<'a> {
    /// Namespaces.
    pub const NAMESPACE: Self = Self::new("v1", "Namespace");
    /// Leases, of leaders and of clusters.
    pub const LEASE: Self = Self::new("coordination.k8s.io/v1", "Lease");
    /// Custom resource definitions.
    pub const CRD: Self = Self::new("apiextensions.k8s.io/v1", "CustomResourceDefinition");

    /// Any kind.
    pub const fn new(api_version: &'a str, name: &'a str) -> Self {
        Self { api_version, name }
    }

    /// The kind of `object`.
    pub fn of(object: &'a Value) -> Result<Self> {
        let field = |name: &str| object[name].as_str().with_context(|| format!("no {name} in {object}"));
        Ok(Self::new(field("apiVersion")?, field("kind")?))
    }

    /// The API group, empty for Kubernetes' core.
    pub fn group(self) -> &'a str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// The resource, as in paths and RBAC rules.
    pub fn plural(self) -> String {
        let singular = self.name.to_lowercase();
        match singular.strip_suffix('y') {
            Some(stem) => format!("{stem}ies"),
            None if singular.ends_with('s') => singular + "es",
            None => singular + "s",
        }
    }

    /// The path of the objects in one namespace, or in all if that is empty.
    pub fn collection(self, namespace: &str) -> String {
        let root = if self.group().is_empty() { "api" } else { "apis" };
        let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{namespace}") };
        format!("/{root}/{}{scope}/{}", self.api_version, self.plural())
    }

    /// The path of one object.
    pub fn path(self, key: &str) -> String {
        let (namespace, name) = split_key(key);
        format!("{}/{name}", self.collection(namespace))
    }

    /// An object with nothing but its kind and its name.
    pub fn named(self, key: &str) -> Value {
        let metadata = match split_key(key) {
            ("", name) => json!({ "name": name }),
            (namespace, name) => json!({ "namespace": namespace, "name": name }),
        };
        json!({ "apiVersion": self.api_version, "kind": self.name, "metadata": metadata })
    }
}

/// The namespace, which may be empty, and the name.
pub(crate) fn split_key(key: &str) -> (&str, &str) {
    key.split_once('/').unwrap_or(("", key))
}
