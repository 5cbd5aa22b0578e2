//! Turns YAML as kubectl prints it into YAML that any parser reads right, and bounds what its aliases add.
//!
//! kubectl leaves out the `---` between some objects, and the quotes of some strings.

use std::collections::{HashMap, HashSet};

use serde_saphyr::granit_parser::{self, Event, Marker, Parser, ScalarStyle};

use super::SyntaxError;

/// What the aliases of one file may add to it. The parser's own limit starts anew with each document.
const MAX_ALIASED: Size = Size { nodes: 1_000_000, bytes: 64 << 20 };

#[derive(Default)]
pub(super) struct Standard {
    pub(super) text: String,
    /// The lines of `text` that are an added `---`.
    added_lines: Vec<usize>,
}

impl Standard {
    pub(super) fn original_line(&self, line: usize) -> usize {
        line - self.added_lines.partition_point(|&added| added < line)
    }
}

pub(super) fn standardize(text: &str) -> Result<Standard, SyntaxError> {
    let (mut standard, mut aliases, mut top) = (Standard::default(), Aliases::default(), TopLevel::default());
    let mut copied = 0;
    for event in Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false }) {
        let (event, span) =
            event.map_err(|error| SyntaxError { line: error.marker().line(), message: error.info() })?;
        let refuse = |message: &str| SyntaxError { line: span.start.line(), message: message.into() };
        let starts_object = top.observe(&event, aliases.open.len(), span.start).map_err(refuse)?;
        aliases.observe(&event).map_err(refuse)?;
        let (Event::Scalar(scalar, style, _, tag), Some(bytes)) = (event, span.byte_range()) else {
            continue;
        };
        if starts_object {
            standard.text.extend([&text[copied..bytes.start], "---\n"]);
            standard.added_lines.push(span.start.line() + standard.added_lines.len());
            copied = bytes.start;
        } else if style == ScalarStyle::Plain && tag.is_none() && is_string_only_in_go(&scalar) {
            standard.text.extend([&text[copied..bytes.start], "'", &scalar, "'"]);
            copied = bytes.end;
        }
    }
    standard.text += &text[copied..];
    Ok(standard)
}

/// Go's keywords are spelled `on`, `On` or `ON`, and its floats do not overflow. So kubectl prints the
/// string `oN` and the git hash `7e51234` without quotes.
fn is_string_only_in_go(scalar: &str) -> bool {
    let keywords = ["yes", "no", "on", "off", "true", "false", "null"];
    if keywords.iter().any(|keyword| scalar.eq_ignore_ascii_case(keyword)) {
        return scalar.contains(char::is_lowercase) && scalar[1..].contains(char::is_uppercase);
    }
    scalar.parse::<f64>().is_ok_and(|float| !float.is_finite())
}

/// The keys of a document's outermost mapping. If the last of a repeated one won, a whole object or list
/// could be lost in silence.
#[derive(Default)]
struct TopLevel {
    is_mapping: bool,
    at_value: bool,
    first: Option<String>,
    keys: HashSet<String>,
}

impl TopLevel {
    /// Whether another object starts with `event`.
    fn observe(&mut self, event: &Event, depth: usize, at: Marker) -> Result<bool, &'static str> {
        if depth == 0 {
            *self = Self { is_mapping: matches!(event, Event::MappingStart(..)), ..Self::default() };
        }
        if depth != 1 || !self.is_mapping {
            return Ok(false);
        }
        self.at_value = !self.at_value;
        let (Event::Scalar(key, ..), true) = (event, self.at_value) else { return Ok(false) };
        let first = self.first.get_or_insert_with(|| key.to_string());
        if self.keys.insert(key.to_string()) || key == "<<" {
            return Ok(false);
        }
        if key != first || !matches!(&**key, "apiVersion" | "kind") || at.col() > 0 {
            return Err(
                "this key is repeated; if another object starts here or above, put a line of --- before it",
            );
        }
        self.keys.retain(|kept| kept == key);
        Ok(true)
    }
}

#[derive(Clone, Copy, Default)]
struct Size {
    nodes: usize,
    bytes: usize,
}

impl Size {
    fn add(&mut self, other: Self) {
        *self = Self { nodes: self.nodes + other.nodes, bytes: self.bytes + other.bytes };
    }
}

#[derive(Default)]
struct Aliases {
    /// The anchor, or 0, and the size so far of each sequence or mapping that has not ended.
    open: Vec<(usize, Size)>,
    anchored: HashMap<usize, Size>,
    added: Size,
}

impl Aliases {
    fn observe(&mut self, event: &Event) -> Result<(), &'static str> {
        let (anchor, size) = match event {
            Event::SequenceStart(_, anchor, _) | Event::MappingStart(_, anchor, _) => {
                self.open.push((*anchor, Size { nodes: 1, bytes: 0 }));
                return Ok(());
            }
            Event::SequenceEnd | Event::MappingEnd => self.open.pop().unwrap_or_default(),
            Event::Scalar(scalar, _, anchor, _) => (*anchor, Size { nodes: 1, bytes: scalar.len() }),
            Event::Alias(anchor) => {
                let size = *self.anchored.get(anchor).ok_or("an alias is inside its own anchor")?;
                self.added.add(size);
                (0, size)
            }
            _ => return Ok(()),
        };
        if self.added.nodes > MAX_ALIASED.nodes || self.added.bytes > MAX_ALIASED.bytes {
            return Err("the aliases of this file add more than the limit of 1,000,000 nodes or 64 MiB");
        }
        if anchor != 0 {
            self.anchored.insert(anchor, size);
        }
        if let Some((_, parent)) = self.open.last_mut() {
            parent.add(size);
        }
        Ok(())
    }
}
