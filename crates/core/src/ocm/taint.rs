//! A cluster's taints, and how long a placement tolerates one.

use std::fmt;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::{clock, object::or_default};

/// An entry of a cluster's `spec.taints`. It prints as `key=value:effect`, as `kubectl taint` takes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Taint {
    /// What tolerations name.
    #[serde(deserialize_with = "or_default")]
    pub key: SmolStr,
    /// Empty in OCM's taints and in ours.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "str::is_empty")]
    pub value: SmolStr,
    /// What placements make of it.
    #[serde(deserialize_with = "or_default")]
    pub effect: SmolStr,
    /// Set by OCM's webhook. `tolerationSeconds` count from here.
    #[serde(deserialize_with = "clock::lenient")]
    pub time_added: Option<Timestamp>,
}

impl Taint {
    /// A taint to add. It has no time: OCM's webhook sets that, and refuses a new taint that has one.
    pub fn new(key: &str, effect: &str) -> Self {
        Self { key: key.into(), effect: effect.into(), ..Self::default() }
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{}", self.key, self.value, self.effect)
    }
}

/// An entry of a placement's `spec.tolerations`.
#[derive(Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Toleration {
    #[serde(deserialize_with = "or_default")]
    key: SmolStr,
    #[serde(deserialize_with = "or_default")]
    operator: SmolStr,
    #[serde(deserialize_with = "or_default")]
    value: SmolStr,
    #[serde(deserialize_with = "or_default")]
    effect: SmolStr,
    #[serde(rename = "tolerationSeconds")]
    seconds: Option<i64>,
}

/// How long a placement keeps a tainted cluster. Longer is greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stay {
    /// It drops the cluster at this time.
    Until(Timestamp),
    /// It tolerates the taint.
    Always,
}

impl Stay {
    /// It drops the cluster at once.
    pub const NOT_AT_ALL: Self = Self::Until(Timestamp::MIN);
}

/// How long a placement with these `tolerations` keeps a cluster that has `taint`.
pub fn stay(tolerations: &[Toleration], taint: &Taint) -> Stay {
    tolerations.iter().map(|toleration| toleration.stay(taint)).max().unwrap_or(Stay::NOT_AT_ALL)
}

impl Toleration {
    /// As OCM's placement controller reads it. There, a taint without a time is infinitely old.
    fn stay(&self, taint: &Taint) -> Stay {
        let has_value = match self.operator.as_str() {
            "" | "Equal" => self.value == taint.value,
            operator => operator == "Exists",
        };
        let matches = has_value
            && (self.key.is_empty() || self.key == taint.key)
            && (self.effect.is_empty() || self.effect == taint.effect);
        match (matches, self.seconds, taint.time_added) {
            (true, None, _) => Stay::Always,
            (true, Some(seconds @ 1..), Some(added)) => {
                Stay::Until(clock::after(added, SignedDuration::from_secs(seconds)))
            }
            _ => Stay::NOT_AT_ALL,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::ocm::{CORDONED, NO_SELECT};

    #[test]
    fn a_toleration_must_match_in_key_value_and_effect_and_may_run_out() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let taint = Taint { time_added: Some(at(100)), ..Taint::new(CORDONED, NO_SELECT) };
        let cases = [
            (json!([]), Stay::NOT_AT_ALL),
            (json!([{"key": CORDONED, "value": null}]), Stay::Always),
            (json!([{"operator": "Exists", "effect": "NoSelect"}]), Stay::Always),
            (json!([{"key": CORDONED, "tolerationSeconds": 30}, {"key": "gpu"}]), Stay::Until(at(130))),
            (json!([{"key": CORDONED, "tolerationSeconds": i64::MAX}]), Stay::Until(Timestamp::MAX)),
            (json!([{"key": CORDONED, "tolerationSeconds": i64::MIN}]), Stay::NOT_AT_ALL),
            (json!([{"key": CORDONED, "value": "x"}]), Stay::NOT_AT_ALL),
            (json!([{"key": CORDONED, "effect": "NoSelectIfNew"}]), Stay::NOT_AT_ALL),
            (json!([{"operator": "exists"}]), Stay::NOT_AT_ALL),
            (json!([{"key": "gpu", "operator": "Exists"}]), Stay::NOT_AT_ALL),
        ];
        for (tolerations, want) in cases {
            assert_eq!(stay(&Vec::deserialize(&tolerations).unwrap(), &taint), want, "{tolerations}");
        }
    }
}
