//! A cluster's taints.

use std::fmt;

use hubside_core::object::or_default;
use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use smol_str::SmolStr;

/// Placements drop the cluster.
pub(crate) const NO_SELECT: &str = "NoSelect";
/// Placements keep the cluster if they have it, and do not choose it anew.
pub(crate) const NO_SELECT_IF_NEW: &str = "NoSelectIfNew";
/// The key of the taint that `cordon` and `drain` write.
pub(crate) const CORDONED: &str = "hubside.io/cordoned";

#[derive(Debug, Deserialize)]
#[serde(try_from = "Box<RawValue>")]
pub(crate) struct Taint {
    pub(crate) fields: TaintFields,
    /// The whole entry, because a patch has to send the list back with every field.
    pub(crate) json: Box<RawValue>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct TaintFields {
    #[serde(deserialize_with = "or_default")]
    pub(crate) key: SmolStr,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "str::is_empty")]
    pub(crate) value: SmolStr,
    #[serde(deserialize_with = "or_default")]
    pub(crate) effect: SmolStr,
    #[serde(deserialize_with = "super::lenient_time")]
    pub(crate) time_added: Option<Timestamp>,
}

impl TryFrom<Box<RawValue>> for Taint {
    type Error = serde_json::Error;

    fn try_from(json: Box<RawValue>) -> serde_json::Result<Self> {
        Ok(Self { fields: serde_json::from_str(json.get())?, json })
    }
}

impl TaintFields {
    /// A taint to add. It has no time: OCM's webhook sets that, and refuses a new taint that has one.
    pub(crate) fn new(key: &str, effect: &str) -> Self {
        Self { key: key.into(), effect: effect.into(), ..Self::default() }
    }

    /// Which health taint this is. One with a value or another effect is someone else's.
    pub(crate) fn health(&self) -> Option<HealthTaint> {
        let plain = self.value.is_empty() && self.effect == NO_SELECT;
        HealthTaint::ALL.into_iter().find(|taint| plain && self.key == taint.key())
    }
}

/// Prints `key=value:effect`, as `kubectl taint` takes it.
impl fmt::Display for TaintFields {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{}", self.key, self.value, self.effect)
    }
}

/// One of the two taints that follow from the Available condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum HealthTaint {
    Unavailable,
    Unreachable,
}

impl HealthTaint {
    pub(crate) const ALL: [Self; 2] = [Self::Unavailable, Self::Unreachable];

    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::Unavailable => "cluster.open-cluster-management.io/unavailable",
            Self::Unreachable => "cluster.open-cluster-management.io/unreachable",
        }
    }
}

impl fmt::Display for HealthTaint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
