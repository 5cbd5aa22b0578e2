//! The annotations of a hold. All are stored formats, which the manual describes.

use std::{collections::BTreeMap, fmt};

use hubside_core::label;
use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::json;
use smol_str::SmolStr;

/// On the add-on. One that is found on an installation is moved there.
pub(crate) const RECORD_ANNOTATION: &str = "hubside.io/removal-record";
/// On the add-on, for as long as removals are held. The chart's admission policy reads it too.
pub(crate) const HOLD_ANNOTATION: &str = "hubside.io/hold";
/// On the add-on, set by an operator.
pub(crate) const APPROVAL_ANNOTATION: &str = "hubside.io/approve-removals";
/// On the add-on, set by an operator to tell the admission policy that a hand-back is meant.
pub(crate) const HAND_BACK_ANNOTATION: &str = "hubside.io/hand-back";

/// So many removals take 170 kB, and all annotations of an object may take 256 KiB.
const MOST_STORED: usize = 5000;

/// The texts of the two annotations that we write.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Stored {
    pub(crate) hold: Option<String>,
    pub(crate) record: Option<String>,
}

impl Stored {
    pub(crate) fn of(hold: Option<&Hold>, record: &RemovalRecord) -> Self {
        let mut record = record.clone();
        record.keep_newest(MOST_STORED);
        Self {
            hold: hold.map(|hold| json!(hold).to_string()),
            record: (!record.is_empty()).then(|| json!(record).to_string()),
        }
    }
}

/// Removals that wait for an approval.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Hold {
    pub(crate) since: Timestamp,
    pub(crate) removals: usize,
    /// The value of the annotation that approves it.
    pub(crate) approval: Approval,
    /// That of the instance that holds them.
    pub(crate) lifecycle: SmolStr,
    pub(crate) causes: Vec<Cause>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Cause {
    pub(crate) reason: Reason,
    pub(crate) message: String,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) enum Reason {
    PlacementMissing,
    PlacementUndecided,
    NoClusterLeft,
    OverLimit,
    OwnSettings,
    ClusterUnknown,
    /// One from a later release.
    #[serde(other)]
    Other,
}

impl Reason {
    /// Whether it holds all of the add-on's removals, and not just those of some clusters.
    pub(crate) fn holds_all(self) -> bool {
        !matches!(self, Self::OwnSettings | Self::ClusterUnknown)
    }
}

impl Hold {
    pub(crate) fn new(since: Timestamp, removals: usize, lifecycle: SmolStr, causes: Vec<Cause>) -> Self {
        Self { since, removals, approval: Approval { removals, since }, lifecycle, causes }
    }

    pub(crate) fn reasons(&self) -> impl Iterator<Item = Reason> {
        self.causes.iter().map(|cause| cause.reason)
    }

    pub(crate) fn summary(&self) -> String {
        let causes: Vec<_> = self.causes.iter().map(|cause| cause.message.as_str()).collect();
        let are = if self.removals == 1 { "removal is" } else { "removals are" };
        format!("{} {are} held: {}", self.removals, causes.join("; "))
    }
}

/// What the next leader must know about an add-on's removals.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RemovalRecord {
    /// Since when its removals have been over the limit. The window stands still meanwhile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) held_since: Option<Timestamp>,
    /// For a hold that has moved here from an installation: the highest limit that it was over. The upgrade may
    /// have raised ours, which must not end it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) limit: Option<usize>,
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
        self.limit = self.limit.into_iter().chain(other.limit).min();
        for (id, at) in &other.removed {
            let known = self.removed.entry(id.clone()).or_insert(*at);
            *known = (*known).max(*at);
        }
    }

    fn keep_newest(&mut self, count: usize) {
        if self.removed.len() > count {
            let mut removed = Vec::from_iter(std::mem::take(&mut self.removed));
            removed.sort_by_key(|(_, at)| *at);
            self.removed = removed.into_iter().rev().take(count).collect();
        }
    }
}

/// Lets up to `removals` go, of the one hold that began at `since`. It names its hold because a sync
/// from Git may put it back after we have taken it off.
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
}

/// A sentence that ends in the command for someone who has only kubectl.
pub(crate) fn how_to_approve(addon: &str, approval: Approval) -> String {
    // A hub allows no name that needs quotes, but a file may hold one.
    let addon = if label::is_domain(addon) {
        addon.to_owned()
    } else {
        format!("'{}'", addon.replace('\'', r"'\''"))
    };
    format!(
        "To approve, run `addon-indexer approve {addon}`, or: \
         kubectl annotate clustermanagementaddon {addon} --overwrite {APPROVAL_ANNOTATION}={approval}"
    )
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

impl<'de> Deserialize<'de> for Approval {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(deserializer)?)
            .ok_or_else(|| de::Error::custom("it is not COUNT@TIME"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_word_in_the_command() {
        let approval = Approval::parse("1@2026-01-01T00:00:00Z").unwrap();
        assert!(how_to_approve("mesh", approval).contains(" mesh --overwrite"));
        assert!(how_to_approve("m'; echo hi", approval).contains(r" 'm'\''; echo hi' --overwrite"));
    }
}
