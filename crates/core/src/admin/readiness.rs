//! What `/readyz` waits for.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicUsize, Ordering},
};

use tokio::sync::watch;

/// A requirement's name, and a number that tells it from others of that name.
type Id = (String, usize);

/// The requirements that are not met.
#[derive(Clone, Debug, Default)]
pub struct Readiness(watch::Sender<BTreeSet<Id>>);

/// One thing that the service needs in order to be ready.
#[derive(Clone, Debug)]
pub struct Requirement {
    readiness: Readiness,
    id: Id,
}

impl Readiness {
    /// A requirement that is not met yet. `/readyz` says "waiting for `name`" until it is.
    pub fn require(&self, name: impl Into<String>) -> Requirement {
        static NEXT_NUMBER: AtomicUsize = AtomicUsize::new(0);
        let id = (name.into(), NEXT_NUMBER.fetch_add(1, Ordering::Relaxed));
        let requirement = Requirement { readiness: self.clone(), id };
        requirement.set(false);
        requirement
    }

    /// Returns once every requirement is met.
    pub async fn ready(&self) {
        // The sender is `self`, so the channel cannot close.
        drop(self.0.subscribe().wait_for(BTreeSet::is_empty).await);
    }

    pub(crate) fn missing(&self) -> Vec<String> {
        let mut names: Vec<_> = self.0.borrow().iter().map(|(name, _)| name.clone()).collect();
        names.dedup();
        names
    }
}

impl Requirement {
    /// Says whether it is met now.
    pub fn set(&self, met: bool) {
        let update = |missing: &mut BTreeSet<Id>| {
            if met { missing.remove(&self.id) } else { missing.insert(self.id.clone()) }
        };
        self.readiness.0.send_if_modified(update);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_requirements_of_one_name_must_both_be_met() {
        let readiness = Readiness::default();
        for requirement in [readiness.require("leases"), readiness.require("leases")] {
            assert_eq!(readiness.missing(), ["leases"]);
            requirement.set(true);
        }
        assert!(readiness.missing().is_empty());
    }
}
