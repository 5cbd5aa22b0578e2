//! The objects of one kind and their indexes, with no I/O.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use smol_str::SmolStr;

use crate::object::{Key, Object};

/// What became of one object. An object that was replaced by another of its name makes two changes.
#[derive(Debug)]
pub struct Change<V> {
    /// `None` if the object is new to us.
    pub old: Option<Arc<Object<V>>>,
    /// `None` if it is gone.
    pub new: Option<Arc<Object<V>>>,
    /// Whether the first list was still being read.
    pub initial: bool,
    /// The hub's revision at the change. 0 for a deletion that only a list revealed.
    pub revision: u64,
}

impl<V> Change<V> {
    /// The old and the new object, where there are such.
    pub fn objects(&self) -> impl Iterator<Item = &Arc<Object<V>>> {
        self.old.iter().chain(&self.new)
    }

    /// The object's key.
    pub fn key(&self) -> Key {
        self.objects().next().map(|object| object.key.clone()).unwrap_or_default()
    }
}

/// A way to find objects by something other than their key. Keep each in a `const`.
#[derive(Debug)]
pub struct Index<V> {
    name: &'static str,
    values: fn(&Object<V>) -> Vec<SmolStr>,
}

impl<V> Index<V> {
    /// An index that files each object under its `values`. `name` must be unique within a store.
    pub const fn new(name: &'static str, values: fn(&Object<V>) -> Vec<SmolStr>) -> Self {
        Self { name, values }
    }
}

impl<V> Clone for Index<V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<V> Copy for Index<V> {}

/// An index with its contents.
#[derive(Debug)]
struct IndexTable<V> {
    name: &'static str,
    values: fn(&Object<V>) -> Vec<SmolStr>,
    keys: HashMap<SmolStr, BTreeSet<Key>>,
}

#[derive(Debug)]
struct Slot<V> {
    object: Arc<Object<V>>,
    /// The last list during or after which it was seen. A relist thus needs no second copy of anything.
    list: u64,
}

/// Objects by key, in order, with named indexes.
#[derive(Debug)]
pub struct Store<V> {
    slots: BTreeMap<Key, Slot<V>>,
    indexes: Vec<IndexTable<V>>,
    list: u64,
    /// The first list whose versions are of the hub's present history.
    trusted_from: u64,
    listed: bool,
    unreadable: usize,
}

impl<V> Default for Store<V> {
    fn default() -> Self {
        Self {
            slots: BTreeMap::new(),
            indexes: Vec::new(),
            list: 0,
            trusted_from: 0,
            listed: false,
            unreadable: 0,
        }
    }
}

impl<V> Store<V> {
    /// Adds `index` to an empty store.
    #[must_use]
    pub fn with(mut self, Index { name, values }: Index<V>) -> Self {
        self.indexes.push(IndexTable { name, values, keys: HashMap::new() });
        self
    }

    /// The objects that `index` files under `value`.
    ///
    /// # Panics
    ///
    /// If the store was made without `index`. An empty answer could pass for "nothing is placed here".
    pub fn indexed<'a>(
        &'a self,
        index: Index<V>,
        value: &str,
    ) -> impl Iterator<Item = &'a Arc<Object<V>>> + use<'a, V> {
        let table = self.indexes.iter().find(|table| table.name == index.name);
        assert!(table.is_some(), "the store has no index {}", index.name);
        table.and_then(|table| table.keys.get(value)).into_iter().flatten().filter_map(|key| self.get(key))
    }

    /// The object with this key.
    pub fn get(&self, key: &Key) -> Option<&Arc<Object<V>>> {
        self.slots.get(key).map(|slot| &slot.object)
    }

    /// Every object, by namespace and name.
    pub fn objects(&self) -> impl ExactSizeIterator<Item = &Arc<Object<V>>> {
        self.slots.values().map(|slot| &slot.object)
    }

    /// The objects of one namespace.
    pub fn in_namespace<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a Arc<Object<V>>> {
        let from_first = self.slots.range(Key::new(namespace, "")..);
        from_first.take_while(move |(key, _)| key.namespace == namespace).map(|(_, slot)| &slot.object)
    }

    /// How many objects have no readable view.
    pub(super) fn unreadable(&self) -> usize {
        self.unreadable
    }

    /// Whether a list has been read to its end.
    pub(super) fn is_listed(&self) -> bool {
        self.listed
    }

    /// Stores `object`. A version that we already hold changes nothing.
    pub fn apply(&mut self, object: Object<V>) -> Vec<Change<V>> {
        self.share(Arc::new(object))
    }

    pub(super) fn share(&mut self, object: Arc<Object<V>>) -> Vec<Change<V>> {
        let mut changes = Vec::new();
        match self.slots.get_mut(&object.key) {
            Some(slot) if slot.object.uid != object.uid => changes.extend(self.delete(&object.key)),
            Some(slot)
                if slot.object.resource_version == object.resource_version
                    && !object.resource_version.is_empty()
                    && slot.list >= self.trusted_from =>
            {
                slot.list = self.list;
                return changes;
            }
            _ => {}
        }
        let old =
            self.slots.insert(object.key.clone(), Slot { object: Arc::clone(&object), list: self.list });
        changes.push(self.record(old.map(|slot| slot.object), Some(object)));
        changes
    }

    /// Drops the object with this key.
    pub fn delete(&mut self, key: &Key) -> Option<Change<V>> {
        let old = self.slots.remove(key)?;
        Some(self.record(Some(old.object), None))
    }

    /// Starts a list, or starts it over.
    pub fn begin_list(&mut self) {
        self.list += 1;
    }

    /// After a restore, the hub may give a version that we hold to other content.
    pub(super) fn forget_versions(&mut self) {
        self.trusted_from = self.list;
    }

    /// Drops every object that has not been applied since [`Self::begin_list`].
    pub fn end_list(&mut self) -> Vec<Change<V>> {
        let unseen = self.slots.iter().filter(|(_, slot)| slot.list != self.list);
        let gone: Vec<Key> = unseen.map(|(key, _)| key.clone()).collect();
        let changes = gone.iter().filter_map(|key| self.delete(key)).collect();
        self.listed = true;
        changes
    }

    fn record(&mut self, old: Option<Arc<Object<V>>>, new: Option<Arc<Object<V>>>) -> Change<V> {
        let unreadable = |object: Option<&Object<V>>| usize::from(object.is_some_and(|o| o.view.is_err()));
        self.unreadable = self.unreadable + unreadable(new.as_deref()) - unreadable(old.as_deref());
        let revision = new.as_deref().map_or(0, Object::revision);
        let change = Change { old, new, initial: !self.listed, revision };
        for index in &mut self.indexes {
            index.update(&change);
        }
        change
    }
}

