//! How an installation's agent logs in, which only a hand-over cares about.

use hubside_core::object::{Kind, View, or_default};
use serde::Deserialize;
use smol_str::SmolStr;

use crate::api::Installation;

#[derive(Debug, Deserialize)]
pub(super) struct Registration {
    #[serde(default, deserialize_with = "or_default")]
    status: Status,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    #[serde(default, deserialize_with = "or_default")]
    registrations: Vec<Entry>,
    /// Only in v1alpha1. In v1beta1 it is part of the entry.
    kube_client_driver: Option<SmolStr>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    kube_client: Option<KubeClient>,
}

#[derive(Debug, Deserialize)]
struct KubeClient {
    driver: Option<SmolStr>,
}

impl View for Registration {
    const KIND: Kind = Installation::KIND;
    const FALLBACK: Option<Kind> = Installation::FALLBACK;
}

impl Registration {
    /// Whether the agent uses a `ServiceAccount` that the stock manager keeps.
    pub(super) fn uses_token(&self) -> bool {
        let first = self.status.registrations.iter().find_map(|entry| entry.kube_client.as_ref());
        let driver =
            first.and_then(|client| client.driver.as_deref()).or(self.status.kube_client_driver.as_deref());
        driver == Some("token")
    }
}
