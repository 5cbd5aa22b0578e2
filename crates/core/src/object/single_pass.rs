//! Reads an object's identity and its view in one pass over the JSON.
//!
//! The view drives the parser through a [`Tap`], which copies the identity's fields as they go by. Two passes
//! would take addon-indexer 0.89 CPU-seconds, not 0.53, to start on 5,000 installations and add an add-on.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, Error, MapAccess, Visitor, value::BorrowedStrDeserializer},
    forward_to_deserialize_any,
};
use serde_json::value::RawValue;

use super::{AnyView, Identity, Object};

/// An object whose view parses. For any other, read an [`Object`], which is slower and says what is wrong.
pub(crate) struct Readable<V>(pub(crate) Object<V>);

impl<'de, V: AnyView> Deserialize<'de> for Readable<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut identity = Identity::default();
        let view = V::deserialize(Tap {
            inner: deserializer,
            identity: &mut identity,
            in_metadata: false,
            key: "",
        })?;
        if identity.name.is_empty() {
            return Err(Error::missing_field("name"));
        }
        Ok(Self(identity.with(Ok(view))))
    }
}

/// Wraps each of serde's roles in turn, for the object's own map and for that of its `metadata`.
struct Tap<'a, 'de, T> {
    inner: T,
    identity: &'a mut Identity,
    in_metadata: bool,
    /// The key whose value comes next.
    key: &'de str,
}

impl<'a, 'de, T> Tap<'a, 'de, T> {
    /// Moves the tap onto `next`, and gives back what it wrapped.
    fn wrap<U>(self, next: U) -> (T, Tap<'a, 'de, U>) {
        let Self { inner, identity, in_metadata, key } = self;
        (inner, Tap { inner: next, identity, in_metadata, key })
    }
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Tap<'_, 'de, D> {
    type Error = D::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        let (deserializer, visitor) = self.wrap(visitor);
        deserializer.deserialize_map(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        visitor.visit_some(self)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Tap<'_, 'de, V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.inner.expecting(f)
    }

    fn visit_map<M: MapAccess<'de>>(self, map: M) -> Result<V::Value, M::Error> {
        let (visitor, map) = self.wrap(map);
        visitor.visit_map(map)
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Tap<'_, 'de, S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<S::Value, D::Error> {
        let (seed, deserializer) = self.wrap(deserializer);
        seed.deserialize(deserializer)
    }
}

impl<'de, M: MapAccess<'de>> MapAccess<'de> for Tap<'_, 'de, M> {
    type Error = M::Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, M::Error> {
        let Some(key) = self.inner.next_key()? else { return Ok(None) };
        self.key = key;
        seed.deserialize(BorrowedStrDeserializer::new(key)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, M::Error> {
        let field = match (self.in_metadata, self.key) {
            (false, "metadata") => {
                let tap = Tap { inner: seed, identity: &mut *self.identity, in_metadata: true, key: "" };
                return self.inner.next_value_seed(tap);
            }
            (true, "name") => &mut self.identity.name,
            (true, "namespace") => &mut self.identity.namespace,
            (true, "uid") => &mut self.identity.uid,
            (true, "resourceVersion") => &mut self.identity.resource_version,
            (true, "deletionTimestamp") => {
                let value: &RawValue = self.inner.next_value()?;
                self.identity.deletion_timestamp = Option::deserialize(value).map_err(Error::custom)?;
                return seed.deserialize(value).map_err(Error::custom);
            }
            _ => return self.inner.next_value_seed(seed),
        };
        let value: &RawValue = self.inner.next_value()?;
        *field = Deserialize::deserialize(value).map_err(Error::custom)?;
        seed.deserialize(value).map_err(Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::object::Exists;

    impl AnyView for Value {}

    /// Whether the single pass took `json`. What it takes, it must read as the separate passes do.
    fn agrees<V: AnyView + PartialEq>(json: &str) -> bool {
        let Ok(Readable(once)) = serde_json::from_str::<Readable<V>>(json) else { return false };
        match Object::in_two_passes(json) {
            Ok(twice) => assert_eq!(once, twice, "{json}"),
            Err(error) => assert!(error.to_string().starts_with("duplicate field"), "{json}: {error}"),
        }
        true
    }

    #[test]
    fn one_pass_reads_what_two_passes_read() {
        let metadata = json!({
            "name": "a", "namespace": "n", "uid": "u", "resourceVersion": "7", "deletionTimestamp": "now",
            "labels": {"name": "not this"},
        });
        let sample =
            json!({"name": "nor this", "metadata": metadata, "spec": {"metadata": {"name": "nor this"}}});
        assert!(agrees::<Exists>(&sample.to_string()) && agrees::<Value>(&sample.to_string()));
    }
}
