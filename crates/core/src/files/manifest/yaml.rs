//! YAML documents, read as kubectl reads them, with the lines on which they start.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};
use serde_saphyr::{DuplicateKeyPolicy, Location, Options, Spanned, UserMessageFormatter};

use super::{Root, SyntaxError};

/// The parser recurses, with large frames.
const MAX_DEPTH: usize = 64;
/// What the aliases of one file may add to it.
const MAX_ALIASED_NODES: usize = 1_000_000;
const MAX_ALIASED_BYTES: usize = 64 << 20;

pub(super) fn parse(text: &str) -> Result<Vec<Root>, SyntaxError> {
    let documents: Vec<Spanned<Node>> = serde_saphyr::from_multiple_with_options(text, options(text.len()))
        .map_err(|error| SyntaxError {
        line: error.location().map_or(1, line),
        message: error.render_with_formatter(&UserMessageFormatter),
    })?;
    let root = |Spanned { value: node, referenced, .. }: Spanned<Node>| Root {
        value: node.value,
        line: line(referenced),
        item_lines: node.item_lines,
    };
    Ok(documents.into_iter().map(root).collect())
}

/// The library's own budget refuses a large fleet. The size of the text bounds all but what aliases add.
fn options(size: usize) -> Options {
    let nodes = size.saturating_mul(4).saturating_add(MAX_ALIASED_NODES);
    serde_saphyr::options! {
        legacy_octal_numbers: true,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        emit_comments: false,
        // A snippet would copy the lines around an error, which may be a Secret's, into logs.
        with_snippet: false,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIASED_NODES },
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_total_scalar_bytes: size.saturating_add(MAX_ALIASED_BYTES),
            max_nodes: nodes,
            max_events: usize::MAX,
            max_documents: usize::MAX,
            max_aliases: usize::MAX,
            max_anchors: usize::MAX,
            max_merge_keys: usize::MAX,
            enforce_alias_anchor_ratio: false,
        },
    }
}

fn line(location: Location) -> usize {
    usize::try_from(location.line()).unwrap_or(usize::MAX)
}

/// A value that remembers the lines of its elements, or of those of its `items`.
#[derive(Default)]
struct Node {
    value: Value,
    item_lines: Vec<usize>,
}

impl Node {
    fn scalar(value: impl Into<Value>) -> Self {
        Self { value: value.into(), item_lines: Vec::new() }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Node {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Self, E> {
        Ok(Self::scalar(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Self, E> {
        Ok(Self::scalar(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Self, E> {
        Ok(Self::scalar(value))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Self, E> {
        Ok(Self::scalar(value))
    }

    fn visit_str<E>(self, value: &str) -> Result<Self, E> {
        Ok(Self::scalar(value))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut seq: A) -> Result<Self, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = seq.next_element::<Spanned<Value>>()? {
            self.item_lines.push(line(item.referenced));
            items.push(item.value);
        }
        Ok(Self { value: items.into(), ..self })
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        let mut members = Map::new();
        while let Some(key) = map.next_key::<String>()? {
            let value = if key == "items" {
                let items: Self = map.next_value()?;
                self.item_lines = items.item_lines;
                items.value
            } else {
                map.next_value()?
            };
            members.insert(key, value);
        }
        Ok(Self { value: members.into(), ..self })
    }
}
