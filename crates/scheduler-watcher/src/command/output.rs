//! Text that several commands print.

use std::{borrow::Borrow, collections::BTreeSet};

use parking_lot::Mutex;

const MAX_NAMES_SHOWN: usize = 10;

/// The first names, and how many more there are.
pub(super) fn list(names: &[impl Borrow<str>]) -> String {
    let shown = names[..names.len().min(MAX_NAMES_SHOWN)].join(", ");
    match names.len().saturating_sub(MAX_NAMES_SHOWN) {
        0 => shown,
        more => format!("{shown}, and {more} more"),
    }
}

/// Warns, unless it has said the same before: some commands read the hub more than once.
pub(super) fn warn(text: &str) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if SAID.lock().insert(text.to_owned()) {
        hubside_core::cli::warn(text);
    }
}
