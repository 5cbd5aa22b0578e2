//! What commands print.

use std::{
    borrow::Cow,
    io::{self, Write},
};

use anyhow::Context;
use serde::Serialize;
use tabwriter::TabWriter;

/// The value of `--output`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[expect(missing_docs, reason = "clap would print a line of help for each")]
pub enum Output {
    #[default]
    Table,
    Json,
    Yaml,
}

impl Output {
    /// Prints `value` as JSON or YAML, or else the `table` made of it.
    pub fn print<T: Serialize>(self, value: &T, table: impl FnOnce(&T) -> Table) -> anyhow::Result<()> {
        print(&match self {
            Self::Table => table(value).render()?,
            Self::Json => serde_json::to_string_pretty(value)? + "\n",
            Self::Yaml => serde_saphyr::to_string(value)?,
        })
    }
}

/// Aligned columns under headings, as `kubectl get` prints them.
#[derive(Debug)]
pub struct Table {
    lines: Vec<String>,
}

impl Table {
    /// Cells are escaped, and an empty one shows as `-`.
    pub fn new<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Self {
        let line = |row: [String; N]| {
            row.map(|cell| if cell.is_empty() { "-".to_owned() } else { escape(&cell).into_owned() })
                .join("\t")
        };
        Self { lines: [headings.join("\t")].into_iter().chain(rows.into_iter().map(line)).collect() }
    }

    /// The table as text, ending in a newline.
    pub fn render(&self) -> anyhow::Result<String> {
        let mut writer = TabWriter::new(Vec::new()).padding(3);
        writeln!(writer, "{}", self.lines.join("\n"))?;
        Ok(String::from_utf8(writer.into_inner()?)?)
    }
}

/// Spells out the characters with which text could break a line or steer a terminal.
pub fn escape(text: &str) -> Cow<'_, str> {
    let steers = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return Cow::Borrowed(text);
    }
    text.chars().map(|c| if steers(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// Writes to standard output. A reader that has left, as `head` does, is no error.
pub fn print(text: &str) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("writing to standard output"),
    }
}

/// Writes one line to standard error. `eprintln!` would panic once its reader has gone, in the midst of our writes.
pub fn note(text: &str) {
    writeln!(io::stderr(), "{}", escape(text)).ok();
}

/// Writes one `warning:` line to standard error.
pub fn warn(text: &str) {
    note(&format!("warning: {text}"));
}

/// Asks on standard error, so that standard output stays fit for a parser. Only a yes counts.
pub fn confirm(question: &str) -> anyhow::Result<bool> {
    write!(io::stderr(), "{} [y/N] ", escape(question)).context("asking")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).context("reading the answer")?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_cannot_add_a_row_a_column_or_a_colour() {
        let rows = [["a\nb\tc".to_owned(), "\u{1b}[31m".to_owned()], ["é".to_owned(), String::new()]];
        let table = Table::new(["NAME", "WHY"], rows).render().unwrap();
        assert_eq!(table, "NAME      WHY\na\\nb\\tc   \\u{1b}[31m\né         -\n");
    }
}