impl<V> Extend<Object<V>> for Store<V> {
    fn extend<I: IntoIterator<Item = Object<V>>>(&mut self, objects: I) {
        for object in objects {
            self.apply(object);
        }
    }
}

impl<V> IndexTable<V> {
    fn update(&mut self, change: &Change<V>) {
        let [before, after] =
            [&change.old, &change.new].map(|object| object.as_deref().map(self.values).unwrap_or_default());
        if before == after {
            return;
        }
        let key = change.key();
        for value in before {
            if self.keys.get_mut(&value).is_some_and(|keys| keys.remove(&key) && keys.is_empty()) {
                self.keys.remove(&value);
            }
        }
        for value in after {
            self.keys.entry(value).or_default().insert(key.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object(key: &str, uid: &str, version: &str, tags: &'static str) -> Object<&'static str> {
        let (key, uid, resource_version) = (Key::parse(key), uid.into(), version.into());
        Object { key, uid, resource_version, deleting: false, view: Ok(tags) }
    }

    const BY_TAG: Index<&str> = Index::new("tag", |object| {
        object.view.iter().flat_map(|tags| tags.split(' ')).map(Into::into).collect()
    });

    fn tagged() -> Store<&'static str> {
        Store::default().with(BY_TAG)
    }

    fn uids(changes: &[Change<&str>]) -> Vec<String> {
        let uid = |object: Option<&Object<&str>>| object.map_or("none".into(), |object| object.uid.clone());
        changes
            .iter()
            .map(|change| format!("{}>{}", uid(change.old.as_deref()), uid(change.new.as_deref())))
            .collect()
    }

    #[test]
    fn a_relist_is_a_diff_even_when_it_starts_over() {
        let mut store = tagged();
        store.extend([
            object("same", "s", "1", "x"),
            object("gone", "g", "1", "x"),
            object("reborn", "r1", "1", "x"),
        ]);
        store.end_list();

        store.begin_list();
        assert!(store.apply(object("gone", "g", "1", "x")).is_empty());
        store.begin_list();
        assert!(store.apply(object("same", "s", "1", "x")).is_empty());
        assert_eq!(uids(&store.apply(object("reborn", "r2", "2", "y y"))), ["r1>none", "none>r2"]);
        assert_eq!(uids(&store.end_list()), ["g>none"]);

        let under = |tag| store.indexed(BY_TAG, tag).map(|object| object.key.to_string()).collect::<Vec<_>>();
        assert_eq!([under("x"), under("y")], [["same"], ["reborn"]]);
    }

    #[test]
    fn after_a_restore_a_known_version_may_have_other_content() {
        let mut store = tagged();
        store.apply(object("a", "1", "7", "before"));
        store.begin_list();
        store.forget_versions();
        assert_eq!(store.apply(object("a", "1", "7", "after")).len(), 1);
        assert_eq!(store.indexed(BY_TAG, "after").count(), 1);
        assert!(store.apply(object("a", "1", "7", "after")).is_empty());
    }

    #[test]
    fn an_unreadable_object_is_counted_and_still_there() {
        let mut store = tagged();
        store.apply(object("a/one", "1", "1", "x"));
        store.apply(object("ab/two", "2", "1", "x"));
        let changes = store.apply(Object { view: Err("broken".into()), ..object("a/one", "1", "2", "") });
        assert_eq!((uids(&changes), store.unreadable()), (vec!["1>1".to_owned()], 1));
        assert_eq!(store.in_namespace("a").count(), 1);
        store.delete(&Key::parse("a/one"));
        assert_eq!((store.unreadable(), store.objects().len()), (0, 1));
    }
}
