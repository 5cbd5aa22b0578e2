//! YAML documents, with the lines on which they start.

use std::{panic, thread};

use serde_json::Value;
use serde_saphyr::{
    DuplicateKeyPolicy, Location, MessageFormatter, NonFiniteFloatPolicy, Options, Spanned,
    UserMessageFormatter,
};

use super::{Root, SyntaxError, scan};

/// The parser recurses, with large frames.
const MAX_DEPTH: usize = 64;
/// Enough for that depth, which a caller's 2 MiB are not.
const STACK_BYTES: usize = 16 << 20;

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
    let standard = scan::standardize(text)?;
    let line = |at: Location| standard.original_line(usize::try_from(at.line()).unwrap_or(usize::MAX));
    // The message alone: a snippet would copy the lines around it, which may be a Secret's, into logs.
    let documents: Vec<Spanned<Value>> = serde_saphyr::from_multiple_with_options(&standard.text, options())
        .map_err(|error| SyntaxError {
            line: error.location().map_or(1, line),
            message: UserMessageFormatter.format_message(&error).into_owned(),
        })?;
    Ok(documents.into_iter().map(|root| Root { line: line(root.referenced), value: root.value }).collect())
}

/// The library's own budget refuses a large fleet. The file's size and the scan bound all but the depth.
fn options() -> Options {
    serde_saphyr::options! {
        legacy_octal_numbers: true,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        emit_comments: false,
        with_snippet: false,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: usize::MAX },
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_total_scalar_bytes: usize::MAX,
            max_nodes: usize::MAX,
            max_events: usize::MAX,
            max_documents: usize::MAX,
            max_aliases: usize::MAX,
            max_anchors: usize::MAX,
            max_merge_keys: usize::MAX,
            enforce_alias_anchor_ratio: false,
        },
    }
}
