//! A visitor for each JSON type, which accepts that type or null and nothing else.

use std::{fmt, iter};

use serde::{
    Deserializer,
    de::{
        Error, MapAccess, SeqAccess, Visitor,
        value::{MapDeserializer, SeqDeserializer},
    },
};
use smol_str::SmolStr;

use super::{Elements, Members, Typed};

macro_rules! scalar {
    ($shape:ident, $expected:literal, null => $zero:ident($value:expr), $($method:ident($type:ty)),*) => {
        pub(super) struct $shape<'p, V>(pub(super) Typed<'p, V>);

        impl<'de, V: Visitor<'de>> Visitor<'de> for $shape<'_, V> {
            type Value = V::Value;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str($expected)
            }

            fn visit_unit<E: Error>(self) -> Result<V::Value, E> {
                self.0.inner.$zero($value)
            }

            $(fn $method<E: Error>(self, value: $type) -> Result<V::Value, E> {
                self.0.inner.$method(value)
            })*
        }
    };
}

scalar!(Boolean, "a boolean", null => visit_bool(false), visit_bool(bool));
scalar!(Integer, "an integer", null => visit_i64(0), visit_i64(i64), visit_u64(u64));
scalar!(Text, "a string", null => visit_str(""), visit_str(&str));

pub(super) struct List<'p, V>(pub(super) Typed<'p, V>);

impl<'de, V: Visitor<'de>> Visitor<'de> for List<'_, V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_unit<E: Error>(self) -> Result<V::Value, E> {
        self.0.inner.visit_seq(SeqDeserializer::new(iter::empty::<()>()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<V::Value, A::Error> {
        self.0.inner.visit_seq(Elements { list, progress: self.0.progress, index: 0 })
    }
}

pub(super) struct Object<'p, V> {
    pub(super) visitor: Typed<'p, V>,
    pub(super) fields: Option<&'static [&'static str]>,
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Object<'_, V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_unit<E: Error>(self) -> Result<V::Value, E> {
        self.visitor.inner.visit_map(MapDeserializer::new(iter::empty::<((), ())>()))
    }

    fn visit_map<A: MapAccess<'de>>(self, object: A) -> Result<V::Value, A::Error> {
        let Self { visitor: Typed { inner, progress }, fields } = self;
        inner.visit_map(Members { object, progress, fields, key: SmolStr::default() })
    }
}

/// For the fields where Go has a pointer, and so tells null from zero.
pub(super) struct Optional<'p, V>(pub(super) Typed<'p, V>);

impl<'de, V: Visitor<'de>> Visitor<'de> for Optional<'_, V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.inner.expecting(f)
    }

    fn visit_none<E: Error>(self) -> Result<V::Value, E> {
        self.0.inner.visit_none()
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<V::Value, D::Error> {
        self.0.inner.visit_some(self.0.progress.wrap(deserializer))
    }
}
