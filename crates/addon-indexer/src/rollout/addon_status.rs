//! Decides the write that an add-on needs: first its record, then its lists of configs and each placement's conditions.

use std::sync::Arc;

use hubside_core::{
    client::Patch,
    condition::{self, Condition},
    events::Event,
    object::{Kind, Object},
};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    api::{
        Addon, AddonStatus, PROGRESSING, Progression, is_v1alpha1,
        steering::{self, Record},
    },
    rollout::{
        configs,
        pacer::ClusterState,
        placement::PlacementRollout,
        progress::COMPLETED,
        record,
        report::{Phase, Snapshot},
    },
};

/// The conditions that a placement has only while they are True.
const HALTED: &str = "Halted";
const PAUSED: &str = "Paused";
const UNDONE: &str = "Undone";
/// Each with the reason of the Event that tells of its start, and of its end.
const EVENTS: [(&str, &str, &str); 3] = [
    (HALTED, "RolloutHalted", "HaltEnded"),
    (PAUSED, "RolloutPaused", "RolloutResumed"),
    (UNDONE, "RolloutUndone", "UndoEnded"),
];

#[derive(Debug)]
pub(super) struct AddonUpdate {
    /// The add-on that this was decided on.
    pub(super) of: Arc<Object<Addon>>,
    change: Change,
    /// Whether only a message changes.
    pub(super) only_counts: bool,
    /// Whether it undoes configs, or calls them good for a soak in which nothing was heard. A dead watch looks the same.
    pub(super) is_verdict: bool,
}

#[derive(Debug)]
enum Change {
    Record(Record),
    Status(AddonStatus),
}

