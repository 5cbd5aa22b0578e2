//! What `/readyz` waits for.

use std::collections::BTreeSet;

use tokio::sync::watch;

/// The requirements that are not met, by name.
#[derive(Clone, Debug, Default)]
pub struct Readiness(watch::Sender<BTreeSet<String>>);

/// One thing that the service needs in order to be ready.
#[derive(Clone, Debug)]
pub struct Requirement {
    readiness: Readiness,
    name: String,
}

impl Readiness {
    /// A requirement that is not met yet. `/readyz` says "waiting for `name`" until it is.
    pub fn require(&self, name: impl Into<String>) -> Requirement {
        let requirement = Requirement { readiness: self.clone(), name: name.into() };
        requirement.set(false);
        requirement
    }

    /// Returns once every requirement is met.
    pub async fn ready(&self) {
        // The sender is `self`, so the channel cannot close.
        drop(self.0.subscribe().wait_for(BTreeSet::is_empty).await);
    }

    pub(crate) fn missing(&self) -> Vec<String> {
        self.0.borrow().iter().cloned().collect()
    }
}

impl Requirement {
    /// Says whether it is met now.
    pub fn set(&self, met: bool) {
        let update = |missing: &mut BTreeSet<String>| {
            if met { missing.remove(&self.name) } else { missing.insert(self.name.clone()) }
        };
        self.readiness.0.send_if_modified(update);
    }
}
