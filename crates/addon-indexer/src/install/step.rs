//! What the reconciler should do next for one pair.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use hubside_core::object::Object;
use smol_str::SmolStr;

use crate::{api::Installation, install::plan::Metadata, metrics::ACTIONS};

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

/// What the API server must confirm before a write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Check {
    pub(crate) scope: Scope,
    /// A confirmation that began earlier does not count.
    pub(crate) since: Instant,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Action {
    Create(Metadata),
    Update { metadata: Metadata, of: Arc<Object<Installation>> },
    Delete { uid: SmolStr },
}

impl Action {
    pub(crate) fn name(&self) -> &'static str {
        let [create, update, delete] = ACTIONS;
        match self {
            Self::Create(_) => create,
            Self::Update { .. } => update,
            Self::Delete { .. } => delete,
        }
    }
}

/// The cached objects that have to be current.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum Scope {
    /// The add-on, before we undo what may be the garbage collector's work. An owner reference put back
    /// during an orphaning deletion would have the installation deleted.
    Ownership,
    /// The add-on, its placements and their decisions.
    Removal,
}
