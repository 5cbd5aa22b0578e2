//! Decides the write that an add-on's status needs: its lists of configs, and each placement's condition.

use std::sync::Arc;

use hubside_core::{
    condition::{self, Condition},
    object::Object,
};
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    api::{Addon, AddonStatus, PROGRESSING},
    rollout::{
        addon::Rollout,
        configs,
        pacer::{ClusterState, Pacer},
        progress::COMPLETED,
    },
};

#[derive(Debug)]
pub(super) struct AddonUpdate {
    /// The add-on that this was decided on.
    pub(super) of: Arc<Object<Addon>>,
    status: AddonStatus,
    /// Whether only the numbers in a message change.
    pub(super) only_counts: bool,
}

pub(super) fn decide(of: &Arc<Object<Addon>>, rollout: &Rollout, now: Timestamp) -> Option<AddonUpdate> {
    let addon = of.view.as_ref().ok()?;
    let mut status = configs::listed(addon);
    for (progression, placement) in status.progressions.iter_mut().zip(&rollout.placements) {
        if placement.pacer.is_completed() {
            for entry in &mut progression.config_references {
                entry.last_applied_config.clone_from(&entry.desired_config);
                entry.last_known_good_config.clone_from(&entry.desired_config);
            }
        }
        condition::set(&mut progression.conditions, progressing(&placement.pacer), now);
    }
    (status != addon.status).then(|| AddonUpdate {
        of: Arc::clone(of),
        only_counts: without_messages(&status) == without_messages(&addon.status),
        status,
    })
}

fn progressing(pacer: &Pacer) -> Condition {
    let (won, timeouts) = (pacer.counts.total(), pacer.counts.of(&[ClusterState::TimedOut]));
    let reached = pacer.counts.of(&[ClusterState::UnderWay, ClusterState::Soaking, ClusterState::Done]);
    let counts = format!("selected clusters {}. configured addons {reached}/{won}", pacer.selected);
    let (status, reason, message) = match &pacer.strategy {
        _ if pacer.is_completed() => {
            ("False", COMPLETED, format!("{counts} completed with no errors, 0 failed 0 timeout."))
        }
        // The hub refuses a very long message, and with it the status of the other placements.
        Err(cause) => ("False", "InvalidRolloutStrategy", format!("{cause:.1000}")),
        Ok(_) => ("True", PROGRESSING, format!("{counts} progressing..., 0 failed {timeouts} timeout.")),
    };
    Condition::new(PROGRESSING, status, reason, &message)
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
        let old = self.of.view.iter().flat_map(|addon| &addon.status.progressions);
        let changed = self.status.progressions.iter().filter(|new| old.clone().all(|old| old != *new));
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

    /// A merge patch. Its precondition keeps a hash that the add-on's own manager has just written.
    pub(super) fn patch(&self, is_v1alpha1: bool) -> Value {
        let defaults = if is_v1alpha1 { "defaultconfigReferences" } else { "defaultConfigReferences" };
        json!({
            "status": {
                defaults: absent_if_empty(&self.status.defaults),
                "installProgressions": absent_if_empty(&self.status.progressions),
            },
        })
    }
}

fn absent_if_empty(list: &[impl Serialize]) -> Value {
    if list.is_empty() { Value::Null } else { json!(list) }
}
