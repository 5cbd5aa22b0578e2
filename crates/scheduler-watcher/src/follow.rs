//! Follows a placement past the scheduler, as pure functions: the step that each cluster waits for, what is
//! stuck for good, what an eviction would do, and what aborts an update run.

pub(crate) mod aborts;
pub(crate) mod evict;
pub(crate) mod steps;
pub(crate) mod stuck;

use std::sync::Arc;

use hubside_core::object::{Key, Object};

use crate::{
    api::{Binding, Phase, Placement, UpdateRun, names::Name},
    schedule::cycle::Bound,
};

/// A placement with the objects that belong to it.
pub(crate) struct Followed<'a> {
    pub(crate) key: &'a Key,
    pub(crate) placement: &'a Placement,
    /// The live bindings, or the clusters in the status if the bindings are not known.
    pub(crate) bound: Vec<Bound>,
    /// Live or not. `None` if they are not known.
    pub(crate) bindings: Option<&'a [Arc<Object<Binding>>]>,
    /// `None` if they are not known.
    pub(crate) runs: Option<&'a [Arc<Object<UpdateRun>>]>,
}

impl<'a> Followed<'a> {
    /// `latest` names the latest policy snapshot. Without it, the newest that a binding has counts as that.
    pub(crate) fn new(
        key: &'a Key,
        placement: &'a Placement,
        bindings: Option<&'a [Arc<Object<Binding>>]>,
        latest: Option<&Name>,
        runs: Option<&'a [Arc<Object<UpdateRun>>]>,
    ) -> Self {
        let live = || readable(bindings).map(|(_, binding)| binding).filter(|binding| binding.live);
        // A snapshot's name is the placement's and a rising number.
        let latest =
            latest.or_else(|| live().map(|one| &one.snapshot).max_by_key(|name| (name.len(), *name)));
        let bound = match bindings {
            Some(_) => live().map(|binding| Bound::new(binding, latest)).collect(),
            None => Bound::from_status(placement),
        };
        Self { key, placement, bound, bindings, runs }
    }

    pub(crate) fn bindings(&self) -> impl Iterator<Item = (&'a Key, &'a Binding)> + use<'a> {
        readable(self.bindings)
    }

    pub(crate) fn runs(&self) -> impl Iterator<Item = (&'a Key, &'a UpdateRun)> + use<'a> {
        readable(self.runs)
    }

    /// The newest update run that has not ended, or else the newest.
    pub(crate) fn run(&self) -> Option<(&'a Key, &'a UpdateRun)> {
        let goes_on = |run: &UpdateRun| run.is_under_way() || run.phase == Phase::Initializing;
        self.runs().max_by_key(|(key, run)| (goes_on(run), run.phase == Phase::Running, run.created, *key))
    }
}

fn readable<V>(objects: Option<&[Arc<Object<V>>]>) -> impl Iterator<Item = (&Key, &V)> {
    objects.into_iter().flatten().filter_map(|object| Some((&object.key, object.view.as_ref().ok()?)))
}
