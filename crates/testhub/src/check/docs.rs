//! Checks that the manual lists exactly the flags and metrics that a binary has, with their defaults.
//!
//! A page lists a name by having it in backticks in the first column of a table. Whatever follows the name,
//! as in `` `--output FORMAT` `` or `` `writes_total{result}` ``, is ignored. Paths are relative to the workspace.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;

use anyhow::{Context, Result, ensure};

use crate::child::command;
use crate::metrics::Metrics;
use crate::workspace;

/// The page of what all services have in common.
const REFERENCE: &str = "docs/reference.md";

/// Every flag of every subcommand is on `page` or in the common reference, and `page` has no others.
/// The defaults that either page gives are the binary's.
pub fn check_flags(page: &str, binary: impl AsRef<OsStr>) -> Result<()> {
    let (found, common) = (flags(binary)?, listed(REFERENCE, "--")?);
    for page in [page, REFERENCE] {
        for (flag, stated) in stated_defaults(&read(page)?) {
            let Some(actual) = found.get(&flag) else { continue };
            ensure!(
                actual.contains(&stated),
                "{page} gives {flag} the default {stated}, but it has {actual:?}"
            );
        }
    }
    let on_page = listed(page, "--")?;
    let own = found.into_keys().filter(|flag| on_page.contains(flag) || !common.contains(flag));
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
    Ok(first_column_names(&read(page)?, prefix))
}

fn read(page: &str) -> Result<String> {
    fs::read_to_string(workspace::root().join(page)).with_context(|| format!("cannot read {page}"))
}

/// The flags and values of each row whose second column has nothing but values in backticks.
fn stated_defaults(text: &str) -> Vec<(String, String)> {
    let of_row = |line: &str| {
        let [_, flags, values, ..] = line.split('|').collect::<Vec<_>>()[..] else { return None };
        let values = values.trim().split(", ").map(|value| value.strip_prefix('`')?.strip_suffix('`'));
        let values = values.map(|value| value.filter(|value| !value.contains('`')).map(str::to_owned));
        let values: Vec<_> = values.collect::<Option<_>>()?;
        let flags = flags.split(['`', ' ']).filter(|word| word.starts_with("--")).map(leading_name);
        Some(flags.zip(values).collect::<Vec<_>>())
    };
    text.lines().filter_map(of_row).flatten().collect()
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

/// Each flag, with its defaults in the subcommands that have it.
pub type Flags = BTreeMap<String, BTreeSet<String>>;

/// The long flags of `binary` and of its subcommands, but for `--help` and `--version`.
pub fn flags(binary: impl AsRef<OsStr>) -> Result<Flags> {
    let mut found = Flags::new();
    collect_flags(binary.as_ref(), &[], &mut found)?;
    found.retain(|flag, _| flag != "--help" && flag != "--version");
    Ok(found)
}

fn collect_flags(binary: &OsStr, path: &[&str], found: &mut Flags) -> Result<()> {
    let (help, mut current) = (help(binary, path)?, None);
    for line in help.lines() {
        current = declared_flag(line).or(current);
        let Some(flag) = &current else { continue };
        let default = line.split_once("[default: ").and_then(|(_, rest)| rest.split_once(']'));
        found.entry(flag.clone()).or_default().extend(default.map(|(value, _)| value.to_owned()));
    }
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
    fn a_default_is_a_second_column_of_values_alone() {
        let page =
            "| `--qps`, `--burst` | `0`, `100` | |\n| `-o, --output` | `table` | |\n| `--x` | `a` or `b` |";
        let stated: Vec<_> =
            stated_defaults(page).iter().map(|(flag, value)| format!("{flag}={value}")).collect();
        assert_eq!(stated, ["--qps=0", "--burst=100", "--output=table"]);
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
