//! The bindings of each placement.

use std::{collections::HashMap, sync::Arc};

use hubside_core::{cache::Change, object::Object};

use crate::api::{Binding, names::Name};

/// Shares the cache's objects, so a binding costs one pointer more.
#[derive(Default)]
pub(super) struct BindingIndex(HashMap<Name, Vec<Arc<Object<Binding>>>>);

impl BindingIndex {
    /// Returns the placements whose set of bound clusters may have changed.
    pub(super) fn apply(&mut self, change: &Change<Binding>) -> Vec<Name> {
        let [old, new] = [&change.old, &change.new].map(|object| {
            let object = object.as_ref()?;
            Some((object, object.view.as_ref().ok()?))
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
        let live = [old, new].map(|one| one.map(|(_, binding)| binding).filter(|binding| binding.live));
        let targets = live.map(|one| one.map(|binding| (&binding.placement, &binding.cluster)));
        let changed = targets.into_iter().flatten().filter(|_| targets[0] != targets[1]);
        changed.map(|(placement, _)| placement.clone()).collect()
    }

    /// Live or not.
    pub(super) fn of(&self, placement: &Name) -> &[Arc<Object<Binding>>] {
        self.0.get(placement).map_or(&[], Vec::as_slice)
    }
}
