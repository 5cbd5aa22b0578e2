//! JSON values, one after another, with the lines on which they start.

use serde::Deserialize;
use serde_json::{Deserializer, Value, value::RawValue};

use super::{Root, SyntaxError};

#[derive(Deserialize)]
struct List<'a> {
    #[serde(borrow)]
    items: Vec<&'a RawValue>,
}

pub(super) fn parse(text: &str) -> Result<Vec<Root>, SyntaxError> {
    let mut lines = Lines { text, offset: 0, line: 1 };
    let mut values = Deserializer::from_str(text).into_iter::<Value>();
    let mut roots = Vec::new();
    let mut start = 0;
    while let Some(value) = values.next() {
        let value = value.map_err(|error| SyntaxError { line: error.line(), message: error.to_string() })?;
        let source = text[start..values.byte_offset()].trim_start();
        start = values.byte_offset();
        let items = match value {
            Value::Array(_) => serde_json::from_str(source),
            _ => serde_json::from_str(source).map(|list: List| list.items),
        };
        let line = lines.of(source);
        let item_lines = items.unwrap_or_default().iter().map(|item| lines.of(item.get())).collect();
        roots.push(Root { value, line, item_lines });
    }
    Ok(roots)
}

/// Numbers the lines of slices of `text`, which must come in order.
struct Lines<'a> {
    text: &'a str,
    offset: usize,
    line: usize,
}

impl Lines<'_> {
    fn of(&mut self, slice: &str) -> usize {
        let offset = slice.as_ptr().addr() - self.text.as_ptr().addr();
        self.line += self.text[self.offset..offset].matches('\n').count();
        self.offset = offset;
        self.line
    }
}
