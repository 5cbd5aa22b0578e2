//! Reads JSON into our types by Go's rules, in one pass over the text.
//!
//! Unlike plain serde, null is the zero value of any type at any depth, and a list is no struct.
//! An error names the field, and does not quote a value of the wrong type.

mod shapes;

use std::cell::{Cell, RefCell};

use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, IntoDeserializer, MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;
use smol_str::SmolStr;

use self::shapes::{Boolean, Integer, List, Object, Optional, Text};
use super::error::Error;

/// The most list and map entries to read: `{}` takes three bytes of a request, but a whole struct in memory.
const MAX_ENTRIES: usize = 200_000;

/// `what` names `json` in an error.
pub(crate) fn read<'a, T: Deserialize<'a>>(json: &'a RawValue, what: &str) -> Result<T, Error> {
    read_with(&Progress::default(), json, what)
}

/// As [`read`], but names match in any letter case: Karmada reads what a script returns that way.
pub(crate) fn read_any_case<'a, T: Deserialize<'a>>(json: &'a RawValue, what: &str) -> Result<T, Error> {
    read_with(&Progress { any_case: true, ..Progress::default() }, json, what)
}

fn read_with<'a, T: Deserialize<'a>>(
    progress: &Progress,
    json: &'a RawValue,
    what: &str,
) -> Result<T, Error> {
    let mut parser = serde_json::Deserializer::from_str(json.get());
    T::deserialize(progress.wrap(&mut parser)).map_err(|error| {
        let path: String = progress.failed_at.take().into_iter().rev().collect();
        // The position would count from the start of `json`, which the caller never saw alone.
        let message = error.to_string();
        let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        Error::Invalid(format!("{what}{path}: {}", without_value(cause)))
    })
}

/// serde quotes a value of the wrong type, which may be a password. This keeps only the type's name.
fn without_value(cause: &str) -> String {
    match cause.strip_prefix("invalid type: ").and_then(|rest| rest.rsplit_once(", expected ")) {
        Some((found, expected)) => {
            let found = found.split(['"', '`']).next().unwrap_or_default().trim_end();
            format!("invalid type: {found}, expected {expected}")
        }
        None => cause.into(),
    }
}

#[derive(Default)]
struct Progress {
    any_case: bool,
    entries: Cell<usize>,
    /// The steps to the value that failed, the innermost first.
    failed_at: RefCell<Vec<String>>,
}

impl Progress {
    fn wrap<T>(&self, inner: T) -> Typed<'_, T> {
        Typed { inner, progress: self }
    }

    fn count_entry<E: de::Error>(&self) -> Result<(), E> {
        if self.entries.replace(self.entries.get() + 1) == MAX_ENTRIES {
            return Err(E::custom(format_args!("more than {MAX_ENTRIES} entries to read")));
        }
        Ok(())
    }
}

/// A deserializer, seed or visitor that passes the rules on to the values inside.
struct Typed<'p, T> {
    inner: T,
    progress: &'p Progress,
}

macro_rules! read_as {
    ($shape:ident: $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
            self.inner.deserialize_any($shape(self.progress.wrap(visitor)))
        }
    )*};
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Typed<'_, D> {
    type Error = D::Error;

    read_as!(Boolean: deserialize_bool);
    read_as!(Integer: deserialize_i32 deserialize_i64);
    read_as!(Text: deserialize_str deserialize_string);
    read_as!(List: deserialize_seq);

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.inner.deserialize_any(Object { visitor: self.progress.wrap(visitor), fields: None })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        self.inner.deserialize_any(Object { visitor: self.progress.wrap(visitor), fields: Some(fields) })
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.inner.deserialize_option(Optional(self.progress.wrap(visitor)))
    }

    /// This is how a `RawValue` asks for its text. Our own newtypes are `transparent`.
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        self.inner.deserialize_newtype_struct(name, visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.inner.deserialize_ignored_any(visitor)
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.inner.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        i8 i16 u8 u16 u32 u64 f32 f64 char bytes byte_buf unit unit_struct tuple tuple_struct enum identifier
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Typed<'_, S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<S::Value, D::Error> {
        self.inner.deserialize(self.progress.wrap(deserializer))
    }
}

struct Elements<'p, A> {
    list: A,
    progress: &'p Progress,
    index: usize,
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Elements<'_, A> {
    type Error = A::Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        let element = self.list.next_element_seed(self.progress.wrap(seed));
        match element {
            Ok(Some(_)) => self.progress.count_entry()?,
            Ok(None) => {}
            Err(_) => self.progress.failed_at.borrow_mut().push(format!("[{}]", self.index)),
        }
        self.index += 1;
        element
    }
}

struct Members<'p, A> {
    object: A,
    progress: &'p Progress,
    /// A struct's field names, or `None` for a map. Only a map keeps every entry, so only its entries count.
    fields: Option<&'static [&'static str]>,
    key: SmolStr,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Members<'_, A> {
    type Error = A::Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        let Some(key) = self.object.next_key()? else { return Ok(None) };
        if self.fields.is_none() {
            self.progress.count_entry()?;
        }
        self.key = key;
        let fields = self.fields.filter(|_| self.progress.any_case).unwrap_or_default();
        let field = fields.iter().find(|field| field.eq_ignore_ascii_case(&self.key));
        seed.deserialize(field.map_or(self.key.as_str(), |field| field).into_deserializer()).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        let value = self.object.next_value_seed(self.progress.wrap(seed));
        value.inspect_err(|_| self.progress.failed_at.borrow_mut().push(format!(".{}", self.key)))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[derive(Debug, Default, PartialEq, Deserialize)]
    #[serde(default)]
    struct Sample {
        count: i32,
        on: bool,
        labels: BTreeMap<String, String>,
        parts: Vec<Sample>,
        limit: Option<i64>,
    }

    fn sample(json: &str) -> Result<Sample, String> {
        read(serde_json::from_str(json).unwrap(), "it").map_err(|error| error.to_string())
    }

    #[test]
    fn null_is_zero_at_every_depth() {
        let got = sample(r#"{"count":null,"on":null,"labels":{"a":null},"parts":[null],"limit":null}"#);
        let labels = [("a".into(), String::new())].into();
        assert_eq!(got, Ok(Sample { labels, parts: vec![Sample::default()], ..Sample::default() }));
    }

    #[test]
    fn a_wrong_type_is_named_by_its_path() {
        for (json, message) in [
            (r#"{"labels":"hunter2, expected `"}"#, "it.labels: invalid type: string, expected an object"),
            ("[]", "it: invalid type: sequence, expected an object"),
            (r#"{"parts":{}}"#, "it.parts: invalid type: map, expected a list"),
            (r#"{"parts":[{},{"on":1}]}"#, "it.parts[1].on: invalid type: integer, expected a boolean"),
            (r#"{"labels":{"a":true}}"#, "it.labels.a: invalid type: boolean, expected a string"),
            (r#"{"limit":1.5}"#, "it.limit: invalid type: floating point, expected an integer"),
            (r#"{"count":2147483648}"#, "it.count: invalid value: integer `2147483648`, expected i32"),
        ] {
            assert_eq!(sample(json).unwrap_err(), message);
        }
    }

    #[test]
    fn only_the_entries_that_are_read_count_towards_the_limit() {
        let entries = vec!["{}"; MAX_ENTRIES].join(",");
        assert!(sample(&format!(r#"{{"parts":[{entries}],"unread":[{entries}]}}"#)).is_ok());
        let refusal = sample(&format!(r#"{{"parts":[{entries},{{}}]}}"#)).unwrap_err();
        assert_eq!(refusal, "it.parts: more than 200000 entries to read");
    }
}
