//! The worst of each condition over the members, for any kind whose conditions have a `type` and a `status`.
//!
//! No clock is read: a condition keeps the times of the member that it comes from.

use smol_str::SmolStr;

use super::{
    object::{Fields, Member},
    status::Status,
};
use crate::api::error::Error;

/// More than any object has, and few enough to compare each with each.
const MAX_TYPES: usize = 256;

/// Whether a condition of this type reports trouble when it is true. Kubernetes has only convention for that.
fn is_trouble(name: &str) -> bool {
    const ENDINGS: [&str; 13] = [
        "Stalled",
        "Reconciling",
        "Degraded",
        "Paused",
        "Suspended",
        "Failed",
        "Failure",
        "Error",
        "Limited",
        "Pressure",
        "Target",
        "Fallback",
        "InProgress",
    ];
    ENDINGS.iter().any(|ending| name.ends_with(ending))
        || name.starts_with("Invalid")
        || name.starts_with("PodResize")
}

struct Worst<'a> {
    name: SmolStr,
    condition: Fields<'a>,
    cluster: &'a str,
    /// 0 if all is well, 1 if that is unknown, and 2 if not.
    badness: u8,
    /// The last member that has this condition, and the first that lacks it.
    last_seen: usize,
    first_lacking: Option<usize>,
}

/// In the order of first appearance. A condition's `observedGeneration` counts the member's generations, so
/// it becomes `observed`, or is left out if that is 0.
pub(super) fn worst(members: &[Member<Fields<'_>>], observed: i64) -> Result<Vec<Status>, Error> {
    let mut found: Vec<Worst<'_>> = Vec::new();
    for (index, member) in members.iter().enumerate() {
        for condition in member.read::<Vec<Fields<'_>>>("conditions")? {
            let name: SmolStr = condition.read("type", "a condition")?;
            let badness = match &*condition.read::<SmolStr>("status", "a condition")? {
                status @ ("True" | "False") => 2 * u8::from((status == "True") == is_trouble(&name)),
                _ => 1,
            };
            let cluster = &*member.cluster_name;
            if let Some(known) = found.iter_mut().find(|known| known.name == name) {
                known.last_seen = index;
                if badness > known.badness {
                    (known.condition, known.cluster, known.badness) = (condition, cluster, badness);
                }
            } else if found.len() == MAX_TYPES {
                return Err(Error::Invalid(format!("the members have over {MAX_TYPES} types of condition")));
            } else {
                let first_lacking = (index > 0).then_some(0);
                found.push(Worst { name, condition, cluster, badness, last_seen: index, first_lacking });
            }
        }
        for known in found.iter_mut().filter(|known| known.last_seen != index) {
            known.first_lacking.get_or_insert(index);
        }
    }
    found.iter().map(|worst| worst.on_hub(members, observed)).collect()
}

impl Worst<'_> {
    fn on_hub(&self, members: &[Member<Fields<'_>>], observed: i64) -> Result<Status, Error> {
        let mut condition = Status::copy_of(&self.condition);
        if self.condition.get("observedGeneration").is_some() {
            condition.set_or_omit("observedGeneration", &observed)?;
        }
        if self.badness > 0 && members.len() > 1 {
            let message: String = self.condition.read("message", "a condition")?;
            condition.set("message", &format!("{}: {message}", self.cluster).trim_end_matches([':', ' ']))?;
        } else if let Some(index) = self.first_lacking.filter(|_| !is_trouble(&self.name)) {
            condition.set("status", &"Unknown")?;
            condition.set("reason", &"NotReported")?;
            condition.set("message", &format!("{} has not reported this", members[index].cluster_name))?;
        }
        Ok(condition)
    }
}
