//! YAML documents, read as kubectl reads them, with the lines on which they start.

use std::{fmt, ops::Range, panic, thread};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;
use serde_saphyr::{
    DuplicateKeyPolicy, Location, NonFiniteFloatPolicy, Options, Spanned, UserMessageFormatter,
};

use super::{Root, SyntaxError};

/// The parser recurses, with large frames.
const MAX_DEPTH: usize = 64;
/// Enough for that depth, which a caller's 2 MiB are not.
const STACK_BYTES: usize = 16 << 20;
/// What the aliases of one file may add to it.
const MAX_ALIASED_NODES: usize = 1_000_000;
const MAX_ALIASED_BYTES: usize = 64 << 20;

pub(super) fn parse(text: &str) -> Result<Vec<Root>, SyntaxError> {
    thread::scope(|scope| {
        let parser =
            thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || parse_documents(text));
        let parser = parser
            .map_err(|error| SyntaxError { line: 1, message: format!("cannot start the parser: {error}") })?;
        parser.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    })
}

fn parse_documents(text: &str) -> Result<Vec<Root>, SyntaxError> {
    let documents: Vec<Spanned<Node>> = serde_saphyr::from_multiple_with_options(text, options(text.len()))
        .map_err(|error| SyntaxError {
        line: error.location().map_or(1, line),
        message: error.render_with_formatter(&UserMessageFormatter),
    })?;
    let root = |document: Spanned<Node>| {
        let (line, node) = Node::place(document);
        Root { line, item_lines: node.item_lines(), value: node.into_value(text) }
    };
    Ok(documents.into_iter().map(root).collect())
}

/// The library's own budget refuses a large fleet. The size of the text bounds all but what aliases add.
fn options(size: usize) -> Options {
    let nodes = size.saturating_mul(4).saturating_add(MAX_ALIASED_NODES);
    serde_saphyr::options! {
        legacy_octal_numbers: true,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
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

/// A value whose elements remember their lines.
enum Node {
    Scalar(Value),
    /// A boolean, or a float that overflows (`None`), with its place in the text. Go reads many of these as
    /// strings, and so prints them without quotes: `oN`, or the git hash `7e51234`.
    MaybeString(Option<bool>, Range<usize>),
    Sequence(Vec<(usize, Self)>),
    Mapping(Vec<(String, Self)>),
}

impl Node {
    /// The node with its place filled in, and its line.
    fn place(Spanned { value: mut node, referenced, defined, .. }: Spanned<Self>) -> (usize, Self) {
        if let Self::MaybeString(_, bytes) = &mut node {
            let [start, length] = [defined.span().byte_offset(), defined.span().byte_len()]
                .map(|number| number.and_then(|number| usize::try_from(number).ok()).unwrap_or(0));
            *bytes = start..start + length;
        }
        (line(referenced), node)
    }

    /// The lines of its elements, or of those of its `items`.
    fn item_lines(&self) -> Vec<usize> {
        match self {
            Self::Sequence(items) => items.iter().map(|(line, _)| *line).collect(),
            Self::Mapping(members) => members
                .iter()
                .rfind(|(key, _)| key == "items")
                .map(|(_, items)| items.item_lines())
                .unwrap_or_default(),
            _ => Vec::new(),
        }
    }

    fn into_value(self, text: &str) -> Value {
        match self {
            Self::Scalar(value) => value,
            Self::MaybeString(boolean, bytes) => {
                let written = text.get(bytes).unwrap_or_default();
                // Go's booleans are spelled `on`, `On` or `ON`.
                let is_go_boolean =
                    written.chars().skip(1).all(char::is_lowercase) || !written.contains(char::is_lowercase);
                boolean.filter(|_| is_go_boolean).map_or_else(|| written.into(), Value::Bool)
            }
            Self::Sequence(items) => items.into_iter().map(|(_, item)| item.into_value(text)).collect(),
            Self::Mapping(members) => {
                members.into_iter().map(|(key, value)| (key, value.into_value(text))).collect()
            }
        }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Scalar(Value::Null))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node, E> {
        Ok(Node::MaybeString(Some(value), 0..0))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Node, E> {
        Ok(if value.is_finite() { Node::Scalar(value.into()) } else { Node::MaybeString(None, 0..0) })
    }

    fn visit_str<E>(self, value: &str) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Node, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = seq.next_element()? {
            items.push(Node::place(item));
        }
        Ok(Node::Sequence(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        let mut members = Vec::new();
        while let Some((key, value)) = map.next_entry()? {
            members.push((key, Node::place(value).1));
        }
        Ok(Node::Mapping(members))
    }
}
