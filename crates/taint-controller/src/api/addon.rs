//! `ClusterManagementAddOn` and its installations, for `drain`.

use hubside_core::{
    cache::Watch,
    object::{Key, Kind, View, or_default},
    ocm::{ADDON, older},
};
use serde::Deserialize;
use smol_str::SmolStr;

/// Either kind, at whichever version the hub serves, if any.
pub(crate) fn watch(kind: Kind) -> Watch {
    Watch::new(older(kind)).or_else(kind).optional()
}

#[derive(Debug, Deserialize)]
pub(crate) struct Addon {
    #[serde(default, deserialize_with = "or_default")]
    spec: Spec,
}

impl View for Addon {
    const KIND: Kind = older(ADDON);
    const FALLBACK: Option<Kind> = Some(ADDON);
}

impl Addon {
    /// The placements that install it. There are none if it is installed by hand.
    pub(crate) fn placements(&self) -> impl Iterator<Item = Key> {
        let Strategy { r#type, placements } = &self.spec.install_strategy;
        let in_use = placements.iter().filter(move |_| r#type == "Placements");
        in_use.map(|placement| Key::new(placement.namespace.clone(), placement.name.clone()))
    }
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
