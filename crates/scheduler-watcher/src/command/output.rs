//! Text that several commands print.

use std::{
    collections::BTreeSet,
    io::{self, Write},
};

use anyhow::{Result, bail};
use hubside_core::cli::{Output, escape, print};
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;

/// How long ago, in one unit. Empty if it is not known.
pub(super) fn age(since: Option<Timestamp>, now: Timestamp) -> String {
    match since.map(|since| now.duration_since(since).as_secs().max(0)) {
        None => String::new(),
        Some(seconds @ ..120) => format!("{seconds}s"),
        Some(seconds @ ..7200) => format!("{}m", seconds / 60),
        Some(seconds @ ..172_800) => format!("{}h", seconds / 3600),
        Some(seconds) => format!("{}d", seconds / 86_400),
    }
}

/// Prints each command once, below a table. The other formats have them as fields.
pub(super) fn print_commands<'a>(output: Output, commands: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut seen = BTreeSet::new();
    let lines: Vec<_> = commands.filter(|command| seen.insert(*command)).map(escape).collect();
    if output != Output::Table || lines.is_empty() {
        return Ok(());
    }
    print(&format!("\nTo get further:\n  {}\n", lines.join("\n  ")))
}

/// Writes a line to standard error, which leaves standard output to the answer.
pub(super) fn progress(text: &str) {
    writeln!(io::stderr(), "{}", escape(text)).ok();
}

/// Fails with the first of the errors, if there are any.
pub(super) fn first_error(mut errors: impl Iterator<Item = String>) -> Result<()> {
    match (errors.next(), errors.count()) {
        (None, _) => Ok(()),
        (Some(first), 0) => bail!("{first}"),
        (Some(first), more) => bail!("{first}; and {more} more failed"),
    }
}

/// Warns, unless it has said the same before: some commands read the hub more than once.
pub(super) fn warn(text: &str) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if SAID.lock().insert(text.to_owned()) {
        hubside_core::cli::warn(text);
    }
}
