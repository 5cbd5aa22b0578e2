//! JSON text to Lua values, with no tree in between.

use std::fmt;

use mlua::{Lua, Value};
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use super::{
    budget::{Budget, describe},
    empties::{Empties, Empty, Path},
};

/// Every number becomes a double, a null member is absent, and a null element is skipped.
/// Empty lists and objects are recorded in `empties`, if it is given.
pub(super) fn from_json(
    lua: &Lua,
    budget: &Budget,
    json: &str,
    empties: Option<&mut Empties>,
) -> mlua::Result<Value> {
    from_json_at(lua, budget, json, Path::default(), empties)
}

/// As [`from_json`], for a value that is at `path` in its object.
pub(super) fn from_json_at(
    lua: &Lua,
    budget: &Budget,
    json: &str,
    path: Path,
    empties: Option<&mut Empties>,
) -> mlua::Result<Value> {
    let mut reader = Reader { lua, budget, path, empties };
    reader.deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(mlua::Error::runtime)
}

struct Reader<'a> {
    lua: &'a Lua,
    budget: &'a Budget,
    path: Path,
    empties: Option<&'a mut Empties>,
}

impl Reader<'_> {
    fn finish<E: Error>(&mut self, table: mlua::Table, empty: Option<Empty>) -> Result<Value, E> {
        self.budget.check_time().map_err(refusal)?;
        if let (Some(empties), Some(empty)) = (&mut self.empties, empty) {
            empties.record(&self.path, empty, self.budget.path_bytes()).map_err(E::custom)?;
        }
        Ok(Value::Table(table))
    }
}

fn refusal<E: Error>(error: mlua::Error) -> E {
    E::custom(describe(error))
}

impl<'de> DeserializeSeed<'de> for &mut Reader<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

#[expect(clippy::cast_precision_loss, reason = "Lua has only doubles")]
impl<'de> Visitor<'de> for &mut Reader<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Nil)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(Value::Boolean(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(Value::Number(value as f64))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(Value::Number(value as f64))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(Value::Number(value))
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<Value, E> {
        self.lua.create_string(value).map(Value::String).map_err(refusal)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        let table = self.lua.create_table().map_err(refusal)?;
        let mut empty = Some(Empty::List);
        while let Some(value) = seq.next_element_seed(&mut *self)? {
            empty = None;
            if !value.is_nil() {
                table.raw_push(value).map_err(refusal)?;
            }
        }
        self.finish(table, empty)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut next = map.next_key()?;
        let empty = next.is_none().then_some(Empty::Object);
        // Most objects have a few members, and growing a table rehashes it. But many have none.
        let capacity = if next.is_some() { 4 } else { 0 };
        let table = self.lua.create_table_with_capacity(0, capacity).map_err(refusal)?;
        while let Some(Name(name)) = next {
            let mark = self.path.enter(&name);
            let value = map.next_value_seed(&mut *self)?;
            self.path.leave(mark);
            table.raw_set(&*name, value).map_err(refusal)?;
            next = map.next_key()?;
        }
        self.finish(table, empty)
    }
}

/// A member's name, borrowed from the text unless it has escapes.
#[derive(PartialEq, Eq, PartialOrd, Ord, serde::Deserialize)]
pub(super) struct Name<'a>(#[serde(borrow)] pub(super) std::borrow::Cow<'a, str>);
