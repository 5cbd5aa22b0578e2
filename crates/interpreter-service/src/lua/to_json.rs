//! Lua tables to JSON text with sorted members, with no tree in between.

use std::{
    borrow::Cow,
    ffi::c_void,
    fmt::Display,
    io::{self, Write},
};

use mlua::{BorrowedBytes, Table, Value};
use serde_json::value::RawValue;

use super::{
    budget::Budget,
    empties::{Empties, Empty, Path},
};

const MAX_DEPTH: usize = 200;

/// An empty table becomes what `empties` has at its path, or is removed. If `table` itself is, it becomes `whole`.
pub(super) fn to_json(
    table: &Table,
    budget: &Budget,
    empties: &Empties,
    whole: Empty,
) -> mlua::Result<Box<RawValue>> {
    let text = Text { bytes: Vec::with_capacity(1024), max_bytes: budget.json_bytes() };
    let mut writer = Writer { text, budget, empties, path: Path::default(), parents: Vec::new() };
    if !writer.table(table)? {
        writer.text.write_all(whole.json())?;
    }
    let text = String::from_utf8(writer.text.bytes).map_err(mlua::Error::runtime)?;
    RawValue::from_string(text).map_err(mlua::Error::runtime)
}

/// The output, with a size limit: a table that is used many times over is small in Lua, and of any size as text.
struct Text {
    bytes: Vec<u8>,
    max_bytes: usize,
}

impl Write for Text {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.bytes.len() + bytes.len() > self.max_bytes {
            return Err(io::Error::other(format!("the table is over {} bytes as JSON", self.max_bytes)));
        }
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Writer<'a> {
    text: Text,
    budget: &'a Budget,
    empties: &'a Empties,
    path: Path,
    parents: Vec<*const c_void>,
}

impl Writer<'_> {
    fn refuse<T>(&self, what: impl Display) -> mlua::Result<T> {
        Err(mlua::Error::runtime(format!("JSON cannot hold {what}, found at {}", self.path)))
    }

    /// False for an empty table that is to be removed.
    fn value(&mut self, value: &Value) -> mlua::Result<bool> {
        match value {
            Value::Boolean(flag) => write!(self.text, "{flag}")?,
            Value::Integer(whole) if whole.unsigned_abs() <= 1 << 53 => write!(self.text, "{whole}")?,
            #[expect(clippy::cast_precision_loss, reason = "it was a double in Lua")]
            Value::Integer(whole) => self.number(*whole as f64)?,
            Value::Number(number) => self.number(*number)?,
            Value::String(bytes) => self.string(&repair(&bytes.as_bytes()))?,
            Value::Table(table) => {
                if !self.table(table)? {
                    let Some(empty) = self.empties.at(&self.path) else {
                        return Ok(false);
                    };
                    self.text.write_all(empty.json())?;
                }
            }
            Value::Nil => return self.refuse("a list with a hole"),
            other => return self.refuse(format_args!("a {}", other.type_name())),
        }
        Ok(true)
    }

    /// As Go writes a double. Adding zero turns -0 into 0.
    fn number(&mut self, number: f64) -> mlua::Result<()> {
        if !number.is_finite() {
            self.refuse(number)
        } else if number == 0.0 || (1e-6..1e21).contains(&number.abs()) {
            Ok(write!(self.text, "{}", number + 0.0)?)
        } else {
            Ok(write!(self.text, "{number:e}")?)
        }
    }

    fn string(&mut self, text: &str) -> mlua::Result<()> {
        serde_json::to_writer(&mut self.text, text).map_err(mlua::Error::runtime)
    }

    /// False, with nothing written, if the table is empty.
    fn table(&mut self, table: &Table) -> mlua::Result<bool> {
        self.budget.check_time()?;
        let pointer = table.to_pointer();
        if self.parents.contains(&pointer) {
            return self.refuse("a table that contains itself");
        }
        if self.parents.len() == MAX_DEPTH {
            return self.refuse(format_args!("tables nested more than {MAX_DEPTH} deep"));
        }
        let length = table.raw_len();
        let mut members = Vec::new();
        table.for_each(|key: Value, value: Value| match key {
            Value::String(name) if length == 0 => {
                members.push((name.as_bytes(), value));
                Ok(())
            }
            Value::Integer(index)
                if usize::try_from(index).is_ok_and(|index| (1..=length).contains(&index)) =>
            {
                Ok(())
            }
            _ => self.refuse("a table whose keys are neither all strings nor 1 to n"),
        })?;
        if length == 0 && members.is_empty() {
            return Ok(false);
        }

        self.parents.push(pointer);
        if length > 0 {
            self.list(table, length)?;
        } else {
            members.sort_unstable_by(|a, b| a.0[..].cmp(&b.0));
            self.object(&members)?;
        }
        self.parents.pop();
        Ok(true)
    }

    fn list(&mut self, table: &Table, length: usize) -> mlua::Result<()> {
        self.text.write_all(b"[")?;
        for index in 1..=length {
            if self.value(&table.raw_get(index)?)? {
                self.text.write_all(b",")?;
            }
        }
        self.close(b"]")
    }

    fn object(&mut self, members: &[(BorrowedBytes, Value)]) -> mlua::Result<()> {
        self.text.write_all(b"{")?;
        for (name, value) in members {
            let name = repair(name);
            let start = self.text.bytes.len();
            self.string(&name)?;
            self.text.write_all(b":")?;
            let mark = self.path.enter(&name);
            if self.value(value)? {
                self.text.write_all(b",")?;
            } else {
                self.text.bytes.truncate(start);
            }
            self.path.leave(mark);
        }
        self.close(b"}")
    }

    fn close(&mut self, bracket: &[u8]) -> mlua::Result<()> {
        self.text.bytes.pop_if(|last| *last == b',');
        Ok(self.text.write_all(bracket)?)
    }
}

/// Go replaces each invalid byte, where `String::from_utf8_lossy` replaces a run of them.
fn repair(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let chunks = bytes.utf8_chunks();
    chunks.flat_map(|chunk| chunk.valid().chars().chain(chunk.invalid().iter().map(|_| '\u{fffd}'))).collect()
}
