//! The live bindings of each placement, for `--watch-bindings`.

use std::{collections::HashMap, sync::Arc};

use hubside_core::{cache::Change, object::Object};

use crate::{
    api::{Binding, names::Name},
    schedule::cycle::Bound,
};

/// Shares the cache's objects, so a binding costs one pointer more.
#[derive(Default)]
pub(super) struct BindingIndex(HashMap<Name, Vec<Arc<Object<Binding>>>>);

impl BindingIndex {
    /// Returns the placements whose set of bound clusters may have changed.
    pub(super) fn apply(&mut self, change: &Change<Binding>) -> Vec<Name> {
        let [old, new] = [&change.old, &change.new].map(|object| {
            let object = object.as_ref()?;
            Some((object, object.view.as_ref().ok().filter(|binding| binding.live)?))
        });
        if let Some((object, binding)) = old
            && let Some(all) = self.0.get_mut(&binding.placement)
        {
            all.retain(|one| !Arc::ptr_eq(one, object));
            if all.is_empty() {
                self.0.remove(&binding.placement);
            }
        }
        if let Some((object, binding)) = new {
            self.0.entry(binding.placement.clone()).or_default().push(object.clone());
        }
        let targets = [old, new].map(|one| one.map(|(_, binding)| (&binding.placement, &binding.cluster)));
        let changed = targets.into_iter().flatten().filter(|_| targets[0] != targets[1]);
        changed.map(|(placement, _)| placement.clone()).collect()
    }

    /// A placement that the scheduler is done with has no obsolete bindings, so no snapshot is needed.
    pub(super) fn of(&self, placement: &Name) -> Vec<Bound> {
        let bindings = self.0.get(placement).into_iter().flatten().flat_map(|object| &object.view);
        bindings.map(|binding| Bound::new(binding, None)).collect()
    }
}