/// `undoes` lets it undo the placements that have failed.
pub(super) fn decide(snapshot: &Snapshot, undoes: bool) -> Option<AddonUpdate> {
    let (of, addon, rollout) = (Arc::clone(snapshot.addon), snapshot.view, snapshot.rollout);
    // The record goes first, as it may have to save what the next status no longer lists.
    let record =
        record::decide(addon, rollout, |placement, notes| notes.undone |= undoes && placement.needs_undo());
    if record != addon.steering.record {
        return Some(AddonUpdate {
            of,
            change: Change::Record(record),
            only_counts: false,
            is_verdict: undoes,
        });
    }
    let (mut status, mut is_verdict) = (configs::listed(addon), false);
    for (index, (progression, placement)) in
        status.progressions.iter_mut().zip(&rollout.placements).enumerate()
    {
        if placement.is_proven() {
            is_verdict |= !placement.is_known_good() && snapshot.has_soaks(index);
            for entry in &mut progression.config_references {
                entry.last_applied_config.clone_from(&entry.desired_config);
                entry.last_known_good_config.clone_from(&entry.desired_config);
            }
        }
        let (conditions, alerts) = (&mut progression.conditions, alerts(snapshot, index));
        conditions.retain(|old| {
            EVENTS.iter().all(|(ours, ..)| old.r#type != *ours)
                || alerts.iter().any(|new| new.r#type == old.r#type)
        });
        for wanted in [progressing(placement)].into_iter().chain(alerts) {
            condition::set(conditions, wanted, snapshot.now);
        }
    }
    let only_counts = without_messages(&status) == without_messages(&addon.status);
    (status != addon.status).then_some(AddonUpdate {
        of,
        change: Change::Status(status),
        only_counts,
        is_verdict,
    })
}

fn progressing(PlacementRollout { pacer, terms, .. }: &PlacementRollout) -> Condition {
    let (won, timeouts) = (pacer.counts.total(), pacer.counts.of(&[ClusterState::TimedOut]));
    let reached = pacer.counts.of(&[ClusterState::UnderWay, ClusterState::Soaking, ClusterState::Done]);
    let reached = if terms.is_undone { 0 } else { reached };
    let counts = format!("selected clusters {}. configured addons {reached}/{won}", pacer.selected);
    let (status, reason, message) = match &pacer.strategy {
        _ if pacer.is_completed() && !terms.is_undone => {
            ("False", COMPLETED, format!("{counts} completed with no errors, 0 failed 0 timeout."))
        }
        // The hub refuses a very long message, and with it the status of the other placements.
        Err(cause) => ("False", "InvalidRolloutStrategy", format!("{cause:.1000}")),
        Ok(_) => ("True", PROGRESSING, format!("{counts} progressing..., 0 failed {timeouts} timeout.")),
    };
    Condition::new(PROGRESSING, status, reason, &message)
}

/// Those of `Halted`, `Paused` and `Undone` that are True.
fn alerts(snapshot: &Snapshot, index: usize) -> Vec<Condition> {
    let placement = &snapshot.rollout.placements[index];
    let alert = |r#type: &str, reason: &str, phase| {
        Condition::new(r#type, "True", reason, &format!("{:.1000}", snapshot.reason(index, phase)))
    };
    let cause = if placement.pacer.strategy.is_ok() { "ClustersFailed" } else { "InvalidRolloutStrategy" };
    let alerts = [
        placement.has_halted().then(|| alert(HALTED, cause, Phase::Halted)),
        placement.terms.is_paused.then(|| alert(PAUSED, "PausedByAnnotation", Phase::Paused)),
        placement.terms.is_undone.then(|| alert(UNDONE, "BackToLastKnownGood", Phase::Undone)),
    ];
    alerts.into_iter().flatten().collect()
}

fn without_messages(status: &AddonStatus) -> AddonStatus {
    let mut status = status.clone();
    for condition in status.progressions.iter_mut().flat_map(|progression| &mut progression.conditions) {
        condition.message = "".into();
    }
    status
}

impl AddonUpdate {
    pub(super) fn reason(&self) -> String {
        let Change::Status(status) = &self.change else {
            return "the record of its rollout has changed".into();
        };
        let old = self.of.view.iter().flat_map(|addon| &addon.status.progressions);
        let changed = status.progressions.iter().filter(|new| old.clone().all(|old| old != *new));
        let says = changed.flat_map(|new| {
            let ours = new.conditions.iter().filter(|condition| condition.r#type == PROGRESSING);
            ours.map(|condition| format!("{}/{}: {}", new.namespace, new.name, condition.message))
        });
        let says: Vec<String> = says.collect();
        if says.is_empty() {
            "its status lists other configs or placements than its spec".into()
        } else {
            says.join(" ")
        }
    }

    /// Its precondition keeps a hash that the add-on's own manager has just written, and a user's undo.
    pub(super) fn patch(&self, kind: Kind) -> Patch {
        let patch = Patch::merge(&self.of, self.body(is_v1alpha1(kind)));
        if matches!(self.change, Change::Status(_)) { patch.status() } else { patch }
    }

    pub(super) fn body(&self, is_v1alpha1: bool) -> Value {
        let defaults = if is_v1alpha1 { "defaultconfigReferences" } else { "defaultConfigReferences" };
        match &self.change {
            Change::Record(record) => steering::patch(None, Some(record)),
            Change::Status(status) => json!({
                "status": {
                    defaults: absent_if_empty(&status.defaults),
                    "installProgressions": absent_if_empty(&status.progressions),
                },
            }),
        }
    }

    /// An Event for each condition that comes or goes with this write, so that a new leader repeats none.
    pub(super) fn events(&self, kind: Kind) -> Vec<Event> {
        let (Change::Status(status), Ok(addon)) = (&self.change, &self.of.view) else { return Vec::new() };
        let mut events = Vec::new();
        for (listed, new) in addon.listed.iter().zip(&status.progressions) {
            let (key, of) = (listed.key(), &*self.of);
            for (r#type, began, ended) in EVENTS {
                let message = |progression: &Progression| {
                    let found = progression.conditions.iter().find(|condition| condition.r#type == r#type)?;
                    Some(format!("{key}: {}", found.message))
                };
                events.extend(match (addon.status.progression(&key).and_then(message), message(new)) {
                    (None, Some(note)) if r#type == PAUSED => Some(Event::normal(kind, of, began, note)),
                    (None, Some(note)) => Some(Event::warning(kind, of, began, note)),
                    (Some(_), None) => {
                        let note = format!("{key} is no longer {}", r#type.to_lowercase());
                        Some(Event::normal(kind, of, ended, note))
                    }
                    _ => None,
                });
            }
        }
        events
    }
}

fn absent_if_empty(list: &[impl Serialize]) -> Value {
    if list.is_empty() { Value::Null } else { json!(list) }
}
