//! `ClusterManagementAddOn`, for `drain`.

use hubside_core::{
    object::{Key, Kind, View, or_default},
    ocm::{ADDON, older},
};
use serde::Deserialize;
use smol_str::SmolStr;

/// The lifecycle of the stock manager's add-ons.
pub(crate) const STOCK_LIFECYCLE: &str = "addon-manager";

#[derive(Debug, Deserialize)]
pub(crate) struct Addon {
    metadata: Metadata,
    #[serde(default, deserialize_with = "or_default")]
    spec: Spec,
}

impl View for Addon {
    const KIND: Kind = older(ADDON);
    const FALLBACK: Option<Kind> = Some(ADDON);
}

impl Addon {
    /// Who manages it.
    pub(crate) fn lifecycle(&self) -> &str {
        self.metadata.annotations.lifecycle.as_deref().unwrap_or(STOCK_LIFECYCLE)
    }

    /// The placements that install it. There are none if it is installed by hand.
    pub(crate) fn placements(&self) -> impl Iterator<Item = Key> {
        let Strategy { r#type, placements } = &self.spec.install_strategy;
        let in_use = placements.iter().filter(move |_| r#type == "Placements");
        in_use.map(|placement| Key::new(placement.namespace.clone(), placement.name.clone()))
    }
}

#[derive(Debug, Deserialize)]
struct Metadata {
    #[serde(default, deserialize_with = "or_default")]
    annotations: Annotations,
}

#[derive(Debug, Default, Deserialize)]
struct Annotations {
    #[serde(rename = "addon.open-cluster-management.io/lifecycle")]
    lifecycle: Option<SmolStr>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    #[serde(default, deserialize_with = "or_default")]
    install_strategy: Strategy,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Strategy {
    r#type: SmolStr,
    #[serde(deserialize_with = "or_default")]
    placements: Vec<Reference>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Reference {
    namespace: SmolStr,
    name: SmolStr,
}
