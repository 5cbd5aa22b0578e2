//! The results of one upstream's drills, as a table and as JSON.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::outcome::{Counts, Outcome, Recovery};

#[derive(Serialize)]
pub(super) struct Report {
    pub(super) versions: BTreeMap<String, String>,
    pub(super) drills: Vec<Row>,
}

#[derive(Serialize)]
pub(super) struct Row {
    pub(super) name: &'static str,
    pub(super) incident: &'static str,
    pub(super) stock: Outcome,
    pub(super) hubside: Outcome,
    /// Empty if the drill passed.
    pub(super) failures: Vec<String>,
}

/// Markdown.
impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "| Drill | Hub | Lost | Falsely reported | Recovery | |\n|---|---|---|---|---|---|")?;
        for row in &self.drills {
            let verdict = if row.failures.is_empty() { "passed" } else { "**FAILED**" };
            writeln!(out, "| `{}` | stock | {} | |", row.name, cells(&row.stock))?;
            writeln!(out, "| {} | Hubside | {} | {verdict} |", row.incident, cells(&row.hubside))?;
        }
        let versions: Vec<_> =
            self.versions.iter().map(|(name, version)| format!("{name} {version}")).collect();
        writeln!(out, "\n{}", versions.join(", "))?;
        for row in &self.drills {
            row.failures.iter().try_for_each(|failure| writeln!(out, "\n{}: {failure}", row.name))?;
        }
        Ok(())
    }
}

fn cells(outcome: &Outcome) -> String {
    if outcome.error.is_some() {
        return "? | ? | ?".to_owned();
    }
    let recovery = match outcome.recovery {
        Some(Recovery::Seconds(seconds)) => format!("{seconds} s"),
        Some(Recovery::Never) => "never".to_owned(),
        None => "-".to_owned(),
    };
    format!("{} | {} | {recovery}", listed(&outcome.lost), listed(&outcome.falsely_reported))
}

fn listed(counts: &Counts) -> String {
    let harm = counts.iter().filter(|(_, count)| **count > 0).map(|(what, count)| format!("{count} {what}"));
    harm.reduce(|list, next| format!("{list}, {next}")).unwrap_or_else(|| "nothing".to_owned())
}
