//! Names and collections that are stored once, however many objects repeat them.

use std::{
    borrow::Borrow,
    collections::{BTreeMap, HashSet},
    fmt,
    hash::Hash,
    ops::Deref,
    sync::{Arc, LazyLock},
};

use hubside_core::object::Key;
use parking_lot::Mutex;
use serde::{Deserialize, Deserializer, Serialize};
use smol_str::{SmolStr, ToSmolStr};

/// Hands out one `Arc` for equal values.
struct Pool<T: ?Sized> {
    values: HashSet<Arc<T>>,
    sweep_at: usize,
}

impl<T: ?Sized + Eq + Hash> Pool<T> {
    fn new() -> Mutex<Self> {
        Mutex::new(Self { values: HashSet::new(), sweep_at: 0 })
    }

    fn share(&mut self, value: &T, store: impl FnOnce(&T) -> Arc<T>) -> Arc<T> {
        if let Some(known) = self.values.get(value) {
            return known.clone();
        }
        // Sweeping after a quarter's growth costs a constant for each value, and bounds the waste.
        if self.values.len() >= self.sweep_at {
            self.values.retain(|value| Arc::strong_count(value) > 1);
            self.sweep_at = self.values.len() * 5 / 4 + 16;
        }
        let value = store(value);
        self.values.insert(value.clone());
        value
    }
}

/// An interned string, which costs one pointer.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "SmolStr")]
pub(crate) struct Name(Arc<SmolStr>);

impl From<SmolStr> for Name {
    fn from(text: SmolStr) -> Self {
        static POOL: LazyLock<Mutex<Pool<SmolStr>>> = LazyLock::new(Pool::new);
        Self(POOL.lock().share(&text, |text| Arc::new(text.clone())))
    }
}

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        SmolStr::new(text).into()
    }
}

impl From<&Key> for Name {
    fn from(key: &Key) -> Self {
        key.to_smolstr().into()
    }
}

impl Default for Name {
    fn default() -> Self {
        "".into()
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        self
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A sorted, interned set of names. Placements that selected the same clusters share one.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Vec<Name>")]
pub(crate) struct NameSet(Arc<[Name]>);

impl NameSet {
    pub(crate) fn contains(&self, name: &Name) -> bool {
        self.0.binary_search(name).is_ok()
    }

    pub(crate) fn as_slice(&self) -> &[Name] {
        &self.0
    }
}

impl From<Vec<Name>> for NameSet {
    fn from(mut names: Vec<Name>) -> Self {
        static POOL: LazyLock<Mutex<Pool<[Name]>>> = LazyLock::new(Pool::new);
        names.sort_unstable();
        names.dedup();
        Self(POOL.lock().share(&names, |names| names.into()))
    }
}

/// A map in one sorted allocation.
#[derive(Debug, PartialEq)]
pub(crate) struct NameMap<V>(Box<[(Name, V)]>);

impl<V> NameMap<V> {
    pub(crate) fn get(&self, key: &str) -> Option<&V> {
        self.0.binary_search_by(|(name, _)| (**name).cmp(key)).ok().map(|at| &self.0[at].1)
    }

    pub(crate) fn entries(&self) -> &[(Name, V)] {
        &self.0
    }
}

impl<V> Default for NameMap<V> {
    fn default() -> Self {
        Self(Box::default())
    }
}

impl<'de, V: Deserialize<'de>> Deserialize<'de> for NameMap<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(BTreeMap::deserialize(deserializer)?.into_iter().collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_sets_are_stored_once_in_any_order() {
        let set = |names: &[&str]| NameSet::from(names.iter().map(|&name| name.into()).collect::<Vec<_>>());
        let (one, other) = (set(&["b", "a", "b"]), set(&["a", "b"]));
        assert!(Arc::ptr_eq(&one.0, &other.0));
        assert!(one.contains(&"a".into()) && !one.contains(&"c".into()));
    }

    #[test]
    fn a_pool_forgets_what_nobody_holds_and_keeps_the_rest() {
        let mut pool = Pool::<u32>::new().into_inner();
        let held = pool.share(&0, |value| Arc::new(*value));
        for value in 1..10_000 {
            pool.share(&value, |value| Arc::new(*value));
        }
        assert!(pool.values.len() < 20, "{} values", pool.values.len());
        assert!(Arc::ptr_eq(&held, &pool.share(&0, |value| Arc::new(*value))));
    }
}
