//! The steps that a placement takes on one cluster, as KubeFleet's conditions report them.

use k8s_openapi::jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::{Condition, names::Name};

/// A member agent's message can quote a whole manifest, and thousands of bindings may fail at once.
const MAX_MESSAGE_BYTES: usize = 400;

/// In the order in which they happen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Step {
    Scheduled,
    RolloutStarted,
    Overridden,
    Synchronized,
    Applied,
    Available,
    /// The only step of a cluster that the policy has dropped.
    Removed,
}

impl Step {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Scheduled => "scheduled",
            Self::RolloutStarted => "rollout-started",
            Self::Overridden => "overridden",
            Self::Synchronized => "synchronized",
            Self::Applied => "applied",
            Self::Available => "available",
            Self::Removed => "removed",
        }
    }
}

impl Serialize for Step {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// The first step that has not happened.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pending {
    pub(crate) step: Step,
    /// Its condition is `False`, as opposed to unknown or absent.
    pub(crate) failed: bool,
    pub(crate) message: Name,
    /// `None` if no condition speaks of the object as it is now.
    pub(crate) since: Option<Timestamp>,
}

impl Pending {
    /// Reads the conditions of a binding, or those of one cluster in a placement's status.
    pub(super) fn first(conditions: &[Condition], generation: i64) -> Option<Self> {
        let current = |r#type| Condition::find(conditions, r#type).filter(|one| one.is_about(generation));
        let steps = [
            (Step::RolloutStarted, "RolloutStarted"),
            (Step::Overridden, "Overridden"),
            (Step::Synchronized, "WorkSynchronized"),
        ];
        // The strategy `ReportDiff` applies nothing.
        let last: &[_] = match current("DiffReported") {
            Some(_) => &[(Step::Applied, "DiffReported")],
            None => &[(Step::Applied, "Applied"), (Step::Available, "Available")],
        };
        let mut since = None;
        for &(step, r#type) in steps.iter().chain(last) {
            match current(r#type) {
                Some(condition) if condition.holds() => since = since.max(condition.last_transition_time),
                Some(condition) => return Some(Self::of(step, condition)),
                None => return Some(Self::unreported(step, since)),
            }
        }
        None
    }

    pub(super) fn of(step: Step, condition: &Condition) -> Self {
        let message = shortened(condition.message.as_deref().unwrap_or_default());
        Self { step, failed: condition.fails(), message, since: condition.last_transition_time }
    }

    pub(super) fn unreported(step: Step, since: Option<Timestamp>) -> Self {
        Self { step, failed: false, message: "KubeFleet has not reported on it yet".into(), since }
    }

    /// Whether the Work of an earlier binding stands in the way, which KubeFleet never takes over.
    pub(crate) fn is_blocked_by_old_work(&self) -> bool {
        self.step == Step::Synchronized && self.failed && self.message.contains("already exists")
    }
}

pub(super) fn shortened(message: &str) -> Name {
    if message.len() <= MAX_MESSAGE_BYTES {
        return message.into();
    }
    format!("{}...", &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)]).as_str().into()
}
