//! The two annotations of `--max-removals`. Both are stored formats, which the manual describes.

use std::{collections::BTreeMap, fmt};

use hubside_core::label;
use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize, Serializer};
use smol_str::SmolStr;

/// On one installation of an add-on: the only object that we may patch with or without an election.
pub(crate) const RECORD_ANNOTATION: &str = "hubside.io/removal-record";
/// On the add-on, set by an operator.
pub(crate) const APPROVAL_ANNOTATION: &str = "hubside.io/approve-removals";

/// What the next leader must know about an add-on's removals.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RemovalRecord {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) held_since: Option<Timestamp>,
    /// When each installation was removed, by the start of its uid.
    pub(crate) removed: BTreeMap<SmolStr, Timestamp>,
}

impl RemovalRecord {
    pub(crate) fn is_empty(&self) -> bool {
        self.held_since.is_none() && self.removed.is_empty()
    }

    /// Adds what `other` knows. Of two copies, the stricter one wins.
    pub(crate) fn merge(&mut self, other: &Self) {
        self.held_since = self.held_since.max(other.held_since);
        for (id, at) in &other.removed {
            let known = self.removed.entry(id.clone()).or_insert(*at);
            *known = (*known).max(*at);
        }
    }

    pub(crate) fn keep_newest(&mut self, count: usize) {
        if self.removed.len() > count {
            let mut removed = Vec::from_iter(std::mem::take(&mut self.removed));
            removed.sort_by_key(|(_, at)| *at);
            self.removed = removed.into_iter().rev().take(count).collect();
        }
    }
}

/// Lets up to `removals` go, of the one hold that began at `since`. It names its hold because we may not
/// take it off the add-on, where it stays until somebody else does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Approval {
    pub(crate) removals: usize,
    pub(crate) since: Timestamp,
}

impl Approval {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (removals, since) = text.trim().split_once('@')?;
        Some(Self { removals: removals.parse().ok()?, since: since.parse().ok()? })
    }

    pub(crate) fn covers(self, needed: Self) -> bool {
        self.since == needed.since && self.removals >= needed.removals
    }

    /// What an operator runs to give it.
    pub(crate) fn command(self, addon: &str) -> String {
        let addon = quoted(addon);
        format!("kubectl annotate clustermanagementaddon {addon} --overwrite {APPROVAL_ANNOTATION}={self}")
    }
}

/// One word for a shell. A hub allows no name that needs quotes, but a file may hold one.
fn quoted(name: &str) -> String {
    if label::is_domain(name) { name.to_owned() } else { format!("'{}'", name.replace('\'', r"'\''")) }
}

impl fmt::Display for Approval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.removals, self.since)
    }
}

impl Serialize for Approval {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_word_in_the_command() {
        let approval = Approval::parse("1@2026-01-01T00:00:00Z").unwrap();
        assert!(approval.command("mesh").contains(" mesh --overwrite"));
        assert!(approval.command("m'; echo hi").contains(r" 'm'\''; echo hi' --overwrite"));
    }
}
