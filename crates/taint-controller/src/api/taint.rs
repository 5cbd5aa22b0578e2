//! A cluster's taints.

use std::fmt;

use hubside_core::ocm::{NO_SELECT, Taint, UNAVAILABLE, UNREACHABLE};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

#[derive(Debug, Deserialize)]
#[serde(try_from = "Box<RawValue>")]
pub(crate) struct StoredTaint {
    pub(crate) fields: Taint,
    /// The whole entry, because a patch has to send the list back with every field.
    pub(crate) json: Box<RawValue>,
}

impl TryFrom<Box<RawValue>> for StoredTaint {
    type Error = serde_json::Error;

    fn try_from(json: Box<RawValue>) -> serde_json::Result<Self> {
        Ok(Self { fields: serde_json::from_str(json.get())?, json })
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

    /// Which of them `taint` is. One with a value or another effect is someone else's.
    pub(crate) fn of(taint: &Taint) -> Option<Self> {
        let plain = taint.value.is_empty() && taint.effect == NO_SELECT;
        Self::ALL.into_iter().find(|known| plain && taint.key == known.key())
    }

    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::Unavailable => UNAVAILABLE,
            Self::Unreachable => UNREACHABLE,
        }
    }
}

impl fmt::Display for HealthTaint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
