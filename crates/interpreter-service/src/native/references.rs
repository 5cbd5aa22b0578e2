//! The config maps, secrets, service account and claims that a pod refers to.

use std::collections::BTreeSet;

use serde::Deserialize;
use smol_str::SmolStr;

use super::object;
use crate::api::{dependency::Dependency, error::Error};

const CONFIG_MAP: &str = "ConfigMap";
const SECRET: &str = "Secret";
pub(super) const CLAIM: &str = "PersistentVolumeClaim";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PodSpec {
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    ephemeral_containers: Vec<Container>,
    image_pull_secrets: Vec<Named>,
    service_account_name: SmolStr,
    volumes: Vec<Volume>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Named {
    name: SmolStr,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    env: Vec<Variable>,
    env_from: Vec<VariableSource>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Variable {
    value_from: KeySource,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct KeySource {
    config_map_key_ref: Named,
    secret_key_ref: Named,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct VariableSource {
    config_map_ref: Named,
    secret_ref: Named,
}

/// The rare sources are boxed, so that a volume stays small.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Volume {
    config_map: Named,
    persistent_volume_claim: Claim,
    projected: Option<Projected>,
    secret: Option<WithSecretName>,
    azure_file: Option<Box<WithSecretName>>,
    cephfs: Option<Box<WithSecretRef>>,
    cinder: Option<Box<WithSecretRef>>,
    #[serde(rename = "flexVolume")]
    flex: Option<Box<WithSecretRef>>,
    rbd: Option<Box<WithSecretRef>>,
    #[serde(rename = "scaleIO")]
    scale_io: Option<Box<WithSecretRef>>,
    iscsi: Option<Box<WithSecretRef>>,
    storageos: Option<Box<WithSecretRef>>,
    csi: Option<Box<Csi>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Claim {
    claim_name: SmolStr,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Projected {
    sources: Vec<Projection>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Projection {
    config_map: Named,
    secret: Named,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct WithSecretName {
    pub(super) secret_name: SmolStr,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WithSecretRef {
    secret_ref: Named,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Csi {
    node_publish_secret_ref: Named,
}

impl PodSpec {
    /// Distinct, and sorted by kind and name.
    pub(super) fn dependencies(&self, namespace: &str) -> Result<Vec<Dependency>, Error> {
        let mut found: BTreeSet<(&str, &SmolStr)> = BTreeSet::new();
        found.extend(self.image_pull_secrets.iter().map(|secret| (SECRET, &secret.name)));
        if self.service_account_name != "default" {
            found.insert(("ServiceAccount", &self.service_account_name));
        }
        for container in self.containers.iter().chain(&self.init_containers).chain(&self.ephemeral_containers)
        {
            for Variable { value_from: from } in &container.env {
                found.extend([
                    (CONFIG_MAP, &from.config_map_key_ref.name),
                    (SECRET, &from.secret_key_ref.name),
                ]);
            }
            for from in &container.env_from {
                found.extend([(CONFIG_MAP, &from.config_map_ref.name), (SECRET, &from.secret_ref.name)]);
            }
        }
        for volume in &self.volumes {
            found.extend(volume.config_maps().into_iter().map(|name| (CONFIG_MAP, name)));
            found.extend(volume.secrets().into_iter().map(|name| (SECRET, name)));
            found.insert((CLAIM, &volume.persistent_volume_claim.claim_name));
        }
        object::check_repeated(namespace, found.len(), "the namespace")?;
        let named = found.into_iter().filter(|(_, name)| !name.is_empty());
        Ok(named.map(|(kind, name)| Dependency::core(kind, namespace, name)).collect())
    }
}

/// A valid volume has one source. Of several, Karmada reads the first in the order given here.
impl Volume {
    fn config_maps(&self) -> Vec<&SmolStr> {
        match &self.projected {
            Some(projected) => projected.sources.iter().map(|source| &source.config_map.name).collect(),
            None => vec![&self.config_map.name],
        }
    }

    fn secrets(&self) -> Vec<&SmolStr> {
        fn referenced(source: Option<&WithSecretRef>) -> Option<Vec<&SmolStr>> {
            source.map(|source| vec![&source.secret_ref.name])
        }
        fn named(source: Option<&WithSecretName>) -> Option<Vec<&SmolStr>> {
            source.map(|source| vec![&source.secret_name])
        }
        named(self.azure_file.as_deref())
            .or_else(|| referenced(self.cephfs.as_deref()))
            .or_else(|| referenced(self.cinder.as_deref()))
            .or_else(|| referenced(self.flex.as_deref()))
            .or_else(|| {
                Some(self.projected.as_ref()?.sources.iter().map(|source| &source.secret.name).collect())
            })
            .or_else(|| referenced(self.rbd.as_deref()))
            .or_else(|| named(self.secret.as_ref()))
            .or_else(|| referenced(self.scale_io.as_deref()))
            .or_else(|| referenced(self.iscsi.as_deref()))
            .or_else(|| referenced(self.storageos.as_deref()))
            .or_else(|| Some(vec![&self.csi.as_ref()?.node_publish_secret_ref.name]))
            .unwrap_or_default()
    }
}
