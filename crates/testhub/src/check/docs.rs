//! Checks that the manual lists exactly the flags and metrics that a binary has.
//!
//! A page lists a name by having it in backticks in the first column of a table. Whatever follows the name,
//! as in `` `--output FORMAT` `` or `` `writes_total{result}` ``, is ignored. Paths are relative to the workspace.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;

use anyhow::{Context, Result, ensure};

use crate::child::command;
use crate::metrics::Metrics;
use crate::workspace;

/// The page of what all services have in common.
const REFERENCE: &str = "docs/reference.md";

/// Every flag of every subcommand is on `page` or in the common reference, and `page` has no others.
pub fn check_flags(page: &str, binary: impl AsRef<OsStr>) -> Result<()> {
    let (found, common) = (flags(binary)?, listed(REFERENCE, "--")?);
    let on_page = listed(page, "--")?;
    let own = found.into_iter().filter(|flag| on_page.contains(flag) || !common.contains(flag));
    compare(page, &on_page, &own.collect())
}

/// `page` lists exactly the scraped metrics that start with `prefix`, such as `hubside_taint_`.
pub fn check_metrics(page: &str, prefix: &str, metrics: &Metrics) -> Result<()> {
    let own = metrics.names().into_iter().filter(|name| name.starts_with(prefix));
    compare(page, &listed(page, prefix)?, &own.collect())
}

/// Fails with the names that only one of the page and the binary has.
pub fn compare(page: &str, listed: &BTreeSet<String>, actual: &BTreeSet<String>) -> Result<()> {
    ensure!(!actual.is_empty(), "there is nothing to compare {page} with");
    let missing: Vec<_> = actual.difference(listed).collect();
    let stale: Vec<_> = listed.difference(actual).collect();
    ensure!(listed == actual, "{page} lacks {missing:?}, and should not list {stale:?}");
    Ok(())
}

/// The names on `page` that start with `prefix`.
pub fn listed(page: &str, prefix: &str) -> Result<BTreeSet<String>> {
    let text = fs::read_to_string(workspace::root().join(page));
    Ok(first_column_names(&text.with_context(|| format!("cannot read {page}"))?, prefix))
}

fn first_column_names(text: &str, prefix: &str) -> BTreeSet<String> {
    let cells = text.lines().filter_map(|line| line.strip_prefix('|')?.split('|').next());
    let words = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).flat_map(str::split_whitespace);
    words.filter(|word| word.starts_with(prefix)).map(leading_name).collect()
}

fn leading_name(word: &str) -> String {
    // Braces after a metric hold its labels, but in a route they are part of the name.
    let is_route = word.starts_with('/');
    let in_name = |c: &char| c.is_alphanumeric() || "-_".contains(*c) || is_route && "/{}.".contains(*c);
    word.chars().take_while(in_name).collect()
}

/// What `binary ARGUMENTS --help` prints.
pub fn help(binary: impl AsRef<OsStr>, arguments: &[&str]) -> Result<String> {
    let output = command(binary).args(arguments).arg("--help").output()?;
    ensure!(output.status.success(), "{arguments:?} --help: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// The long flags of `binary` and of its subcommands, but for `--help` and `--version`.
pub fn flags(binary: impl AsRef<OsStr>) -> Result<BTreeSet<String>> {
    let mut found = BTreeSet::new();
    collect_flags(binary.as_ref(), &[], &mut found)?;
    found.retain(|flag| flag != "--help" && flag != "--version");
    Ok(found)
}

fn collect_flags(binary: &OsStr, path: &[&str], found: &mut BTreeSet<String>) -> Result<()> {
    let help = help(binary, path)?;
    found.extend(help.lines().filter_map(declared_flag));
    let commands = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = commands.map_while(|line| line.strip_prefix("  ")?.split(' ').next());
    for name in names.filter(|name| !name.is_empty() && *name != "help") {
        collect_flags(binary, &[path, &[name]].concat(), found)?;
    }
    Ok(())
}

/// The flag that a line of `--help` declares: clap starts it in the seventh column, and descriptions further right.
pub fn declared_flag(line: &str) -> Option<String> {
    let (margin, rest) = line.split_at_checked(6)?;
    (margin.starts_with("  ") && rest.starts_with("--")).then(|| leading_name(rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_column_lists_a_name() {
        let page = "`--prose`\n| `-o, --output FORMAT`, `--wake=x` | like `--other` |\n\
                    | `a_total{result}` | |\n| `POST /v1/claims/{id}/done` | |";
        assert_eq!(Vec::from_iter(first_column_names(page, "--")), ["--output", "--wake"]);
        assert_eq!(Vec::from_iter(first_column_names(page, "a_")), ["a_total"]);
        assert_eq!(Vec::from_iter(first_column_names(page, "/v1")), ["/v1/claims/{id}/done"]);
    }

    #[test]
    fn a_flag_in_a_description_is_not_declared() {
        let help = "  -o, --output <FORMAT>\n      --dry-run[=<BOOL>]\n          --wake is described here";
        assert_eq!(help.lines().filter_map(declared_flag).collect::<Vec<_>>(), ["--output", "--dry-run"]);
    }

    #[test]
    fn a_difference_is_named_both_ways() {
        let set = |name: &str| BTreeSet::from([name.to_owned()]);
        let error = compare("page", &set("--old"), &set("--new")).unwrap_err();
        assert_eq!(error.to_string(), r#"page lacks ["--new"], and should not list ["--old"]"#);
    }
}
