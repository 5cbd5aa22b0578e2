//! What the reconciler should do next for one pair.

use std::{sync::Arc, time::Duration};

use hubside_core::object::Object;

use crate::{
    api::Installation,
    confirm::Check,
    install::plan::Metadata,
    metrics::{CREATE, DELETE, UPDATE},
};

#[derive(Debug, PartialEq)]
pub(crate) enum Step {
    Idle,
    Wait(Duration),
    /// The removal is due, and the add-on's limit must be reviewed.
    Review,
    Act {
        action: Action,
        confirm: Option<Check>,
    },
}

#[derive(Debug, PartialEq)]
pub(crate) enum Action {
    Create(Metadata),
    Update { metadata: Metadata, of: Arc<Object<Installation>> },
    Delete(Arc<Object<Installation>>),
}

impl Action {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Create(_) => CREATE,
            Self::Update { .. } => UPDATE,
            Self::Delete(_) => DELETE,
        }
    }
}
