//! Short CRDs with upstream's names, scopes, versions and status subresources.
//!
//! They have no schema and no defaults, so a test can also store a malformed object.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::Hub;
use crate::api::Api;
use crate::kind::Kind;
use crate::objects::{With, key, kubefleet, ocm};
use crate::wait::eventually;

/// The CRDs of one ecosystem.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Crds {
    /// Open Cluster Management 1.2 and later: add-ons as v1alpha1 and v1beta1.
    Ocm,
    /// Open Cluster Management up to 1.1: add-ons as v1alpha1 only.
    OldOcm,
    /// KubeFleet.
    KubeFleet,
}

impl Crds {
    /// The definitions, for a test that installs only some of them.
    pub fn definitions(self) -> Vec<Value> {
        let addon_versions: &[&str] =
            if self == Self::Ocm { &["v1alpha1", "v1beta1"] } else { &["v1alpha1"] };
        match self {
            Self::Ocm | Self::OldOcm => vec![
                Self::definition(ocm::CLUSTER, "Cluster", &["v1"]),
                Self::definition(ocm::PLACEMENT, "Namespaced", &["v1beta1"]),
                Self::definition(ocm::DECISION, "Namespaced", &["v1beta1"]),
                Self::definition(ocm::ADDON, "Cluster", addon_versions),
                Self::definition(ocm::INSTALLATION, "Namespaced", addon_versions),
            ],
            Self::KubeFleet => vec![
                Self::definition(kubefleet::MEMBER_CLUSTER, "Cluster", &["v1beta1", "v1"]),
                Self::definition(kubefleet::CLUSTER_PLACEMENT, "Cluster", &["v1beta1", "v1"]),
                Self::definition(kubefleet::RESOURCE_PLACEMENT, "Namespaced", &["v1beta1", "v1"]),
            ],
        }
    }

    /// A CRD with a status subresource and no schema, for [`Api::install_crds`].
    ///
    /// `scope` is `Cluster` or `Namespaced`. The first of `versions` is the one stored.
    pub fn definition(kind: Kind, scope: &str, versions: &[&str]) -> Value {
        let version = |name: &&str| {
            json!({
                "name": name,
                "served": true,
                "storage": versions.first() == Some(name),
                "subresources": { "status": {} },
                "schema": { "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } },
            })
        };
        Kind::CRD.named(&crd_name(kind)).with(json!({ "spec": {
            "group": kind.group(),
            "scope": scope,
            "names": { "kind": kind.name, "plural": kind.plural() },
            "versions": versions.iter().map(version).collect::<Vec<_>>(),
        }}))
    }
}

fn crd_name(kind: Kind) -> String {
    format!("{}.{}", kind.plural(), kind.group())
}

impl Hub {
    /// Starts a hub, and installs these ecosystems' CRDs.
    pub fn with_crds(ecosystems: &[Crds]) -> Result<Self> {
        let hub = Self::start()?;
        hub.install_crds(&ecosystems.iter().flat_map(|crds| crds.definitions()).collect::<Vec<_>>())?;
        Ok(hub)
    }
}

impl Api {
    /// Installs or updates CRDs, and waits until they are served and discovery lists them.
    pub fn install_crds(&self, definitions: &[Value]) -> Result<()> {
        for definition in definitions {
            self.apply(&definition.clone().with(json!({ "status": null })))?;
        }
        definitions.iter().try_for_each(|definition| {
            eventually(&format!("{} is served", key(definition)), || self.serves(&definition["spec"]))
        })
    }

    fn serves(&self, spec: &Value) -> Result<bool> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let plural = text(&spec["names"]["plural"]);
        for version in spec["versions"].as_array().into_iter().flatten().filter(|v| v["served"] == true) {
            let root = format!("/apis/{}/{}", text(&spec["group"]), text(&version["name"]));
            self.request("GET", &format!("{root}/{plural}?limit=1"), &Value::Null)?;
            let discovery = self.request("GET", &root, &Value::Null)?;
            if !discovery["resources"].as_array().into_iter().flatten().any(|found| found["name"] == plural) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Installs the CRDs in the `.yaml` files of `folder`.
    pub fn install_crds_from(&self, folder: &Path) -> Result<()> {
        let mut definitions: Vec<Value> = Vec::new();
        for entry in fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "yaml") {
                let documents = serde_saphyr::from_multiple::<Value>(&fs::read_to_string(&path)?);
                definitions.extend(documents.with_context(|| format!("cannot parse {}", path.display()))?);
            }
        }
        self.install_crds(&definitions)
    }

    /// Removes a kind's CRD with all its objects, and waits until it is gone.
    pub fn remove_crd(&self, kind: Kind) -> Result<()> {
        self.delete(Kind::CRD, &crd_name(kind))?;
        eventually("the CRD is gone", || Ok(self.http().get(&kind.collection(""))?.status == 404))?;
        eventually("the CRD is gone", || Ok(self.get(Kind::CRD, &crd_name(kind))?.is_none()))
    }
}
