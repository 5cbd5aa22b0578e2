//! All that a running webhook answers with. Each part can change while it serves.

use std::sync::Arc;

use parking_lot::RwLock;

use crate::{
    api::{fix::Fixes, request::Request},
    lua::Scripts,
    native::custom::{CustomKind, CustomKinds},
};

pub(crate) struct Answers {
    pub(crate) scripts: Scripts,
    native: RwLock<(Fixes, CustomKinds)>,
}

impl Answers {
    pub(crate) fn new(scripts: Scripts, fixes: Fixes) -> Self {
        Self { scripts, native: RwLock::new((fixes, CustomKinds::default())) }
    }

    pub(crate) fn set(&self, fixes: Fixes, custom: CustomKinds) {
        *self.native.write() = (fixes, custom);
    }

    pub(crate) fn fixes(&self) -> Fixes {
        self.native.read().0
    }

    pub(crate) fn custom_kinds(&self) -> CustomKinds {
        self.native.read().1.clone()
    }

    pub(crate) fn custom_kind(&self, request: &Request<'_>) -> Option<Arc<CustomKind>> {
        self.native.read().1.find(request.api_version, request.kind, request.operation).cloned()
    }
}
