//! The fields of add-ons and installations that only a hand-over cares about.

use hubside_core::{
    client::Filter,
    object::{Kind, Object, View, or_default},
    source::Source,
};
use serde::{Deserialize, de::IgnoredAny};
use smol_str::SmolStr;

use crate::api::{self, ADDON_GROUP};

pub(super) struct Objects {
    pub(super) addons: Vec<Object<AddonDetails>>,
    pub(super) installations: Vec<Object<InstallationDetails>>,
}

impl Objects {
    /// Every add-on, and the installations of the one named, or else of all.
    pub(super) async fn load(source: &Source, addon: Option<&SmolStr>) -> anyhow::Result<Self> {
        let fields = addon.map(|addon| format!("metadata.name={addon}")).unwrap_or_default();
        let watch = api::watch(api::INSTALLATION).filter(Filter { fields, ..Filter::default() });
        let mut installations: Vec<Object<_>> = source.list(&watch).await?;
        // Files are not filtered.
        installations.retain(|installation| addon.is_none_or(|addon| installation.key.name == *addon));
        Ok(Self { addons: source.list(&api::watch(api::ADDON)).await?, installations })
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct AddonDetails {
    #[serde(default, deserialize_with = "or_default")]
    pub(super) api_version: SmolStr,
    #[serde(default, deserialize_with = "or_default")]
    spec: AddonSpec,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct AddonSpec {
    #[serde(default, deserialize_with = "or_default")]
    default_configs: Vec<ConfigKind>,
    /// What v1alpha1 calls `defaultConfigs`.
    #[serde(default, deserialize_with = "or_default")]
    supported_configs: Vec<ConfigKind>,
}

#[derive(Debug, Deserialize)]
struct ConfigKind {
    #[serde(default, deserialize_with = "or_default")]
    group: SmolStr,
    #[serde(default, deserialize_with = "or_default")]
    resource: SmolStr,
}

impl View for AddonDetails {
    const KIND: Kind = api::ADDON;
    const FALLBACK: Option<Kind> = Some(api::older(Self::KIND));
}

impl AddonDetails {
    /// Whether the stock manager renders its agent from an `AddOnTemplate`.
    pub(super) fn is_template(&self) -> bool {
        let mut kinds = self.spec.default_configs.iter().chain(&self.spec.supported_configs);
        kinds.any(|kind| kind.group == ADDON_GROUP && kind.resource == "addontemplates")
    }
}

#[derive(Debug, Deserialize)]
pub(super) struct InstallationDetails {
    #[serde(default, deserialize_with = "or_default")]
    spec: InstallationSpec,
    #[serde(default, deserialize_with = "or_default")]
    status: InstallationStatus,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct InstallationSpec {
    #[serde(default, deserialize_with = "or_default")]
    configs: Vec<IgnoredAny>,
    /// Only in v1alpha1. In v1beta1 it is an annotation.
    install_namespace: Option<SmolStr>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct InstallationStatus {
    #[serde(default, deserialize_with = "or_default")]
    registrations: Vec<Registration>,
    /// Only in v1alpha1. In v1beta1 it is part of the registration.
    kube_client_driver: Option<SmolStr>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Registration {
    kube_client: Option<KubeClient>,
}

#[derive(Debug, Deserialize)]
struct KubeClient {
    driver: Option<SmolStr>,
}

impl View for InstallationDetails {
    const KIND: Kind = api::INSTALLATION;
    const FALLBACK: Option<Kind> = Some(api::older(Self::KIND));
}

impl InstallationDetails {
    pub(super) fn has_own_configs(&self) -> bool {
        !self.spec.configs.is_empty()
    }

    pub(super) fn install_namespace(&self) -> Option<&SmolStr> {
        self.spec.install_namespace.as_ref()
    }

    /// Whether its agent logs in with a `ServiceAccount` that the stock manager keeps.
    pub(super) fn uses_token(&self) -> bool {
        let first =
            self.status.registrations.iter().find_map(|registration| registration.kube_client.as_ref());
        let driver =
            first.and_then(|client| client.driver.as_deref()).or(self.status.kube_client_driver.as_deref());
        driver == Some("token")
    }
}
