//! One row of an answer: the state of one add-on on one cluster.

use hubside_core::object::Key;
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;
use smol_str::SmolStr;

use super::{Query, hold};
use crate::{
    api::removal::Hold,
    grace::Now,
    install::{
        pending::{Failure, Pending},
        plan::{self, PairState, Plan},
        reason,
    },
};

/// What only a running leader knows.
pub(crate) struct LeaderState<'a> {
    pub(crate) pending: &'a Pending,
    pub(crate) now: Now,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Row {
    pub(super) addon: SmolStr,
    pub(super) cluster: SmolStr,
    pub(super) state: PairState,
    pub(super) reason: String,
    chosen_by: Vec<Choice>,
    #[serde(skip_serializing_if = "Option::is_none")]
    removal: Option<Removal>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_failure: Option<Failure>,
}

#[derive(Debug, Serialize)]
struct Choice {
    placement: Key,
    decision: Key,
}

#[derive(Debug, Serialize)]
struct Removal {
    due: Timestamp,
    /// Whether it waits for an approval.
    held: bool,
}

impl Query<'_> {
    pub(super) fn plan(&self, pair: &Key) -> Plan {
        let followed = self.leader.as_ref().map(|leader| leader.pending.followed(pair));
        plan::decide(self.fleet, pair, followed.unwrap_or_default())
    }

    pub(super) fn row(&self, pair: &Key, hold: Option<&Hold>) -> Row {
        let plan = self.plan(pair);
        let is_held = hold.is_some_and(|hold| hold::includes(hold, plan.removal));
        let choices = self
            .fleet
            .addon_view(&pair.name)
            .into_iter()
            .flat_map(|addon| self.fleet.choices(addon, &pair.namespace));
        Row {
            addon: pair.name.clone(),
            cluster: pair.namespace.clone(),
            state: plan.state,
            reason: reason::of_plan(self.fleet, pair, &plan)
                + if is_held { "; held for an approval" } else { "" },
            chosen_by: choices
                .map(|(placement, decision)| Choice { placement, decision: decision.clone() })
                .collect(),
            removal: self.leader.as_ref().and_then(|leader| leader.removal(pair)),
            last_failure: self.leader.as_ref().and_then(|leader| leader.pending.last_failure(pair).cloned()),
        }
    }
}

impl LeaderState<'_> {
    fn removal(&self, pair: &Key) -> Option<Removal> {
        let removals = self.pending.removals(&pair.name)?;
        let (due, Now { instant, time }) = (removals.due(&pair.namespace)?, self.now);
        let due =
            if due > instant { time.checked_add(due - instant) } else { time.checked_sub(instant - due) };
        Some(Removal { due: due.ok()?, held: removals.is_held(&pair.namespace) })
    }
}
