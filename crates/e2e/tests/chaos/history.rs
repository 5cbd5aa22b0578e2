//! What must hold at every revision, checked on etcd's own record, which has no gaps and one order.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use hubside_testhub::objects::key;
use hubside_testhub::{Stored, ocm};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::agents::Agents;
use super::churn::edits;
use super::counts::Counts;
use super::model::{Snapshot, annotations, available, is_copied, is_foreign_taint, items, text};

/// Of the annotations in which the services keep their own state.
const OUR_PREFIX: &str = "hubside.io/";
const MARK_REASON: &str = "ManagedClusterLeaseUpdateStopped";

/// What the run did itself, and so does not hold against a controller.
pub(super) struct OwnChanges<'a> {
    pub(super) agents: &'a Agents,
    pub(super) deleted_uids: &'a BTreeSet<String>,
    /// The revisions in which the installations' CRD was removed.
    pub(super) crd_removals: &'a [RangeInclusive<u64>],
}

impl<'a> OwnChanges<'a> {
    /// For a scenario that deletes nothing.
    pub(super) fn only(agents: &'a Agents) -> Self {
        static NONE: BTreeSet<String> = BTreeSet::new();
        Self { agents, deleted_uids: &NONE, crd_removals: &[] }
    }
}

pub(super) fn check(history: Vec<Stored>, own: &OwnChanges, counts: &Counts) -> Result<()> {
    let mut snapshot = Snapshot::default();
    let mut last_revisions = HashMap::new();
    let mut once_unwanted = BTreeSet::new();
    for Stored { revision, object, is_deletion } in history {
        let (uid, name) = (text(&object["metadata"]["uid"]).to_owned(), key(&object));
        let is_installation = object["kind"] == ocm::INSTALLATION.name;
        if is_deletion {
            let is_own =
                own.deleted_uids.contains(&uid) || own.crd_removals.iter().any(|at| at.contains(&revision));
            if is_installation && !is_own {
                counts.checked("removals of an installation", 1);
                ensure!(
                    once_unwanted.contains(&uid),
                    "revision {revision} deleted the installation {name}, which was wanted all along"
                );
            }
            snapshot.remove(&object);
        } else {
            let before = last_revisions.insert(uid, revision).unwrap_or_default();
            let old = snapshot.put(object.clone());
            let is_written_to = is_installation || object["kind"] == ocm::CLUSTER.name;
            if let Some(old) = old.filter(|old| is_written_to && edits(&object) <= edits(old)) {
                counts.checked("updates of a cluster or an installation", 1);
                let (had, has) = (foreign_parts(&old), foreign_parts(&object));
                ensure!(
                    had == has,
                    "revision {revision} changed what is foreign in {name}: {had} became {has}"
                );
                if let Some(by) = mark_time(&old, &object)? {
                    counts.checked("marks of a cluster", 1);
                    ensure!(
                        own.agents.may_have_expired(&name, &(before..revision), by),
                        "revision {revision} marked the cluster {name}, which kept renewing"
                    );
                }
            }
        }
        if ![ocm::INSTALLATION, ocm::ADDON, ocm::PLACEMENT, ocm::DECISION]
            .iter()
            .any(|kind| object["kind"] == kind.name)
        {
            continue;
        }
        for installation in snapshot.all(ocm::INSTALLATION).map(|installation| &installation["metadata"]) {
            if snapshot.wants(text(&installation["name"]), text(&installation["namespace"])) == Some(false) {
                once_unwanted.insert(text(&installation["uid"]).to_owned());
            }
        }
    }
    Ok(())
}

/// What a controller has to leave as it is.
fn foreign_parts(object: &Value) -> Value {
    let is_cluster = object["kind"] == ocm::CLUSTER.name;
    let taints = items(&object["spec"]["taints"]).filter(|taint| is_foreign_taint(taint));
    let owners =
        items(&object["metadata"]["ownerReferences"]).filter(|owner| owner["kind"] != ocm::ADDON.name);
    let annotations = annotations(object)
        .filter(|(key, _)| !key.starts_with(OUR_PREFIX) && (is_cluster || !is_copied(key)));
    json!([taints.collect::<Vec<_>>(), owners.collect::<Vec<_>>(), annotations.collect::<Vec<_>>()])
}

/// If this update is a mark, the latest time at which it can have been decided.
fn mark_time(old: &Value, new: &Value) -> Result<Option<Timestamp>> {
    let is_mark =
        |condition: &&Value| condition["reason"] == MARK_REASON && available(old) != Some(condition);
    let Some(mark) = available(new).filter(is_mark) else { return Ok(None) };
    let decided: Timestamp = text(&mark["lastTransitionTime"]).parse()?;
    // Where the replica's clock was stepped, only the hub's time of the write is known.
    let writes =
        items(&new["metadata"]["managedFields"]).filter_map(|entry| text(&entry["time"]).parse().ok());
    let is_stepped =
        |written: &Timestamp| written.duration_since(decided).abs() > SignedDuration::from_mins(5);
    Ok(Some(writes.max().filter(is_stepped).unwrap_or(decided) + SignedDuration::from_secs(1)))
}

#[cfg(test)]
mod tests {
    use hubside_testhub::With;

    use super::*;
    use crate::churn::EDITS;

    /// Each step is an object, and whether it is deleted.
    fn verdict(steps: &[(&Value, bool)]) -> Result<(), String> {
        let stored = |(&(object, is_deletion), revision): (&(&Value, bool), u64)| Stored {
            revision,
            object: object.clone().with(json!({ "metadata": { "uid": key(object) } })),
            is_deletion,
        };
        let own =
            OwnChanges { agents: &Agents::default(), deleted_uids: &BTreeSet::new(), crd_removals: &[] };
        let history = steps.iter().zip(1..).map(stored).collect();
        check(history, &own, &Counts::default()).map_err(|error| error.to_string())
    }

    #[test]
    fn an_installation_may_go_only_if_it_was_once_unwanted() {
        let (placement, decision) = (ocm::placement("n/p"), ocm::decision("n/p", 0, &["c"]));
        let (addon, installation) = (ocm::addon("a", &["n/p"]), ocm::installation("c", "a"));
        let start = [&placement, &decision, &addon, &installation].map(|object| (object, false));
        let after = |steps: &[_]| verdict(&[&start, steps, &[(&installation, true)]].concat());

        assert_eq!(after(&[(&placement, true), (&placement, false)]), Ok(()));
        assert!(after(&[]).unwrap_err().contains("wanted all along"));
        assert!(after(&[(&addon, true)]).is_err(), "that is left to the garbage collector");
    }

    #[test]
    fn only_the_churn_may_drop_a_foreign_taint() {
        let bare = ocm::cluster("c", "True");
        let tainted = bare.clone().with(json!({ "spec": { "taints": [{ "key": "example.com/gpu" }] } }));
        assert!(verdict(&[(&tainted, false), (&bare, false)]).unwrap_err().contains("foreign"));
        assert_eq!(verdict(&[(&tainted, false), (&bare.with_annotation(EDITS, "1"), false)]), Ok(()));
    }
}
