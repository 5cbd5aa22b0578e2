//! `Placement`, for the commands.

use hubside_core::{
    object::{Kind, View, or_default},
    ocm::{PLACEMENT, Toleration},
};
use serde::Deserialize;

#[derive(Debug, Deserialize)]
pub(crate) struct Placement {
    #[serde(default, deserialize_with = "or_default")]
    pub(crate) spec: PlacementSpec,
}

impl View for Placement {
    const KIND: Kind = PLACEMENT;
}

#[derive(Debug, Default, Deserialize)]
pub(crate) struct PlacementSpec {
    #[serde(default, deserialize_with = "or_default")]
    pub(crate) tolerations: Vec<Toleration>,
}
