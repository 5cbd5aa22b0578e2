//! Kubernetes' status conditions.

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};
use smol_str::{SmolStr, ToSmolStr};

use crate::object::or_default;

/// A `metav1.Condition` with all its fields, so that a list of them can be written back whole.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Condition {
    /// What the condition is about.
    pub r#type: SmolStr,
    /// `True`, `False` or `Unknown`.
    pub status: SmolStr,
    /// The cause, in one word.
    #[serde(deserialize_with = "or_default")]
    pub reason: SmolStr,
    /// The cause, for a person.
    #[serde(deserialize_with = "or_default")]
    pub message: SmolStr,
    /// When `status` last changed, as it is stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_transition_time: Option<SmolStr>,
    /// The generation of the object that the condition speaks of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}

impl Condition {
    /// A condition without a time, which [`set`] gives it.
    pub fn new(r#type: &str, status: &str, reason: &str, message: &str) -> Self {
        let [r#type, status, reason, message] = [r#type, status, reason, message].map(SmolStr::new);
        Self { r#type, status, reason, message, ..Self::default() }
    }
}

/// Adds `wanted`, or puts it in the place of the condition of its type, and says whether that changed
/// anything. `lastTransitionTime` becomes `now` only when the status changes.
pub fn set(conditions: &mut Vec<Condition>, mut wanted: Condition, now: Timestamp) -> bool {
    let current = conditions.iter_mut().find(|current| current.r#type == wanted.r#type);
    let same_status = current.as_ref().filter(|current| current.status == wanted.status);
    wanted.last_transition_time = same_status
        .and_then(|current| current.last_transition_time.clone())
        .or_else(|| Some(now.strftime("%Y-%m-%dT%H:%M:%SZ").to_smolstr()));
    match current {
        Some(current) if *current == wanted => return false,
        Some(current) => *current = wanted,
        None => conditions.push(wanted),
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_moves_only_with_the_status_and_other_conditions_stay() {
        let foreign = Condition::new("Other", "True", "Theirs", "");
        let mut conditions = vec![foreign.clone()];
        let steps = [
            ("False", "A", true, "1970-01-01T00:00:00Z"),
            ("False", "A", false, "1970-01-01T00:00:00Z"),
            ("False", "B", true, "1970-01-01T00:00:00Z"),
            ("True", "B", true, "1970-01-01T00:00:03Z"),
        ];
        for (second, (status, reason, changed, time)) in (0..).zip(steps) {
            let now = Timestamp::new(second, 500).unwrap();
            assert_eq!(set(&mut conditions, Condition::new("Ready", status, reason, ""), now), changed);
            assert_eq!(conditions[1].last_transition_time.as_deref(), Some(time));
        }
        assert_eq!((conditions.len(), &conditions[0]), (2, &foreign));
    }
}
