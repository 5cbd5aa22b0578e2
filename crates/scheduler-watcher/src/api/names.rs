//! Names and collections that are stored once, however many objects repeat them.

use std::{
    borrow::Borrow,
    collections::BTreeMap,
    fmt,
    hash::{Hash, Hasher},
    ops::Deref,
    sync::Arc,
};

use hubside_core::{intern::Pool, object::Key};
use serde::{Deserialize, Deserializer, Serialize};
use smol_str::{SmolStr, ToSmolStr};

/// An interned string, which costs one pointer.
#[derive(Clone, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "SmolStr")]
pub(crate) struct Name(Arc<SmolStr>);

/// Equal texts are stored once, so comparing reads no text.
impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Hash for Name {
    fn hash<H: Hasher>(&self, state: &mut H) {
        str::hash(self, state);
    }
}

impl From<SmolStr> for Name {
    fn from(text: SmolStr) -> Self {
        static POOL: Pool<SmolStr> = Pool::new();
        Self(POOL.share(text))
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

/// An interned set of names: placements that selected the same clusters share one. It is sorted by address,
/// so a search reads no text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "Vec<Name>")]
pub(crate) struct NameSet(Arc<[Name]>);

impl NameSet {
    pub(crate) fn contains(&self, name: &Name) -> bool {
        self.0.binary_search_by_key(&Arc::as_ptr(&name.0), |one| Arc::as_ptr(&one.0)).is_ok()
    }

    /// The names, in no useful order.
    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = &Name> {
        self.0.iter()
    }
}

impl From<Vec<Name>> for NameSet {
    fn from(mut names: Vec<Name>) -> Self {
        static POOL: Pool<[Name]> = Pool::new();
        names.sort_unstable_by_key(|name| Arc::as_ptr(&name.0));
        names.dedup();
        Self(POOL.share(names))
    }
}

/// A map in one sorted allocation.
#[derive(Debug, PartialEq)]
pub(crate) struct NameMap<V>(Box<[(Name, V)]>);

impl<V> NameMap<V> {
    pub(crate) fn get(&self, key: &Name) -> Option<&V> {
        // Most maps are small, and then comparing addresses is quicker than ordering texts.
        if self.0.len() <= 32 {
            return self.0.iter().find(|(name, _)| name == key).map(|(_, value)| value);
        }
        self.0.binary_search_by(|(name, _)| name.cmp(key)).ok().map(|at| &self.0[at].1)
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

/// The first names, and how many more there are.
pub(crate) fn list(names: &[impl Borrow<str>]) -> String {
    const MAX_SHOWN: usize = 10;
    let shown = names[..names.len().min(MAX_SHOWN)].join(", ");
    match names.len().saturating_sub(MAX_SHOWN) {
        0 => shown,
        more => format!("{shown}, and {more} more"),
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
    fn a_map_of_any_size_finds_its_keys() {
        for size in [0, 32, 33, 100] {
            let entries: BTreeMap<_, _> = (0..size).map(|number| (number.to_string(), number)).collect();
            let map: NameMap<u32> = serde_json::from_value(serde_json::json!(entries)).unwrap();
            for number in 0..=size {
                assert_eq!(map.get(&number.to_smolstr().into()), (number < size).then_some(&number));
            }
        }
    }
}
