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
    listed: bool,
    unreadable: usize,
}

impl<V> Default for Store<V> {
    fn default() -> Self {
        Self { slots: BTreeMap::new(), indexes: Vec::new(), list: 0, listed: false, unreadable: 0 }
    }
}

impl<V> Store<V> {
    /// Adds, to an empty store, an index that files each object under its `values`.
    #[must_use]
    pub fn with_index(mut self, name: &'static str, values: fn(&Object<V>) -> Vec<SmolStr>) -> Self {
        self.indexes.push(IndexTable { name, values, keys: HashMap::new() });
        self
    }

    /// Adds `index` to an empty store.
    #[must_use]
    pub fn with(self, index: Index<V>) -> Self {
        self.with_index(index.name, index.values)
    }

    /// The objects that `index` files under `value`. A store that lacks the index is searched whole, so the
    /// answer is never wrongly empty.
    pub fn indexed<'a>(
        &'a self,
        index: Index<V>,
        value: &str,
    ) -> impl Iterator<Item = &'a Arc<Object<V>>> + use<'a, V> {
        let searched = self.indexes.iter().all(|table| table.name != index.name).then(|| {
            let value = SmolStr::new(value);
            self.objects().filter(move |object| (index.values)(object).contains(&value))
        });
        self.by_index(index.name, value).chain(searched.into_iter().flatten())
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

    /// The objects that the index `name` files under `value`.
    pub fn by_index<'a>(
        &'a self,
        name: &str,
        value: &str,
    ) -> impl Iterator<Item = &'a Arc<Object<V>>> + use<'a, V> {
        let keys =
            self.indexes.iter().find(|index| index.name == name).and_then(|index| index.keys.get(value));
        keys.into_iter().flatten().filter_map(|key| self.get(key))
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
                    && !object.resource_version.is_empty() =>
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

    fn tagged() -> Store<&'static str> {
        Store::default().with_index("tag", |object| {
            object.view.iter().flat_map(|v: &&str| v.split(' ')).map(Into::into).collect()
        })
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

        let under = |tag| store.by_index("tag", tag).map(|object| object.key.to_string()).collect::<Vec<_>>();
        assert_eq!([under("x"), under("y")], [["same"], ["reborn"]]);
    }

    #[test]
    fn a_typed_index_answers_also_where_it_was_not_added() {
        const BY_UID: Index<&str> = Index::new("uid", |object| vec![object.uid.clone()]);
        for mut store in [Store::default().with(BY_UID), Store::default()] {
            store.extend([object("a", "1", "1", ""), object("b", "2", "1", "")]);
            assert_eq!(
                store.indexed(BY_UID, "2").map(|found| found.key.to_string()).collect::<Vec<_>>(),
                ["b"]
            );
        }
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
